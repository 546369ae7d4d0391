"""One student's scores on one case. Leaving a case or a field unanswered never scores higher."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from statistics import fmean

from lobula.agreement.feedback import Feedback, compute_feedback, get_highest_category
from lobula.annotations.readings import Findings, Reading
from lobula.geometry.boundary_distances import compute_surface_dice
from lobula.io.cases import Case
from lobula.lexicon import BIOPSY_CATEGORIES, DESCRIPTORS, NO_BIOPSY_CATEGORIES, Edition
from lobula.study.cases import Reference
from lobula.study.grading import COMPONENTS, Grading

# A benign mass that was biopsied may rightly have been called any of these.
_CATEGORIES_FOR_BENIGN = (*NO_BIOPSY_CATEGORIES, "4", "4A")


@dataclass(frozen=True)
class Mean:
    value: float | None  # None if `count` is 0
    count: int

    def __str__(self) -> str:
        return "–" if self.value is None else f"{self.value:.0%} (n={self.count})"


@dataclass(frozen=True, eq=False)
class CaseGrade:
    """`scores` has a value from 0 to 1 for each component that the key can mark on this case."""

    case: Case
    reading: Reading
    feedback: Feedback
    scores: dict[str, float]
    lateness: timedelta | None = None  # None unless committed after the deadline

    @property
    def is_assessed(self) -> bool:
        return bool(self.reading.lesions) or self.reading.answer == "no lesion"


def compute_mean(values: Iterable[float | None]) -> Mean:
    known_values = [value for value in values if value is not None]
    return Mean(fmean(known_values) if known_values else None, len(known_values))


def format_scores(scores: Mapping[str, float]) -> str:
    return " · ".join(f"{COMPONENTS[name]} {score:.0%}" for name, score in scores.items())


def grade_case(
    case: Case,
    reading: Reading,
    reference: Reference,
    grading: Grading,
    hidden_fields: Collection[str] = (),
) -> CaseGrade:
    """Score `reading`. Which components apply depends on the key alone, never on the reading."""
    feedback = compute_feedback(case, reading, reference)
    is_assessed = bool(reading.lesions) or reading.answer == "no lesion"
    lateness = None
    if grading.deadline and reading.committed and reading.committed > grading.deadline:
        lateness = reading.committed - grading.deadline
    scores = {
        "outline": None if reference.lesions is None else feedback.score or 0.0,
        "boundary": _score_boundary(case, reference, feedback, grading.tolerance_mm),
        "descriptors": compute_mean(
            _iter_descriptor_scores(reference, feedback, reading.edition, hidden_fields)
        ).value,
        "category": None if "category" in hidden_fields else _score_category(reading, reference),
        "on_time": float(is_assessed and lateness is None) if grading.deadline else None,
    }
    applicable_scores = {name: score for name, score in scores.items() if score is not None}
    return CaseGrade(case, reading, feedback, applicable_scores, lateness)


def _score_boundary(
    case: Case, reference: Reference, feedback: Feedback, tolerance_mm: float
) -> float | None:
    """Return the mean surface Dice, with 0 for each missed or extra lesion.

    Only the study's own scale counts, since a student's calibration would change the tolerance.
    """
    masses = [lesion for lesion in reference.lesions or () if lesion.is_mass]
    spacings = {
        lesion.id: case.calibration.get_common_spacing([lesion.outline]) for lesion in masses
    }
    if not masses or None in spacings.values():
        return None
    total = sum(
        compute_surface_dice(match.lesion.outline, match.reference.outline, spacing, tolerance_mm)
        for match in feedback.comparisons
        if (spacing := spacings[match.reference.id])
    )
    return total / (len(masses) + len(feedback.extra))


def _iter_descriptor_scores(
    reference: Reference, feedback: Feedback, edition: Edition, hidden_fields: Collection[str]
) -> Iterator[float]:
    """Yield, for each descriptor that the key records, shared terms over all terms given."""
    answers = {match.reference.id: match.lesion.findings for match in feedback.comparisons}
    for lesion in (lesion for lesion in reference.lesions or () if lesion.is_mass):
        for descriptor in DESCRIPTORS.values():
            expected, reader_terms = (
                {descriptor.convert_term(term, edition) for term in descriptor.get_terms(findings)}
                for findings in (lesion.findings, answers.get(lesion.id, Findings()))
            )
            if expected and descriptor.name not in hidden_fields:
                yield len(expected & reader_terms) / len(expected | reader_terms)


def _score_category(reading: Reading, reference: Reference) -> float | None:
    """Return 1 for the key's category, 0.5 for another with the same decision on biopsy, else 0.

    Without a category in the key, the pathology decides.
    """
    reader_category = (
        "1" if reading.answer == "no lesion" else get_highest_category(reading.lesions)
    )
    expected = "1" if reference.lesions == () else get_highest_category(reference.lesions or ())
    for categories in (BIOPSY_CATEGORIES, NO_BIOPSY_CATEGORIES):
        if expected in categories:
            return 1.0 if reader_category == expected else 0.5 * (reader_category in categories)
    if reference.malignant is None:
        return None
    return float(
        reader_category in (BIOPSY_CATEGORIES if reference.malignant else _CATEGORIES_FOR_BENIGN)
    )
