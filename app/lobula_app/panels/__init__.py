"""The panels of the reading window: case and lesion lists, results and the findings form."""
