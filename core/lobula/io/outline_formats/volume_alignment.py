"""Aligning a label volume with its image, through their positions in patient space."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from lobula.io.dicom.frames import DicomFrames
from lobula.io.dicom.planes import read_volume_affine
from lobula.io.image import Image
from lobula.io.outline_formats.outline_collector import OutlineCollector
from lobula.io.volumes.opening import VolumeFrames
from lobula.io.volumes.patient_space import (
    Affine,
    GridIndex,
    GridMismatchError,
    PlacedVoxels,
    Voxels,
    get_voxel_size,
    place_voxels,
)
from lobula.io.volumes.volume import Volume

_REFERENCE_GEOMETRY = re.compile(r"Reference image geometry\|([^|&]+)")
_REMEDY = "Save it with the image's own geometry (in SimpleITK, CopyInformation)."


class ImageGrid(NamedTuple):
    """An image's grid in patient space, as Lobula displays it and as its file stores it."""

    display: Affine
    stored: Affine
    is_oriented: bool = True


class AlignedVolume(NamedTuple):
    """`has_frames` is False if the volume does not identify a frame of a multiframe image."""

    placed: PlacedVoxels
    has_frames: bool


def get_image_grid(image: Image) -> ImageGrid | None:
    """Return the grid of a volume or of a DICOM image with a position, or else None."""
    if isinstance(image.reader, VolumeFrames):
        volume = image.reader.volume
        return ImageGrid(volume.display_affine, volume.affine, volume.is_oriented)
    if isinstance(image.reader, DicomFrames):
        affine = read_volume_affine(image.reader.header.dataset, image.frames)
        return None if affine is None else ImageGrid(affine, affine)
    return None


def get_grid_size(image: Image) -> GridIndex:
    return image.shape[1], image.shape[0], image.frames


def align_volume(collector: OutlineCollector, volume: Volume, voxels: Voxels) -> AlignedVolume:
    """Place the `voxels` of `volume` on the collector's image, or raise InputError."""
    image = collector.image
    if image is None:
        placed = place_voxels(voxels, volume.affine, volume.display_affine)
        placed = placed._replace(origin=_get_crop_offset(volume))
        return AlignedVolume(placed, placed.voxels.shape[2] > 1 or placed.origin[2] > 0)
    grid = get_image_grid(image)
    try:
        if grid:
            try:
                placed = place_voxels(voxels, volume.affine, grid.display)
                return AlignedVolume(_fit_image(collector, image, volume, placed), image.frames > 1)
            except GridMismatchError:
                if not _has_default_geometry(volume, image, grid):
                    raise
        placed = _place_by_index(collector, image, volume, voxels, grid)
        placed = _fit_image(collector, image, volume, placed)
    except GridMismatchError as error:
        raise collector.create_error(
            f"it was made for another image or orientation: {error}. {_REMEDY}"
        ) from error
    if grid or not volume.is_oriented:
        collector.warnings.append(
            "The file has no position of its own; its first axis was taken as x. Check the fit."
        )
    is_stack = placed.voxels.shape[2] > 1 or _is_cropped(volume, placed)
    return AlignedVolume(placed, image.frames > 1 and is_stack)


def _has_default_geometry(volume: Volume, image: Image, grid: ImageGrid) -> bool:
    """Return whether `volume` was saved from a bare array, so that its position means nothing."""
    if not volume.is_oriented:
        return True
    if not _has_image_axes(volume) or volume.affine[:3, 3].any():
        return False
    # ITK ignores the position in several kinds of DICOM image, and keeps only their spacing.
    has_unit_spacing, has_unit_image_spacing = (
        np.allclose(get_voxel_size(affine)[:2], 1) for affine in (volume.affine, grid.stored)
    )
    return image.is_dicom or (has_unit_spacing and not has_unit_image_spacing)


def _has_image_axes(volume: Volume) -> bool:
    """Return whether the axes are those that ITK gives an image without an orientation."""
    directions = volume.affine[:3, :3] / get_voxel_size(volume.affine)
    is_extended = np.array(volume.shape) > 1
    return np.allclose(directions[:, is_extended], np.eye(3)[:, is_extended], atol=1e-4)


