"""Scale-free measures of a mass's body: its outline after morphological opening.

BI-RADS describes spicules under margin, not shape. Opening with a disc removes every protrusion
narrower than the disc, so larger discs leave less of the margin and more of the body.
"""

import math

import numpy as np
import shapely

from lobula.geometry.curve import STANDARD_DIAMETER
from lobula.geometry.ellipse import Ellipse, fit_equivalent_ellipse
from lobula.geometry.measure import Geometry
from lobula.geometry.outline import Points
from lobula.geometry.rings import compute_norms, compute_perimeter, resample_ring, smooth_ring

OPENING_PERCENTS = (0, 8, 20, 40)  # The disc's radius, in percent of the lesion's radius.
_HARMONIC_BANDS = ((3, 3), (4, 4), (5, 6), (7, 10), (11, 20))
_MEASURES = (
    *("removed_area", "elongation", "hull_gap", "hull_detour", "oval_misfit", "oval_detour"),
    *(f"ripple_{first}" for first, _ in _HARMONIC_BANDS),
)
BODY_FEATURES = tuple(
    f"body_{name}_{percent}" for percent in OPENING_PERCENTS for name in _MEASURES
)
_SAMPLE_COUNT = 192
_MIN_NOTCH_DEPTH = 0.12  # Below the convex hull, in lesion radii.


def compute_body_features(geometry: Geometry) -> dict[str, float]:
    """Return `body_<measure>_<percent>` for each of `OPENING_PERCENTS`. All are logarithms."""
    lesion = shapely.buffer(
        shapely.polygons(resample_ring(geometry.curve.points, _SAMPLE_COUNT)), 0
    )
    body, values = lesion, []
    for percent in OPENING_PERCENTS:
        radius = percent / 100 * STANDARD_DIAMETER / 2
        opened = lesion.buffer(-radius, quad_segs=3).buffer(radius, quad_segs=4)
        # A lesion narrower than the disc keeps its previous body.
        body = max(shapely.get_parts(body if opened.is_empty else opened), key=shapely.area)
        values.append(_log(1 - body.area / lesion.area, 0.02))
        values += _measure_ring(shapely.get_coordinates(body.exterior)[:-1])
    return dict(zip(BODY_FEATURES, values, strict=True))


def measure_widest_notch_gap(geometry: Geometry) -> float:
    """Return the widest sector, in degrees, in which the outline has no deep notch.

    Directions are measured from the centre, with the equivalent ellipse stretched to a circle.
    """
    curve, ellipse = geometry.curve, geometry.equivalent_ellipse
    notch_points = curve.points[curve.depths > _MIN_NOTCH_DEPTH * STANDARD_DIAMETER / 2]
    if not len(notch_points):
        return 360.0
    x, y = _stretch_to_circle(notch_points, ellipse).T
    directions = np.sort(np.degrees(np.arctan2(y, x)))
    return float(np.diff(directions, append=directions[0] + 360).max())


def _stretch_to_circle(offsets: Points, ellipse: Ellipse) -> Points:
    rotated = (offsets @ (1, 1j)) * np.exp(-1j * ellipse.angle)
    return np.column_stack([rotated.real / ellipse.semi_major, rotated.imag / ellipse.semi_minor])


def _measure_ring(points: Points) -> list[float]:
    ring = smooth_ring(resample_ring(points, _SAMPLE_COUNT), 1.0)
    ellipse = fit_equivalent_ellipse(ring)
    hull = shapely.convex_hull(shapely.linestrings(ring))
    area = math.pi * ellipse.semi_major * ellipse.semi_minor
    circle = _stretch_to_circle(ring - ellipse.centre, ellipse)
    radii = compute_norms(resample_ring(circle, _SAMPLE_COUNT))
    power = np.abs(np.fft.rfft(radii) / _SAMPLE_COUNT) ** 2
    return [
        math.log(ellipse.semi_major / ellipse.semi_minor),
        _log(1 - area / hull.area, 0.01),
        _log(compute_perimeter(ring) / hull.length - 1, 0.005),
        _log(radii.std() / radii.mean(), 0.02),
        _log(compute_perimeter(circle) / (2 * math.pi) - 1, 0.01),
        *(_log(power[first : last + 1].sum() ** 0.5, 0.004) for first, last in _HARMONIC_BANDS),
    ]


def _log(value: float, floor: float) -> float:
    return math.log(max(value, 0) + floor)
