"""The classifier and experiments of Chen et al., Radiology 2003;226:504."""
