"""What the lesson tells a student about their outlines of one case."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean
from typing import NamedTuple

import numpy as np
import shapely

from lobula.agreement.lesson.cases import LessonCase
from lobula.agreement.overlap import dice
from lobula.analysis import analyze
from lobula.geometry.outline import Outline
from lobula.geometry.regions import build_region
from lobula.models.results import Result

# In order of the angle from the centroid, clockwise on screen from the right.
_SIDES = ("right side", "deep border", "left side", "superficial border")
_NOTABLE_PROBABILITY_CHANGE = 0.05


class LessonFeature(NamedTuple):
    title: str
    decimal_count: int
    notable_change: float  # a smaller change is not reported
    cause_of_rise: str
    cause_of_fall: str


LESSON_FEATURES = {
    "nspd": LessonFeature(
        "Bumps and dents",
        0,
        2,
        "you traced more separate bumps and dents",
        "you smoothed over bumps and dents",
    ),
    "enc": LessonFeature(
        "Relative border length",
        2,
        0.03,
        "your line wound more, which lengthens it",
        "your line cut across bends, which shortens it",
    ),
    "ens": LessonFeature(
        "Relative skeleton length",
        2,
        0.08,
        "each tip that you added grew a branch of the skeleton",
        "each tip that you rounded off lost a branch of the skeleton",
    ),
    "dw_ratio": LessonFeature(
        "Depth over width",
        2,
        0.05,
        "you made the mass deeper or narrower",
        "you made the mass shallower or wider",
    ),
}


class ComparisonRow(NamedTuple):
    """One quantity as text: for each of the student's outlines, and across simulated readers."""

    title: str
    first: str
    second: str
    simulated: str
    has_moved: bool


@dataclass(frozen=True)
class Review:
    """The comparison of a student's two outlines of one case."""

    self_dice: float
    first_dice: float  # the mean with the simulated readers, as is `second_dice`
    second_dice: float
    rows: tuple[ComparisonRow, ...]
    sentences: tuple[str, ...]
    cautions: tuple[str, ...]


def find_most_disputed_side(reference: Outline, outlines: Sequence[Outline]) -> str:
    """Return the side of `reference` on which some but not all of `outlines` cover most area."""
    regions = [build_region(outline) for outline in outlines]
    disputed = shapely.union_all(regions) - shapely.intersection_all(regions)
    centre = np.array(build_region(reference).centroid.coords[0])
    corners = 1e5 * np.array([(1, -1), (1, 1), (-1, 1), (-1, -1), (1, -1)]) + centre
    areas = [
        disputed.intersection(shapely.Polygon([centre, *corners[index : index + 2]])).area
        for index in range(len(_SIDES))
    ]
    return _SIDES[int(np.argmax(areas))]


def compute_mean_dice(outline: Outline, others: Sequence[Outline]) -> float:
    return fmean(dice(outline, other) for other in others)


def describe_among_readers(case: LessonCase, outline: Outline) -> list[str]:
    """Return sentences that place the student's `outline` among the simulated readers'."""
    others = case.simulated_outlines
    own_dice = compute_mean_dice(outline, others)
    if own_dice < 0.3:
        return ["Your outline barely overlaps the others: you may have outlined another structure."]
    their_dice = fmean(dice(first, second) for first, second in combinations(others, 2))
    larger_count = sum(other.area > outline.area for other in others)
    size = {0: "the largest", len(others): "the smallest"}.get(larger_count, "within their range")
    side = find_most_disputed_side(case.reference, [outline, *others])
    return [
        f"You overlap the simulated readers by {own_dice:.0%} (Dice). They overlap each other by "
        f"{their_dice:.0%}.",
        f"In area, your outline is {size}. The outlines differ most at the {side}.",
    ]


def review_case(case: LessonCase, first: Outline, second: Outline) -> Review:
    """Analyse the student's two outlines and the simulated ones, and explain what changed."""
    results = [
        analyze(case.image, outline, "ultrasound")
        for outline in (first, second, *case.simulated_outlines)
    ]
    feature_rows = {
        name: _compare_feature(name, results)
        for name in LESSON_FEATURES
        if all(name in result.features for result in results)
    }
    self_dice, side = dice(first, second), find_most_disputed_side(case.reference, [first, second])
    sentences = [
        f"Your two outlines overlap by {self_dice:.0%}, and differ most at the {side}.",
        *(
            _explain_feature_change(
                name, row, results[1].features[name] > results[0].features[name]
            )
            for name, row in feature_rows.items()
            if row.has_moved
        ),
    ]
    diagnosis_rows = (_compare_probability(results), _compare_shape(results))
    has_moved_feature = any(row.has_moved for row in feature_rows.values())
    sentences.append(_explain_diagnosis(results[0], results[1], diagnosis_rows, has_moved_feature))
    malignancy = results[0].malignancy or results[1].malignancy
    return Review(
        self_dice,
        compute_mean_dice(first, case.simulated_outlines),
        compute_mean_dice(second, case.simulated_outlines),
        (*feature_rows.values(), *diagnosis_rows),
        tuple(sentences),
        malignancy.cautions if malignancy else (),
    )


