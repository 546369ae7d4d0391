"""The recipe of the bundled model that detects inputs which cannot be scored."""
