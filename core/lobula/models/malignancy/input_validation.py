"""Detection of inputs that a malignancy model cannot score.

Fixed rules come first: size, colour, a blank region and truncation. On ultrasound the learned
`input_classifier` then tests the scan's kind and orientation, and whether there is a mass.
"""

import math

import numpy as np
import shapely
from scipy import ndimage

from lobula.features.patch import Patch, find_scan_field, get_pixel_slices
from lobula.geometry.measure import Geometry
from lobula.io.image import Image
from lobula.models.applicability import MIN_DIAMETER_PX, SkipReason
from lobula.models.malignancy.input_classifier import load_input_classifier

MAX_AREA_OUTSIDE = 0.2
MAX_BORDER_AT_EDGE = 0.28
_MIN_CHROMA = 35  # In grey levels, beyond the scan's own tint.
# Calipers and lettering are often coloured, but thinner than this many pixels, or than this
# fraction of the image's longer side.
_MIN_PATCH_WIDTH_PX, _MIN_PATCH_WIDTH_FRACTION = 5, 0.0045


def get_rejection_reason(
    image: Image, geometry: Geometry, patch: Patch, modality: str
) -> SkipReason | None:
    """Return the reason that this lesion cannot be given a probability, or None if it can."""
    if 2 * math.sqrt(geometry.outline.area / math.pi) < MIN_DIAMETER_PX:
        return SkipReason.TOO_SMALL
    if modality == "ultrasound" and has_colour(image, patch):
        return SkipReason.COLOURED
    if is_blank(patch):
        return SkipReason.BLANK
    if modality != "ultrasound":
        return None
    outside, at_edge = compute_truncated_fractions(image, geometry, patch)
    if outside > MAX_AREA_OUTSIDE or at_edge > MAX_BORDER_AT_EDGE:
        return SkipReason.CUT_OFF
    return load_input_classifier().classify_lesion(image, geometry)


def is_blank(patch: Patch) -> bool:
    """Return whether the lesion and its rim have no contrast. An anechoic cyst still has a wall."""
    x, y = patch.compute_offsets()
    sorted_levels = np.sort(patch.raw[patch.in_scan & (x**2 + y**2 < 1.3**2)])
    return len(sorted_levels) < 100 or bool(
        sorted_levels[len(sorted_levels) * 9 // 10] - sorted_levels[len(sorted_levels) // 10] < 3
    )


def compute_truncated_fractions(
    image: Image, geometry: Geometry, patch: Patch
) -> tuple[float, float]:
    """Return the fractions of the area outside the scan, and of the border at or past its edge."""
    x0, y0, x1, y1 = geometry.outline.bounds
    tolerance = max(2.0, 0.03 * patch.box.radius)
    left, top, right, bottom = patch.bounds
    margin = 3 * tolerance
    search_bounds = (
        min(left, x0 - margin),
        min(top, y0 - margin),
        max(right, x1 + margin),
        y1 + margin,
    )
    rows, columns = find_scan_field(
        image.grey, patch.box, (*search_bounds[:3], max(bottom, search_bounds[3]))
    )
    # Black below a lesion may be its shadow, so only the image's own edge counts there.
    low, high = (columns.start, rows.start), (columns.stop, image.shape[0])
    border = geometry.curve.to_image(geometry.curve.points)
    at_edge = ((border < np.add(low, tolerance)) | (border > np.subtract(high, tolerance))).any(
        axis=1
    )
    if not at_edge.any():
        return 0.0, 0.0
    lesion = shapely.make_valid(shapely.polygons(border))
    inside = shapely.intersection(lesion, shapely.box(*low, *high))
    return 1 - inside.area / lesion.area, float(at_edge.mean())


def has_colour(image: Image, patch: Patch) -> bool:
    """Return whether a patch of colour lies in the ellipse inscribed in the model's input.

    The rule is the same inside and beside the mass, and for a mass of any size. The corners are
    excluded, because scanners put coloured logos and scales there.
    """
    if image.display.ndim == 2:
        return False
    rows, columns = get_pixel_slices(patch.bounds, image.shape)
    patch_width = max(_MIN_PATCH_WIDTH_PX, round(_MIN_PATCH_WIDTH_FRACTION * max(image.shape)))
    step = patch_width // _MIN_PATCH_WIDTH_PX
    rgb = image.display[rows, columns][::step, ::step]
    chroma, (tint, saturation) = _compute_chroma(rgb), _estimate_tint(image)
    if not (np.abs(chroma) > _MIN_CHROMA).any():
        return False
    max_tint = 1.3 * saturation * rgb.max(axis=2)
    tint_component = np.clip((chroma * tint.conjugate()).real, 0, max_tint) * tint
    is_coloured = np.abs(chroma - tint_component) > _MIN_CHROMA
    y, x = np.nonzero(ndimage.minimum_filter(is_coloured, patch_width // step, mode="constant"))
    x0, y0, x1, y1 = patch.bounds
    dx = (2 * (columns.start + step * x) - x0 - x1) / (x1 - x0)
    dy = (2 * (rows.start + step * y) - y0 - y1) / (y1 - y0)
    return bool((dx**2 + dy**2 < 1).any())


def _compute_chroma(rgb: np.ndarray) -> np.ndarray:
    """Return complex chroma: the angle is the hue, the magnitude is chroma in grey levels."""
    return rgb.astype(np.float32) @ np.exp(2j * np.pi * np.arange(3) / 3).astype(np.complex64)


def _estimate_tint(image: Image) -> tuple[complex, float]:
    """Return the hue of the scan's colour map, and its chroma per grey level."""
    step = max(1, max(image.shape) // 100)
    sample = image.display[::step, ::step]
    bright_pixels = sample[sample.max(axis=2) > 20]
    chroma = _compute_chroma(bright_pixels) / bright_pixels.max(axis=1)
    median_chroma = (
        complex(np.median(chroma.real), np.median(chroma.imag)) if len(bright_pixels) else 0j
    )
    return (
        (median_chroma / abs(median_chroma), abs(median_chroma)) if median_chroma else (1 + 0j, 0.0)
    )
