"""Building a reader panel from a study, a manifest or synthetic data."""
