"""One pass of the outlining network: from a crop and a prompt to mask logits and scores."""

from dataclasses import dataclass, field

import numpy as np
from PIL import Image as PILImage
from scipy import ndimage

from lobula.features.crops import Box, FloatImage, Mask, crop_box, standardise_crops
from lobula.geometry.outline import Outline, Points
from lobula.geometry.raster import rasterize
from lobula.io.image import Image
from lobula.models.assist.inputs import (
    INPUT_SIZE,
    SUBPIXEL_COUNT,
    InputPlanes,
    render_box,
    render_clicks,
)
from lobula.models.layers import Network, sigmoid

_MODALITY_CODES = {"ultrasound": 1, "mammography": -1}


@dataclass(frozen=True, eq=False)
class Prompt:
    """What the reader indicated, in image pixels. `inputs.InputPlanes` describes the fields."""

    is_fitted: bool = True
    box: Box | None = None
    inside: Points = field(default_factory=lambda: np.empty((0, 2)))
    outside: Points = field(default_factory=lambda: np.empty((0, 2)))
    previous: Outline | None = None


@dataclass(frozen=True, eq=False)
class Prediction:
    crop_bounds: Box
    logits: FloatImage  # (INPUT_SIZE, INPUT_SIZE), spanning `crop_bounds`
    expected_dice: float
    presence_logit: float  # The log odds that the click is in a mass.

    def select_region(self, point: Points) -> Mask:
        """Return the connected positive region that contains `point`, or is nearest to it."""
        labels, region_count = ndimage.label(self.logits > 0)
        if region_count == 0:
            return labels > 0
        rows, columns = np.nonzero(labels)
        x, y = to_crop_coordinates(point, self.crop_bounds) - 0.5
        nearest = np.hypot(columns - x, rows - y).argmin()
        return labels == labels[rows[nearest], columns[nearest]]

    def compute_region_bounds(self, point: Points) -> Box | None:
        """Return the bounds, in image pixels, of `select_region(point)`; None if it is empty."""
        rows, columns = np.nonzero(self.select_region(point))
        if len(rows) == 0:
            return None
        corners = [(columns.min(), rows.min()), (columns.max() + 1, rows.max() + 1)]
        low, high = np.reshape(self.crop_bounds, (2, 2))
        x0, y0, x1, y1 = (low + np.divide(corners, INPUT_SIZE) * (high - low)).ravel().tolist()
        return x0, y0, x1, y1

    def resample_logits(self, crop_bounds: Box) -> FloatImage:
        """Return the logits over `crop_bounds`; beyond this crop they are the lowest logit."""
        extent = to_crop_coordinates(np.reshape(crop_bounds, (2, 2)), self.crop_bounds)
        resampled = PILImage.fromarray(self.logits).transform(
            self.logits.shape,
            PILImage.Transform.EXTENT,
            extent.ravel().tolist(),
            PILImage.Resampling.BILINEAR,
            fillcolor=float(self.logits.min()),
        )
        return np.asarray(resampled)


def predict_mask(
    network: Network, image: Image, crop_bounds: Box, prompt: Prompt, is_mirrored: bool = False
) -> Prediction:
    """Run `network` on a crop. `is_mirrored` flips its input, for a second, different estimate."""
    planes = build_input_planes(image, crop_bounds, prompt)
    step = -1 if is_mirrored else 1
    quarter_turns = image.rotation // 90
    inputs = np.rot90(np.stack(planes, axis=-1, dtype=np.float32), quarter_turns)
    outputs = network(inputs[None, :, ::step])[0]
    subpixels = outputs[..., :SUBPIXEL_COUNT].reshape(*outputs.shape[:2], 2, 2)
    logits = subpixels.transpose(0, 2, 1, 3).reshape(INPUT_SIZE, INPUT_SIZE)[:, ::step]
    logits = np.ascontiguousarray(np.rot90(logits, -quarter_turns), np.float32)
    dice_logit, presence_logit = outputs[..., SUBPIXEL_COUNT:].mean(axis=(0, 1))
    return Prediction(crop_bounds, logits, float(sigmoid(dice_logit)), float(presence_logit))


def build_input_planes(image: Image, crop_bounds: Box, prompt: Prompt) -> InputPlanes[FloatImage]:
    crop, valid_mask = crop_box(image.grey, crop_bounds, INPUT_SIZE)
    modality = _MODALITY_CODES.get(image.modality or "", 0)
    box = previous_mask = zeros = np.zeros_like(crop)
    if prompt.box is not None:
        box = render_box(to_crop_coordinates(np.reshape(prompt.box, (2, 2)), crop_bounds))
    if prompt.previous is not None:
        previous = Outline(to_crop_coordinates(prompt.previous.points, crop_bounds))
        previous_mask = zeros + 2 * rasterize(previous, (INPUT_SIZE, INPUT_SIZE)) - 1
    return InputPlanes(
        grey=standardise_crops(crop, valid_mask) * (modality or 1),
        valid_mask=zeros + valid_mask,
        modality=zeros + modality,
        is_fitted=zeros + prompt.is_fitted,
        box=box,
        inside=render_clicks(to_crop_coordinates(prompt.inside, crop_bounds)),
        outside=render_clicks(to_crop_coordinates(prompt.outside, crop_bounds)),
        previous_mask=previous_mask,
    )


def to_crop_coordinates(points: Points, crop_bounds: Box) -> FloatImage:
    """Convert `points` from image pixels to the network's input pixels."""
    x0, y0, x1, y1 = crop_bounds
    return ((points - (x0, y0)) / (x1 - x0, y1 - y0) * INPUT_SIZE).astype(np.float32)
