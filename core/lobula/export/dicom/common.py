"""Shared parts of DICOM exports: the sanitized source header and finding codes."""

import io
import logging
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from datetime import datetime
from operator import attrgetter

from highdicom import UID
from pydicom import DataElement, Dataset, FileMetaDataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import ExplicitVRLittleEndian, SecondaryCaptureImageStorage

import lobula
from lobula.errors import InputError
from lobula.io.dicom.frames import DicomFrames
from lobula.io.dicom.header import get_text, get_values
from lobula.io.image import Image
from lobula.io.views import View
from lobula.lexicon import get_finding_kind

BREAST_CODE = Code("76752008", "SCT", "Breast")
SIDE_CODES = {"left": Code("7771000", "SCT", "Left"), "right": Code("24028007", "SCT", "Right")}

_LESION_CODE = Code("52988006", "SCT", "Lesion")
_IDENTIFYING_UIDS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID")
_LOSSY_KEYWORDS = (
    "LossyImageCompression",
    "LossyImageCompressionRatio",
    "LossyImageCompressionMethod",
)

# highdicom's log messages and warnings quote the patient's name.
logging.getLogger("highdicom").propagate = False
warnings.filterwarnings("ignore", module="highdicom")


def build_source_header(image: Image) -> Dataset:
    """Return the patient, study and image identity, with malformed values fixed or emptied.

    The SOP class is set to Secondary Capture, since highdicom rejects retired classes and cines
    without a patient position. `encode_dataset` restores the real class.
    """
    original, header = get_source_header(image), Dataset()
    for keyword in _IDENTIFYING_UIDS:
        if not get_text(original, keyword):
            raise InputError(f"No DICOM export can refer to this image: it has no {keyword}.")
        setattr(header, keyword, get_text(original, keyword))
    header.SOPClassUID = SecondaryCaptureImageStorage
    header.SpecificCharacterSet = "ISO_IR 192"
    for keyword, sanitize in _SANITIZERS.items():
        setattr(header, keyword, sanitize(get_text(original, keyword)))
    for keyword in ("IssuerOfPatientID", "StudyDescription"):
        if get_text(original, keyword):
            setattr(header, keyword, _sanitize_text(get_text(original, keyword)))
    if get_text(original, _LOSSY_KEYWORDS[0]) == "01":
        for keyword in filter(lambda keyword: get_values(original, keyword), _LOSSY_KEYWORDS):
            header.add(deepcopy(original[keyword]))
    header.Modality = get_text(original, "Modality") or "OT"
    header.Rows, header.Columns = image.shape
    header.PatientOrientation = ""
    header.file_meta = FileMetaDataset()
    header.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    return header


def build_instance_arguments(series_number: int, description: str) -> dict[str, object]:
    """Return the keyword arguments that every highdicom object takes."""
    return {
        "series_instance_uid": UID(),
        "series_number": series_number,
        "series_description": description,
        "sop_instance_uid": UID(),
        "instance_number": 1,
        "manufacturer": "Lobula",
        "manufacturer_model_name": "Lobula",
        "software_versions": lobula.__version__,
        "specific_character_set": "ISO_IR 192",
    }


def encode_dataset(dataset: Dataset, *sources: Image) -> bytes:
    """Encode `dataset`, with the real SOP class in each reference to one of `sources`."""
    headers = map(get_source_header, sources)
    classes = {get_text(item, "SOPInstanceUID"): get_text(item, "SOPClassUID") for item in headers}

    def restore_class(parent: Dataset, element: DataElement) -> None:
        if element.keyword == "ReferencedSOPClassUID":
            element.value = classes.get(parent.ReferencedSOPInstanceUID, element.value)

    dataset.walk(restore_class)
    content = io.BytesIO()
    dataset.save_as(content, enforce_file_format=True)
    return content.getvalue()


def get_finding_code(lesion: View) -> Code:
    return find_code(get_finding_kind(lesion.findings.kind).code) or _LESION_CODE


def find_code(name: str) -> Code | None:
    """Return the code that the lexicon names as "SCHEME.Keyword"; None for an empty `name`."""
    return attrgetter(name)(codes) if name else None


def sanitize_text(raw_text: str, max_bytes: int = 64) -> str:
    """Limits count bytes, for strict receivers. Never use it on a value that identifies."""
    return _sanitize_text(raw_text).encode()[:max_bytes].decode(errors="ignore")


def _sanitize_text(raw_text: str) -> str:
    """One value, at full length: a backslash would start a second."""
    return "".join(
        letter if letter.isprintable() and letter != "\\" else " " for letter in raw_text
    ).strip()


def format_reader_name(reader: str) -> str | None:
    """Return `reader` as a DICOM person name with only a family name, or None if empty."""
    name = sanitize_text(re.sub("[=^]", " ", reader), 63)
    return f"{name}^" if name else None


def get_source_header(image: Image) -> Dataset:
    if not isinstance(image.reader, DicomFrames):
        if image.is_dicom:
            raise InputError("A DICOM export needs the case’s own file; this is another copy.")
        raise InputError("A DICOM export needs a DICOM image.")
    return image.reader.header.dataset


def _sanitize_person_name(raw_text: str) -> str:
    return "=".join(map(_sanitize_text, raw_text.split("=")[:3]))


def _sanitize_date(raw_text: str) -> str:
    digits = re.sub(r"[-./]", "", raw_text)
    with suppress(ValueError):
        return digits if len(digits) == 8 and datetime.strptime(digits, "%Y%m%d") else ""
    return ""


def _sanitize_time(raw_text: str) -> str:
    time = raw_text.replace(":", "")
    return time if re.fullmatch(r"([01]\d|2[0-3])([0-5]\d([0-5]\d(\.\d{1,6})?)?)?", time) else ""


_SANITIZERS: dict[str, Callable[[str], str]] = {
    "PatientName": _sanitize_person_name,
    "PatientID": _sanitize_text,
    "PatientBirthDate": _sanitize_date,
    "PatientSex": lambda raw_text: raw_text[:1].upper() if raw_text[:1].upper() in "MFO" else "",
    "StudyDate": _sanitize_date,
    "StudyTime": _sanitize_time,
    "StudyID": lambda raw_text: sanitize_text(raw_text, 16),
    "AccessionNumber": _sanitize_text,
    "ReferringPhysicianName": _sanitize_person_name,
}
