"""Suggestions of BI-RADS shape and other descriptors."""
