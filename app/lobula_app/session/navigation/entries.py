"""The entries of the case list, grouped by patient and examination."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from lobula.annotations.readings import Reader
from lobula.io.cases import Case
from lobula.io.directories.entry import DirectoryEntry
from lobula.lexicon import Modality
from lobula.study.blinding import get_case_labels, get_reading_order
from lobula.study.study import Study

if TYPE_CHECKING:
    from lobula.io.manifests.rows import Row


@dataclass(eq=False)
class CaseEntry:
    """One image of the case list. A file's `case` is None until it is recognised or opened."""

    key: str
    name: str
    case: Case | None = None
    file: DirectoryEntry | None = None
    row: "Row | None" = None  # of the data set whose directory was opened
    code: str = ""  # the case's identifier in reports and exports
    is_coded: bool = False  # blinded, so that `name` is a code and `patient_key` a group of views
    index: int = 0  # in the unfiltered list
    patient_key: str = ""  # equal for images that may be shown side by side; "" if unknown
    patient: str = ""  # the heading; "" lists the image by itself
    examination_key: Hashable = ""
    examination: str = ""  # a description, or a picture's subdirectory
    exam_date: date | None = None
    modality: Modality | None = None
    side: str = ""
    view: str = ""
    frame_count: int = 1

    @property
    def detail(self) -> str:
        position = f"{self.side.capitalize()} {self.view}".strip()
        frames = f"{self.frame_count} frames" if self.frame_count > 1 else ""
        return " · ".join(filter(None, (position, frames)))


def build_study_entries(study: Study, reader: Reader) -> list[CaseEntry]:
    labels = get_case_labels(study)
    is_coded = study.settings.blinded and not study.settings.closed
    cases = get_reading_order(study, reader)
    is_grouped = _has_repeated_patient(case.patient for case in cases)
    patient_numbers: dict[str, int] = {}
    entries = []
    for case in cases:
        entry = CaseEntry(
            case.id, labels[case.id], case, is_coded=is_coded, frame_count=case.frames
        )
        entry.side, entry.view, entry.modality = case.side or "", case.view, case.modality
        if is_coded:
            entry.patient_key = entry.examination_key = case.group or case.id
        elif case.patient:
            entry.patient_key, entry.exam_date = case.patient, case.exam_date
            entry.examination_key = case.patient, case.examination, case.exam_date
            if is_grouped:
                number = patient_numbers.setdefault(case.patient, len(patient_numbers) + 1)
                entry.patient = f"{'Synthetic patient' if case.synthetic else 'Patient'} {number}"
        entries.append(entry)
    return _sort_entries(entries)


def build_file_entries(
    files: Sequence[DirectoryEntry],
    cases: Mapping[Path, Case],
    rows: Mapping[Path, "Row"],
    dataset_name: str,
) -> list[CaseEntry]:
    is_grouped = _has_repeated_patient(row.patient for row in rows.values())
    entries = []
    for file in files:
        row = rows.get(file.path)
        entry = CaseEntry(str(file.path), file.path.name, cases.get(file.path), file, row)
        entry.side, entry.view, entry.modality = file.side, file.view, file.modality
        entry.examination, entry.frame_count = file.examination, file.frames
        if file.examination_key:
            exam_date, study_uid = file.examination_key
            entry.patient = (
                " · ".join(filter(None, (file.patient_name, file.patient_id))) or "Unnamed patient"
            )
            # Without an id, only the images of one examination are known to be of one patient.
            entry.patient_key = repr((file.patient_id or study_uid or file.path, file.patient_name))
            with suppress(ValueError):
                entry.exam_date = date.fromisoformat(exam_date)
                entry.examination = file.examination.removeprefix(str(entry.exam_date)).strip()
        elif row and row.patient:
            entry.patient_key, entry.examination = f"{dataset_name}/{row.patient}", ""
            entry.patient = f"Patient {row.patient}" if is_grouped else ""
        if row:
            entry.side = row.parse_findings()[0].side or entry.side
            entry.view = row.view or entry.view
            entry.modality = entry.modality or row.modality
            entry.exam_date = row.exam_date or entry.exam_date
        entry.examination_key = (
            entry.patient_key,
            file.examination_key,
            entry.exam_date,
            entry.examination,
        )
        entries.append(entry)
    return _sort_entries(entries)


def _has_repeated_patient(patients: Iterable[str]) -> bool:
    """Return whether any patient has several images. If none has, headings would add nothing."""
    return max(Counter(filter(None, patients)).values(), default=0) > 1


def _sort_entries(entries: list[CaseEntry]) -> list[CaseEntry]:
    """Bring each patient's entries together, with the newest examination first."""
    positions: dict[Hashable, int] = {}
    for index, entry in enumerate(entries):
        positions.setdefault(entry.patient_key or entry, index)
        positions.setdefault((entry.patient_key or entry, entry.examination_key), index)
    entries.sort(
        key=lambda entry: (
            positions[entry.patient_key or entry],
            -(entry.exam_date or date.min).toordinal(),
            positions[entry.patient_key or entry, entry.examination_key],
        )
    )
    for index, entry in enumerate(entries):
        entry.index = index
    return entries
