"""State of a reading session: document, navigation, saving, live analysis and preferences."""
