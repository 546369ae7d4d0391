"""Building a case-list entry from a DICOM header, without decoding pixels."""

import re
from pathlib import Path

from pydicom.uid import UID

from lobula.errors import InputError
from lobula.io.dicom.header import (
    describe_missing_pixels,
    get_number,
    get_text,
    read_header,
)
from lobula.io.dicom.identity import format_patient_name
from lobula.io.dicom.subject import read_subject
from lobula.io.directories.entry import DirectoryEntry
from lobula.io.input_files import translate_read_errors

_NON_IMAGE_STORAGE = re.compile("Segmentation|RT Dose")


def read_dicom_entry(path: Path, must_be_image: bool) -> DirectoryEntry | None:
    """Return the entry for `path`, or None for an index, a report or a segmentation."""
    with translate_read_errors(path, "DICOM file"), path.open("rb") as file:
        header = read_header(path, file)
        dataset = header.dataset
        storage = UID(get_text(dataset, "SOPClassUID")).name
        if header.pixels is None and (must_be_image or "Image Storage" in storage):
            raise InputError.for_file(path, describe_missing_pixels(dataset))
        if header.pixels is None or (_NON_IMAGE_STORAGE.search(storage) and not must_be_image):
            return None
        subject = read_subject(dataset)
        date = re.sub(r"\D", "", get_text(dataset, "StudyDate"))
        return DirectoryEntry(
            path,
            patient_id=get_text(dataset, "PatientID"),
            patient_name=format_patient_name(dataset),
            examination=f"{_format_date(date)} {get_text(dataset, 'StudyDescription')}".strip()
            or "Undated examination",
            side=subject.side,
            view=subject.view,
            modality=subject.modality,
            frames=max(1, int(get_number(dataset, "NumberOfFrames", 1))),
            examination_key=(date, get_text(dataset, "StudyInstanceUID")),
            position=(get_number(dataset, "SeriesNumber"), get_number(dataset, "InstanceNumber")),
        )


def _format_date(digits: str) -> str:
    return f"{digits[:4]}-{digits[4:6]}-{digits[6:]}" if len(digits) == 8 and int(digits) else ""
