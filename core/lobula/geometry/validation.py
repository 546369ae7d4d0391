"""Validation of outlines, and repair of self-intersecting rings and freehand strokes."""

import math
from functools import lru_cache

import numpy as np
import shapely

from lobula.geometry.ellipse import Ellipse, fit_equivalent_ellipse
from lobula.geometry.outline import Outline, OutlineError, Points
from lobula.geometry.rings import close_ring, compute_arc_lengths, compute_norms, compute_perimeter

_SEAM_SLOPE = 4  # along the border for each pixel across it

# Below these the smoothing, not the lesion, would decide the shape.
MIN_DIAMETER_PX = 8.0
MIN_THICKNESS_PX = 3.0
# The perimeter over that of a circle of equal area. Real lesions stay under 4.
MAX_PERIMETER_RATIO = 100.0


@lru_cache(maxsize=4)  # Importing, measuring and each edit all ask, and a dense ring is slow.
def is_self_intersecting(outline: Outline) -> bool:
    return not shapely.is_simple(shapely.linearrings(outline.points))


def repair_outline(outline: Outline) -> Outline:
    """Return the boundary of the largest connected area that `outline` encloses."""
    if not is_self_intersecting(outline):
        return outline
    faces = shapely.polygonize(
        [shapely.unary_union(shapely.linestrings(close_ring(outline.points)))]
    )
    return outline.with_points(extract_largest_ring(shapely.unary_union(shapely.get_parts(faces))))


def extract_largest_ring(region: shapely.Geometry) -> Points:
    """Return the exterior ring of the largest polygon in `region`."""
    largest = max(shapely.get_parts(region), key=lambda part: part.area, default=None)
    if largest is None or largest.area == 0:
        raise OutlineError("The line encloses nothing. Trace all the way around the lesion.")
    return shapely.get_coordinates(largest.exterior)[:-1]


def close_stroke(stroke: Points) -> Outline:
    """Close a freehand `stroke` into a simple ring, whether it undershoots or overshoots."""
    return repair_outline(Outline(_trim_overshoot(stroke)))


def _trim_overshoot(stroke: Points) -> Points:
    """Cut `stroke` where it returns to its start, if the rest runs alongside its beginning."""
    if len(stroke) < 8:
        return stroke
    arc_lengths = compute_arc_lengths(stroke)
    head = shapely.linestrings(
        stroke[: max(2, np.searchsorted(arc_lengths, arc_lengths[-1] * 0.45))]
    )
    tail = np.flatnonzero(arc_lengths > arc_lengths[-1] * 0.55)
    if len(tail) == 0:
        return stroke
    start_distances = compute_norms(stroke[tail] - stroke[0])
    return_index = tail[start_distances.argmin()]
    tolerance = 0.12 * np.ptp(stroke, axis=0).max()
    overshoot = shapely.points(stroke[return_index:])
    if start_distances.min() > tolerance or shapely.distance(head, overshoot).max() > tolerance:
        return stroke
    # A stroke rarely returns exactly. A step or hook at the seam would count as a protuberance, so
    # the closing segment is lengthened to cross the offset at a shallow angle.
    offset = shapely.distance(shapely.points(stroke[0]), shapely.linestrings(stroke[tail[0] - 1 :]))
    is_level_or_past = start_distances.min() <= 1.5 * offset or _is_moving_away_from_start(
        stroke, return_index
    )
    if not is_level_or_past:
        return stroke[: return_index + 1]
    seam = min(_SEAM_SLOPE * offset + start_distances.min() - offset, 0.1 * arc_lengths[-1])
    return stroke[: np.searchsorted(arc_lengths, arc_lengths[return_index] - seam)]


def _is_moving_away_from_start(stroke: Points, index: int) -> bool:
    return bool((stroke[index] - stroke[index - 1]) @ (stroke[index] - stroke[0]) > 0)


def validate_outline(outline: Outline, pixel_aspect: float = 1.0) -> Ellipse:
    """Return the equivalent ellipse in square pixels; raise `OutlineError` if unmeasurable."""
    ring = outline.points * (1, pixel_aspect)
    too_small_error = OutlineError(
        "The outline is only a few pixels across: too small to measure. "
        f"It must be at least {MIN_DIAMETER_PX:.0f} px wide."
    )
    min_area = math.pi * (MIN_DIAMETER_PX / 2) ** 2
    # Checked first, because the search for self-intersections is quadratic on such a ring.
    perimeter, (x0, y0, x1, y1) = compute_perimeter(ring), outline.bounds
    if perimeter > MAX_PERIMETER_RATIO * (x1 - x0 + (y1 - y0) * pixel_aspect):
        raise OutlineError("The outline is too jagged to measure. Draw it as one simple loop.")
    if is_self_intersecting(outline):
        # Report a ring that doubles back along one line as too small, not as self-intersecting.
        if shapely.convex_hull(shapely.linestrings(ring)).area < min_area:
            raise too_small_error
        raise OutlineError("The outline crosses itself. Repair or redraw it as one simple loop.")
    if outline.area < min_area:
        raise too_small_error
    ellipse = fit_equivalent_ellipse(ring)
    circle_perimeter = 2 * math.pi * math.sqrt(ellipse.semi_major * ellipse.semi_minor)
    if (
        2 * ellipse.semi_minor < MIN_THICKNESS_PX
        or perimeter > MAX_PERIMETER_RATIO * circle_perimeter
    ):
        raise OutlineError("The outline is too thin to measure. Draw around the whole lesion.")
    return ellipse
