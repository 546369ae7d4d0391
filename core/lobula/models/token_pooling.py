"""Averages of the encoder's tokens over regions that an outline defines."""

import math

import numpy as np
import shapely
from scipy import ndimage

from lobula.geometry.outline import Points
from lobula.models.encoder import Float32Array

REGIONS = ("inside", "rim", "below", "around")
_SAMPLES_PER_TOKEN = 5  # Along each axis.
_RIM_HALF_WIDTH = 0.25  # In lesion radii.


def compute_region_weights(
    points: Points, crop_bounds: tuple[float, float, float, float], grid_size: int
) -> Float32Array:
    """Compute each token's weight in each of `REGIONS`.

    `points` is the outline and `crop_bounds` is (x0, y0, x1, y1), both in image pixels. The result
    has shape (region_count, grid_size, grid_size), and each region sums to 1. The rim straddles the
    outline. "below" is the tissue under the lesion; "around" is all other tissue beyond the rim.
    An empty region falls back to the whole crop.
    """
    x0, y0, x1, y1 = crop_bounds
    sample_count = grid_size * _SAMPLES_PER_TOKEN
    polygon = shapely.polygons((points - (x0, y0)) / (x1 - x0, y1 - y0) * sample_count)
    shapely.prepare(polygon)
    centers = np.arange(sample_count) + 0.5
    is_inside = shapely.contains_xy(polygon, centers[None, :], centers[:, None])
    distances = np.where(
        is_inside,
        ndimage.distance_transform_edt(is_inside),
        ndimage.distance_transform_edt(~is_inside),
    )
    is_rim = distances - 0.5 < _RIM_HALF_WIDTH * math.sqrt(polygon.area / math.pi)
    is_outside = ~is_inside & ~is_rim
    is_below = is_outside & np.logical_or.accumulate(is_inside, axis=0)
    masks = np.stack([is_inside & ~is_rim, is_rim, is_below, is_outside & ~is_below])
    shape = (len(REGIONS), grid_size, _SAMPLES_PER_TOKEN, grid_size, _SAMPLES_PER_TOKEN)
    weights = masks.reshape(shape).sum(axis=(2, 4)).astype(np.float32) + np.float32(1e-6)
    return weights / weights.sum(axis=(1, 2), keepdims=True)


def pool_tokens(tokens: Float32Array, weights: Float32Array) -> Float32Array:
    """Average `tokens` (..., rows, columns, 384) with `weights` (region_count, rows, columns).

    The result has shape (..., region_count, 384).
    """
    flat_tokens = tokens.reshape(*tokens.shape[:-3], -1, tokens.shape[-1])
    return weights.reshape(len(weights), -1) @ flat_tokens
