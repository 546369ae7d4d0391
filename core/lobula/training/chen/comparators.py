"""The grey-level features of the two methods that Chen et al. compare theirs with.

These are reconstructions from Chen's brief descriptions of Giger et al. (1999) and of D.-R. Chen
et al. (1999), not those authors' own programs.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from lobula.geometry.measure import Geometry
from lobula.geometry.outline import Points
from lobula.geometry.raster import Mask, rasterize
from lobula.geometry.rings import compute_norms
from lobula.io.image import Image
from lobula.statistics.bootstrap import FloatArray

LAG_COUNT = 5
GIGER_FEATURES = ("radial_gradient", "dw_ratio", "coarseness", "posterior_difference")
AUTOCORRELATION_FEATURES = tuple(
    f"autocorrelation_{dy}_{dx}" for dy in range(LAG_COUNT) for dx in range(LAG_COUNT)
)

_MARGIN_MM = 1.5
_MARGIN_PX = 15
_GRADIENT_RADIUS_PX = 3


def compute_comparator_features(image: Image, geometry: Geometry) -> dict[str, float]:
    grey, outline = image.grey, geometry.outline
    rows, columns = _get_crop_slices(outline.bounds, (_GRADIENT_RADIUS_PX, _GRADIENT_RADIUS_PX))
    crop, corner = grey[rows, columns], np.array([columns.start, rows.start])
    inside = rasterize(outline.with_points(outline.points - corner), crop.shape[:2])
    margin = geometry.curve.to_image(geometry.curve.points) - corner
    centre = geometry.curve.to_image(np.zeros(2)) - corner

    spacing = image.get_mm_per_pixel(outline.points)
    padding = (_MARGIN_MM / spacing[0], _MARGIN_MM / spacing[1]) if spacing else (_MARGIN_PX,) * 2
    lags = compute_autocorrelation(grey[_get_crop_slices(outline.bounds, padding)])
    return {
        "radial_gradient": compute_radial_gradient(crop, margin, centre),
        "coarseness": compute_coarseness(crop, inside),
        "posterior_difference": float(
            crop[inside].mean() - _crop_posterior_region(grey, outline.bounds).mean()
        ),
        **dict(zip(AUTOCORRELATION_FEATURES, lags.ravel().tolist(), strict=True)),
    }


def compute_radial_gradient(grey: NDArray[np.uint8], margin: Points, centre: Points) -> float:
    """Return the gradient's summed radial component along `margin`, over its summed magnitude.

    It is 1 for a dark disc, and falls as the gradients deviate from the radial direction.
    """
    coordinates = (margin - 0.5).T[::-1]
    slopes = (ndimage.sobel(grey, axis, output=np.float32) for axis in (1, 0))
    gradients = np.column_stack(
        [ndimage.map_coordinates(slope, coordinates, order=1, mode="nearest") for slope in slopes]
    ).astype(float)
    radii = margin - centre
    radial = np.vecdot(gradients, radii) / np.maximum(compute_norms(radii), 1e-9)
    return float(radial.sum() / max(compute_norms(gradients).sum(), 1e-9))


def compute_coarseness(grey: NDArray[np.uint8], inside: Mask) -> float:
    """Return Amadasun and King's (1989) coarseness, over 3 x 3 neighbourhoods.

    It also decreases as the region grows.
    """
    levels = grey[inside]
    neighbours = (9 * ndimage.uniform_filter(grey, 3, output=np.float64)[inside] - levels) / 8
    level_fractions = np.bincount(levels) / len(levels)
    differences = np.bincount(levels, np.abs(levels - neighbours))
    # Add one grey level, so that a uniform black cyst has a bounded value.
    return float(1 / (1 + level_fractions @ differences))


def compute_autocorrelation(grey: NDArray[np.uint8]) -> FloatArray:
    """Return the autocovariance at lags of 0 to 4 rows and columns, divided by that at lag 0."""
    centred = grey - grey.mean()
    rows, columns = centred.shape
    products = np.zeros((LAG_COUNT, LAG_COUNT))
    for dy, dx in np.ndindex(min(LAG_COUNT, rows), min(LAG_COUNT, columns)):
        first, second = centred[: rows - dy, : columns - dx], centred[dy:, dx:]
        products[dy, dx] = np.vecdot(first, second).sum() / first.size
    return products / max(products[0, 0], 1e-9)


def _crop_posterior_region(grey: NDArray[np.uint8], bounds: tuple[float, ...]) -> NDArray[np.uint8]:
    """Return a lesion-sized crop just below `bounds`, or the image's last row if none fits."""
    x0, y0, x1, y1 = bounds
    return grey[_get_crop_slices((x0, min(y1, len(grey) - 1), x1, 2 * y1 - y0), (0, 0))]


def _get_crop_slices(bounds: tuple[float, ...], margin: tuple[float, ...]) -> tuple[slice, slice]:
    left, top = np.maximum(np.floor(np.subtract(bounds[:2], margin)), 0).astype(int)
    right, bottom = np.ceil(np.add(bounds[2:], margin)).astype(int)
    return slice(top, bottom), slice(left, right)
