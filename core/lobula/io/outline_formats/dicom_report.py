"""The image regions of a DICOM structured report, such as Lobula's own TID 1500 export."""

from collections.abc import Iterator, Sequence

import numpy as np
from pydicom import Dataset

from lobula.geometry.outline import Points
from lobula.io.dicom.header import get_numbers, get_text, get_values
from lobula.io.outline_formats.dicom_references import (
    list_referenced_uids,
    read_outline_header,
    select_referenced_uid,
)
from lobula.io.outline_formats.outline_collector import OutlineCollector, make_ellipse
from lobula.io.outline_formats.outline_file import OutlineFile

_TRACKING_IDENTIFIER = ("112039", "DCM")


def is_structured_report(file: OutlineFile) -> bool:
    header = read_outline_header(file)
    return header.pixels is None and "ContentSequence" in header.dataset


def read_structured_report(collector: OutlineCollector, file: OutlineFile) -> None:
    dataset = read_outline_header(file).dataset
    regions = [
        (item, label, reference)
        for item, label in _iter_coordinate_items(collector, dataset, "")
        for child in get_values(item, "ContentSequence")
        for reference in get_values(child, "ReferencedSOPSequence")
    ]
    uids = {get_text(reference, "ReferencedSOPInstanceUID") for _, _, reference in regions}
    image_uid = select_referenced_uid(collector, uids or list_referenced_uids(dataset))
    previous_regions = set()
    for item, label, reference in regions:
        if get_text(reference, "ReferencedSOPInstanceUID") != image_uid:
            continue
        frames = [int(number) - 1 for number in get_numbers(reference, "ReferencedFrameNumber")]
        if min(frames, default=0) < 0:
            raise ValueError("its frame numbers do not start at 1")
        coordinates = tuple(get_numbers(item, "GraphicData"))
        # Some viewers repeat a region under each of its measurements.
        if (coordinates, *frames) not in previous_regions:
            previous_regions.add((coordinates, *frames))
            points = np.reshape(coordinates, (-1, 2))
            target_frames: Sequence[int | None] = frames or (None,)
            for frame in target_frames:
                _add_region(collector, get_text(item, "GraphicType"), points, label, frame)


def _iter_coordinate_items(
    collector: OutlineCollector, container: Dataset, label: str
) -> Iterator[tuple[Dataset, str]]:
    """Yield each SCOORD item below `container`, with its group's tracking identifier."""
    items = get_values(container, "ContentSequence")
    for item in items:
        for code in get_values(item, "ConceptNameCodeSequence"):
            concept = get_text(code, "CodeValue"), get_text(code, "CodingSchemeDesignator")
            if concept == _TRACKING_IDENTIFIER:
                label = get_text(item, "TextValue")
    for item in items:
        value_type = get_text(item, "ValueType")
        if value_type == "SCOORD":
            yield item, label
        elif value_type == "SCOORD3D":
            collector.skipped["3D region"] += 1
        else:
            yield from _iter_coordinate_items(collector, item, label)


def _add_region(
    collector: OutlineCollector, graphic_type: str, points: Points, label: str, frame: int | None
) -> None:
    if graphic_type == "POLYLINE":
        collector.add_line(points.tolist(), label, frame)
    elif graphic_type == "CIRCLE":
        centre, radius = points[0], np.hypot(*(points[1] - points[0]))
        collector.add_outline(make_ellipse(*(centre - radius), *(centre + radius)), label, frame)
    elif graphic_type == "ELLIPSE":  # The ends of the major axis, then those of the minor axis.
        axes = [points[1] - points[0], points[3] - points[2]]
        ring = points.mean(axis=0) + make_ellipse(-0.5, -0.5, 0.5, 0.5) @ axes
        collector.add_outline(ring, label, frame)
    else:
        collector.skipped["point"] += 1
