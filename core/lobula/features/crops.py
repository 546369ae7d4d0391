"""Cropping and resampling of an image region into a square model input."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image as PILImage

Box = tuple[float, float, float, float]  # x0, y0, x1, y1
FloatImage = NDArray[np.float32]
Mask = NDArray[np.bool_]


def crop_box(grey: NDArray[np.uint8], box: Box, size: int) -> tuple[FloatImage, Mask]:
    """Resample `box` to `size` x `size` with antialiasing; also return its on-image mask.

    Beyond the image's edge the nearest value is repeated. Memory use never exceeds the image's.
    """
    x0, y0, x1, y1 = box
    left, right, source_left, source_right = _clip_span(x0, x1, grey.shape[1], size)
    top, bottom, source_top, source_bottom = _clip_span(y0, y1, grey.shape[0], size)
    valid_mask = np.zeros((size, size), bool)
    if left >= right or top >= bottom:
        return np.zeros((size, size), np.float32), valid_mask
    valid_mask[top:bottom, left:right] = True
    # The filter reaches one output pixel past the region.
    column = max(0, math.floor(source_left - (x1 - x0) / size - 1))
    row = max(0, math.floor(source_top - (y1 - y0) / size - 1))
    last_column = math.ceil(source_right + (x1 - x0) / size + 1)
    last_row = math.ceil(source_bottom + (y1 - y0) / size + 1)
    resized = PILImage.fromarray(grey[row:last_row, column:last_column]).resize(
        (right - left, bottom - top),
        PILImage.Resampling.BILINEAR,
        (source_left - column, source_top - row, source_right - column, source_bottom - row),
        reducing_gap=3,
    )
    margins = ((top, size - bottom), (left, size - right))
    return np.pad(np.asarray(resized, np.float32), margins, mode="edge"), valid_mask


def scale_box(box: Box, factor: float) -> Box:
    """Return `box` scaled by `factor` about its centre."""
    x0, y0, x1, y1 = box
    dx, dy = (x1 - x0) * (factor - 1) / 2, (y1 - y0) * (factor - 1) / 2
    return x0 - dx, y0 - dy, x1 + dx, y1 + dy


def standardise_crops(crops: FloatImage, valid_mask: Mask) -> FloatImage:
    """Scale each crop (the last two axes) to zero mean and unit variance; 0 off `valid_mask`."""
    weights = valid_mask / np.maximum(valid_mask.sum(axis=(-2, -1), keepdims=True), 1).astype(
        np.float32
    )
    centred = crops - (crops * weights).sum(axis=(-2, -1), keepdims=True)
    variance = (centred**2 * weights).sum(axis=(-2, -1), keepdims=True)
    # Add one grey level of variance, so that rounding noise in a flat region is not amplified.
    return centred * valid_mask / np.sqrt(variance + 1)


def _clip_span(start: float, end: float, length: int, size: int) -> tuple[int, int, float, float]:
    """Return the output pixels whose centres are on the image, and the source span they cover."""
    step = (end - start) / size
    first, last = max(0, round(-start / step)), min(size, round((length - start) / step))
    return first, last, max(0.0, start + first * step), min(float(length), start + last * step)
