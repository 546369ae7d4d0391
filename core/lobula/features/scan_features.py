"""Features of a whole scan that show its orientation and the polarity of its grey scale."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from lobula.features.crops import crop_box
from lobula.features.patch import GreyImage, LesionBox, find_scan_field

_SIZE = 128
_BAND_EDGES = np.array([0, 3, 8, 16, 32, 48, 64])  # In rows from the top or from the bottom.
DEPTH_PROFILE_WIDTH = 3 * (len(_BAND_EDGES) - 1) + 1
POLARITY_WIDTH = 4
_MAX_SATURATION_DISTANCE = 4  # In grey levels from black or white.
_MIN_PIXEL_COUNT = 100


def compute_depth_profile(grey: GreyImage, box: LesionBox) -> NDArray[np.float64]:
    """Return `DEPTH_PROFILE_WIDTH` values, each of which changes sign if the scan is flipped.

    The skin and the fat give sharp, level echoes; deep tissue is darker and blurred sideways. The
    values compare bands at equal distances from the top and the bottom in brightness and in
    vertical and horizontal contrast. The last is the lesion's height above the scan's centre.
    """
    rows, columns = find_scan_field(grey, box, (0, 0, grey.shape[1], grey.shape[0]))
    if rows.stop <= rows.start or columns.stop <= columns.start:
        return np.zeros(DEPTH_PROFILE_WIDTH)
    values, _ = crop_box(grey, (columns.start, rows.start, columns.stop, rows.stop), _SIZE)
    planes = np.stack([values, *np.abs(np.gradient(values))])
    profiles = planes[:, :, _SIZE // 8 : -_SIZE // 8].mean(axis=2)
    profiles = np.log(profiles + 0.2 * profiles.mean(axis=1, keepdims=True) + 1e-3)
    differences = (profiles - profiles[:, ::-1])[:, : _BAND_EDGES[-1]]
    bands = np.add.reduceat(differences, _BAND_EDGES[:-1], axis=1) / np.diff(_BAND_EDGES)
    return np.append(bands.ravel(), 0.5 - (box.y - rows.start) / (rows.stop - rows.start))


def compute_polarity_features(grey: GreyImage) -> NDArray[np.float64]:
    """Return `POLARITY_WIDTH` values, each of which changes sign if the grey scale is inverted.

    A scan is mostly dark, with sparse bright echoes and more contrast where it is bright. Black and
    white areas are excluded, because they may be a screen or a page.
    """
    values, _ = crop_box(grey, (0, 0, grey.shape[1], grey.shape[0]), _SIZE)
    is_saturated = np.minimum(values, 255 - values) <= _MAX_SATURATION_DISTANCE
    mask = ~ndimage.maximum_filter(is_saturated, 7)
    if mask.sum() < _MIN_PIXEL_COUNT:
        return np.zeros(POLARITY_WIDTH)
    local_means = ndimage.uniform_filter(values, 5)[mask]
    details = values[mask] - local_means
    levels, detail_scores, contrasts = (
        (plane - plane.mean()) / (plane.std() + 0.1)
        for plane in (local_means, details, np.abs(details))
    )
    skews = np.tanh([np.mean(levels**3), np.mean(detail_scores**3)])
    return np.array([1 - local_means.mean() / 127.5, *skews, np.mean(levels * contrasts)])
