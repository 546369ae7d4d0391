"""The convex hull, and the measurements based on it: depth below the hull, and diameters."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import shapely
from numpy.typing import NDArray

from lobula.geometry.outline import Outline, Points
from lobula.geometry.rings import close_ring, compute_norms, expand_runs, view_as_complex

_MAX_BLOCK_CELLS = 30_000  # Fits the processor's cache.
_MAX_SECTIONS = 200


def compute_convex_hull(ring: Points) -> Points:
    """Return the vertices of the convex hull of `ring`, clockwise on screen."""
    # GEOS returns the other direction, with the first corner repeated.
    return shapely.get_coordinates(shapely.convex_hull(shapely.linestrings(ring)))[:0:-1]


def compute_hull_depths(ring: Points) -> NDArray[np.float64]:
    """Return each point's shortest distance to the convex hull of `ring`."""
    corners = view_as_complex(close_ring(compute_convex_hull(ring)))
    edges = corners[1:] - corners[:-1]
    inward_normals = 1j * edges / np.abs(edges)
    offsets = (corners[:-1] * inward_normals.conj()).real
    lines = np.array([inward_normals.real, inward_normals.imag, -offsets]).T
    points = np.vstack([ring.T, np.ones(len(ring))])
    block_size = 1 + _MAX_BLOCK_CELLS // len(lines)
    depths = [
        (lines @ points[:, start : start + block_size]).min(axis=0)
        for start in range(0, len(ring), block_size)
    ]
    return np.maximum(np.concatenate(depths), 0)


@dataclass(frozen=True, eq=False)
class Diameters:
    """Lengths are in pixel widths; the ends, shape (2, 2), are in image coordinates."""

    longest: float
    perpendicular: float
    longest_ends: Points
    perpendicular_ends: Points


@lru_cache(maxsize=8)  # Several panels ask for the size of the same outlines.
def measure_diameters(outline: Outline, pixel_aspect: float = 1.0) -> Diameters:
    """Measure the longest diameter and the widest section perpendicular to it.

    Both run from border to border, where a sonographer would place the calipers. `pixel_aspect` is
    a pixel's height over its width.
    """
    ring = outline.points * (1, pixel_aspect)
    longest = _find_farthest_pair(compute_convex_hull(ring))
    length = float(compute_norms(longest[1] - longest[0]))
    dx, dy = (longest[1] - longest[0]) / length
    axes = np.array([(dx, dy), (-dy, dx)])
    perpendicular = _find_widest_section((ring - longest[0]) @ axes.T, length) @ axes + longest[0]
    width = float(compute_norms(perpendicular[1] - perpendicular[0]))
    ends = np.array([longest, perpendicular]) / (1, pixel_aspect)
    ends.flags.writeable = False
    return Diameters(length, width, *ends)


def _find_farthest_pair(hull: Points) -> Points:
    """Return the two farthest vertices of `hull`, by rotating calipers."""
    edges = np.diff(close_ring(hull), axis=0)
    headings = np.unwrap(np.arctan2(edges[:, 1], edges[:, 0]), discont=np.pi * 1.0001)
    opposite = np.searchsorted(np.concatenate([headings, headings + 2 * np.pi]), headings + np.pi)
    near = (np.arange(len(hull))[:, None] + (0, 0, 0, 1, 1, 1)).ravel() % len(hull)
    far = (opposite[:, None] + (-1, 0, 1, -1, 0, 1)).ravel() % len(hull)
    distances = compute_norms(hull[near] - hull[far])
    # Among equal diameters the choice must not depend on where the ring starts.
    tied = np.flatnonzero(distances >= distances.max() * (1 - 1e-12))
    best = tied[np.abs((hull[near[tied]] - hull[far[tied]]) @ (0.9986, 0.0523)).argmax()]
    return hull[[near[best], far[best]]]


def _find_widest_section(ring: Points, length: float) -> Points:
    """Return the ends of the longest vertical section of `ring`, which spans x = 0 to `length`."""
    path = close_ring(ring)
    (x0, y0), (x1, y1) = path[:-1].T, path[1:].T
    # The widest section passes through a vertex; a dense ring's vertices are subsampled.
    section_xs = np.unique(x0)
    if len(section_xs) > _MAX_SECTIONS:
        section_xs = np.unique(
            section_xs[np.searchsorted(section_xs, np.linspace(0, length, _MAX_SECTIONS)[:-1])]
        )
    first = np.searchsorted(section_xs, np.minimum(x0, x1))
    counts = np.searchsorted(section_xs, np.maximum(x0, x1), side="right") - first
    counts[x0 == x1] = 0
    edge, step = expand_runs(counts)
    section = first[edge] + step
    y = y0[edge] + (section_xs[section] - x0[edge]) * (y1 - y0)[edge] / (x1 - x0)[edge]
    top, bottom = np.full(len(section_xs), np.inf), np.full(len(section_xs), -np.inf)
    np.minimum.at(top, section, y)
    np.maximum.at(bottom, section, y)
    best = (bottom - top).argmax()
    return np.array([(section_xs[best], top[best]), (section_xs[best], bottom[best])])