def summarize_reviews(cases: Sequence[LessonCase], reviews: Sequence[Review]) -> list[str]:
    """Return the sentences that close the lesson."""
    self_dices = [review.self_dice for review in reviews]
    hardest = cases[int(np.argmin(self_dices))].topic.title.lower()
    moved_counts = {
        row.title: sum(
            other.has_moved
            for review in reviews
            for other in review.rows
            if other.title == row.title
        )
        for review in reviews
        for row in review.rows
    }
    moved = ", ".join(
        f"{title.lower()} ({count} of {len(reviews)})"
        for title, count in moved_counts.items()
        if count
    )
    first, second = (
        fmean(review.first_dice for review in reviews),
        fmean(review.second_dice for review in reviews),
    )
    return [
        f"You agreed with yourself by {fmean(self_dices):.0%} on average, and least on {hardest}. "
        "That is intra-observer variation.",
        f"You agreed with the simulated readers by {first:.0%} at first, and by {second:.0%} after "
        "seeing their outlines. That is inter-observer variation.",
        f"Between your two outlines, these moved: {moved}."
        if moved
        else "No feature and no diagnosis moved between your two outlines.",
        "A high overlap does not guarantee equal features: overlap measures the area, and the "
        "contour features measure the details of the border.",
    ]


def _format_range(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"


def _compare_feature(name: str, results: Sequence[Result]) -> ComparisonRow:
    feature = LESSON_FEATURES[name]
    first, second, *simulated = (result.features[name] for result in results)
    first_text, second_text, low, high = (
        f"{value:.{feature.decimal_count}f}"
        for value in (first, second, min(simulated), max(simulated))
    )
    has_moved = abs(second - first) >= feature.notable_change
    return ComparisonRow(
        feature.title, first_text, second_text, _format_range(low, high), has_moved
    )


def _compare_probability(results: Sequence[Result]) -> ComparisonRow:
    first, second, *others = (result.malignancy for result in results)
    simulated = sorted(filter(None, others), key=lambda malignancy: malignancy.probability)
    extremes = (simulated[0], simulated[-1]) if simulated else (None, None)
    first_text, second_text, low, high = (
        malignancy.percent_text if malignancy else "not scored"
        for malignancy in (first, second, *extremes)
    )
    change = abs(second.probability - first.probability) if first and second else 1.0
    has_moved = first_text != second_text and change >= _NOTABLE_PROBABILITY_CHANGE
    return ComparisonRow(
        "Malignancy probability", first_text, second_text, _format_range(low, high), has_moved
    )


def _compare_shape(results: Sequence[Result]) -> ComparisonRow:
    first, second, *simulated = (
        result.shape.label if result.shape else "none" for result in results
    )
    return ComparisonRow(
        "Suggested shape", first, second, ", ".join(dict.fromkeys(simulated)), first != second
    )


def _explain_feature_change(name: str, row: ComparisonRow, has_risen: bool) -> str:
    feature = LESSON_FEATURES[name]
    verb, cause = ("rose", feature.cause_of_rise) if has_risen else ("fell", feature.cause_of_fall)
    return f"“{row.title}” {verb} from {row.first} to {row.second}: {cause}."


def _explain_diagnosis(
    first: Result, second: Result, rows: Sequence[ComparisonRow], has_moved_feature: bool
) -> str:
    if reason := first.declined or second.declined:
        return f"The model gave no probability for at least one outline. {reason}"
    changes = [
        f"the {row.title.lower()} went from {row.first} to {row.second}"
        for row in rows
        if row.has_moved
    ]
    if changes:
        cause = (
            "The image is the same, so the change comes from your outline alone."
            if has_moved_feature
            else "The contour barely changed, but it also decides which pixels count as the margin."
        )
        return f"{' and '.join(changes).capitalize()}. {cause}"
    if has_moved_feature:
        return (
            "The probability and the shape held. The model also reads the pixels, and was trained "
            "on redrawn outlines to depend less on the hand."
        )
    return "No feature moved much, so the probability and the shape held."
