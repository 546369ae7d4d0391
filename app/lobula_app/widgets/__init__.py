"""Qt building blocks shared by all windows and dialogs."""
