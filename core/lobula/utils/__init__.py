"""Domain-independent helpers: parallel execution, progress reporting and user directories."""
