"""Random grey-level augmentation that imitates other scanners and settings. Needs PyTorch."""

import torch
from torch.nn import functional


def sample_uniform(count: int, low: float, high: float) -> torch.Tensor:
    """Return one uniform random number for each of `count` images, shape (count, 1, 1, 1)."""
    return torch.empty(count, 1, 1, 1).uniform_(low, high)


def sample_smooth_noise(count: int, channels: int, knots: int, size: int) -> torch.Tensor:
    """Return Gaussian noise at `knots` x `knots` points, interpolated to `size` x `size`."""
    coarse = torch.randn(count, channels, knots, knots)
    return functional.interpolate(coarse, size, mode="bilinear", align_corners=True)


def augment_grey_levels(grey: torch.Tensor) -> torch.Tensor:
    """Randomise the sharpness, noise, gain and grey map of `grey`, (n, 1, size, size) in 0 to 1."""
    count, _, _, size = grey.shape
    padded = functional.pad(grey, (1, 1, 1, 1), mode="replicate")
    rows = padded[:, :, :-2] + padded[:, :, 1:-1] + padded[:, :, 2:]
    blurred = (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9
    grey = torch.lerp(grey, blurred, sample_uniform(count, -0.7, 1.2).clamp(max=1))
    noise = sample_uniform(count, -0.05, 0.08).clamp(min=0) * sample_smooth_noise(
        count, 1, size * 2 // 3, size
    )
    grey = grey * (1 + noise + 0.1 * sample_smooth_noise(count, 1, 3, size))
    black = sample_uniform(count, -0.15, 0.08).clamp(min=0)
    return (grey - black).clamp(1e-4, 1) ** sample_uniform(count, -0.5, 0.5).exp()
