"""Scale-invariant shape features of an outline, each computed at a stated smoothing.

Fine jaggedness depends as much on the reader as on the lesion, so each feature is computed at
several smoothings and a model can weight those that are robust to perturbation. All are invariant
to the outline's size, position, start, direction and mirroring.
"""

import math

import numpy as np
import shapely

from lobula.geometry.measure import Geometry
from lobula.geometry.outline import Points, compute_signed_area
from lobula.geometry.rings import (
    close_ring,
    compute_cross_product,
    compute_norms,
    compute_perimeter,
    resample_ring,
    smooth_ring,
)

SAMPLE_COUNT = 256
SMOOTHING_SIGMAS = (2, 5, 9)  # Gaussian widths, in samples
HARMONIC_BANDS = ((2, 2), (3, 3), (4, 4), (5, 6), (7, 9), (10, 14))
_IRREGULARITIES = (
    *("hull_gap", "hull_detour", "indentation", "indentation_top"),
    *("deepest_notch", "corner", "oval_detour", "oval_misfit"),
)
SHAPE_FEATURES = (
    *("elongation", "uprightness", "tilt"),
    *(f"{name}_{sigma}" for sigma in SMOOTHING_SIGMAS for name in _IRREGULARITIES),
    *(f"ripple_{first}" for first, _ in HARMONIC_BANDS),
)


def compute_shape_features(geometry: Geometry) -> dict[str, float]:
    """Return orientation and elongation, then `<measure>_<smoothing>` and `ripple_<harmonic>`."""
    ring = resample_ring(geometry.curve.points, SAMPLE_COUNT)
    ellipse = geometry.equivalent_ellipse
    elongation = math.log(ellipse.semi_major / ellipse.semi_minor)
    features = {
        "elongation": elongation,
        "uprightness": -elongation * math.cos(2 * ellipse.angle),
        "tilt": elongation * abs(math.sin(2 * ellipse.angle)),
    }
    # Map the equivalent ellipse to the unit circle, leaving only deviations from an oval.
    rotated = (ring @ (1, 1j)) * np.exp(-1j * ellipse.angle) / geometry.curve.scale
    circle = np.column_stack([rotated.real / ellipse.semi_major, rotated.imag / ellipse.semi_minor])
    for sigma in SMOOTHING_SIGMAS:
        measures = _compute_irregularity(smooth_ring(ring, sigma), smooth_ring(circle, sigma))
        features |= {f"{name}_{sigma}": value for name, value in measures.items()}
    return features | _compute_harmonic_amplitudes(circle)


def _compute_irregularity(ring: Points, circle: Points) -> dict[str, float]:
    """Return log-scaled irregularity measures, each with a floor at the level of drawing noise."""
    hull = shapely.convex_hull(shapely.linestrings(ring))
    edges = np.diff(close_ring(ring), axis=0)
    next_edges = np.roll(edges, -1, axis=0)
    turning_angles = np.arctan2(
        compute_cross_product(edges, next_edges), (edges * next_edges).sum(axis=1)
    )
    concave_angles = np.maximum(-turning_angles, 0)
    is_top = edges[:, 0] > 0
    radii = compute_norms(circle)
    roundness = compute_perimeter(circle) ** 2 / (
        4 * math.pi * max(abs(compute_signed_area(circle)), 1e-6)
    )
    return {
        "hull_gap": _log_with_floor(1 - abs(compute_signed_area(ring)) / hull.area, 0.01),
        "hull_detour": _log_with_floor(compute_perimeter(ring) / hull.length - 1, 0.005),
        "indentation": _log_with_floor(concave_angles.sum(), 0.5),
        "indentation_top": _log_with_floor(concave_angles[is_top].sum(), 0.3),
        "deepest_notch": _log_with_floor(-np.sort(turning_angles)[:8].sum(), 0.2),
        "corner": _log_with_floor(np.sort(turning_angles)[-16:].sum(), 0.2),
        "oval_detour": _log_with_floor(roundness - 1, 0.02),
        "oval_misfit": _log_with_floor(radii.std() / radii.mean(), 0.02),
    }


def _compute_harmonic_amplitudes(circle: Points) -> dict[str, float]:
    """Return the log amplitude of the radial distance in each of `HARMONIC_BANDS`."""
    radii = compute_norms(resample_ring(circle, SAMPLE_COUNT))
    power = np.abs(np.fft.rfft(radii) / SAMPLE_COUNT) ** 2
    return {
        f"ripple_{first}": _log_with_floor(math.sqrt(power[first : last + 1].sum()), 0.004)
        for first, last in HARMONIC_BANDS
    }


def _log_with_floor(value: float, floor: float) -> float:
    return math.log(max(value, 0) + floor)
