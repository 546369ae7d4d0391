"""The square region of a mammogram that the network reads."""

import numpy as np
from numpy.typing import NDArray

from lobula.features.crops import Box, crop_box
from lobula.features.patch import LesionBox, get_pixel_slices
from lobula.geometry.measure import Geometry
from lobula.io.image import Image
from lobula.io.windowing import Window
from lobula.models.encoder import CROP_SIZE

# The crop's side over the longer side of the equivalent ellipse's box. This lies within a tight
# crop of the mass, so tissue that only a whole mammogram shows cannot change the score.
_CROP_SCALE = 1.25


def compute_crop_bounds(geometry: Geometry) -> Box:
    """Return a square that depends only on the outline's area and first and second moments."""
    box = LesionBox.from_geometry(geometry)
    half_width = _CROP_SCALE * max(box.half_width, box.half_height * box.pixel_aspect)
    half_height = half_width / box.pixel_aspect
    return box.x - half_width, box.y - half_height, box.x + half_width, box.y + half_height


def extract_crop(image: Image, bounds: Box) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """Resample `bounds` from the stored pixel values, ignoring the file's window.

    Returns the crop, with dense tissue bright, and the mask of its pixels that lie on the image.
    """
    rows, columns = get_pixel_slices(bounds, image.shape)
    stored = image.pixels[rows, columns]
    if stored.ndim == 3 or not stored.size:
        levels = image.grey[rows, columns]
    else:
        stored = image.presentation.remove_padding(stored)
        limits = image.presentation.rescale_values(np.array([stored.min(), stored.max()]))
        levels = image.render(Window.from_range(*sorted(limits.tolist())), rows, columns)
    x0, y0, x1, y1 = bounds
    local_bounds = (x0 - columns.start, y0 - rows.start, x1 - columns.start, y1 - rows.start)
    return crop_box(levels, local_bounds, CROP_SIZE)
