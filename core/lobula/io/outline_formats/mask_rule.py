"""The one rule by which the regions of a mask become lesions, whichever command reads it."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import shapely

from lobula.geometry.outline import Outline, Points
from lobula.geometry.raster import Mask, trace_mask
from lobula.geometry.rings import compute_perimeter
from lobula.geometry.validation import MIN_DIAMETER_PX, extract_largest_ring, is_self_intersecting
from lobula.io.outline_formats.outline_collector import OutlineCollector
from lobula.utils.formatting import format_count

INNER_COMPONENT_WARNING = "A region inside another was taken as part of the outer one's lesion."

_MAX_PARTS = 1000
_MIN_LESION_AREA = math.pi * (MIN_DIAMETER_PX / 2) ** 2
_MAX_SMALL_COMPONENT_FRACTION = 0.25
# A small component is under both limits of a pair: (px², fraction of the largest outline's area).
_SMALL_COMPONENT_LIMITS = ((_MIN_LESION_AREA, _MAX_SMALL_COMPONENT_FRACTION), (400, 0.002))
_MAX_SLIVER_WIDTH_PX = 2
_MAX_SLIVER_FRACTION = 0.05
# These two are fractions of the diagonal of the bounding box.
_MAX_STROKE_WIDTH = 0.15
_MAX_GAP = 0.25
# These two are fractions of the area of the convex hull.
_MAX_CONTOUR_SOLIDITY = 0.6
_MAX_OPEN_STROKE_SOLIDITY = 0.4


class MaskRegion(NamedTuple):
    """The pixels of one label. `origin` is the (x, y) of `mask[0, 0]` in the image."""

    mask: Mask
    label: str = ""
    origin: tuple[float, float] = (0, 0)


def add_mask_regions(
    collector: OutlineCollector, regions: Iterable[MaskRegion], frame: int | None
) -> None:
    """Add one frame's lesions, largest first: holes filled, contours closed, inner parts merged."""
    parts: list[Outline] = []
    for mask, label, origin in regions:
        trace = trace_mask(mask)
        collector.holes_filled += trace.filled_hole_count
        parts += [Outline(part.points + origin, label, frame) for part in trace.outlines]
    if len(parts) > _MAX_PARTS:
        raise collector.create_error(
            f"the mask has {len(parts):,} separate parts, like noise; the limit is {_MAX_PARTS:,}."
        )
    parts = sorted(_close_contours(collector, parts), key=lambda part: -part.area)
    for part in _remove_inner_parts(collector, parts):
        if _is_open_stroke(part) and not _is_small_component(part, parts[0].area):
            raise collector.create_error(
                "the mask holds a drawn line whose ends are too far apart to join. "
                "Close the line, or fill the lesion."
            )
        collector.outlines.append(part)


def remove_small_components(collector: OutlineCollector) -> None:
    """Drop stray marks beside a file's lesions. This runs once, after any format's reader."""
    largest_area = max((outline.area for outline in collector.outlines), default=0)
    lesions = [
        outline for outline in collector.outlines if not _is_small_component(outline, largest_area)
    ]
    if removed_count := len(collector.outlines) - len(lesions):
        collector.warnings.append(
            f"Passed over {format_count(removed_count, 'speck')} of a few pixels."
        )
    collector.outlines = lesions


def _is_small_component(outline: Outline, largest_area: float) -> bool:
    area = outline.area
    if area >= _MAX_SMALL_COMPONENT_FRACTION * largest_area:
        return False
    is_small = any(
        area < min(limit, fraction * largest_area) for limit, fraction in _SMALL_COMPONENT_LIMITS
    )
    is_sliver = (
        area < _MAX_SLIVER_FRACTION * largest_area
        and _get_mean_width(outline) < _MAX_SLIVER_WIDTH_PX
    )
    # The loops of a figure of eight cancel in `area`, however large they are.
    return (is_small or is_sliver) and not _is_large_tangle(outline)


def _is_large_tangle(outline: Outline) -> bool:
    return is_self_intersecting(outline) and _get_hull_area(outline) >= _MIN_LESION_AREA


def _get_hull_area(outline: Outline) -> float:
    return float(shapely.convex_hull(shapely.linestrings(outline.points)).area)


def _get_mean_width(outline: Outline) -> float:
    """The width of a long strip with the outline's area and perimeter."""
    return 2 * outline.area / (compute_perimeter(outline.points) or 1)


