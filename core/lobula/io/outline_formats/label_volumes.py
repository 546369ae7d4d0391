"""Label maps in NIfTI and NRRD files, including 3D Slicer's segmentations."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lobula.errors import InputError
from lobula.geometry.outline import Outline
from lobula.io.image import Image
from lobula.io.input_files import MAX_UNPACKED_BYTES, translate_read_errors
from lobula.io.outline_formats.mask_rule import MaskRegion, add_mask_regions
from lobula.io.outline_formats.mask_values import decode_regions, is_label_array
from lobula.io.outline_formats.masks import check_mask_is_not_empty, has_contact, rasterize_patch
from lobula.io.outline_formats.outline_collector import (
    IMAGE_KEY,
    OutlineCollector,
    get_image_identity,
)
from lobula.io.outline_formats.outline_file import OutlineFile
from lobula.io.outline_formats.volume_alignment import (
    align_volume,
    get_grid_size,
    get_image_grid,
)
from lobula.io.volumes.opening import get_frame_pixels, has_pixel_channels, read_volume
from lobula.io.volumes.patient_space import Affine, PlacedVoxels, Voxels, place_voxels

_MAX_LABEL = 255
_MAX_SEGMENTS = 1000
_SEGMENT_COLOURS = ("1 0.8 0", "0 0.7 1", "1 0.4 0.4", "0.4 0.9 0.4")


class LabelVolume(NamedTuple):
    """The arguments of `encode_nifti` and `encode_nrrd`."""

    voxels: Voxels
    affine: Affine
    fields: dict[str, str]


class _Segment(NamedTuple):
    name: str
    layer: int
    value: int | None  # None in older files, which have a binary layer for each segment


def read_label_volume(collector: OutlineCollector, file: OutlineFile) -> None:
    volume = read_volume(file.path, str(file.volume_format))
    with translate_read_errors(file.path, f"{file.volume_format} file"):
        stored_voxels = volume.read_voxels()
    if IMAGE_KEY in volume.fields:
        collector.check_identity(json.loads(volume.fields[IMAGE_KEY]))
    placed, has_frames = align_volume(collector, volume, stored_voxels)
    segments = _list_segments(volume.fields)
    if len(segments) > _MAX_SEGMENTS:
        raise collector.create_error(f"it has more than the limit of {_MAX_SEGMENTS:,} segments.")
    if not segments and not has_pixel_channels(placed.voxels):
        raise collector.create_error(
            f"it has {placed.voxels.shape[3]} values for each voxel; a label map has one."
        )
    for index in np.flatnonzero(placed.voxels.any(axis=(0, 1, 3))).tolist():
        regions = (
            _iter_segment_regions(placed, index, segments)
            if segments
            else _decode_frame_regions(collector, placed, index)
        )
        add_mask_regions(collector, regions, placed.origin[2] + index if has_frames else None)
    check_mask_is_not_empty(collector)


def is_label_volume(file: OutlineFile) -> bool:
    """Return whether the volume is a segmentation and not a scan."""
    volume = read_volume(file.path, str(file.volume_format))
    if volume.is_slicer_segmentation:
        return True
    with translate_read_errors(file.path, f"{file.volume_format} file"):
        voxels = place_voxels(volume.read_voxels(), volume.affine, volume.display_affine).voxels
        return is_label_array(voxels[..., 0].T)


def build_label_volumes(lesions: Sequence[Sequence[Outline]], image: Image) -> list[LabelVolume]:
    """Rasterize each lesion's outlines with one label value, on the grid of the image's file.

    There is one volume, unless lesions overlap or touch; those go into further volumes.
    """
    size = get_grid_size(image)
    if np.prod(size, dtype=np.int64) > MAX_UNPACKED_BYTES:
        raise InputError("A label volume of this image would exceed 500 MB. Export masks instead.")
    layers: list[tuple[Voxels, list[str]]] = []
    for outlines in lesions:
        patches = [
            ((outline.frame or 0, *window), patch)
            for outline in outlines
            for window, patch in [rasterize_patch(outline, image.shape)]
        ]
        free_layers = (
            (labels, names)
            for labels, names in layers
            if len(names) < _MAX_LABEL
            and not any(has_contact(labels[window] != 0, patch) for window, patch in patches)
        )
        if (layer := next(free_layers, None)) is None:
            layers.append(layer := (np.zeros(size[::-1], np.uint8), []))
        labels, names = layer
        names.append(outlines[0].label)
        for window, patch in patches:
            labels[window][patch] = len(names)
    return [_build_label_volume(labels.T, names, image) for labels, names in layers]


def _build_label_volume(voxels: Voxels, names: Sequence[str], image: Image) -> LabelVolume:
    if grid := get_image_grid(image):
        voxels, affine = place_voxels(voxels, grid.display, grid.stored).voxels, grid.stored
    else:
        affine = np.diag([*(image.mm_per_pixel or (1.0, 1.0)), 1.0, 1.0])
    fields = {
        IMAGE_KEY: json.dumps(get_image_identity(image)),
        "Segmentation_MasterRepresentation": "Binary labelmap",
        "Segmentation_ContainedRepresentationNames": "Binary labelmap|",
        "Segmentation_ReferenceImageExtentOffset": "0 0 0",
    }
    for index, name in enumerate(names):
        segment = {
            "ID": f"Segment_{index + 1}",
            "Name": name,
            "Layer": "0",
            "LabelValue": str(index + 1),
            "Color": _SEGMENT_COLOURS[index % len(_SEGMENT_COLOURS)],
            "Extent": " ".join(f"0 {length - 1}" for length in voxels.shape),
        }
        fields |= {f"Segment{index}_{key}": value for key, value in segment.items()}
    return LabelVolume(voxels, affine, fields)


def _list_segments(fields: Mapping[str, Any]) -> list[_Segment]:
    segments: list[_Segment] = []
    while any(f"Segment{len(segments)}_{key}" in fields for key in ("ID", "Name")):
        name, layer, value = (
            fields.get(f"Segment{len(segments)}_{key}") for key in ("Name", "Layer", "LabelValue")
        )
        default_layer = len(segments) if value is None else 0
        segments.append(
            _Segment(name or "", int(layer or default_layer), None if value is None else int(value))
        )
    return segments


def _iter_segment_regions(
    placed: PlacedVoxels, index: int, segments: Sequence[_Segment]
) -> Iterator[MaskRegion]:
    for name, layer, value in segments:
        labels = placed.voxels[:, :, index, layer].T
        yield MaskRegion(labels != 0 if value is None else labels == value, name, placed.origin[:2])


def _decode_frame_regions(
    collector: OutlineCollector, placed: PlacedVoxels, index: int
) -> list[MaskRegion]:
    pixels = get_frame_pixels(placed.voxels, index)
    if pixels.min() == pixels.max() >= 1:
        raise collector.create_error("every pixel of a slice has the same value, which is not 0.")
    x, y, _ = placed.origin
    return [
        region._replace(origin=(region.origin[0] + x, region.origin[1] + y))
        for region in decode_regions(collector, pixels)
    ]
