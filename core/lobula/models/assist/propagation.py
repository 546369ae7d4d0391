"""Propagation of an outline to the neighbouring frames of a cine or a tomosynthesis stack."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import shapely
from scipy import ndimage

from lobula.features.crops import crop_box, scale_box
from lobula.geometry.outline import Outline
from lobula.geometry.raster import rasterize
from lobula.geometry.regions import build_region, compute_dice
from lobula.io.image import Image
from lobula.models.assist.inputs import CONTEXT_FACTOR, INPUT_SIZE
from lobula.models.assist.outliner import Outliner
from lobula.models.assist.prediction import to_crop_coordinates

# The mass is lost when its outline overlaps the previous frame's by less than this, or its contrast
# with the surrounding tissue falls below this fraction of the contrast on the first frame.
_MIN_DICE = 0.5
_MIN_CONTRAST_FRACTION = 0.4
_RIM_WIDTH_PX = 10


def propagate_outline(
    outliner: Outliner,
    image: Image,
    outline: Outline,
    existing_outlines: Mapping[int, Outline] | None = None,
    other_outlines: Sequence[Outline] = (),
) -> Iterator[Outline]:
    """Yield the mass's outline on each later frame until it is lost, then on each earlier one.

    `outline` is on the frame of `image`. `existing_outlines` holds this lesion's outlines by frame:
    propagation continues from them and yields none for their frames. It stops where the mass is
    one of `other_outlines`, which belong to other lesions.
    """
    initial_contrast = measure_contrast(image, outline)
    for frames in (range(image.frame + 1, image.frames), range(image.frame - 1, -1, -1)):
        previous = outline
        for frame in frames:
            if existing_outlines and frame in existing_outlines:
                previous = existing_outlines[frame]
                continue
            frame_image = image.at_frame(frame)
            region = build_region(previous)
            centre = np.array(shapely.maximum_inscribed_circle(region, 0.5).coords[0])
            current = outliner.track(frame_image, previous.bounds, centre)
            if current is None or compute_dice(current, previous) < _MIN_DICE:
                break
            contrast = measure_contrast(frame_image, current) * np.sign(initial_contrast)
            if contrast <= _MIN_CONTRAST_FRACTION * abs(initial_contrast):
                break
            others = (other for other in other_outlines if other.frame == frame)
            if any(compute_dice(current, other) >= _MIN_DICE for other in others):
                break
            yield current
            previous = current


def measure_contrast(image: Image, outline: Outline) -> float:
    """Return the mean grey level inside `outline` minus that of a rim around it."""
    crop_bounds = scale_box(outline.bounds, CONTEXT_FACTOR)
    crop, _ = crop_box(image.grey, crop_bounds, INPUT_SIZE)
    ring = to_crop_coordinates(outline.points, crop_bounds)
    mask = rasterize(Outline(ring), (INPUT_SIZE, INPUT_SIZE))
    rim = ndimage.maximum_filter(mask, 2 * _RIM_WIDTH_PX + 1) & ~mask
    return float(crop[mask].mean() - crop[rim].mean()) if mask.any() else 0.0
