"""labelme's JSON annotations."""

import base64
import io
import json
from collections.abc import Mapping, Sequence
from pathlib import PureWindowsPath
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageOps
import shapely

from lobula.errors import InputError
from lobula.geometry.outline import Outline, Points
from lobula.io.image import Image, check_image_size
from lobula.io.image_loading import open_image
from lobula.io.outline_formats.mask_rule import MaskRegion, add_mask_regions
from lobula.io.outline_formats.outline_collector import (
    IMAGE_KEY,
    OutlineCollector,
    get_image_identity,
    make_ellipse,
    make_rectangle,
    parse_frame_number,
)
from lobula.io.outline_formats.outline_file import OutlineFile
from lobula.io.raster_formats.raster import flatten_image

_OPEN_SHAPE_NAMES = {
    "line": "open line",
    "linestrip": "open line",
    "point": "point",
    "points": "point",
}
_MIN_IMAGE_CORRELATION = 0.9
_BACKGROUND_LABEL = "_background_"
_IGNORE_LABEL = "__ignore__"


def read_labelme(collector: OutlineCollector, file: OutlineFile) -> None:
    document = file.json
    if document.get("imageWidth") and document.get("imageHeight"):
        collector.check_size(int(document["imageWidth"]), int(document["imageHeight"]))
    # An export may be opened on its source, or on the single frame that was copied beside it.
    identity, image = document.get(IMAGE_KEY), collector.image
    is_on_copy = bool(identity and image and identity.get("picture") == image.fingerprint)
    if identity and not is_on_copy:
        collector.check_identity(identity)
    elif not identity and image is not None:
        _check_same_image(collector, image, document)
    for shape in document["shapes"]:
        frame = None if is_on_copy else parse_frame_number(shape.get("frame"))
        # In an export, every shape is a lesion, whatever its reader named it.
        label = "" if identity else str(shape.get("label")).strip().casefold()
        if label not in (_BACKGROUND_LABEL, _IGNORE_LABEL):
            _add_shape(collector, shape, frame)
            continue
        collector.warnings.append(f"A shape labelled {label} is not a lesion; it was left out.")
        if label == _BACKGROUND_LABEL:
            background = OutlineCollector(collector.path, None)
            _add_shape(background, shape, frame)
            for outline in background.outlines:
                _subtract_background(collector, outline)


def encode_labelme(outlines: Sequence[Outline], image: Image, image_name: str) -> bytes:
    """Encode the `outlines` of one frame, whose image is saved alongside as `image_name`."""
    shapes = [
        {
            "label": outline.label or "lesion",
            "points": outline.points.tolist(),
            "group_id": None,
            "description": "",
            "shape_type": "polygon",
            "flags": {},
            "mask": None,
            **({} if outline.frame is None else {"frame": outline.frame}),
        }
        for outline in outlines
    ]
    document = {
        "version": "5.5.0",
        "flags": {},
        "shapes": shapes,
        "imagePath": image_name,
        "imageData": None,
        "imageHeight": image.shape[0],
        "imageWidth": image.shape[1],
        IMAGE_KEY: {
            **get_image_identity(image),
            "picture": Image.from_array(image.display).fingerprint,
        },
    }
    return json.dumps(document).encode()


