"""The students x cases table of grades."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta

from lobula.agreement.grading.scores import CaseGrade, Mean, compute_mean, grade_case
from lobula.annotations.readings import Reader, Reading
from lobula.study.blinding import get_case_codes
from lobula.study.grading import COMPONENTS, Grading, load_grading
from lobula.study.organising import attendance
from lobula.study.study import Study, load_finished_readings
from lobula.study.unblinding import is_reading_unblinded
from lobula.utils.progress import Progress, ignore_progress

__all__ = ["Gradebook", "compute_gradebook"]


@dataclass(frozen=True, eq=False)
class StudentGrades:
    name: str
    reader: Reader | None  # None for a name on the class list from whom nothing has come in
    cases: tuple[CaseGrade, ...]
    unblinded_count: int = 0  # readings committed after the answers were released

    @property
    def means(self) -> dict[str, Mean]:
        return compute_component_means(self.cases)

    @property
    def assessed_count(self) -> int:
        return sum(grade.is_assessed for grade in self.cases)

    @property
    def missed_cancer_count(self) -> int:
        return sum(grade.feedback.is_cancer_missed for grade in self.cases)

    @property
    def lateness(self) -> timedelta | None:
        return max(filter(None, (grade.lateness for grade in self.cases)), default=None)

    def compute_total(self, weights: Mapping[str, float]) -> float | None:
        means = {name: mean.value for name, mean in self.means.items() if mean.value is not None}
        return compute_weighted_score(means, weights)


@dataclass(frozen=True, eq=False)
class Gradebook:
    """The grades of one round.

    Attributes
    ----------
    study : Study
        The organiser's study.
    round : int
        The round, from 1.
    grading : Grading
        The weights, boundary tolerance and deadline.
    codes : mapping of str to str
        The case codes by case id, in the order of each student's `cases`.
    students : tuple of StudentGrades
        One for each reader and each absent name on the class list, sorted by name.
    """

    study: Study
    round: int
    grading: Grading
    codes: Mapping[str, str]
    students: tuple[StudentGrades, ...]


def compute_component_means(grades: Iterable[CaseGrade]) -> dict[str, Mean]:
    grades = list(grades)
    return {name: compute_mean(grade.scores.get(name) for grade in grades) for name in COMPONENTS}


def format_means(grades: Iterable[CaseGrade]) -> str:
    means = compute_component_means(grades)
    return " · ".join(f"{COMPONENTS[name]} {mean}" for name, mean in means.items() if mean.count)


def compute_weighted_score(
    scores: Mapping[str, float], weights: Mapping[str, float]
) -> float | None:
    """Return the weighted mean of `scores`, or None if none of them has a weight."""
    total_weight = sum(weights.get(name, 0) for name in scores)
    weighted_sum = sum(weights.get(name, 0) * score for name, score in scores.items())
    return weighted_sum / total_weight if total_weight else None


def compute_gradebook(
    study: Study, round: int | None = None, progress: Progress = ignore_progress
) -> Gradebook:
    """Grade every student on every case, by the study's stored grading scheme.

    A case that is not committed, or is answered "cannot assess", scores 0. So does one committed
    after the answers were released, unless the scheme counts those.

    Parameters
    ----------
    study : Study
        The organiser's study.
    round : int, optional
        The round, from 1. The default is the current one.
    progress : callable
        Called with the completed and total student counts; it may raise to cancel.

    Returns
    -------
    Gradebook
        Scores are from 0 to 1.

    Raises
    ------
    InputError
        If a reference or the grading scheme is damaged.
    """
    rows = [
        row
        for row in attendance(study, round)
        if not (row.reader and row.reader.id in study.settings.organisers)
    ]
    round, grading = round or study.settings.round, load_grading(study)
    codes = dict(sorted(get_case_codes(study, round).items(), key=lambda item: item[1]))
    cases = sorted(study.cases, key=lambda case: codes[case.id])
    references = {case.id: study.read_reference(case) for case in cases}
    readings = {
        (reading.reader, reading.case): reading
        for reading in load_finished_readings(study)
        if reading.round == round
    }
    students = []
    for index, row in enumerate(rows):
        progress(index, len(rows))
        reader, grades, unblinded_count = row.reader or Reader(), [], 0
        for case in cases:
            reading = readings.get((reader, case.id))
            if reading and is_reading_unblinded(study, reading):
                unblinded_count += 1
                reading = reading if grading.counts_unblinded else None
            reading = reading or Reading(case.id, reader, round, edition=study.settings.edition)
            grades.append(
                grade_case(
                    case, reading, references[case.id], grading, study.settings.hidden_fields
                )
            )
        students.append(StudentGrades(row.name, row.reader, tuple(grades), unblinded_count))
    return Gradebook(
        study, round, grading, {case.id: codes[case.id] for case in cases}, tuple(students)
    )


def grade_own_readings(study: Study, readings: Iterable[Reading]) -> list[CaseGrade]:
    """Grade a student's `readings` by the default scheme. The caller checks their permissions."""
    cases = {case.id: case for case in study.cases}
    return [
        grade_case(
            case, reading, study.load_reference(case), Grading(), study.settings.hidden_fields
        )
        for reading in readings
        if (case := cases.get(reading.case))
    ]
