"""The input and output layout of the outlining network, shared by training and inference."""

from typing import Generic, NamedTuple, TypeVar

import numpy as np

from lobula.features.crops import FloatImage

# Every crop is resampled to INPUT_SIZE pixels a side.
INPUT_SIZE = 112
# A fitted crop is a box or an outline's bounds, scaled by this factor.
CONTEXT_FACTOR = 1.5
CLICK_SIGMA_PX = 3.0
CLICK_HEIGHT = 3.0
# The network outputs half of the input's resolution: four subpixel mask logits per position, then
# two maps whose means are the logits of the expected Dice coefficient and of a mass's presence.
SUBPIXEL_COUNT = 4
OUTPUT_CHANNEL_COUNT = SUBPIXEL_COUNT + 2

Plane = TypeVar("Plane")
_PIXEL_CENTRES = np.arange(INPUT_SIZE, dtype=np.float32) + 0.5


class InputPlanes(NamedTuple, Generic[Plane]):
    """The network's input channels, in order. A prompt that is absent is all zeros."""

    grey: Plane  # standardised; negated for a mammogram, so that masses are dark
    valid_mask: Plane  # 1 on the image
    modality: Plane  # 1 for ultrasound, -1 for mammography, 0 if unknown
    is_fitted: Plane  # 1 if the crop fits an estimate of the mass, 0 if it is centred on a click
    box: Plane  # see `render_box`
    inside: Plane  # see `render_clicks`
    outside: Plane
    previous_mask: Plane  # 1 inside the outline to correct, -1 outside it


def render_clicks(clicks: FloatImage) -> FloatImage:
    """Return the maximum of Gaussians at `clicks`, (n, 2) of x, y in input pixels."""
    profiles = np.exp(-0.5 * ((_PIXEL_CENTRES - clicks[:, :, None]) / CLICK_SIGMA_PX) ** 2)
    # Far tails would be denormal numbers, which are very slow to multiply.
    profiles[profiles < 1e-4] = 0
    gaussians = profiles[:, 1, :, None] * profiles[:, 0, None, :]
    return CLICK_HEIGHT * gaussians.max(axis=0, initial=0)


def render_box(corners: FloatImage) -> FloatImage:
    """Return each pixel's signed depth in a box, from -1 to 1; `corners` is (2, 2) in pixels."""
    centre, half_size = corners.mean(axis=0), (corners[1] - corners[0]) / 2
    x_distances, y_distances = np.abs(_PIXEL_CENTRES - centre[:, None]) / half_size[:, None]
    return np.tanh(4 * (1 - np.maximum.outer(y_distances, x_distances)))
