"""Decoding a mask's pixel values into labelled regions: background, ignore label and soft edges."""

from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from lobula.geometry.raster import Mask
from lobula.io import outline_formats
from lobula.io.outline_formats.mask_rule import MaskRegion
from lobula.io.outline_formats.outline_collector import OutlineCollector
from lobula.io.windowing import Pixels

Values = NDArray[Any]

MAX_CLASS_INDEX = 32
IGNORE_LABEL = 255
_VOC_IGNORE_COLOUR = (224, 224, 192)
_PROBABILITY_THRESHOLD = 0.5
_BACKGROUND_TOLERANCE = 0.06  # of the range of values


def decode_regions(
    collector: OutlineCollector,
    pixels: Pixels,
    is_lossy: bool = False,
    is_background_zero: bool = False,
) -> list[MaskRegion]:
    """The regions of one frame, whose `pixels` are (rows, columns) or RGB."""
    if not pixels.any():
        return []
    if pixels.dtype.kind == "f" and _is_probability_map(pixels):
        return _threshold_probabilities(collector, pixels)
    is_binary = pixels.ndim == 2 and _is_binary(pixels)
    if not is_binary and not is_lossy:
        pixels = _remove_ignore_label(collector, pixels)
    values = pixels if is_background_zero else _subtract_background(collector, pixels)
    if values.ndim == 2 and ((is_binary and values is pixels) or _is_binary(np.abs(values))):
        return [MaskRegion(values != 0)]
    return outline_formats.mask_labels.split_labels(collector, values, is_lossy)


def is_label_array(frames: Values) -> bool:
    """Return whether `frames` (frames, rows, columns) are uniform regions of a few values."""
    rows = frames[:: max(1, len(frames) // 16), :: max(1, frames.shape[1] // 64)]
    change_count = np.count_nonzero(rows[..., 1:] != rows[..., :-1])
    is_flat = change_count < 0.03 * rows.size + 2 * rows[..., 0].size
    return bool(is_flat and len(np.unique(rows)) <= MAX_CLASS_INDEX)


def _is_binary(values: Values) -> bool:
    return np.array_equal(values != 0, values == values.max()) or not values.any()


def _is_probability_map(values: Values) -> bool:
    """The margins allow for the overshoot of cubic interpolation."""
    return bool(values.min() > -0.25 and values.max() < 1.25 and (values % 1).any())


def _threshold_probabilities(collector: OutlineCollector, values: Values) -> list[MaskRegion]:
    peak = float(values.max())
    if peak < _PROBABILITY_THRESHOLD:
        if _is_binary(values):
            raise collector.create_error(
                f"its only values are 0 and {peak:.2g}, which could be a rescaled label or a low "
                "probability. Save the mask with integer values."
            )
        collector.warnings.append(
            f"A probability map peaks at {peak:.2g}, under the threshold {_PROBABILITY_THRESHOLD}."
        )
        return []
    if not (
        outline_formats.mask_labels.has_soft_edges(values)
        or outline_formats.mask_labels.is_smooth(values)
    ):
        raise collector.create_error(outline_formats.mask_labels.NOT_A_MASK)
    collector.warnings.append(
        f"The mask is a probability map; it was cut at {_PROBABILITY_THRESHOLD}."
    )
    values = _subtract_background(collector, (values >= _PROBABILITY_THRESHOLD).view(np.uint8))
    return [MaskRegion(values != 0)]


def _get_border(pixels: Values) -> Values:
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])


def _subtract_background(collector: OutlineCollector, pixels: Pixels) -> Values:
    """Zero is the background, unless another value holds most of the border and three corners."""
    border = _get_border(pixels).reshape(-1, 1 if pixels.ndim == 2 else 3)
    background = np.sort(border, axis=0)[len(border) // 2].astype(np.float32)
    if not background.any():
        return pixels
    tolerance = _BACKGROUND_TOLERANCE * (float(pixels.max()) - float(pixels.min()))
    corners = pixels[[0, 0, -1, -1], [0, -1, 0, -1]].reshape(4, -1)
    corner_count = np.count_nonzero((np.abs(corners - background) <= tolerance).all(axis=1))
    border_fraction = (np.abs(border - background) <= tolerance).all(axis=1).mean()
    if corner_count < 2 or border_fraction <= 0.5:
        return pixels
    if np.abs(background).max() > tolerance:
        if corner_count == 2 and not pixels.all():
            raise collector.create_error(
                "two values share the mask's border, so either could be the background. "
                "Save it with 0 for the background, and a margin around the lesion."
            )
        collector.warnings.append(
            "The mask's background is not black; what differs from it was outlined."
        )
    return pixels - background


def _remove_ignore_label(collector: OutlineCollector, pixels: Pixels) -> Pixels:
    """Set to 0 the pixels that segmentation data sets mark as neither lesion nor background."""
    if pixels.ndim == 3:
        matches = [pixels[..., index] == value for index, value in enumerate(_VOC_IGNORE_COLOUR)]
        is_ignored = np.logical_and.reduce(matches)[..., None]
        if not is_ignored.any() or not (pixels * ~is_ignored).any():
            return pixels
    elif pixels.dtype.kind == "i" and pixels.min() < 0 < pixels.max() and not pixels.all():
        is_ignored = pixels < 0
        if np.ptp(pixels[is_ignored]):
            return pixels
    elif pixels.max() in (IGNORE_LABEL, 65535):
        is_ignored = _find_ignored_pixels(pixels)
    else:
        return pixels
    if not is_ignored.any():
        return pixels
    collector.warnings.append(
        "Pixels with the label for “ignore”, such as a ring of 255, were left out."
    )
    return np.where(is_ignored, 0, pixels)


def _find_ignored_pixels(values: Pixels) -> Mask:
    """The parts of value 255 or 65535 that pad the image, or border on a much lower label."""
    is_maximum = values == values.max()
    is_ignored = np.zeros(values.shape, bool)
    is_label = (values != 0) & ~is_maximum
    max_label = values[is_label].max(initial=0)
    if not 0 < max_label < values.max() / 2:
        return is_ignored
    is_class_index = max_label <= MAX_CLASS_INDEX
    if is_class_index and _get_border(is_maximum).mean() > 0.5:
        return is_maximum
    components, _ = scipy.ndimage.label(values != 0, np.ones((3, 3)))
    for index, bounds in enumerate(scipy.ndimage.find_objects(components), 1):
        component = components[bounds] == index
        candidate = component & is_maximum[bounds]
        area, label_area = candidate.sum(), (component & is_label[bounds]).sum()
        if 0 < area < 3 * label_area:
            width = 2 * scipy.ndimage.distance_transform_cdt(np.pad(candidate, 1)).max()
            if is_class_index or area > 5 * width**2:
                is_ignored[bounds] |= candidate
    return is_ignored
