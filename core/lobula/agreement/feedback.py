"""Feedback on a reading: its score against the reference, and its boundary deviations."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import shapely

from lobula.agreement.overlap import dice, distances
from lobula.annotations.readings import Delineation, Reading
from lobula.geometry.boundary_distances import BOUNDARY_SAMPLE_COUNT, Scale
from lobula.geometry.outline import Outline, Points
from lobula.geometry.regions import build_region, match_lesions
from lobula.geometry.rings import resample_ring
from lobula.io.cases import Case
from lobula.lexicon import CATEGORIES, DESCRIPTORS, NO_BIOPSY_CATEGORIES, Edition
from lobula.study.cases import Reference
from lobula.utils.formatting import format_count

# A boundary deviates where its distance exceeds this fraction of the reference's equivalent
# diameter.
TOLERANCE_FRACTION = 0.05
MIN_TOLERANCE_PX = 2.0

Unit = Literal["mm", "px"]
DeviationKind = Literal["took in", "left out"]

_DIRECTIONS = (
    *("right", "lower right", "bottom", "lower left"),
    *("left", "upper left", "top", "upper right"),
)
_MAX_DESCRIBED_DEVIATIONS = 3


@dataclass(frozen=True, eq=False)
class Deviation:
    """A section of one boundary that lies outside the other outline, in image coordinates.

    For `kind` "took in" it is on the reader's boundary, and for "left out" on the reference's.
    """

    kind: DeviationKind
    path: Points
    max_distance_segment: Points  # its two end points
    distance: float  # the length of that segment
    location: str  # "upper left" and so on; "all round" for most of the border


@dataclass(frozen=True, eq=False)
class LesionComparison:
    lesion: Delineation
    reference: Delineation
    dice: float
    mean_distance: float
    unit: Unit
    deviations: tuple[Deviation, ...]  # in descending order of distance


@dataclass(frozen=True, eq=False)
class Feedback:
    """A reading's feedback. `score` is the mean Dice, or None if it cannot be scored.

    A missed or extra lesion counts as 0. `headline` is the most important fact about the reading.
    """

    score: float | None
    sentences: tuple[str, ...]
    references: tuple[Delineation, ...] = ()
    comparisons: tuple[LesionComparison, ...] = ()
    missed: tuple[Delineation, ...] = ()
    extra: tuple[Delineation, ...] = ()
    headline: str = ""
    is_cancer_missed: bool = False

    def get_frame_deviations(self, frame: int) -> list[Deviation]:
        on_frame = (
            candidate for candidate in self.comparisons if candidate.reference.frame == frame
        )
        return [deviation for comparison in on_frame for deviation in comparison.deviations]


def compute_feedback(case: Case, reading: Reading, reference: Reference) -> Feedback:
    """Score `reading` against `reference`. Display it only if `Permissions.reference` allows."""
    feedback = _compare_with_reference(case, reading, reference)
    error = _describe_missed_cancer(reading, feedback) if reference.malignant else None
    note = (f"Teaching note: {reference.teaching_note}",) if reference.teaching_note else ()
    return replace(
        feedback,
        sentences=(*feedback.sentences, *note),
        headline=error or _format_headline(reading, feedback),
        is_cancer_missed=error is not None,
    )


def get_highest_category(lesions: Iterable[Delineation]) -> str | None:
    categories = {lesion.findings.category for lesion in lesions}
    return next((category for category in reversed(CATEGORIES) if category in categories), None)


def _describe_missed_cancer(reading: Reading, feedback: Feedback) -> str | None:
    """Return how `reading` of a malignant case would have left the cancer without a biopsy."""
    if not reading.lesions:
        return (
            "You missed a cancer" if reading.answer == "no lesion" else "A cancer went unassessed"
        )
    if feedback.missed and not feedback.comparisons:
        return "You missed a cancer"
    matched_lesions = [comparison.lesion for comparison in feedback.comparisons]
    category = get_highest_category(matched_lesions or reading.lesions)
    return f"You called a cancer BI-RADS {category}" if category in NO_BIOPSY_CATEGORIES else None


def _format_headline(reading: Reading, feedback: Feedback) -> str:
    if not reading.lesions and reading.answer != "no lesion":
        return "Not assessed"
    if feedback.missed:
        return f"You missed {format_count(len(feedback.missed), 'lesion')}"
    if feedback.score is None:
        return "No reference outline"
    if not feedback.comparisons:
        return "The reference has no mass here" if feedback.extra else "Right: no mass"
    return f"Overlap {feedback.score:.0%}"


def _compare_with_reference(case: Case, reading: Reading, reference: Reference) -> Feedback:
    pathology = _describe_pathology(reference)
    if reference.lesions is None:
        return Feedback(None, ("This case has no reference outline.", *pathology))
    if not reading.lesions and reading.answer != "no lesion":
        message = (
            "You could not assess this case" if reading.answer else "You did not read this case"
        )
        return Feedback(None, (f"{message}, so it earns no marks.", *pathology), reference.lesions)

    reader_lesions, reference_lesions = (
        tuple(lesion for lesion in lesions if lesion.outline.area > 0)
        for lesions in (reading.lesions, reference.lesions)
    )
    matches = match_lesions([_get_outlines(reader_lesions), _get_outlines(reference_lesions)])
    # Reference findings other than masses are optional and are never scored.
    scored = [match for match in matches if 1 not in match or reference_lesions[match[1]].is_mass]
    comparisons = tuple(
        _compare_lesion(reader_lesions[match[0]], reference_lesions[match[1]], case, reading)
        for match in scored
        if len(match) == 2
    )
    missed = tuple(reference_lesions[match[1]] for match in scored if 0 not in match)
    extra = tuple(reader_lesions[match[0]] for match in scored if 1 not in match)
    score = sum(matched.dice for matched in comparisons) / len(scored) if scored else 1.0

    sentences = [] if scored else ["The reference has no mass here either."]
    for comparison in comparisons:
        name = (
            f"Lesion {reader_lesions.index(comparison.lesion) + 1}: "
            if len(reader_lesions) > 1
            else ""
        )
        sentences += _describe_comparison(comparison, name, reading.edition)
    if missed:
        sentences.append(
            f"You missed {format_count(len(missed), 'lesion')} that the reference has."
        )
    if extra:
        sentences.append(
            f"You outlined {format_count(len(extra), 'lesion')} that the reference lacks."
        )
    return Feedback(score, (*sentences, *pathology), reference_lesions, comparisons, missed, extra)


def _get_outlines(lesions: tuple[Delineation, ...]) -> list[Outline]:
    return [Outline(lesion.outline.points, frame=lesion.frame) for lesion in lesions]


def _compare_lesion(
    lesion: Delineation, reference: Delineation, case: Case, reading: Reading
) -> LesionComparison:
    reader_outline, reference_outline = lesion.outline, reference.outline
    mm_per_pixel = (
        case.calibration.get_common_spacing([reference_outline]) or reading.plausible_mm_per_pixel
    )
    scale = mm_per_pixel or (1.0, case.pixel_aspect)
    diameter = 2 * np.sqrt(reference_outline.area * scale[0] * scale[1] / np.pi)
    tolerance = max(TOLERANCE_FRACTION * diameter, MIN_TOLERANCE_PX * scale[0])
    centre = shapely.get_coordinates(build_region(reference_outline).centroid)[0] * scale
    deviations = [
        *_find_deviations("took in", reader_outline, reference_outline, scale, tolerance, centre),
        *_find_deviations("left out", reference_outline, reader_outline, scale, tolerance, centre),
    ]
    return LesionComparison(
        lesion,
        reference,
        dice(reader_outline, reference_outline),
        distances(reader_outline, reference_outline, scale).mean_distance,
        "mm" if mm_per_pixel else "px",
        tuple(sorted(deviations, key=lambda deviation: -deviation.distance)),
    )


def _find_deviations(
    kind: DeviationKind,
    border: Outline,
    other: Outline,
    scale: Scale,
    tolerance: float,
    centre: Points,
) -> Iterator[Deviation]:
    samples = resample_ring(border.points * scale, BOUNDARY_SAMPLE_COUNT)
    other_region = build_region(Outline(other.points * scale))
    sample_distances = shapely.distance(shapely.points(samples), other_region)
    # Start at the closest point, so that the ring's start does not split a deviation.
    samples, sample_distances = (
        np.roll(array, -sample_distances.argmin(), axis=0) for array in (samples, sample_distances)
    )
    # Hysteresis: a deviation extends to half the tolerance, so pixel noise does not split it.
    edges = np.flatnonzero(np.diff(sample_distances > tolerance / 2, prepend=False, append=False))
    for start, end in edges.reshape(-1, 2):
        peak_index = start + sample_distances[start:end].argmax()
        if sample_distances[peak_index] <= tolerance:
            continue
        x, y = samples[peak_index] - centre
        direction = _DIRECTIONS[round(np.arctan2(y, x) / (np.pi / 4)) % 8]
        segment = shapely.get_coordinates(
            shapely.shortest_line(shapely.Point(samples[peak_index]), other_region)
        )
        location = "all round" if end - start > 0.75 * BOUNDARY_SAMPLE_COUNT else direction
        yield Deviation(
            kind,
            samples[start:end] / scale,
            segment / scale,
            float(sample_distances[peak_index]),
            location,
        )


def _describe_comparison(comparison: LesionComparison, name: str, edition: Edition) -> list[str]:
    unit = comparison.unit
    sentences = [
        f"{name}Dice {comparison.dice:.2f}; your border is on average "
        f"{comparison.mean_distance:.1f} {unit} from the reference."
    ]
    for deviation in comparison.deviations[:_MAX_DESCRIBED_DEVIATIONS]:
        location_text = (
            "All round" if deviation.location == "all round" else f"At the {deviation.location}"
        )
        extent_text = "too much" if deviation.kind == "took in" else "of the lesion"
        sentences.append(
            f"{location_text} you {deviation.kind} up to "
            f"{deviation.distance:.1f} {unit} {extent_text}."
        )
    reader_findings, reference_findings = comparison.lesion.findings, comparison.reference.findings
    ratings = [
        (
            descriptor.title,
            *(
                ", ".join(
                    sorted(
                        {
                            descriptor.convert_term(term, edition)
                            for term in descriptor.get_terms(findings)
                        }
                    )
                )
                for findings in (reader_findings, reference_findings)
            ),
        )
        for descriptor in DESCRIPTORS.values()
    ]
    ratings.append(("Category", reader_findings.category or "", reference_findings.category or ""))
    for term, rating, answer in ratings:
        if answer:
            rating_text = "as you said" if rating == answer else f"you said {rating}"
            sentences.append(
                f"{term} in the reference: {answer}{f' ({rating_text})' if rating else ''}."
            )
    return sentences


def _describe_pathology(reference: Reference) -> tuple[str, ...]:
    if reference.malignant is None:
        return ()
    return (f"Recorded diagnosis: {'malignant' if reference.malignant else 'benign'}.",)
