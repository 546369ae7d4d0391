"""Results that are computed in the background for the open cases."""
