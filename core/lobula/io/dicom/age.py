"""Reading the patient's age at the examination from a DICOM header."""

import re
from datetime import date

from pydicom import Dataset

from lobula.io.age import is_plausible_age
from lobula.io.dicom.header import get_text

_UNITS_PER_YEAR = {"Y": 1, "": 1, "M": 12, "W": 52.18, "D": 365.25}
# Anonymisers and scanners write these in place of an unknown birth date.
_LAST_PLACEHOLDER_YEAR = 1901
_PLACEHOLDER_DATE = date(1970, 1, 1)


def read_age(dataset: Dataset) -> float | None:
    """Return Patient's Age in years, else the completed years from birth to the study, or None."""
    ages = (_parse_age_string(get_text(dataset, "PatientAge")), _compute_age_from_dates(dataset))
    return next((age for age in ages if is_plausible_age(age)), None)


def _parse_age_string(text: str) -> float | None:
    match = re.fullmatch(r"(\d{1,3})([YMWD]?)", text.upper())
    return float(int(match[1]) // _UNITS_PER_YEAR[match[2]]) if match else None


def _compute_age_from_dates(dataset: Dataset) -> float | None:
    try:
        birth, study = (
            date.fromisoformat(re.sub(r"\D", "", get_text(dataset, keyword)))
            for keyword in ("PatientBirthDate", "StudyDate")
        )
    except ValueError:
        return None
    if birth.year <= _LAST_PLACEHOLDER_YEAR or birth == _PLACEHOLDER_DATE:
        return None
    return float(study.year - birth.year - ((study.month, study.day) < (birth.month, birth.day)))
