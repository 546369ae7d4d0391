"""Repairing imported polygons that touch or barely cross themselves.

Tracing through pixel centres doubles back along a thin spur and passes twice through a narrow neck;
clicking past the first point leaves a tiny self-intersection.
"""

import math

import shapely

from lobula.geometry.outline import Outline
from lobula.geometry.rings import close_ring, compute_perimeter
from lobula.geometry.validation import extract_largest_ring, is_self_intersecting

_AREA_TOLERANCE = 0.02  # fraction of the area
_BRIDGE_RADIUS_PX = 0.01
# Perimeter relative to a circle of equal area. Repairing a longer outline could take hours.
_MAX_PERIMETER_RATIO = 10


def repair_minor_intersections(outline: Outline) -> Outline:
    """Return a simple ring, or `outline` itself if it is already simple or is beyond repair."""
    if compute_perimeter(outline.points) >= _MAX_PERIMETER_RATIO * 2 * math.sqrt(
        math.pi * outline.area
    ):
        return outline
    if not is_self_intersecting(outline):
        return outline
    polygon = shapely.Polygon(outline.points)
    region = shapely.make_valid(polygon, method="structure", keep_collapsed=False)
    # A ring that only touches itself keeps its shoelace area; a figure of eight does not.
    if abs(region.area - outline.area) > _AREA_TOLERANCE * region.area:
        return outline
    parts = shapely.get_parts(region)
    if shapely.area(parts).max() < (1 - _AREA_TOLERANCE / 2) * region.area:
        line = shapely.LineString(close_ring(outline.points))
        region = region.union(line.buffer(_BRIDGE_RADIUS_PX, join_style="bevel"))
    return outline.with_points(extract_largest_ring(region))
