"""GeoJSON in pixel coordinates, as QuPath reads and writes it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import shapely

from lobula.geometry.outline import Outline
from lobula.io.image import Image
from lobula.io.outline_formats.outline_collector import (
    IMAGE_KEY,
    OutlineCollector,
    get_image_identity,
    parse_frame_number,
)
from lobula.io.outline_formats.outline_file import OutlineFile

_DETECTION_TYPES = ("detection", "cell", "tile")


def read_geojson(collector: OutlineCollector, file: OutlineFile) -> None:
    _add_node(collector, file.json)
    # QuPath omits `plane` on the first slice.
    if any(outline.frame for outline in collector.outlines) and _has_plane(file.json):
        collector.outlines = [
            Outline(outline.points, outline.label, outline.frame or 0)
            for outline in collector.outlines
        ]


def _add_node(
    collector: OutlineCollector, node: Any, label: str = "", frame: int | None = None
) -> None:
    if isinstance(node, list):
        for member in node:
            _add_node(collector, member, label, frame)
        return
    if not isinstance(node, dict) or "type" not in node:
        raise collector.create_error(
            "this JSON is neither GeoJSON (no 'type'), labelme (no 'shapes'), COCO (no 'images') "
            "nor VIA (no 'regions')."
        )
    if IMAGE_KEY in node:
        collector.check_identity(node[IMAGE_KEY])
    if frame is None and (plane := node.get("plane")):
        z, t = parse_frame_number(plane.get("z")), parse_frame_number(plane.get("t"))
        if z and t:
            raise collector.create_error(
                f"an outline is on both z = {z} and t = {t}; an image has one axis."
            )
        frame = z or t or 0
    match str(node["type"]).strip().casefold():
        case "featurecollection":
            _add_node(collector, node["features"])
        case "feature":
            _add_feature(collector, node)
        case "geometrycollection":
            _add_node(collector, node["geometries"], label, frame)
        case "polygon":
            _add_polygons(collector, [node["coordinates"]], label, frame)
        case "multipolygon":
            _add_polygons(collector, node["coordinates"], label, frame)
        case "linestring":
            collector.add_line(node["coordinates"], label, frame)
        case "multilinestring":
            for line in node["coordinates"]:
                collector.add_line(line, label, frame)
        case "point" | "multipoint":
            collector.skipped["point"] += 1
        case _:
            raise collector.create_error(f"{node['type']!r} is not a GeoJSON type.")


def encode_geojson(outlines: Sequence[Outline], image: Image) -> bytes:
    features = [_build_feature(outline) for outline in outlines]
    document = {
        "type": "FeatureCollection",
        IMAGE_KEY: get_image_identity(image),
        "features": features,
    }
    return json.dumps(document).encode()


def _has_plane(node: Any) -> bool:
    if isinstance(node, dict):
        return "plane" in node or any(
            _has_plane(value) for key, value in node.items() if key != "coordinates"
        )
    return isinstance(node, list) and any(map(_has_plane, node))


def _add_feature(collector: OutlineCollector, feature: Mapping[str, Any]) -> None:
    """A box or ellipse around child annotations only groups them: the children are the lesions."""
    properties, geometry = feature.get("properties") or {}, feature["geometry"]
    first_child_index = len(collector.outlines)
    for child in properties.get("childObjects") or []:
        if (child.get("properties") or {}).get("objectType") in _DETECTION_TYPES:
            collector.warnings.append("Detections inside an annotation are not lesions.")
        else:
            _add_node(collector, child)
    has_children = len(collector.outlines) > first_child_index
    label = _get_label(properties)
    if geometry is None:
        if not has_children:
            collector.skipped["empty feature"] += 1
    elif not has_children:
        _add_node(collector, geometry, label, parse_frame_number(properties.get("frame")))
    elif _is_container(collector, geometry):
        collector.warnings.append("An annotation that only groups others was left out.")
    else:
        raise collector.create_error(
            f"the annotation {label or 'without a name'} has others inside it, and either could "
            "be the lesion. In QuPath, select and export only the lesions."
        )


def _is_container(collector: OutlineCollector, geometry: Mapping[str, Any]) -> bool:
    parent = OutlineCollector(collector.path, None)
    _add_node(parent, geometry)
    polygons = [shapely.Polygon(outline.points) for outline in parent.outlines]
    return bool(geometry.get("isEllipse")) or all(
        polygon.area >= 0.99 * polygon.oriented_envelope.area for polygon in polygons
    )


def _get_label(properties: Mapping[str, Any]) -> str:
    classification = properties.get("classification")
    if isinstance(classification, dict):
        classification = classification.get("name")
    names = (properties.get("label"), properties.get("name"), classification)
    return next((str(name) for name in names if name not in (None, "")), "")


def _add_polygons(
    collector: OutlineCollector, polygons: list[Any], label: str, frame: int | None
) -> None:
    for exterior, *holes in filter(None, polygons):
        collector.holes_filled += len(holes)
        collector.add_outline([position[:2] for position in exterior], label, frame)


def _build_feature(outline: Outline) -> dict[str, Any]:
    ring = outline.points.tolist()
    properties: dict[str, Any] = {"objectType": "annotation"}
    geometry: dict[str, Any] = {"type": "Polygon", "coordinates": [[*ring, ring[0]]]}
    if outline.label:
        properties["name"] = outline.label
    if outline.frame is not None:
        properties["frame"] = outline.frame
        geometry["plane"] = {"c": -1, "z": outline.frame, "t": 0}
    return {"type": "Feature", "geometry": geometry, "properties": properties}
