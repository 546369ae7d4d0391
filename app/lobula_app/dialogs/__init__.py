"""Dialogs and secondary windows. The subpackages are imported on first use."""
