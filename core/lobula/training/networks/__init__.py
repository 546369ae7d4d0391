"""PyTorch building blocks shared by the recipes: backbone, augmentation and training loop."""