def _get_diagonal(bounds: tuple[float, float, float, float]) -> float:
    return math.dist(bounds[:2], bounds[2:])


def _is_thin(part: Outline) -> bool:
    return _get_mean_width(part) < _MAX_STROKE_WIDTH * _get_diagonal(part.bounds)


def _is_hollow(part: Outline) -> bool:
    return _is_thin(part) and part.area < _MAX_CONTOUR_SOLIDITY * _get_hull_area(part)


def _is_open_stroke(part: Outline) -> bool:
    """Whether `part` is a curved line of even width. A spiculated mass has a thick core."""
    if part.area < _MIN_LESION_AREA / 2 or not _is_thin(part):
        return False
    if part.area > _MAX_OPEN_STROKE_SOLIDITY * _get_hull_area(part):
        return False
    core = shapely.Polygon(part.points).buffer(-1.25 * _get_mean_width(part) - 1)
    return bool(core.is_empty)


def _remove_inner_parts(collector: OutlineCollector, parts: list[Outline]) -> list[Outline]:
    """`parts` are sorted largest first."""
    if len(parts) < 2:
        return parts
    polygons = [shapely.Polygon(part.points) for part in parts]
    inner, outer = shapely.STRtree(polygons).query(shapely.point_on_surface(polygons), "within")
    inner_indices = set(inner[outer < inner].tolist())
    if inner_indices:
        collector.warnings.append(INNER_COMPONENT_WARNING)
    return [part for index, part in enumerate(parts) if index not in inner_indices]


def _close_contours(collector: OutlineCollector, parts: list[Outline]) -> list[Outline]:
    """Replace each group of strokes or dashes that nearly encloses an area with that area."""
    largest = max(parts, key=lambda part: part.area, default=None)
    if largest is None or (len(parts) == 1 and not _is_hollow(largest)):
        return parts
    strokes = [part for part in parts if part.area < 2 * _MIN_LESION_AREA or _is_thin(part)]
    if largest not in strokes and all(_is_small_component(part, largest.area) for part in strokes):
        return parts
    stroke_set = set(strokes)
    lesions = [part for part in parts if part not in stroke_set]
    polygons = np.array([shapely.Polygon(part.points) for part in strokes])
    is_open = np.ones(len(strokes), bool)
    radius = 1.5
    while is_open.any():
        if radius > _MAX_GAP * _get_diagonal(tuple(shapely.total_bounds(polygons[is_open]))):
            break
        dilated = shapely.union_all(shapely.buffer(polygons[is_open], radius, quad_segs=4))
        for group in shapely.get_parts(dilated):
            if not group.interiors:
                continue
            members = np.flatnonzero(is_open & shapely.intersects(group, polygons))
            contour = shapely.union_all(polygons[members])
            if _encloses_area(group, contour, radius):
                lesions.append(strokes[members[0]].with_points(_bridge_gaps(contour, radius)))
                is_open[members] = False
                collector.warnings.append(
                    "The mask is a drawn line with a gap; it was closed with a straight line "
                    "and filled."
                )
        radius *= 1.5
    return lesions + [strokes[index] for index in np.flatnonzero(is_open)]


def _encloses_area(dilated: shapely.Polygon, contour: shapely.Geometry, radius: float) -> bool:
    hole = max(map(shapely.Polygon, dilated.interiors), key=lambda polygon: polygon.area)
    is_gap_small = 2 * radius <= 1.5 * _MAX_GAP * _get_diagonal(contour.bounds)
    min_area = max(0.3 * contour.convex_hull.area, _MIN_LESION_AREA)
    return bool(is_gap_small and hole.buffer(radius).area >= min_area)


def _bridge_gaps(contour: shapely.Geometry, radius: float) -> Points:
    """The outer ring of `contour`, with chords across the gaps that dilation by `radius` seals."""
    radius *= 1.5  # A disc that barely spans a gap would sink between the stroke's ends.
    closing = shapely.Polygon(extract_largest_ring(contour.buffer(radius))).buffer(-radius)
    ring = extract_largest_ring(closing)
    contact_points = ring[shapely.dwithin(contour, shapely.points(ring), 0.25)]
    bridged = shapely.make_valid(shapely.Polygon(contact_points), method="structure")
    # The other pieces of the difference are chords across pixel steps and narrow concavities.
    interior = shapely.Polygon(extract_largest_ring(bridged.difference(contour)))
    return extract_largest_ring(contour.union(interior.buffer(0.01, join_style="mitre")))
