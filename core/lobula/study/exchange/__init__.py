"""Files exchanged between organiser and readers: handouts, answers and submissions."""
