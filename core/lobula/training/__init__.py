"""Experiments, and the recipes that make the bundled models."""
