"""Outline formats in which one file holds the outlines of many images."""
