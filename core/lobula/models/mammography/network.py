"""The encoder's input, its pooling and the head's outputs, for both training and inference."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lobula.models.encoder import CROP_SIZE, TOKEN_STRIDE, Float32Array
from lobula.models.mammography.film_network import FILM_OUTPUT_NAMES

ROUND_OR_OVAL = "round/oval"  # TOMPEI-CMMD does not tell the two apart.

# The head's outputs, by training task. "assessment" is the radiologist's BI-RADS category and
# "jaggedness" is that of the data set's outline, both as predicted from the image.
VALUE_TASKS = ("malignancy", "assessment", "jaggedness")
CLASS_TASKS = {
    "film_shape": ("round", "oval", "lobulated", "irregular"),
    "digital_shape": (ROUND_OR_OVAL, "lobular", "irregular", "polygonal"),
    "margin": ("circumscribed", "obscured", "microlobulated", "indistinct", "spiculated"),
    "input_class": ("mass", "other_image", "inverted", "normal_tissue"),
}
OUTPUT_NAMES = (
    *VALUE_TASKS,
    *(f"{task}:{name}" for task, classes in CLASS_TASKS.items() for name in classes),
    *FILM_OUTPUT_NAMES,  # Passed through from the ResNet.
)

SHADING_SIGMA = 18  # In crop pixels.
SHADING_FRACTION = 0.7
_ZONE_RADII = (2.1, 4.1)  # In tokens.
_SOFT_LIMIT = 2.5  # In standard deviations.


def normalize_crops(crops: Any, is_valid: Any, shading_kernel: Any) -> Any:
    """Remove brightness, contrast and most slow shading. Pixels off the image become mid-grey.

    The arguments are all numpy arrays or all torch tensors: `crops` (0 to 255) and `is_valid`
    (0 or 1) of shape (..., size, size), and the result of `build_shading_kernel`.
    """
    values = _standardize(crops, is_valid, 0.25)
    coverage = shading_kernel @ is_valid @ shading_kernel
    shading = shading_kernel @ values @ shading_kernel / (coverage + 1e-6)
    return 0.45 + 0.25 * _standardize(values - SHADING_FRACTION * shading, is_valid, 1e-4)


def select_blocks(tokens: Float32Array) -> Float32Array:
    """Keep blocks 6 and 8 of the encoder's output. Block 4 adds only noise on mammograms."""
    return tokens[..., 1:, :, :, :]


@cache
def build_zone_weights() -> Float32Array:
    """Return each token's weight in three concentric zones: the core, the margin and the corners.

    The zones are fixed in the crop, so the outline's details cannot change the pooling.
    """
    offsets = np.arange(CROP_SIZE // TOKEN_STRIDE) - CROP_SIZE // TOKEN_STRIDE // 2
    zone_indices = np.digitize(np.hypot(offsets, offsets[:, None]), _ZONE_RADII)
    masks = (zone_indices == np.arange(len(_ZONE_RADII) + 1)[:, None, None]).astype(np.float32)
    return masks / masks.sum(axis=(1, 2), keepdims=True)


@cache
def build_shading_kernel() -> NDArray[np.float32]:
    """Return the symmetric matrix of a one-dimensional Gaussian filter."""
    positions = np.arange(CROP_SIZE, dtype=np.float32) / SHADING_SIGMA
    return np.exp(-0.5 * (positions[:, None] - positions) ** 2)


def _standardize(values: Any, is_valid: Any, min_variance: float) -> Any:
    """Z-scores, compressed so that a calcification or the skin line cannot dominate."""
    weights = is_valid / (is_valid.sum(axis=(-2, -1), keepdims=True) + 1e-6)
    centered = values - (values * weights).sum(axis=(-2, -1), keepdims=True)
    variance = (centered**2 * weights).sum(axis=(-2, -1), keepdims=True)
    scores = centered * is_valid / (variance + min_variance) ** 0.5
    return scores / (1 + (scores / _SOFT_LIMIT) ** 2) ** 0.5
