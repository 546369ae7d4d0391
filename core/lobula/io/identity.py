"""Whose image a file holds. Equal pixels say nothing about that."""

from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from lobula.io import dicom
from lobula.io.image import Image
from lobula.io.image_loading import DICOM, detect_image_format
from lobula.io.input_files import translate_read_errors

NO_HEADER = "none"


@dataclass(frozen=True)
class Identity:
    """The defaults describe a picture file.

    The patient id and examination key are stored only as hashes.
    """

    header_digest: str = NO_HEADER  # of the patient, examination, instance, side and scale
    patient_id: str = field(default="", repr=False)
    examination_key: str = field(default="", repr=False)  # equal for one patient on one date
    exam_date: date | None = None


def get_identity(image: Image) -> Identity:
    if not image.is_dicom:
        return Identity()
    if not isinstance(image.reader, dicom.frames.DicomFrames):
        return Identity()
    return dicom.identity.compute_identity(image.reader.header.dataset)


def read_identity(path: Path) -> Identity:
    """Read only the header. Raises InputError if `path` is not a readable image file."""
    if detect_image_format(path) != DICOM:
        return Identity()
    with translate_read_errors(path, "DICOM file"), path.open("rb") as file:
        return dicom.identity.compute_identity(dicom.header.read_header(path, file).dataset)
