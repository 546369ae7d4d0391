"""The recipe of the bundled assisted-outlining model."""
