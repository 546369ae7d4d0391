"""DICOM segmentations, and masks that are saved as ordinary DICOM images."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from pydicom import Dataset
from pydicom.uid import UID

from lobula.errors import InputError
from lobula.io.dicom.frames import DicomFrames
from lobula.io.dicom.header import (
    Header,
    describe_missing_pixels,
    get_frame_item,
    get_number,
    get_numbers,
    get_text,
    get_values,
)
from lobula.io.dicom.planes import read_frame_affine
from lobula.io.input_files import UnchangedFile, check_unpacked_size
from lobula.io.outline_formats.dicom_references import (
    check_same_patient,
    get_image_dataset,
    list_referenced_uids,
    read_outline_header,
    select_referenced_uid,
)
from lobula.io.outline_formats.mask_rule import MaskRegion, add_mask_regions
from lobula.io.outline_formats.mask_values import decode_regions, is_label_array
from lobula.io.outline_formats.masks import check_mask_is_not_empty
from lobula.io.outline_formats.outline_collector import OutlineCollector
from lobula.io.outline_formats.outline_file import OutlineFile
from lobula.io.volumes.patient_space import Affine, GridMismatchError, place_voxels
from lobula.io.windowing import Pixels

_PLANE_TOLERANCE_MM = 0.1


class _SegmentFrame(NamedTuple):
    """A frame of a segmentation. The affines are set if both files have a position."""

    frame: int
    affine: Affine | None
    image_affine: Affine | None


def is_segmentation(dataset: Dataset) -> bool:
    return "SegmentSequence" in dataset


def is_dicom_mask(file: OutlineFile) -> bool:
    """Return whether the file is a segmentation or a mask image, and not a scan."""
    header = read_outline_header(file)
    if is_segmentation(header.dataset):
        return True
    # Decoding every compressed scan twice would double the time to open it.
    is_capture = "Secondary Capture" in UID(get_text(header.dataset, "SOPClassUID")).name
    if header.pixels is None or (header.syntax.is_compressed and not is_capture):
        return False
    frames = _open_frames(file, header, check_size=False)
    samples = np.stack([frames.read_pixels(index) for index in {0, frames.frame_count // 2}])
    return samples.ndim == 3 and is_label_array(samples) and not samples.all()


def read_dicom_mask(collector: OutlineCollector, file: OutlineFile) -> None:
    """Read a segmentation or a mask image, by its stored values."""
    header = read_outline_header(file)
    frames = _open_frames(file, header)
    if is_segmentation(header.dataset):
        _add_segmentation(collector, frames)
    else:
        _add_mask_frames(collector, frames)
    check_mask_is_not_empty(collector)


def _open_frames(file: OutlineFile, header: Header, check_size: bool = True) -> DicomFrames:
    if header.pixels is None:
        raise InputError.for_file(file.path, describe_missing_pixels(header.dataset))
    frames = DicomFrames(UnchangedFile.from_path(file.path), header, header.pixels)
    if check_size:
        rows, columns, bits = (
            int(get_number(header.dataset, keyword))
            for keyword in ("Rows", "Columns", "BitsAllocated")
        )
        check_unpacked_size(file.path, frames.frame_count * rows * columns * bits // 8)
    return frames


def _add_mask_frames(collector: OutlineCollector, frames: DicomFrames) -> None:
    dataset, image = frames.header.dataset, collector.image
    check_same_patient(collector, dataset)
    if frames.frame_count > 1 and image is not None and image.frames != frames.frame_count:
        raise collector.create_error(
            f"it has {frames.frame_count} frames; the image has {image.frames}."
        )
    if (image_dataset := get_image_dataset(image)) is not None:
        # A mask that copies its image's header also copies that image's own references.
        select_referenced_uid(
            collector, list_referenced_uids(dataset) - list_referenced_uids(image_dataset)
        )
        orientation, image_orientation = (
            get_numbers(
                get_frame_item(header, "PlaneOrientationSequence", 0), "ImageOrientationPatient"
            )
            for header in (dataset, image_dataset)
        )
        is_comparable = len(orientation) == len(image_orientation) == 6
        if is_comparable and not np.allclose(orientation, image_orientation, atol=1e-3):
            raise collector.create_error("its orientation in the patient differs from the image's.")
    is_lossy = get_text(dataset, "LossyImageCompression") == "01"
    is_lossy = is_lossy and frames.header.syntax.is_compressed
    for index in range(frames.frame_count):
        pixels = frames.read_pixels(index)
        collector.check_size(pixels.shape[1], pixels.shape[0])
        try:
            regions = decode_regions(collector, pixels, is_lossy)
        except InputError as error:
            if is_label_array(pixels[np.newaxis]):
                raise
            raise collector.create_error("this is DICOM, but a scan and not a mask.") from error
        add_mask_regions(collector, regions, index if frames.frame_count > 1 else None)


def _add_segmentation(collector: OutlineCollector, frames: DicomFrames) -> None:
    dataset = frames.header.dataset
    # Lobula writes a segment for each lesion, even where one lies inside another.
    are_segments_lesions = get_text(dataset, "Manufacturer") == "Lobula"
    for frame, segment_frames in _group_by_image_frame(collector, frames).items():
        numbers = [_get_segment_number(dataset, item.frame) for item in segment_frames]
        if len(set(numbers)) < len(numbers):
            raise collector.create_error(
                "a segment has several slices, and the file does not say which frames they lie on."
            )
        for batch in (
            [[item] for item in segment_frames] if are_segments_lesions else [segment_frames]
        ):
            add_mask_regions(collector, _iter_regions(collector, frames, batch), frame)


def _group_by_image_frame(
    collector: OutlineCollector, frames: DicomFrames
) -> dict[int | None, list[_SegmentFrame]]:
    """Return the segmentation's frames that lie on the image, by the image's frame."""
    dataset, image = frames.header.dataset, collector.image
    sources = [
        [
            (
                get_text(source, "ReferencedSOPInstanceUID"),
                get_numbers(source, "ReferencedFrameNumber"),
            )
            for source in get_values(
                get_frame_item(dataset, "DerivationImageSequence", index), "SourceImageSequence"
            )
        ]
        for index in range(frames.frame_count)
    ]
    uids = list_referenced_uids(dataset).union(uid for items in sources for uid, _ in items) - {""}
    image_uid = select_referenced_uid(collector, uids)
    image_affines = _read_image_affines(collector, dataset)
    if not uids:
        check_same_patient(collector, dataset)
    groups: dict[int | None, list[_SegmentFrame]] = defaultdict(list)
    for index, frame_sources in enumerate(sources):
        numbers = [numbers for uid, numbers in frame_sources if uid == image_uid]
        if frame_sources and not numbers:
            continue  # It lies on another image of the series.
        frame = int(numbers[0][0]) - 1 if numbers and len(numbers[0]) == 1 else None
        if frame is not None and (frame < 0 or (image_affines and frame >= len(image_affines))):
            raise collector.create_error(f"it refers to frame {frame + 1}, which the image lacks.")
        affine = read_frame_affine(dataset, index) if image_affines else None
        if affine is not None and frame is None:
            frame = _find_plane(affine, image_affines)
            if frame is None and len(uids) > 1:
                continue
            if frame is None:
                raise collector.create_error("a segment lies in a plane that is not in this image.")
        elif not numbers and len(uids) > 1:
            raise collector.create_error("it does not say which of its images a segment lies on.")
        image_affine = None if affine is None else image_affines[frame or 0]
        is_single_frame = image is not None and image.frames == 1 and not frame
        groups[None if is_single_frame else frame].append(
            _SegmentFrame(index, affine, image_affine)
        )
    return dict(sorted(groups.items(), key=lambda group: group[0] or 0))


def _read_image_affines(collector: OutlineCollector, dataset: Dataset) -> list[Affine]:
    """Return the grid of each image frame, or [] unless it shares `dataset`'s patient space."""
    image_dataset = get_image_dataset(collector.image)
    if image_dataset is None or collector.image is None:
        return []
    if get_text(dataset, "FrameOfReferenceUID") != get_text(image_dataset, "FrameOfReferenceUID"):
        return []
    affines = [read_frame_affine(image_dataset, frame) for frame in range(collector.image.frames)]
    positioned = [affine for affine in affines if affine is not None]
    return positioned if len(positioned) == len(affines) else []