def _place_by_index(
    collector: OutlineCollector,
    image: Image,
    volume: Volume,
    voxels: Voxels,
    grid: ImageGrid | None,
) -> PlacedVoxels:
    """Place a volume where it or the image has no position in patient space."""
    is_axis_order_unknown = not volume.is_oriented and (grid is None or grid.is_oriented)
    if is_axis_order_unknown and volume.shape[:2] == image.shape == image.shape[::-1]:
        raise collector.create_error(
            "it states no orientation, and on a square image its rows and columns could be "
            "swapped. Save it with SimpleITK, 3D Slicer or ITK-SNAP, or as a PNG mask."
        )
    if grid:
        placed = place_voxels(voxels, grid.stored, grid.display)
        # The flips are relative to the image's extent, which a volume of another size lacks.
        return placed._replace(origin=(0, 0, 0))
    is_aligned = _has_image_axes(volume)
    if not volume.is_oriented or (is_aligned and volume.shape[:2] == image.shape[::-1]):
        return PlacedVoxels(voxels, _get_crop_offset(volume))
    if is_aligned and (any(_get_crop_offset(volume)) or not volume.is_slicer_segmentation):
        return PlacedVoxels(voxels, _get_crop_offset(volume))
    # ITK puts an image without a position at the origin, and reorienting preserves that.
    with suppress(GridMismatchError):
        default_affine = np.diag([*np.abs(volume.affine[:3, :3]).max(axis=1), 1])
        placed = place_voxels(voxels, volume.affine, default_affine)
        if is_aligned or placed.origin == (0, 0, 0):
            return placed
    raise GridMismatchError("its axes are flipped or rotated, and the image has no orientation")


def _fit_image(
    collector: OutlineCollector, image: Image, volume: Volume, placed: PlacedVoxels
) -> PlacedVoxels:
    """Return `placed` within the image. Raise unless it covers the image or is Slicer's crop."""
    size, shape = get_grid_size(image), placed.voxels.shape[:3]
    if _is_cropped(volume, placed):
        reference_shape = _get_reference_shape(volume)
        if reference_shape and sorted(reference_shape) != sorted(size):
            _check_shape(collector, image, reference_shape)
        if not placed.is_inside(size):
            raise GridMismatchError("a segment lies outside the image")
        return placed.clip(size)
    _check_shape(collector, image, shape)
    x, y, frame = placed.origin
    if x or y or not 0 <= frame <= image.frames - shape[2]:
        raise GridMismatchError(
            f"it is flipped or shifted against the image, by {placed.origin} voxels"
        )
    return placed


def _check_shape(collector: OutlineCollector, image: Image, shape: tuple[int, ...]) -> None:
    columns, rows, frame_count = shape
    if columns != rows and (columns, rows) == image.shape:
        raise collector.create_error(
            f"its rows and columns are swapped: its size is {columns} × {rows} pixels, but this "
            f"image is {rows} × {columns}. Transpose the array, so that its first axis is x."
        )
    collector.check_size(columns, rows)
    if frame_count not in (1, image.frames):
        raise collector.create_error(f"it has {frame_count} frames; the image has {image.frames}.")


def _is_cropped(volume: Volume, placed: PlacedVoxels) -> bool:
    """Return whether Slicer saved only the segments' bounding box."""
    if not volume.is_slicer_segmentation:
        return False
    if reference_shape := _get_reference_shape(volume):
        return reference_shape != volume.shape
    return any(_get_crop_offset(volume)) or min(placed.origin) >= 0 < max(placed.origin)


def _get_crop_offset(volume: Volume) -> GridIndex:
    offset = volume.fields.get("Segmentation_ReferenceImageExtentOffset", "0 0 0")
    x, y, frame = map(int, offset.split())
    return x, y, frame


def _get_reference_shape(volume: Volume) -> tuple[int, ...]:
    """Return the size of the image that Slicer segmented, or () if the file does not give it."""
    match = _REFERENCE_GEOMETRY.search(volume.fields.get("Segmentation_ConversionParameters", ""))
    # A 4 × 4 matrix precedes the first and last index of each axis.
    extent = [int(value) for value in match[1].split(";")[16:22]] if match else []
    return tuple(last - first + 1 for first, last in zip(extent[::2], extent[1::2], strict=True))
