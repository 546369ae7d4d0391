"""Grouping the outlines of a 3D segmentation into lesions, with one outline on each frame."""

from collections.abc import Sequence
from itertools import groupby

import shapely

from lobula.geometry.outline import Outline

SPLIT_SLICE_WARNING = (
    "A lesion has separate parts on one slice; the smaller parts were kept as other lesions."
)


def group_slices(outlines: Sequence[Outline], warnings: list[str]) -> list[list[Outline]]:
    """Return the lesions of `outlines`, each sorted by frame, in order of their first outline.

    An outline continues the lesion of its label that it overlaps most on the previous frame. A
    named segment, unlike a numeric label, also continues across frames that were not outlined.
    """
    lesions = [[outline] for outline in outlines if outline.frame is None]
    open_lesions: list[tuple[list[Outline], shapely.Geometry]] = []
    framed = sorted((item for item in outlines if item.frame is not None), key=_get_frame)
    for frame, members in groupby(framed, _get_frame):
        open_lesions = [
            (lesion, polygon)
            for lesion, polygon in open_lesions
            if _get_frame(lesion[-1]) == frame - 1 or _is_named(lesion[-1])
        ]
        tree = shapely.STRtree([polygon for _, polygon in open_lesions])
        for outline in sorted(members, key=lambda member: -member.area):
            polygon = shapely.make_valid(shapely.Polygon(outline.points))
            overlaps = {
                index: area
                for index in tree.query(polygon).tolist()
                if open_lesions[index][0][-1].label == outline.label
                and (area := polygon.intersection(tree.geometries[index]).area)
            }
            free_indices = [
                index for index in overlaps if open_lesions[index][0][-1].frame != frame
            ]
            if len(overlaps) > 1 or (overlaps and not free_indices):
                warnings.append(SPLIT_SLICE_WARNING)
            if free_indices:
                index = max(free_indices, key=overlaps.__getitem__)
                open_lesions[index][0].append(outline)
                open_lesions[index] = (open_lesions[index][0], polygon)
            else:
                lesions.append([outline])
                open_lesions.append((lesions[-1], polygon))
    indices = {id(outline): index for index, outline in enumerate(outlines)}
    return sorted(lesions, key=lambda lesion: indices[id(lesion[0])])


def _get_frame(outline: Outline) -> int:
    return outline.frame or 0


def _is_named(outline: Outline) -> bool:
    return bool(outline.label) and not outline.label.isdigit()
