"""The window's commands: their registry, handlers and availability predicates."""
