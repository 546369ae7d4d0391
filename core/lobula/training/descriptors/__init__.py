"""The recipe of the bundled descriptor model."""
