"""Lesions as a DICOM segmentation."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from highdicom import (
    AlgorithmIdentificationSequence,
    PixelMeasuresSequence,
    PlaneOrientationSequence,
    PlanePositionSequence,
    seg,
)
from pydicom import Dataset
from pydicom.sr.coding import Code
from pydicom.uid import BreastTomosynthesisImageStorage

import lobula
from lobula.export.dicom.common import (
    BREAST_CODE,
    build_instance_arguments,
    build_source_header,
    encode_dataset,
    format_reader_name,
    get_finding_code,
    get_source_header,
    sanitize_text,
)
from lobula.geometry.raster import rasterize
from lobula.io.dicom.header import get_frame_item, get_number, get_numbers, get_text
from lobula.io.dicom.planes import read_frame_affine, read_volume_affine
from lobula.io.image import Image
from lobula.io.views import View
from lobula.io.volumes.patient_space import get_voxel_size
from lobula.lesions.grouping import group_frames

_ABNORMAL_STRUCTURE = Code("49755003", "SCT", "Morphologically Abnormal Structure")
_ASSIST_ALGORITHM = AlgorithmIdentificationSequence(
    "Lobula outline assistance",
    Code("123110", "DCM", "Artificial Intelligence"),
    lobula.__version__,
)


def has_patient_position(image: Image) -> bool:
    """Return whether each frame has a position in a frame of reference, as in tomosynthesis."""
    source = get_source_header(image)
    return (
        bool(get_text(source, "FrameOfReferenceUID"))
        and read_volume_affine(source, image.frames) is not None
        and all(read_frame_affine(source, frame) is not None for frame in range(image.frames))
    )


def encode_segmentation(lesions: Sequence[View]) -> bytes:
    """Encode a segment for each lesion, with all its slices.

    `lesions` must be on one frame, unless `has_patient_position` holds for their image.
    """
    image = lesions[0].image
    header = build_source_header(image)
    frames = sorted({lesion.image.frame for lesion in lesions})
    segments = group_frames(lesions)
    masks = np.zeros((len(frames), *image.shape, len(segments)), bool)
    for index, slices in enumerate(segments):
        for lesion in slices:
            masks[frames.index(lesion.image.frame), ..., index] = rasterize(
                lesion.outline, image.shape
            )
    if has_position := has_patient_position(image):
        _add_patient_position(header, image, frames)
    instance: dict[str, Any] = build_instance_arguments(9002, "Lobula outlines, for research")
    segmentation = seg.Segmentation(
        [header],
        masks,
        seg.SegmentationTypeValues.BINARY,
        [
            _build_segment_description(number, slices[0])
            for number, slices in enumerate(segments, 1)
        ],
        device_serial_number="none",
        content_label="LESIONS",
        content_creator_name=format_reader_name(lesions[0].reader),
        omit_empty_frames=False,
        **instance,
    )
    if has_position:
        _set_slice_spacings(segmentation, image, frames)
    else:
        segmentation.PatientOrientation = ""
    _set_referenced_frames(segmentation, image, frames)
    return encode_dataset(segmentation, image)


def _build_segment_description(number: int, lesion: View) -> seg.SegmentDescription:
    return seg.SegmentDescription(
        number,
        sanitize_text(lesion.label) or f"Lesion {lesion.number}",
        _ABNORMAL_STRUCTURE,
        get_finding_code(lesion),
        "SEMIAUTOMATIC" if lesion.delineation.origin == "assisted" else "MANUAL",
        _ASSIST_ALGORITHM if lesion.delineation.origin == "assisted" else None,
        anatomic_regions=[BREAST_CODE] if lesion.image.is_breast else None,
    )


def _add_patient_position(header: Dataset, image: Image, frames: Sequence[int]) -> None:
    """Make `header` describe a volume of only `frames`, whose geometry highdicom then copies."""
    source = get_source_header(image)
    header.SOPClassUID = BreastTomosynthesisImageStorage
    header.NumberOfFrames = len(frames)
    header.FrameOfReferenceUID = get_text(source, "FrameOfReferenceUID")
    header.PositionReferenceIndicator = get_text(source, "PositionReferenceIndicator")
    del header.PatientOrientation
    orientation = get_frame_item(source, "PlaneOrientationSequence", frames[0])
    shared_group = Dataset()
    shared_group.PlaneOrientationSequence = PlaneOrientationSequence(
        "PATIENT", get_numbers(orientation, "ImageOrientationPatient")
    )
    shared_group.PixelMeasuresSequence = _build_pixel_measures(image, frames[0])
    header.SharedFunctionalGroupsSequence = [shared_group]
    header.PerFrameFunctionalGroupsSequence = [Dataset() for _ in frames]
    for frame, group in zip(frames, header.PerFrameFunctionalGroupsSequence, strict=True):
        position = get_frame_item(source, "PlanePositionSequence", frame)
        group.PlanePositionSequence = PlanePositionSequence(
            "PATIENT", get_numbers(position, "ImagePositionPatient")
        )


def _build_pixel_measures(image: Image, frame: int) -> PixelMeasuresSequence:
    source = get_source_header(image)
    measures = get_frame_item(source, "PixelMeasuresSequence", frame)
    affine = read_volume_affine(source, image.frames)
    thickness = get_number(measures, "SliceThickness")
    slice_step = float(get_voxel_size(affine)[2]) if affine is not None and image.frames > 1 else 0
    return PixelMeasuresSequence(
        get_numbers(measures, "PixelSpacing"),
        thickness or slice_step or 1,
        slice_step or thickness or 1,
    )


def _set_slice_spacings(segmentation: Dataset, image: Image, frames: Sequence[int]) -> None:
    """Give each frame its own pixel spacing, if that varies with the height of the slice."""
    measures = [_build_pixel_measures(image, frame) for frame in frames]
    if any(item != measures[0] for item in measures):
        del segmentation.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence
        for group in segmentation.PerFrameFunctionalGroupsSequence:
            (reference,) = group.DerivationImageSequence[0].SourceImageSequence
            group.PixelMeasuresSequence = measures[reference.get("ReferencedFrameNumber", 1) - 1]


def _set_referenced_frames(segmentation: Dataset, image: Image, frames: Sequence[int]) -> None:
    """Replace highdicom's frame numbers, which count within `frames`, with those of `image`."""
    for group in segmentation.PerFrameFunctionalGroupsSequence:
        # highdicom shares these items with other frames, and with a list that may not name frames.
        group.DerivationImageSequence = deepcopy(group.DerivationImageSequence)
        for reference in group.DerivationImageSequence[0].SourceImageSequence:
            index = reference.get("ReferencedFrameNumber", 1) - 1
            reference.pop("ReferencedFrameNumber", None)
            if image.frames > 1:
                reference.ReferencedFrameNumber = frames[index] + 1
    if image.frames > 1:
        segmentation.SourceImageSequence = deepcopy(segmentation.SourceImageSequence)
        segmentation.SourceImageSequence[0].ReferencedFrameNumber = [frame + 1 for frame in frames]
