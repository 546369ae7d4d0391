"""Fixed rules for shapes that have no labelled examples, and the measurements that they use.

Each rule gives a score from 0 to 1, so that probabilities vary continuously with the outline.
Lengths are in radii of the circle that the equivalent ellipse is mapped to, which removes an oval's
size, tilt and elongation.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lobula.geometry.hull import compute_hull_depths
from lobula.geometry.measure import Geometry
from lobula.geometry.outline import Points
from lobula.geometry.rings import (
    close_ring,
    compute_cross_product,
    compute_norms,
    resample_ring,
    smooth_ring,
)

_SAMPLE_COUNT = 256
_SMOOTHING_SIGMA = 3.0
_TIP_SAMPLES = 13
_MIN_LOBE_HEIGHT = 0.07

# The degrees of tip sharpness equivalent to a roughness of one radius.
_ROUGHNESS_DEGREES = 1500


class EllipseDeviations(NamedTuple):
    misfit: float  # the root mean square distance from the ellipse
    lobe_heights: NDArray[np.float64]  # above the preceding valley, highest first
    notch_depths: NDArray[np.float64]  # below the convex hull, deepest first; at least six
    sharpest_tip: float  # the largest convex turn within 1/20 of the perimeter, in degrees
    roughness: float  # the root mean square of the radius's harmonics above the sixth


def measure_ellipse_deviations(geometry: Geometry) -> EllipseDeviations:
    ellipse = geometry.equivalent_ellipse
    rotated = (geometry.curve.points @ (1, 1j)) * np.exp(-1j * ellipse.angle) / geometry.curve.scale
    circle = np.column_stack([rotated.real / ellipse.semi_major, rotated.imag / ellipse.semi_minor])
    ring = smooth_ring(resample_ring(circle, _SAMPLE_COUNT), _SMOOTHING_SIGMA)
    radii = compute_norms(ring)
    # An oval's ends are sharp only as drawn, and lobes on its flanks only when stretched.
    turning_angles = np.minimum(
        _compute_turning_angles(ring),
        _compute_turning_angles(ring * (ellipse.semi_major, ellipse.semi_minor)),
    )
    ripples = np.abs(np.fft.rfft(radii)[7:]) / _SAMPLE_COUNT
    return EllipseDeviations(
        misfit=float(radii.std() / radii.mean()),
        lobe_heights=_measure_lobe_heights(radii),
        notch_depths=_measure_notch_depths(compute_hull_depths(ring)),
        sharpest_tip=math.degrees(turning_angles.max()),
        roughness=math.sqrt(2 * (ripples**2).sum()),
    )


def _compute_turning_angles(ring: Points) -> NDArray[np.float64]:
    edges = np.diff(close_ring(ring), axis=0)
    later = np.roll(edges, -_TIP_SAMPLES, axis=0)
    return np.arctan2(compute_cross_product(edges, later), (edges * later).sum(axis=1))


def _measure_lobe_heights(radii: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the height of each peak whose rise and fall are at least `_MIN_LOBE_HEIGHT`."""
    start = int(radii.argmin())
    values = [*radii[start:].tolist(), *radii[: start + 1].tolist()]
    heights = []
    valley = peak = values[0]
    for value in values:
        peak = max(peak, value)
        if min(peak - valley, peak - value) >= _MIN_LOBE_HEIGHT:
            heights.append(peak - valley)
            valley = peak = value
        elif value < valley:
            valley = peak = value
    return np.sort(heights)[::-1]


def _measure_notch_depths(depths: NDArray[np.float64]) -> NDArray[np.float64]:
    depths = np.roll(depths, -depths.argmin())
    deepest = np.maximum.reduceat(depths, np.flatnonzero(depths < 1e-9))
    return np.append(np.sort(deepest)[::-1], np.zeros(6))


class RuleScores(NamedTuple):
    elliptical: float  # a circle or an ellipse, within drawing noise
    lobed: float  # three to five lobes
    gentle: float  # no sharp tip and no fine ripple
    jagged: float  # far longer than its ellipse
    lobe_count: int
    misfit: float


def evaluate_shape_rules(geometry: Geometry) -> RuleScores:
    deviations = measure_ellipse_deviations(geometry)
    lobe_heights = deviations.lobe_heights[
        deviations.lobe_heights >= 0.4 * deviations.lobe_heights.max(initial=0)
    ]
    evenness = lobe_heights[-1] / lobe_heights[0] if 3 <= len(lobe_heights) <= 5 else 0.0
    # Equal lobes are unlikely to be drawing noise, so they may be steeper.
    allowance = 14 * _evaluate_ramp(evenness, 0.55, 0.8) * (len(lobe_heights) < 5)
    sharpness = deviations.sharpest_tip + _ROUGHNESS_DEGREES * deviations.roughness - allowance
    return RuleScores(
        elliptical=_evaluate_ramp(deviations.misfit, 0.04, 0.025)
        * _evaluate_ramp(deviations.roughness, 0.025, 0.015),
        lobed=_score_lobulation(
            deviations, len(lobe_heights), evenness, geometry.features["ls_ratio"]
        ),
        gentle=_evaluate_ramp(sharpness, 82, 66),
        jagged=_evaluate_ramp(geometry.features["enc"], 1.35, 1.6),
        lobe_count=len(lobe_heights),
        misfit=deviations.misfit,
    )


def _score_lobulation(
    deviations: EllipseDeviations, lobe_count: int, evenness: float, ratio: float
) -> float:
    """Score lobes that are separated by clear notches, or too regular to be drawing noise."""
    if not 3 <= lobe_count <= 5:
        return 0.0
    # Stretching a flat oval into a circle deepens every dent.
    second_notch, third_lobe = (
        deviations.notch_depths[1] * min(1.0, 2 / ratio),
        deviations.lobe_heights[2],
    )
    # The higher the lobes, the less of a notch they need.
    height_bonus = min(0.3 * max(third_lobe - 0.17, 0), 2 * second_notch)
    separation = _evaluate_ramp(second_notch + height_bonus, 0.035, 0.065) * _evaluate_ramp(
        third_lobe, 0.11, 0.17
    )
    smoothness = _evaluate_ramp(deviations.roughness, 0.009, 0.006)
    regularity = max(
        _evaluate_ramp(evenness, 0.8, 0.92), smoothness * _evaluate_ramp(evenness, 0.5, 0.7)
    )
    if deviations.notch_depths[0] > 0.002:
        return max(separation, regularity * _evaluate_ramp(third_lobe, 0.08, 0.12))
    # Without a notch, three low lobes are an egg and four are a rounded rectangle.
    return regularity * _evaluate_ramp(third_lobe, 0.13, 0.17) * (lobe_count == 3)


def _evaluate_ramp(value: float, zero_at: float, one_at: float) -> float:
    """Interpolate linearly from 0 at `zero_at` to 1 at `one_at`, clipped to that range."""
    return float(min(max((value - zero_at) / (one_at - zero_at), 0.0), 1.0))
