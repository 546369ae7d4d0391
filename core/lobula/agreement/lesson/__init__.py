"""A guided lesson on inter-observer variation, which a student takes alone."""
