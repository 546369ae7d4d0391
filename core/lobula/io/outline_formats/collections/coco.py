"""COCO's instance annotations: polygons and run-length masks."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from lobula.errors import InputError
from lobula.geometry.outline import Outline
from lobula.io.image import Image
from lobula.io.outline_formats.collections.image_index import (
    ImageEntry,
    load_index,
    select_entries,
)
from lobula.io.outline_formats.collections.run_length import decode_runs, parse_compressed_counts
from lobula.io.outline_formats.mask_rule import MaskRegion, add_mask_regions
from lobula.io.outline_formats.outline_collector import (
    IMAGE_KEY,
    OutlineCollector,
    get_image_identity,
    parse_frame_number,
)
from lobula.io.outline_formats.outline_file import OutlineFile

_CATEGORY = {"id": 1, "name": "lesion", "supercategory": ""}


def read_coco(collector: OutlineCollector, file: OutlineFile) -> None:
    for entry in select_entries(collector, load_index(file, parse_entries)):
        for label, segmentation in entry.shapes:
            if not segmentation:
                collector.skipped["bounding box annotation"] += 1
            elif isinstance(segmentation, dict):
                _add_run_length_mask(collector, segmentation, label, entry.frame)
            else:
                # Some tools omit the outer list where there is one polygon.
                is_nested = isinstance(segmentation[0], list)
                for coordinates in segmentation if is_nested else [segmentation]:
                    points = np.array(coordinates, dtype=float).reshape(-1, 2)
                    collector.add_outline(points, label, entry.frame)


def parse_entries(file: OutlineFile) -> Iterable[ImageEntry]:
    if not file.has_json_keys("images"):
        reason = "it has no list of 'images', so its COCO annotations cannot be assigned to any."
        raise InputError.for_file(file.path, reason)
    document = file.json
    category_names = {
        str(category["id"]): str(category.get("name") or "")
        for category in document.get("categories") or []
    }
    entries = {str(record["id"]): _parse_image(record) for record in document["images"]}
    if len(entries) < len(document["images"]):
        raise InputError.for_file(file.path, "two of its images have the same id.")
    for annotation in document["annotations"]:
        if (entry := entries.get(str(annotation["image_id"]))) is None:
            reason = (
                f"an annotation has the image_id {annotation['image_id']!r}, but no image does."
            )
            raise InputError.for_file(file.path, reason)
        label = annotation.get("lobula_label") or category_names.get(
            str(annotation.get("category_id")), ""
        )
        entry.shapes.append((str(label), annotation.get("segmentation")))
    return entries.values()


def encode_coco(outlines: Sequence[Outline], image: Image, image_name: str) -> bytes:
    """Encode the `outlines` of one image as polygons. Each outlined frame is a COCO image."""
    frames = list(dict.fromkeys(outline.frame for outline in outlines))
    images = [
        {
            "id": image_id,
            "file_name": image_name,
            "width": image.shape[1],
            "height": image.shape[0],
            **({} if frame is None else {"frame": frame}),
            IMAGE_KEY: get_image_identity(image),
        }
        for image_id, frame in enumerate(frames, 1)
    ]
    annotations = [
        _build_annotation(outline) | {"id": number, "image_id": frames.index(outline.frame) + 1}
        for number, outline in enumerate(outlines, 1)
    ]
    return _encode_document(images, annotations)


def merge_coco(contents: Iterable[bytes]) -> bytes:
    """Merge results of `encode_coco` into one file, and renumber their ids."""
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for document in map(json.loads, contents):
        annotations += [
            annotation | {"id": number, "image_id": annotation["image_id"] + len(images)}
            for number, annotation in enumerate(document["annotations"], len(annotations) + 1)
        ]
        images += [record | {"id": record["id"] + len(images)} for record in document["images"]]
    return _encode_document(images, annotations)


def _parse_image(record: Mapping[str, Any]) -> ImageEntry:
    columns, rows = (int(float(record.get(key) or 0)) for key in ("width", "height"))
    return ImageEntry(
        str(record["file_name"]),
        size=(columns, rows) if columns and rows else None,
        frame=parse_frame_number(record.get("frame")),
        identity=record.get(IMAGE_KEY),
    )


def _add_run_length_mask(
    collector: OutlineCollector, encoding: Mapping[str, Any], label: str, frame: int | None
) -> None:
    """COCO's runs go down each column in turn."""
    rows, columns = map(int, encoding["size"])
    collector.check_size(columns, rows)
    counts = encoding["counts"]
    counts = parse_compressed_counts(collector, counts) if isinstance(counts, str) else counts
    mask, left = decode_runs(collector, [int(count) for count in counts], columns, rows)
    add_mask_regions(collector, [MaskRegion(mask.T, label, (left, 0))], frame)


def _build_annotation(outline: Outline) -> dict[str, Any]:
    x0, y0, x1, y1 = outline.bounds
    return {
        "category_id": _CATEGORY["id"],
        "segmentation": [outline.points.ravel().tolist()],
        "area": outline.area,
        "bbox": [x0, y0, x1 - x0, y1 - y0],
        "iscrowd": 0,
        "lobula_label": outline.label,
    }


def _encode_document(images: list[Any], annotations: list[Any]) -> bytes:
    document = {
        "info": {"description": "Lesion outlines from Lobula"},
        "licenses": [],
        "categories": [_CATEGORY],
        "images": images,
        "annotations": annotations,
    }
    return json.dumps(document).encode()
