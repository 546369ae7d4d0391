"""The canonical curve: the rescaled, smoothed and resampled outline that landmarks are found on."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lobula.geometry.ellipse import Ellipse
from lobula.geometry.hull import compute_hull_depths
from lobula.geometry.outline import Points, compute_signed_area
from lobula.geometry.rings import (
    compute_norms,
    compute_perimeter,
    resample_ring,
    smooth_ring,
    view_as_complex,
    view_as_points,
)

# Chen's constants are in pixels, so very small and very large lesions would both look smooth.
# Every outline is therefore rescaled to the area of a circle this wide.
STANDARD_DIAMETER = 200.0
SMOOTHING_PX = 1.5
MIN_K = 7


@dataclass(frozen=True, eq=False)
class Curve:
    """A smoothed ring in unit steps, clockwise on screen, in square pixels about its centroid."""

    points: Points
    angles: NDArray[np.float64]  # k-curve angle in degrees; convex is positive
    depths: NDArray[np.float64]  # below the curve's convex hull
    k: int
    scale: float  # curve units per pixel width
    centre: tuple[float, float]  # in square pixels
    pixel_aspect: float

    def to_image(self, points: Points) -> Points:
        positions = view_as_points(view_as_complex(points) / self.scale + complex(*self.centre))
        positions[..., 1] /= self.pixel_aspect
        return positions

    def from_image(self, points: Points) -> Points:
        return (points * (1, self.pixel_aspect) - self.centre) * self.scale


def build_canonical_curve(
    ring: Points, ellipse: Ellipse, pixel_aspect: float, native: bool
) -> Curve:
    """Build the canonical curve. `ring` and its equivalent `ellipse` are in square pixels."""
    diameter = 2 * math.sqrt(ellipse.semi_major * ellipse.semi_minor)
    scale = 1.0 if native else STANDARD_DIAMETER / diameter
    # Upscaling also enlarges the pixel steps, so sigma grows with the scale.
    sigma = SMOOTHING_PX * max(scale, 1.0)
    # k must exceed the smoothing width, or no corner would reach an angle threshold.
    k = max(MIN_K, round(1.5 * sigma))
    points = _smooth_to_unit_steps(_normalise_vertex_order((ring - ellipse.centre) * scale), sigma)
    # Round so that floating-point error does not break ties in a symmetric shape.
    angles = compute_k_curve_angles(points, k).round(6)
    depths = compute_hull_depths(points).round(6)
    return Curve(points, angles, depths, k, scale, ellipse.centre, pixel_aspect)


def compute_k_curve_angles(ring: Points, k: int) -> NDArray[np.float64]:
    """Return the signed angle in degrees between the normals `k` steps around each point."""
    values = view_as_complex(ring).take(np.arange(-k - 1, len(ring) + k + 1), mode="wrap")
    tangents = values[2:] - values[:-2]
    return np.angle(tangents[2 * k :] * tangents[: -2 * k].conj(), deg=True)


def _normalise_vertex_order(ring: Points) -> Points:
    """Return `ring` clockwise, starting at the vertex farthest from the origin.

    A vertex inserted along an edge can never be the farthest, so the start is invariant to that.
    """
    if compute_signed_area(ring) < 0:
        ring = ring[::-1]
    radii = compute_norms(ring)
    farthest = np.flatnonzero(radii >= radii.max() * (1 - 1e-9))
    # Break ties along an oblique direction that is no symmetry axis of a drawn shape.
    start = farthest[(ring[farthest] @ (0.8191, 0.5736)).argmax()]
    return np.concatenate([ring[start:], ring[:start]])


def _smooth_to_unit_steps(ring: Points, sigma: float) -> Points:
    length = compute_perimeter(ring)
    sample_count = 2 ** math.ceil(math.log2(2 * length) - 1e-9)
    smoothed = smooth_ring(resample_ring(ring, sample_count), sigma * sample_count / length)
    return resample_ring(smoothed, round(compute_perimeter(smoothed)))
