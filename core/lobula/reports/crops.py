"""Cropping a scan to a lesion, which excludes burned-in names, and drawing its scale bar."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from lobula.io.image import Image

Box = tuple[int, int, int, int]


def compute_crop_bounds(image: Image, bounds: Sequence[float], crop_margin: float) -> Box:
    """Return `bounds` padded by `crop_margin` of their size, within the tissue region."""
    x0, y0, x1, y1 = bounds
    border = max(2, crop_margin * max(x1 - x0, (y1 - y0) * image.pixel_aspect))
    borders = np.array([border, border / image.pixel_aspect])
    low, high = np.floor(np.subtract((x0, y0), borders)), np.ceil(np.add((x1, y1), borders))
    for region in image.calibration.regions:
        corner, opposite = np.reshape(region.bounds, (2, 2))
        if all(corner <= (x0, y0)) and all(opposite >= (x1, y1)):
            low, high = np.maximum(low, corner), np.minimum(high, opposite)
    size = np.array(image.shape[::-1])
    (left, top), (right, bottom) = np.clip(low, 0, size - 1), np.clip(high, 1, size)
    return int(left), int(top), int(right), int(bottom)


def draw_scale_bar(axes: Axes, span: float, unit: str, font_size: float = 8) -> None:
    """Draw a bar of a round length on `axes`, whose width is `span` in `unit`."""
    decade = 10.0 ** math.floor(math.log10(span / 4))
    length = max(step * decade for step in (1, 2, 5) if step * decade <= span / 4 * (1 + 1e-9))
    start = 0.97 - length / span
    axes.plot([start, 0.97], [0.04] * 2, "|-", color="white", linewidth=1, transform=axes.transAxes)
    axes.text(
        (start + 0.97) / 2,
        0.055,
        f"{length:g} {unit}",
        color="white",
        fontsize=font_size,
        ha="center",
        va="bottom",
        transform=axes.transAxes,
        bbox={"facecolor": "black", "alpha": 0.6, "pad": 1.5, "linewidth": 0},
    )
