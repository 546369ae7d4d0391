"""Listing the rows of manifests and public data sets, without opening their images."""
