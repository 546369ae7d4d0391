"""The result tables of an agreement analysis."""
