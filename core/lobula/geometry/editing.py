"""Outline edits as pure functions. Distances are in image pixels."""

import math
from functools import lru_cache

import numpy as np
import shapely
from numpy.typing import NDArray

from lobula.geometry.ellipse import fit_equivalent_ellipse
from lobula.geometry.outline import Outline, OutlineError, Points, compute_signed_area
from lobula.geometry.rings import (
    close_ring,
    compute_arc_lengths,
    compute_perimeter,
    project_onto_ring,
    resample_ring,
    smooth_ring,
    subdivide_ring,
    view_as_complex,
    view_as_points,
)
from lobula.geometry.validation import extract_largest_ring, repair_outline

_MIN_STEP_FRACTION = 1 / 300  # of the perimeter; bounds the vertex count over repeated edits
_ELLIPSE_POINT_COUNT = 128
_MAX_EDITED_POINT_COUNT = 10_000
_DENSE_TOLERANCE_PX = 0.1


def compute_falloff(fraction: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return a raised-cosine weight: 1 at `fraction` 0, falling to 0 at 1 and beyond."""
    return (1 + np.cos(np.pi * np.clip(fraction, 0, 1))) / 2


def inscribe_ellipse(box: tuple[float, float, float, float]) -> Outline:
    """Return the ellipse inscribed in `box`, which is (x0, y0, x1, y1)."""
    x0, y0, x1, y1 = box
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_POINT_COUNT, endpoint=False)
    unit = (1 + np.column_stack([np.cos(angles), np.sin(angles)])) / 2
    return Outline(unit * (x1 - x0, y1 - y0) + (x0, y0))


def is_unedited_ellipse(outline: Outline) -> bool:
    """Return whether `outline` is a result of `inscribe_ellipse`, at most moved or rotated."""
    if len(outline.points) != _ELLIPSE_POINT_COUNT or outline.area == 0:
        return False
    corner, extent = outline.points.min(axis=0), np.ptp(outline.points, axis=0)
    radii = np.hypot(*(2 * (outline.points - corner) / extent - 1).T)
    return bool(np.allclose(radii, 1, rtol=0, atol=1e-6))


def translate_outline(outline: Outline, offset: Points) -> Outline:
    return outline.with_points(outline.points + offset)


def pull_border(outline: Outline, anchor: Points, offset: Points, radius: float) -> Outline:
    """Move the border point nearest `anchor` by `offset`, fading out over `radius` on each side."""
    ring, weights = compute_pull_weights(outline, anchor, radius)
    return outline.with_points(ring + weights[:, None] * offset)


def compute_pull_weights(
    outline: Outline, anchor: Points, radius: float
) -> tuple[Points, NDArray[np.float64]]:
    """Return the ring that `pull_border` edits, and the fraction of the offset for each vertex."""
    outline = simplify_dense_outline(outline)
    length = compute_perimeter(outline.points)
    ring = subdivide_ring(outline.points, length * _MIN_STEP_FRACTION)
    _, position = project_onto_ring(ring, anchor)
    arc_distances = np.abs(
        (compute_arc_lengths(ring) - position + length / 2) % length - length / 2
    )
    return ring, compute_falloff(arc_distances / min(radius, length / 2))


def retrace_border(outline: Outline, stroke: Points) -> Outline:
    """Replace the part of the border between the two ends of `stroke` with `stroke`."""
    outline = simplify_dense_outline(outline)
    ring = subdivide_ring(outline.points, compute_perimeter(outline.points) * _MIN_STEP_FRACTION)
    arc_lengths = compute_arc_lengths(ring)
    start, end = (
        int(np.searchsorted(arc_lengths, project_onto_ring(ring, endpoint)[1]))
        for endpoint in stroke[[0, -1]]
    )
    ring = np.roll(ring, -end, axis=0)
    split = (start - end) % len(ring)
    # Either arc of the old ring can close the stroke; keep the loop with the larger area.
    loops = (np.concatenate([stroke, arc]) for arc in (ring[:split], ring[split:][::-1]))
    try:
        return repair_outline(
            outline.with_points(max(loops, key=lambda loop: abs(compute_signed_area(loop))))
        )
    except OutlineError:
        return outline


def push_border(outline: Outline, path: Points, radius: float, outwards: bool) -> Outline:
    """Sweep a round brush of `radius` along `path`, adding area if `outwards`, else removing it."""
    before = _to_polygon(outline)
    track = shapely.linestrings(np.concatenate([path[:1], path])).simplify(radius / 20)
    swept = track.buffer(radius, quad_segs=12)
    if not swept.intersects(before.exterior):
        return outline
    after = before.union(swept) if outwards else before.difference(swept)
    if after.is_empty:
        return outline
    ring = extract_largest_ring(after)
    ring = subdivide_ring(ring, max(radius / 8, compute_perimeter(ring) * _MIN_STEP_FRACTION))
    # Smooth the sharp corners at the brush's edge, which would count as angular margins.
    low, high = np.reshape(swept.bounds, (2, 2))
    near = np.flatnonzero(((ring > low - radius) & (ring < high + radius)).all(axis=1))
    brush_distances = shapely.distance(track, shapely.points(ring[near])) - radius
    weights = compute_falloff(brush_distances / (radius * 0.6))[:, None]
    ring[near] += weights * (_smooth_vertices(ring, radius / 5) - ring)[near]
    return repair_outline(outline.with_points(ring))


def smooth_outline(outline: Outline) -> Outline:
    """Remove jitter and pixel steps from `outline`, preserving its area and centroid."""
    outline = repair_outline(outline)
    ring = smooth_ring(resample_ring(outline.points, 256), 2.0)
    centre = np.array(fit_equivalent_ellipse(ring).centre)
    scale = math.sqrt(outline.area / abs(compute_signed_area(ring)))
    return repair_outline(outline.with_points(centre + (ring - centre) * scale))


def contains_point(outline: Outline, point: Points) -> bool:
    return bool(shapely.contains_xy(shapely.polygons(outline.points), *point))


def compute_iou(first: Outline, second: Outline) -> float:
    """Return the area of the intersection over the area of the union."""
    a, b = _to_polygon(first), _to_polygon(second)
    return float(a.intersection(b).area / a.union(b).area)


def _to_polygon(outline: Outline) -> shapely.Polygon:
    return shapely.polygons(repair_outline(simplify_dense_outline(outline)).points)


@lru_cache(maxsize=2)  # Each mouse move of a drag edits the same outline.
def simplify_dense_outline(outline: Outline) -> Outline:
    """Drop the vertices of a very dense `outline` that move its border by an invisible amount."""
    if len(outline.points) <= _MAX_EDITED_POINT_COUNT:
        return outline
    line = shapely.linestrings(close_ring(outline.points))
    ring = shapely.get_coordinates(line.simplify(_DENSE_TOLERANCE_PX, preserve_topology=False))
    return outline.with_points(ring) if len(ring) > 3 else outline


def _smooth_vertices(ring: Points, sigma_px: float) -> Points:
    sample_count = 1024
    arc_lengths = compute_arc_lengths(close_ring(ring))
    resampled = close_ring(
        smooth_ring(resample_ring(ring, sample_count), sigma_px * sample_count / arc_lengths[-1])
    )
    sample_positions = np.linspace(0, arc_lengths[-1], sample_count + 1)
    return view_as_points(np.interp(arc_lengths[:-1], sample_positions, view_as_complex(resampled)))
