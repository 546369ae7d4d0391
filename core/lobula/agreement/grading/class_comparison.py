"""A student's outline among the class's: where they differ, and what that does to the results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from lobula.agreement.consensus import Votes
from lobula.analysis import analyze
from lobula.features.catalogue import CONTOUR_FEATURES
from lobula.geometry.outline import Outline
from lobula.geometry.regions import compute_dice
from lobula.io.image import Image
from lobula.models.results import format_probability
from lobula.study.exchange.class_outlines import ReaderOutlines

_FEATURE_NAMES = ("nspd", "li", "enc", "ens", "ls_ratio", "dw_ratio")
# A reader's outline that overlaps the lesion less than this is of another structure.
_MIN_DICE = 0.1


@dataclass(frozen=True, eq=False)
class ClassComparison:
    """`rows` hold a title, the student's value, and the class's median with its range."""

    others: tuple[Outline, ...]  # on the image's frame
    votes: Votes | None
    rows: tuple[tuple[str, str, str], ...]


def compare_with_class(
    image: Image,
    lesion: Outline | None,
    own_outlines: Sequence[Outline],
    class_outlines: Sequence[ReaderOutlines],
) -> ClassComparison:
    """Compare the outlines of `lesion`, which is the reference or else the student's own.

    `class_outlines` may include the student's, which then count once.
    """
    others = [
        outlines_on_frame
        for outlines in class_outlines
        if (outlines_on_frame := [other for other in outlines if other.frame == image.frame])
    ]
    own_points = [outline.points.tolist() for outline in own_outlines]
    other_points = [[outline.points.tolist() for outline in outlines] for outlines in others]
    if own_points in other_points:
        del others[other_points.index(own_points)]
    all_others = tuple(outline for outlines in others for outline in outlines)
    if lesion is None:
        return ClassComparison(all_others, None, ())

    own = _find_best_match(lesion, own_outlines)
    matches = list(
        filter(None, [own, *(_find_best_match(lesion, outlines) for outlines in others)])
    )
    if len(matches) < 2:
        return ClassComparison(all_others, None, ())
    results = [analyze(image, outline) for outline in matches]
    probabilities = [
        result.malignancy.probability if result.malignancy else None for result in results
    ]
    format_row = partial(_format_row, has_own=own is not None)
    rows = [
        format_row("Malignancy probability", probabilities, format_probability),
        *(
            format_row(
                CONTOUR_FEATURES[name].title,
                [result.features.get(name) for result in results],
                "{:.0f}".format if name == "nspd" else "{:.2f}".format,
            )
            for name in _FEATURE_NAMES
        ),
    ]
    return ClassComparison(all_others, Votes(matches), tuple(filter(None, rows)))


def _find_best_match(lesion: Outline, outlines: Sequence[Outline]) -> Outline | None:
    best = max(outlines, key=partial(compute_dice, lesion), default=None)
    return best if best and compute_dice(lesion, best) >= _MIN_DICE else None


def _format_row(
    title: str, values: Sequence[float | None], format_value: Callable[[float], str], has_own: bool
) -> tuple[str, str, str] | None:
    """Format `values`, of which the first is the student's if `has_own`."""
    if not (known_values := [value for value in values if value is not None]):
        return None
    low, median, high = map(format_value, np.quantile(known_values, [0, 0.5, 1]))
    own_value = values[0] if has_own else None
    own_text = "–" if own_value is None else format_value(own_value)
    spread = "" if low == high else f"{low} to {high}, "
    return title, own_text, f"{median} ({spread}n={len(known_values)})"
