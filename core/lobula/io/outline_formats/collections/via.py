"""The JSON and CSV exports and the project files of the VGG Image Annotator (VIA) 1 and 2."""

import csv
import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from lobula.errors import InputError
from lobula.geometry.outline import MAX_POINTS
from lobula.io.outline_formats.collections.image_index import (
    ImageEntry,
    load_index,
    select_entries,
)
from lobula.io.outline_formats.outline_collector import (
    OutlineCollector,
    make_ellipse,
    make_rectangle,
    rotate_ring,
)
from lobula.io.outline_formats.outline_file import OutlineFile
from lobula.io.tables.table_reader import read_table

_LABEL_ATTRIBUTES = ("label", "name", "class", "type")
_BYTES_PER_POINT = 50

# One cell holds a whole polygon.
csv.field_size_limit(max(csv.field_size_limit(), _BYTES_PER_POINT * MAX_POINTS))


def read_via(collector: OutlineCollector, file: OutlineFile) -> None:
    for entry in select_entries(collector, load_index(file, parse_entries)):
        for region in entry.shapes:
            label = _get_label(region.get("region_attributes") or {})
            _add_shape(collector, region["shape_attributes"], label)


def parse_entries(file: OutlineFile) -> Iterable[ImageEntry]:
    if not file.is_json:
        return _parse_table(file)
    if file.has_json_keys("project", "metadata"):
        raise InputError.for_file(file.path, "this is a VIA 3 project; VIA 1 and 2 are supported.")
    records = (
        file.json["_via_img_metadata"] if file.has_json_keys("_via_img_metadata") else file.json
    )
    return [
        ImageEntry(
            str(record["filename"]),
            _list_values(record["regions"] or []),
            byte_count=_parse_byte_count(record.get("size")),
        )
        for record in _list_values(records)
    ]


def _parse_table(file: OutlineFile) -> Iterable[ImageEntry]:
    entries: dict[tuple[str, int | None], ImageEntry] = {}
    required, optional = ("filename", "region_shape_attributes"), ("file_size", "region_attributes")
    for row in read_table(file.path, required, optional):
        name, byte_count = row.cells["filename"], _parse_byte_count(row.cells.get("file_size"))
        try:
            if row.error:
                raise ValueError(row.error)
            shape, attributes = (
                json.loads(row.cells.get(heading) or "{}")
                for heading in ("region_shape_attributes", "region_attributes")
            )
            if name and not row.cells["region_shape_attributes"]:
                raise ValueError("'region_shape_attributes' is empty, where VIA writes at least {}")
            if shape and not name:
                raise ValueError("'filename' is empty")
        except ValueError as error:
            reason = f"row {row.number} is not a VIA region ({str(error).rstrip('.')})."
            raise InputError.for_file(file.path, reason) from error
        if name:
            entry = entries.setdefault((name, byte_count), ImageEntry(name, byte_count=byte_count))
            if shape:
                entry.shapes.append({"shape_attributes": shape, "region_attributes": attributes})
    return entries.values()


def _list_values(collection: Any) -> list[Any]:
    """VIA 1 stores a list as an object with the keys "0", "1" and so on."""
    return list(collection.values() if isinstance(collection, dict) else collection)


def _parse_byte_count(value: object) -> int | None:
    """VIA writes -1 or 0 for an image that it loaded by its path."""
    return int(str(value)) or None if str(value).isdecimal() else None


def _get_label(attributes: Mapping[str, Any]) -> str:
    """Return the value of a conventional label attribute, or else of the only text attribute."""
    texts = {
        key.strip().casefold(): value.strip()
        for key, value in attributes.items()
        if isinstance(value, str) and value.strip()
    }
    default = next(iter(texts.values())) if len(texts) == 1 else ""
    return next((texts[key] for key in _LABEL_ATTRIBUTES if key in texts), default)


def _add_shape(collector: OutlineCollector, shape: Mapping[str, Any], label: str) -> None:
    kind = str(shape["name"]).strip().casefold()
    if kind in ("polygon", "polyline"):
        points = np.array([shape["all_points_x"], shape["all_points_y"]], dtype=float).T
        if kind == "polygon":
            collector.add_outline(points, label)
        else:
            collector.add_line(points.tolist(), label)
    elif kind == "rect":
        x, y, width, height = (float(shape[key]) for key in ("x", "y", "width", "height"))
        collector.add_outline(make_rectangle(x, y, x + width, y + height), label)
    elif kind in ("circle", "ellipse"):
        keys = ("cx", "cy", "r", "r") if kind == "circle" else ("cx", "cy", "rx", "ry")
        x, y, radius_x, radius_y = (float(shape[key]) for key in keys)
        ring = make_ellipse(x - radius_x, y - radius_y, x + radius_x, y + radius_y)
        collector.add_outline(rotate_ring(ring, float(shape.get("theta") or 0)), label)
    elif kind == "point":
        collector.skipped["point"] += 1
    else:
        raise collector.create_error(f"{shape['name']!r} is not one of VIA's shapes.")
