"""Identifying, opening and relocating a study's image files."""
