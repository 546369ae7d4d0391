"""The image area of the reading window: canvas, geometry overlays and cine controls."""
