"""CVAT's XML for images and for video, as a file or in the downloaded zip archive."""

import math
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from xml.etree.ElementTree import Element

import defusedxml.ElementTree
import numpy as np

from lobula.errors import InputError
from lobula.geometry.outline import MAX_POINTS
from lobula.io.input_files import check_unpacked_size
from lobula.io.outline_formats.collections.image_index import (
    ImageEntry,
    load_index,
    select_entries,
)
from lobula.io.outline_formats.collections.run_length import decode_runs
from lobula.io.outline_formats.mask_rule import MaskRegion, add_mask_regions
from lobula.io.outline_formats.outline_collector import (
    OutlineCollector,
    make_ellipse,
    make_rectangle,
    parse_frame_number,
    rotate_ring,
)
from lobula.io.outline_formats.outline_file import OutlineFile
from lobula.io.outline_formats.registry import CVAT_ARCHIVE_MEMBER

# A parsed element takes a hundred times the four bytes of "<a/>".
_MAX_TAGS = 2_000_000
_VIDEO_FRAME_NAME = re.compile(r"frame_(\d+)(\.\w+)?", re.I)


def read_cvat(collector: OutlineCollector, file: OutlineFile) -> None:
    for entry in select_entries(collector, load_index(file, parse_entries)):
        for label, shape in entry.shapes:
            if label.strip().casefold() == "background":
                collector.warnings.append("A shape labelled background was left out.")
            elif shape.tag != "tag":
                _add_shape(collector, shape, label, entry.frame)


def parse_entries(file: OutlineFile) -> Iterator[ImageEntry]:
    root = _parse_xml(file)
    if root.tag != "annotations":
        reason = f"this XML file is not CVAT's: its root is <{root.tag:.40}>, not <annotations>."
        raise InputError.for_file(file.path, reason)
    if (root.findtext("meta//flipped") or "").casefold() == "true":
        raise InputError.for_file(file.path, "CVAT flipped its images, so its outlines do not fit.")
    tasks = {task.findtext("id"): task for task in root.iterfind("meta//task")}

    def find_task_text(element: Element, path: str) -> str:
        """Find `path` in the task of `element`, which only a project's export identifies."""
        task = tasks.get(element.get("task_id")) if len(tasks) > 1 else root.find("meta")
        return "" if task is None else task.findtext(f".//{path}") or ""

    for image in root.iterfind("image"):
        name, frame = image.attrib["name"], None
        match = _VIDEO_FRAME_NAME.fullmatch(name)
        if match and find_task_text(image, "mode") == "interpolation":
            name, frame = find_task_text(image, "source"), int(match[1])
        shapes = [(shape.get("label", ""), shape) for shape in image]
        yield ImageEntry(name, shapes, _parse_size(image.get("width"), image.get("height")), frame)
    track_shapes = defaultdict(list)
    for track in root.iterfind("track"):
        name = find_task_text(track, "source")
        size = _parse_size(
            *(find_task_text(track, f"original_size/{axis}") for axis in ("width", "height"))
        )
        for shape in track.iterfind("*[@frame]"):
            if shape.get("outside") != "1":
                frame = parse_frame_number(shape.get("frame"))
                track_shapes[name, size, frame].append((track.get("label", ""), shape))
    for (name, size, frame), shapes in track_shapes.items():
        yield ImageEntry(name, shapes, size, frame)


def _parse_xml(file: OutlineFile) -> Element:
    if file.header.startswith(b"PK"):
        with zipfile.ZipFile(file.path) as archive:
            size = archive.getinfo(CVAT_ARCHIVE_MEMBER).file_size
            check_unpacked_size(file.path, size)
            with archive.open(CVAT_ARCHIVE_MEMBER) as member:
                content = member.read(size)
    else:
        content = file.path.read_bytes()
    if content.count(b"<") + content.count(b"=") // 10 > _MAX_TAGS:
        raise InputError.for_file(file.path, f"it has more than the limit of {_MAX_TAGS:,} tags.")
    try:
        root: Element = defusedxml.ElementTree.fromstring(content, forbid_dtd=True)
    except defusedxml.DefusedXmlException as error:
        reason = "it has a document type or entity declaration, which CVAT never writes."
        raise InputError.for_file(file.path, reason) from error
    return root


def _parse_size(width: str | None, height: str | None) -> tuple[int, int] | None:
    return (int(width), int(height)) if width and height else None


def _add_shape(collector: OutlineCollector, shape: Element, label: str, frame: int | None) -> None:
    def get_numbers(*names: str) -> list[float]:
        return [float(shape.attrib[name]) for name in names]

    angle = math.radians(float(shape.get("rotation", 0)))
    if shape.tag in ("polygon", "polyline"):
        text = shape.attrib["points"].strip("; ")
        if text.count(";") > MAX_POINTS:
            raise collector.create_error(
                f"an outline has more than the limit of {MAX_POINTS:,} points."
            )
        points = np.array([pair.split(",") for pair in text.split(";")], dtype=float)
        if shape.tag == "polygon":
            collector.add_outline(points, label, frame)
        else:
            collector.add_line(points.tolist(), label, frame)
    elif shape.tag == "box":
        ring = make_rectangle(*get_numbers("xtl", "ytl", "xbr", "ybr"))
        collector.add_outline(rotate_ring(ring, angle), label, frame)
    elif shape.tag == "ellipse":
        x, y, radius_x, radius_y = get_numbers("cx", "cy", "rx", "ry")
        ring = make_ellipse(x - radius_x, y - radius_y, x + radius_x, y + radius_y)
        collector.add_outline(rotate_ring(ring, angle), label, frame)
    elif shape.tag == "mask":  # Its runs go along each row of its bounding box in turn.
        left, top, width, height = map(int, get_numbers("left", "top", "width", "height"))
        counts = [int(count) for count in shape.attrib["rle"].split(",", 4 * MAX_POINTS)]
        mask, first_row = decode_runs(collector, counts, height, width)
        add_mask_regions(collector, [MaskRegion(mask, label, (left, top + first_row))], frame)
    else:
        collector.skipped["point" if shape.tag == "points" else f"{shape.tag!r} shape"] += 1
