"""The controls with which a reader records a lesion's findings."""
