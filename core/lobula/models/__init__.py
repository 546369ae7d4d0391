"""Inference from bundled or user-trained model files."""
