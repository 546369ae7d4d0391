"""The displays of a lesion's size, probability, geometry and features."""