def _add_shape(collector: OutlineCollector, shape: Mapping[str, Any], frame: int | None) -> None:
    kind = str(shape.get("shape_type") or "polygon").strip().casefold()
    label = "" if shape.get("label") is None else str(shape["label"])
    points = np.array(shape["points"], dtype=float)
    if kind in _OPEN_SHAPE_NAMES:
        collector.skipped[_OPEN_SHAPE_NAMES[kind]] += 1
    elif len(points) < 2 and kind != "mask":
        collector.skipped["point"] += 1
    elif kind == "ellipse" and len(points) in (2, 4):
        collector.add_outline(_inscribe_ellipse(points), label, frame)
    elif kind == "rectangle" and len(points) == 2:
        collector.add_outline(make_rectangle(*points[0], *points[1]), label, frame)
    elif kind == "circle":
        centre, radius = points[0], np.hypot(*(points[1] - points[0]))
        collector.add_outline(make_ellipse(*(centre - radius), *(centre + radius)), label, frame)
    elif kind == "mask":
        patch = np.asarray(_decode_embedded_image(collector, shape["mask"]).convert("L")) > 0
        left, top = points.min(axis=0).astype(int)
        add_mask_regions(collector, [MaskRegion(patch, label, (left, top))], frame)
    elif kind in ("polygon", "rectangle", "oriented_rectangle", "rotation", "quadrilateral"):
        collector.add_outline(points, label, frame)
    else:
        collector.skipped[f"{kind!r} shape"] += 1


def _inscribe_ellipse(corners: Points) -> Points:
    """The ellipse in a box given by two opposite corners, or by four, which may be rotated."""
    if len(corners) == 2:
        return make_ellipse(*corners[0], *corners[1])
    centre = corners.mean(axis=0)
    dx, dy = (corners - centre).T
    first, second, third, _ = corners[np.argsort(np.arctan2(dy, dx))]
    return np.asarray(
        centre + make_ellipse(-0.5, -0.5, 0.5, 0.5) @ [second - first, third - second]
    )


def _subtract_background(collector: OutlineCollector, background: Outline) -> None:
    """labelme paints shapes in order, so `background` erases from the outlines before it."""
    eraser = shapely.make_valid(shapely.Polygon(background.points))
    outlines = []
    for outline in collector.outlines:
        polygon = shapely.Polygon(outline.points)
        is_erased = outline.frame == background.frame and polygon.is_valid
        if is_erased and polygon.contains_properly(eraser):
            collector.holes_filled += 1
        elif is_erased and polygon.intersects(eraser) and not eraser.covers(polygon):
            parts = shapely.get_parts(polygon.difference(eraser))
            outlines += [outline.with_points(part.exterior.coords) for part in parts if part.area]
            continue
        outlines.append(outline)
    collector.outlines = outlines


def _decode_embedded_image(collector: OutlineCollector, encoded: str) -> PIL.Image.Image:
    content = io.BytesIO(base64.b64decode(encoded))
    pil_image = PIL.Image.open(content, formats=["PNG", "JPEG", "TIFF", "BMP"])
    check_image_size(collector.path, pil_image.height, pil_image.width)
    return PIL.ImageOps.exif_transpose(pil_image)


def _check_same_image(
    collector: OutlineCollector, image: Image, document: Mapping[str, Any]
) -> None:
    """Compare pixels if labelme's image is available, as images get renamed and re-encoded."""
    declared_path = PureWindowsPath(document.get("imagePath") or "")
    if document.get("imageData"):
        annotated_image = Image.from_array(
            flatten_image(_decode_embedded_image(collector, document["imageData"]))
        )
    else:
        sibling_path = collector.path.parent / (
            declared_path.name if declared_path.anchor else declared_path.as_posix()
        )
        try:
            annotated_image = image if sibling_path == image.path else open_image(sibling_path)
        except InputError:
            if image.path and declared_path.stem.casefold() not in ("", image.path.stem.casefold()):
                collector.warnings.append(
                    f"It was drawn on an image named {declared_path.name}: check the fit."
                )
            return
    collector.check_size(*reversed(annotated_image.shape))
    step = max(1, max(image.shape) // 256)
    annotated_samples, image_samples = (
        candidate.grey[::step, ::step].ravel() for candidate in (annotated_image, image)
    )
    if (
        annotated_samples.std()
        and image_samples.std()
        and np.corrcoef(annotated_samples, image_samples)[0, 1] < _MIN_IMAGE_CORRELATION
    ):
        raise collector.create_error("it was made for another image.")
