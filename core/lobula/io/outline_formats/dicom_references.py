"""Checking that a DICOM segmentation, report or mask belongs to an image."""

import re
from collections.abc import Collection

from pydicom import Dataset

from lobula.io.dicom.frames import DicomFrames
from lobula.io.dicom.header import Header, get_text, get_values, read_header
from lobula.io.image import Image
from lobula.io.outline_formats.outline_collector import OutlineCollector
from lobula.io.outline_formats.outline_file import OutlineFile

# CBIS-DDSM's patient IDs name the image, with a prefix and a lesion number that differ in masks.
_CBIS_IMAGE_ID = re.compile(r"P_\d+_(LEFT|RIGHT)_(CC|MLO)")


def read_outline_header(file: OutlineFile) -> Header:
    with file.path.open("rb") as stream:
        return read_header(file.path, stream)


def get_image_dataset(image: Image | None) -> Dataset | None:
    """Return the header of `image`, or None if it was not read from a DICOM file."""
    reader = image.reader if image else None
    return reader.header.dataset if isinstance(reader, DicomFrames) else None


def list_referenced_uids(dataset: Dataset) -> set[str]:
    """Return the SOP instance UIDs of the images that `dataset` derives from or describes."""
    series_items = [
        series
        for holder in (dataset, *get_values(dataset, "CurrentRequestedProcedureEvidenceSequence"))
        for series in get_values(holder, "ReferencedSeriesSequence")
    ]
    references = [
        *get_values(dataset, "SourceImageSequence"),
        *(
            reference
            for series in series_items
            for keyword in ("ReferencedInstanceSequence", "ReferencedSOPSequence")
            for reference in get_values(series, keyword)
        ),
    ]
    return {get_text(reference, "ReferencedSOPInstanceUID") for reference in references} - {""}


def get_cbis_image_id(dataset: Dataset) -> str:
    """Return the patient, side and view in a CBIS-DDSM patient ID, or "" for any other ID."""
    match = _CBIS_IMAGE_ID.search(get_text(dataset, "PatientID"))
    return match[0] if match else ""


def select_referenced_uid(collector: OutlineCollector, uids: Collection[str]) -> str:
    """Return the one of `uids` that is the collector's image, or "" if `uids` is empty."""
    image_dataset = get_image_dataset(collector.image)
    if image_dataset is not None and uids:
        if (uid := get_text(image_dataset, "SOPInstanceUID")) not in uids:
            raise collector.create_error(
                "it was made for another image: it refers to a different SOP instance UID."
            )
        return uid
    if len(uids) > 1:
        raise collector.create_error(
            f"it refers to {len(uids):,} DICOM images. Open it on one of those files."
        )
    if collector.image is not None and uids:
        collector.warnings.append(
            "It was made for a DICOM file, and this image has no DICOM header: check the fit."
        )
    return next(iter(uids), "")


def check_same_patient(collector: OutlineCollector, dataset: Dataset) -> None:
    """Raise InputError if `dataset` and the collector's image have different patient IDs."""
    if (image_dataset := get_image_dataset(collector.image)) is None:
        return
    outline_id, image_id = (
        get_cbis_image_id(header) or get_text(header, "PatientID").casefold()
        for header in (dataset, image_dataset)
    )
    if outline_id and image_id and outline_id != image_id:
        raise collector.create_error("it was made for another image: the patient IDs differ.")
