"""The regions that outlines enclose: exact overlap, and matching outlines into lesions."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
import shapely
from numpy.typing import NDArray

from lobula.geometry.outline import Outline
from lobula.geometry.ring_intersections import intersect_simple_rings

FloatArray = NDArray[np.float64]
Overlap = TypeVar("Overlap", float, FloatArray)

# Adjacent lesions can overlap slightly. Outlines of one lesion overlap by more than this fraction
# of the smaller area.
MIN_OVERLAP = 0.1
# With fewer outlines, intersecting each pair is as fast.
_MIN_BATCH_SIZE = 6

# Maps the index of each reading that has the lesion to the outline's index in that reading.
Match = dict[int, int]


def convert_dice_to_jaccard(value: Overlap) -> Overlap:
    return value / (2 - value)


def build_region(outline: Outline) -> shapely.Geometry:
    """Return the valid geometry that `outline` encloses, even if it self-intersects."""
    polygon = shapely.Polygon(outline.points)
    if polygon.is_valid:
        return polygon
    return shapely.make_valid(polygon, method="structure", keep_collapsed=False)


def compute_intersection_areas(outlines: Sequence[Outline]) -> FloatArray:
    """Return the pairwise intersection areas in px², with each outline's area on the diagonal."""
    rings = [outline.points for outline in outlines]
    if len(rings) >= _MIN_BATCH_SIZE and all(shapely.polygons(ring).is_valid for ring in rings):
        batch_areas = intersect_simple_rings(rings)
        if batch_areas is not None:
            return batch_areas
    regions = np.array([build_region(outline) for outline in outlines])
    first, second = shapely.STRtree(regions).query(regions)
    first, second = first[first < second], second[first < second]
    areas = np.diag(shapely.area(regions))
    intersections = shapely.area(shapely.intersection(regions[first], regions[second]))
    areas[first, second] = areas[second, first] = intersections
    return areas


def compute_dice_matrix(intersections: FloatArray) -> FloatArray:
    areas = intersections.diagonal()
    with np.errstate(invalid="ignore"):  # NaN for two outlines without an area.
        return np.minimum(2 * intersections / (areas[:, None] + areas), 1)


def compute_dice(a: Outline, b: Outline) -> float:
    return float(compute_dice_matrix(compute_intersection_areas([a, b]))[0, 1])


def match_lesions(
    readings: Sequence[Sequence[Outline]], intersections: FloatArray | None = None
) -> list[Match]:
    """Group outlines into lesions greedily by Dice, in descending order of reader count.

    A lesion takes at most one outline from each reading. `intersections` is the precomputed
    `compute_intersection_areas` of all the outlines, in order.
    """
    owners = [
        (r, outline_index)
        for r, outlines in enumerate(readings)
        for outline_index in range(len(outlines))
    ]
    outlines = [outline for reading in readings for outline in reading]
    if not outlines:
        return []
    intersections = compute_intersection_areas(outlines) if intersections is None else intersections
    areas = intersections.diagonal()
    first, second = np.nonzero(
        np.triu(intersections > MIN_OVERLAP * np.minimum.outer(areas, areas), 1)
    )
    best_first = np.argsort(-compute_dice_matrix(intersections)[first, second], kind="stable")

    group_of = [{reading: index} for index, (reading, _) in enumerate(owners)]
    for a, b in zip(first[best_first].tolist(), second[best_first].tolist(), strict=True):
        if _is_same_frame(outlines[a], outlines[b]) and group_of[a].keys().isdisjoint(group_of[b]):
            merged_group = group_of[a] | group_of[b]
            for index in merged_group.values():
                group_of[index] = merged_group

    groups = [group for index, group in enumerate(group_of) if index == min(group.values())]
    groups.sort(key=lambda group: (-len(group), -areas[list(group.values())].sum()))
    return [dict(owners[index] for index in sorted(group.values())) for group in groups]


def _is_same_frame(a: Outline, b: Outline) -> bool:
    return a.frame is None or b.frame is None or a.frame == b.frame
