"""The recipe that exports the shared image encoder."""
