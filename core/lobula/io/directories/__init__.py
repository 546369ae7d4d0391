"""Listing the images in a directory, with their metadata and thumbnails."""
