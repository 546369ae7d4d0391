"""`lobula selftest`: the whole program, run once on synthetic samples."""
