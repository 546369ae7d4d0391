"""The header values that distinguish DICOM files with equal pixels."""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from pydicom import Dataset

from lobula.io.dicom.frames import DicomFrames
from lobula.io.dicom.header import get_frame_item, get_numbers, get_text, get_values
from lobula.io.identity import Identity
from lobula.io.image import Image

# Studies store the digest of these values, so the lists are part of the study format.
_PATIENT_KEYWORDS = ("PatientName", "PatientID", "IssuerOfPatientID", "PatientBirthDate")
_TEXT_KEYWORDS = (
    *_PATIENT_KEYWORDS,
    "PatientSex",
    "StudyInstanceUID",
    "SeriesInstanceUID",
    "SOPInstanceUID",
    "StudyDate",
    "StudyTime",
    "StudyID",
    "StudyDescription",
    "AccessionNumber",
    "ReferringPhysicianName",
    "Modality",
    "BodyPartExamined",
    "ImageLaterality",
    "Laterality",
    "ViewPosition",
)
_SCALE_KEYWORDS = (
    "PixelSpacing",
    "ImagerPixelSpacing",
    "NominalScannedPixelSpacing",
    "PixelAspectRatio",
    "EstimatedRadiographicMagnificationFactor",
    "PhysicalUnitsXDirection",
    "PhysicalUnitsYDirection",
    "PhysicalDeltaX",
    "PhysicalDeltaY",
    "RegionSpatialFormat",
    "RegionDataType",
    "RegionLocationMinX0",
    "RegionLocationMinY0",
    "RegionLocationMaxX1",
    "RegionLocationMaxY1",
)


def compute_identity(dataset: Dataset) -> Identity:
    """Use the values as written, so that the digest does not depend on how they are interpreted."""
    scale_items = (
        dataset,
        get_frame_item(dataset, "PixelMeasuresSequence", 0),
        get_frame_item(dataset, "FramePixelDataPropertiesSequence", 0),
        *get_values(dataset, "SequenceOfUltrasoundRegions"),
    )
    header_values = [
        [get_text(dataset, keyword) for keyword in _TEXT_KEYWORDS],
        get_text(get_frame_item(dataset, "FrameAnatomySequence", 0), "FrameLaterality"),
        [[get_numbers(item, keyword) for keyword in _SCALE_KEYWORDS] for item in scale_items],
    ]
    # "Doe^Jane^^^" and "DOE^JANE" are one name.
    patient = [get_text(dataset, keyword).rstrip("^= ").casefold() for keyword in _PATIENT_KEYWORDS]
    study_date = re.sub(r"\D", "", get_text(dataset, "StudyDate"))
    is_dated = bool(study_date.strip("0"))
    study_uid = "" if is_dated and any(patient) else get_text(dataset, "StudyInstanceUID")
    return Identity(
        header_digest=hashlib.sha256(json.dumps(header_values).encode()).hexdigest()[:32],
        patient_id=get_text(dataset, "PatientID"),
        examination_key=json.dumps([*patient, study_date, study_uid]),
        exam_date=read_exam_date(dataset),
    )


def read_exam_date(dataset: Dataset) -> date | None:
    """Return the study's date, or None if it is absent or invalid."""
    return _read_date(dataset, "StudyDate")


def _read_date(dataset: Dataset, keyword: str) -> date | None:
    with suppress(ValueError):
        return date.fromisoformat(re.sub(r"\D", "", get_text(dataset, keyword)))
    return None


@dataclass(frozen=True)
class PatientDetails:
    """The header's identifiers, for a report whose user asks for them."""

    name: str
    id: str
    birth_date: str
    accession_number: str

    def __str__(self) -> str:
        labelled = (
            ("", self.name),
            ("ID ", self.id),
            ("born ", self.birth_date),
            ("accession ", self.accession_number),
        )
        return ", ".join(label + value for label, value in labelled if value)


def get_patient_details(image: Image) -> PatientDetails | None:
    """Return the patient that the header of `image` names, or None."""
    if not isinstance(image.reader, DicomFrames):
        return None
    dataset = image.reader.header.dataset
    birth_date = _read_date(dataset, "PatientBirthDate")
    details = PatientDetails(
        format_patient_name(dataset),
        get_text(dataset, "PatientID"),
        birth_date.isoformat() if birth_date else "",
        get_text(dataset, "AccessionNumber"),
    )
    return details if str(details) else None


def format_patient_name(dataset: Dataset) -> str:
    """Return "family, given" from the first non-empty component group of PatientName."""
    name_groups = str(next(iter(get_values(dataset, "PatientName")), "")).split("=")
    family, *other_components = next(filter(None, name_groups), "").split("^")
    return ", ".join(filter(None, (family.strip(), " ".join(other_components[:2]).strip())))