def _find_plane(affine: Affine, image_affines: Sequence[Affine]) -> int | None:
    distances = [abs(plane[:3, 2] @ (affine[:3, 3] - plane[:3, 3])) for plane in image_affines]
    return int(np.argmin(distances)) if min(distances) <= _PLANE_TOLERANCE_MM else None


def _iter_regions(
    collector: OutlineCollector, frames: DicomFrames, segment_frames: Sequence[_SegmentFrame]
) -> Iterator[MaskRegion]:
    dataset = frames.header.dataset
    labels = {
        int(get_number(segment, "SegmentNumber")): get_text(segment, "SegmentLabel")
        for segment in get_values(dataset, "SegmentSequence")
    }
    for segment_frame in segment_frames:
        pixels, origin = _place_frame(
            collector, frames.read_samples(segment_frame.frame), segment_frame
        )
        segmentation_type = get_text(dataset, "SegmentationType")
        if segmentation_type == "LABELMAP":
            background = get_number(dataset, "PixelPaddingValue")
            for number in set(np.unique(pixels).tolist()) - {0, background}:
                yield MaskRegion(pixels == number, labels.get(number, ""), origin)
            continue
        label = labels.get(_get_segment_number(dataset, segment_frame.frame), "")
        if segmentation_type == "FRACTIONAL":
            collector.warnings.append("The segmentation is fractional; it was cut at 0.5.")
            pixels = pixels >= get_number(dataset, "MaximumFractionalValue", 255) / 2
        yield MaskRegion(pixels != 0, label, origin)


def _get_segment_number(dataset: Dataset, frame: int) -> int:
    item = get_frame_item(dataset, "SegmentIdentificationSequence", frame)
    return int(get_number(item, "ReferencedSegmentNumber", 1))


def _place_frame(
    collector: OutlineCollector, pixels: Pixels, segment_frame: _SegmentFrame
) -> tuple[Pixels, tuple[int, int]]:
    """Return `pixels` in the image's orientation, and the (x, y) of the first one."""
    _, affine, image_affine = segment_frame
    if affine is None or image_affine is None or collector.image is None:
        collector.check_size(pixels.shape[1], pixels.shape[0])
        return pixels, (0, 0)
    size = (collector.image.shape[1], collector.image.shape[0], 1)
    try:
        placed = place_voxels(pixels.T[..., np.newaxis], affine, image_affine)
        if placed.voxels.shape[2] > 1 or not placed.is_inside(size):
            raise GridMismatchError("a segment lies outside the image")
    except GridMismatchError as error:
        raise collector.create_error(
            f"it was made for another image or orientation: {error}."
        ) from error
    return placed.voxels[..., 0].T, placed.origin[:2]
