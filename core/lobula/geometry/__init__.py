"""Outlines, their editing and their measurement."""
