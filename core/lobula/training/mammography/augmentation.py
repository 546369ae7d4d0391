"""Random views of the training samples, in PyTorch.

The views vary what must not be a cue: orientation, framing, the image's border, the window,
resolution and noise.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from lobula.features.crops import crop_box, scale_box
from lobula.models.encoder import CROP_SIZE
from lobula.training.mammography.samples import Sample

_CANVAS_SCALE = 1.45  # The canvas's side over the crop's.
_CANVAS_SIZE = 224
_STRENGTH = 0.6  # Scales the changes of gamma, noise, blur and sharpness.


def build_canvases(samples: Sequence[Sample]) -> torch.Tensor:
    """Return uint8 (sample_count, 2, size, size): the grey values and the on-image mask."""
    canvases = np.zeros((len(samples), 2, _CANVAS_SIZE, _CANVAS_SIZE), np.uint8)
    for canvas, sample in zip(canvases, samples, strict=True):
        bounds = scale_box(sample.get_bounds(), _CANVAS_SCALE)
        grey, is_valid = crop_box(stretch_contrast(sample.pixels), bounds, _CANVAS_SIZE)
        canvas[:] = grey, 255 * is_valid
    return torch.from_numpy(canvases)


def stretch_contrast(pixels: np.ndarray) -> np.ndarray:
    """Map the darkest pixel to 0 and the brightest to 255, as `extract_crop` does."""
    span = max(int(np.ptp(pixels)), 1)
    return np.rint((pixels - pixels.min()) * (255 / span)).astype(np.uint8)


def sample_views(canvases: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Return one view of each canvas: grey (0 to 255) and the on-image mask."""
    count, device = len(canvases), canvases.device

    def draw_uniform(low: float, high: float, probability: float = 1.0) -> torch.Tensor:
        """One value for each view, which is 0 with 1 - `probability`."""
        values, gates = torch.rand(2, count, 1, 1, device=device)
        return (low + (high - low) * values) * (gates < probability)

    axis = (torch.arange(CROP_SIZE, device=device) + 0.5) * 2 / CROP_SIZE - 1
    zoom = draw_uniform(-0.15, 0.15).exp()
    stretch = draw_uniform(-0.04, 0.04).exp()
    x = (axis * zoom * stretch + draw_uniform(-0.1, 0.1)) * draw_uniform(-1, 1).sign()
    y = axis[:, None] * zoom / stretch + draw_uniform(-0.1, 0.1)
    angle = math.pi / 2 * (draw_uniform(0, 4).floor() + draw_uniform(-0.5, 0.5, 0.6))
    x, y = x * angle.cos() - y * angle.sin(), x * angle.sin() + y * angle.cos()
    grid = torch.stack([x, y], dim=-1) / _CANVAS_SCALE
    grey, coverage = functional.grid_sample(
        canvases.float() / 255, grid, padding_mode="border", align_corners=False
    ).unbind(1)
    is_valid = (coverage > 0.5) & (grid.abs().amax(dim=-1) < 1)
    for coordinate in (axis, axis[:, None]):
        limit = 1 - draw_uniform(0, 0.35, 0.25)
        is_valid &= coordinate * draw_uniform(-1, 1).sign() < limit

    low = torch.where(is_valid, grey, 1).amin(dim=(1, 2), keepdim=True)
    high = torch.where(is_valid, grey, 0).amax(dim=(1, 2), keepdim=True)
    grey = (grey - low) / (high - low).clamp(min=0.01)
    black, white = draw_uniform(0, 0.2, 0.25), 1 - draw_uniform(0, 0.2, 0.25)
    grey = ((grey - black) / (white - black)).clamp(0, 1) ** (
        _STRENGTH * draw_uniform(-0.6, 0.6)
    ).exp()
    grey = grey + _STRENGTH * draw_uniform(0, 0.05, 0.5) * torch.randn_like(grey)
    sigma = (_STRENGTH * draw_uniform(0.4, 1.3, 0.35) + 0.05) * 2 / CROP_SIZE
    grey = _blur(grey, axis, sigma)
    # Vendors sharpen digital mammograms at several scales.
    detail = grey - _blur(grey, axis, draw_uniform(1, 6) * 2 / CROP_SIZE)
    grey = grey + _STRENGTH * draw_uniform(-0.3, 1.2, 0.5) * detail
    return 255 * grey, is_valid.float()


def _blur(grey: torch.Tensor, axis: torch.Tensor, sigma: torch.Tensor) -> torch.Tensor:
    kernel = torch.softmax(-0.5 * ((axis[:, None] - axis) / sigma) ** 2, dim=-1)
    return kernel @ grey @ kernel.mT
