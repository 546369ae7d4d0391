"""Post-processing: from mask logits to a smooth ring that satisfies the reader's clicks."""

from collections.abc import Iterator

import numpy as np
import shapely
from PIL import Image as PILImage

from lobula.errors import InputError
from lobula.features.crops import Box, FloatImage
from lobula.geometry.outline import Outline, Points, compute_signed_area
from lobula.geometry.raster import trace_mask
from lobula.geometry.rings import (
    close_ring,
    compute_arc_lengths,
    compute_perimeter,
    interpolate_ring,
    project_onto_ring,
    resample_ring,
    smooth_ring,
)
from lobula.geometry.validation import extract_largest_ring, repair_outline

_UPSAMPLED_SIZE = 336
_POINT_COUNT = 256
# In points: removes the upsampled grid's steps without changing the shape.
_SMOOTHING_SIGMA = 0.6

# The target distance from a click to the outline, as a fraction of the lesion's size. It shrinks
# where other clicks are close.
_CLEARANCE_FRACTION = 0.03
# Rings nearer than this fraction of the lesion's size agree, which ends a local correction.
_AGREEMENT_FRACTION = 0.025
_SPLICE_MARGIN_POINTS = 6


def extract_contour(
    logits: FloatImage, crop_bounds: Box, inside: Points | None = None
) -> Points | None:
    """Return the boundary of one positive region of `logits`, which span `crop_bounds`.

    It is the region that holds most of the points `inside`, and the largest among equals.
    """
    upsampled = PILImage.fromarray(logits).resize(
        (_UPSAMPLED_SIZE, _UPSAMPLED_SIZE), PILImage.Resampling.BICUBIC
    )
    x0, y0, x1, y1 = crop_bounds
    components = trace_mask(np.asarray(upsampled) > 0).outlines
    scale = np.array([x1 - x0, y1 - y0]) / _UPSAMPLED_SIZE
    if not components:
        return None
    points = (np.empty((0, 2)) if inside is None else inside - (x0, y0)) / scale
    selected = max(
        (part for part in components if part.area >= 0.05 * components[0].area),
        key=lambda part: shapely.contains_xy(shapely.Polygon(part.points), points).sum(),
    )
    dense = smooth_ring(resample_ring(selected.points, 4 * _POINT_COUNT), 4 * _SMOOTHING_SIGMA)
    return dense[::4] * scale + (x0, y0)


def splice_ring(ring: Points, revised: Points, click: Points) -> Points:
    """Replace the arc of `ring` near `click` by that of `revised`, as far as the two disagree.

    All other vertices of `ring` are kept exactly.
    """
    if compute_signed_area(ring) * compute_signed_area(revised) < 0:
        revised = revised[::-1]
    perimeter, region = compute_perimeter(ring), shapely.Polygon(ring)
    positions = project_onto_ring(ring, click)[1] + np.linspace(0, perimeter, _POINT_COUNT + 1)
    samples = interpolate_ring(ring, positions)
    distances = shapely.distance(shapely.points(samples), shapely.LinearRing(revised))
    agreeing = np.flatnonzero(distances < _AGREEMENT_FRACTION * region.area**0.5)
    if len(agreeing) == 0 or np.ptp(agreeing) <= 2 * _SPLICE_MARGIN_POINTS:
        return revised
    first, last = agreeing[0] + _SPLICE_MARGIN_POINTS, agreeing[-1] - _SPLICE_MARGIN_POINTS

    offsets = (compute_arc_lengths(close_ring(ring))[:-1] - positions[first]) % perimeter
    order = np.argsort(offsets)
    unchanged_vertices = ring[order[offsets[order] < positions[last] - positions[first]]]
    ends = samples[[last, first]]
    start, end = (project_onto_ring(revised, point)[1] for point in ends)
    fraction = (end - start) / compute_perimeter(revised) % 1
    steps = np.linspace(0, 1, max(8, round(fraction * _POINT_COUNT)))
    arc = interpolate_ring(revised, start + steps * fraction * compute_perimeter(revised))
    # Shear the arc so that its ends meet `ring`: a step there would be measured as a spicule.
    arc += np.outer(1 - steps, ends[0] - arc[0]) + np.outer(steps, ends[1] - arc[-1])
    return repair_outline(Outline(np.concatenate([unchanged_vertices, arc]))).points


def enforce_click_constraints(ring: Points, inside: Points, outside: Points) -> Points:
    """Change `ring` as little as needed to enclose the clicks `inside` and exclude `outside`."""
    region = shapely.Polygon(ring)
    clicks = np.concatenate([inside, outside])
    is_inside = np.arange(len(clicks)) < len(inside)
    clearance = _CLEARANCE_FRACTION * region.area**0.5
    for index, click in enumerate(clicks):
        is_satisfied = shapely.contains_xy(region, clicks) == is_inside
        if is_satisfied[index]:
            continue
        is_satisfied[index] = True
        for connector in _build_connector_polygons(
            region.exterior, shapely.Point(click), clearance
        ):
            candidate = region | connector if is_inside[index] else region - connector
            if candidate.is_empty:
                continue
            candidate = shapely.Polygon(extract_largest_ring(candidate))
            if (shapely.contains_xy(candidate, clicks) == is_inside)[is_satisfied].all():
                region = candidate
                break
        else:
            raise InputError("No single outline fits these clicks. Undo the last one.")
    return extract_largest_ring(region)


def _build_connector_polygons(
    border: shapely.LinearRing, click: shapely.Point, clearance: float
) -> Iterator[shapely.Polygon]:
    """Yield polygons that join `click` to `border`: wide ones first, then thin and slanted."""
    nearest, distance = border.project(click), border.distance(click)
    for width in (1.0, 0.5, 0.1, 0.01):
        half_width = width * min(2 * clearance + 0.6 * distance, border.length / 12)
        for slant in (0.0, 0.3, -0.3, 1.0, -1.0):
            positions = (
                nearest + slant * (distance + clearance) + np.linspace(-half_width, half_width, 7)
            )
            base_points = shapely.line_interpolate_point(border, positions % border.length)
            ends = [
                click.buffer(width * clearance, quad_segs=4),
                *shapely.buffer(base_points, clearance / 200, quad_segs=1),
            ]
            yield shapely.GeometryCollection(ends).convex_hull
