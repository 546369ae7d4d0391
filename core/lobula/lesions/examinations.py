"""Grouping images by patient and examination."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from datetime import date

from lobula.io.cases import Case
from lobula.lexicon import Modality


@dataclass(frozen=True)
class Examination:
    """One patient's images of one date and modality."""

    key: Hashable
    date: date | None
    modality: Modality | None
    cases: tuple[Case, ...]

    @property
    def age(self) -> float | None:
        return next((case.age for case in self.cases if case.age), None)


@dataclass(frozen=True)
class Patient:
    """A patient's examinations, newest first. `key` is never an identifier from a header."""

    key: str
    examinations: tuple[Examination, ...]


def get_patient_key(case: Case) -> str:
    """Return a key that is equal for one patient. An image that names none has its own."""
    return case.patient or case.group or case.examination or case.lesion or case.id


def get_examination_key(case: Case) -> Hashable:
    return get_patient_key(case), case.examination, case.exam_date, case.modality


def group_examinations(cases: Iterable[Case]) -> list[Examination]:
    """Return the examinations of `cases`, newest first and undated last."""
    cases_by_key = defaultdict(list)
    for case in cases:
        cases_by_key[get_examination_key(case)].append(case)
    examinations = (
        Examination(key, members[0].exam_date, members[0].modality, tuple(members))
        for key, members in cases_by_key.items()
    )
    return sorted(examinations, key=lambda item: item.date or date.min, reverse=True)


def group_patients(cases: Iterable[Case]) -> list[Patient]:
    """Return the patients of `cases`, in order of first appearance."""
    cases_by_key = defaultdict(list)
    for case in cases:
        cases_by_key[get_patient_key(case)].append(case)
    return [Patient(key, tuple(group_examinations(items))) for key, items in cases_by_key.items()]
