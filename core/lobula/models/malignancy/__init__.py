"""The malignancy model: input validation, inference and explanation."""
