"""Immutable value types for readings, lesions and findings."""
