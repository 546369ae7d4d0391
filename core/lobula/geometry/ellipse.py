"""The equivalent ellipse: a polygon's area, centroid and second moments as an ellipse."""

import cmath
import math
from dataclasses import dataclass

import numpy as np

from lobula.geometry.outline import Points
from lobula.geometry.rings import close_ring, view_as_complex, view_as_points


@dataclass(frozen=True)
class Ellipse:
    centre: tuple[float, float]
    semi_major: float
    semi_minor: float
    angle: float  # of the major axis, in radians from +x towards +y, within ±π/2

    @property
    def circumference(self) -> float:
        """The circumference by Ramanujan's second approximation, within 0.04% for any ellipse."""
        total = self.semi_major + self.semi_minor
        eccentricity_term = 3 * ((self.semi_major - self.semi_minor) / total) ** 2
        return math.pi * total * (1 + eccentricity_term / (10 + math.sqrt(4 - eccentricity_term)))

    def sample_ring(self, point_count: int = 96) -> Points:
        angles = np.arange(point_count) * (2 * np.pi / point_count)
        axis_aligned = self.semi_major * np.cos(angles) + 1j * self.semi_minor * np.sin(angles)
        return view_as_points(axis_aligned * cmath.exp(1j * self.angle) + complex(*self.centre))


def fit_equivalent_ellipse(ring: Points) -> Ellipse:
    """Return the ellipse with the area, centroid, direction and axis ratio of polygon `ring`.

    The second moments are exact (Green's theorem).
    """
    # Moments about a nearby origin keep their precision far from the image's corner.
    values = view_as_complex(close_ring(ring))
    origin = complex(values[0])
    values = values - origin
    start, end = values[:-1], values[1:]
    middle = start + end
    weights = (start.conj() * end).imag
    area = float(weights.sum()) / 2
    centroid = complex(middle @ weights) / (6 * area)
    parts = np.array([start, end, middle])
    # With z = x + iy, |z|² gives xx + yy, and z² gives xx - yy + 2i xy.
    trace = float((np.abs(parts) ** 2 @ weights).sum()) / (24 * area) - abs(centroid) ** 2
    deviator = complex((parts * parts @ weights).sum()) / (24 * area) - centroid**2
    mean, half_difference = trace / 2, abs(deviator) / 2
    stretch = ((mean + half_difference) / max(mean - half_difference, 1e-12 * mean)) ** 0.25
    radius = math.sqrt(abs(area) / math.pi)
    centre, angle = origin + centroid, cmath.phase(deviator) / 2
    return Ellipse((centre.real, centre.imag), radius * stretch, radius / stretch, angle)
