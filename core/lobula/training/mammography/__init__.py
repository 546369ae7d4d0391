"""The recipe of the bundled mammogram model."""
