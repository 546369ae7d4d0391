"""Readers' and the model's ratings as class codes, and the pairs that are compared."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from lobula.agreement.comparison import Comparison, Indices
from lobula.agreement.panel import REFERENCE_ROUND, Mark
from lobula.io.tables.table_reader import normalize_heading
from lobula.lexicon import CATEGORIES, DESCRIPTORS, Descriptor
from lobula.statistics.bootstrap import FloatArray
from lobula.statistics.kappa import compute_confusion_matrix

COMPARISON_LABELS = {
    "between": "between readers",
    "within": "within readers",
    "model": "against the model",
    "reference": "against the reference",
}
CATEGORY = "category"


class RatingPairs(NamedTuple):
    first: Indices
    second: Indices
    lesions: Indices
    readers: Indices


@dataclass(frozen=True, eq=False)
class Ratings:
    """One descriptor or the category, coded on one scale."""

    comparison: Comparison
    name: str
    title: str
    field_name: str  # a key of `DESCRIPTORS`, or `CATEGORY`
    classes: tuple[str, ...]
    encode: Callable[[Sequence[str]], int | None]  # None for terms that are not on the scale
    ordinal: bool = False
    term: str = ""  # set if the scale is the presence of one term of several

    def get_mark_terms(self, mark: Mark) -> Sequence[str]:
        if self.field_name != CATEGORY:
            return mark.get_independent_terms(self.field_name)
        return (category,) if (category := mark.get_independent_rating(CATEGORY)) else ()

    def _get_round_codes(self, round: int) -> FloatArray:
        return self.comparison.build_matrix(
            lambda _, member, __: self.encode(self.get_mark_terms(member.mark)), round
        )

    @cached_property
    def first_round(self) -> FloatArray:
        return self._get_round_codes(1)

    @cached_property
    def counterparts(self) -> dict[str, FloatArray]:
        """The codes that first-round ratings are compared with, except other readers'.

        The "within" array has a leading axis for the later rounds.
        """
        comparison, name = self.comparison, self.field_name
        others = {
            "within": np.stack(list(map(self._get_round_codes, comparison.panel.later_rounds)))
        }
        if name != CATEGORY and self._is_rated_by(
            [score.get_terms(name) for score in comparison.first_round_scores]
        ):
            others["model"] = comparison.build_matrix(
                lambda _, __, score: self.encode(score.get_terms(name))
            )
        references = [mark for case in comparison.panel.cases for mark in case.reference]
        if self._is_rated_by(list(map(self.get_mark_terms, references))):
            others["reference"] = self._get_round_codes(REFERENCE_ROUND)
        return others

    def _is_rated_by(self, term_lists: list[Sequence[str]]) -> bool:
        """A source that only tells circumscribed from not has no rating of the finer terms."""
        descriptor = DESCRIPTORS.get(self.field_name)
        coarse_terms = _get_coarse_terms(descriptor) if descriptor else set()
        if not coarse_terms:
            return True
        return self.term in coarse_terms or any(set(terms) - coarse_terms for terms in term_lists)

    @cached_property
    def pairs(self) -> dict[str, RatingPairs]:
        """The pairs of each comparison that has any. "between" lists each pair in both orders."""
        is_rated = np.isfinite(self.first_round)
        is_other = ~np.eye(is_rated.shape[1], dtype=bool)
        lesions, readers, others = np.nonzero(
            is_rated[:, :, None] & is_rated[:, None, :] & is_other
        )
        columns = {"between": (self.first_round[lesions, others], lesions, readers)}
        for against, codes in self.counterparts.items():
            is_paired = np.isfinite(self.first_round + codes)
            lesions, readers = np.nonzero(is_paired)[-2:]
            columns[against] = codes[is_paired], lesions, readers
        return {
            against: RatingPairs(
                self.first_round[lesions, readers].astype(np.intp),
                second.astype(np.intp),
                lesions,
                readers,
            )
            for against, (second, lesions, readers) in columns.items()
            if len(lesions)
        }

    def compute_confusion(self, against: str) -> tuple[FloatArray, str, str]:
        """Return the confusion matrix, its row label and its column label."""
        pairs = self.pairs[against]
        axis_labels = {
            "between": ("One reader", "Another reader (each pair counts both ways)"),
            "within": ("First round", "Later round"),
            "model": ("Reader", "Model, from that reader’s outline"),
            "reference": ("Reader", "Reference"),
        }[against]
        is_included = np.ones(len(pairs.first), bool)
        columns, panel = np.unique(pairs.readers), self.comparison.panel
        if against == "between" and len(columns) == 2 and panel.same_readers:
            is_included, axis_labels = (
                pairs.readers == columns[0],
                (panel.readers[columns[0]], panel.readers[columns[1]]),
            )
        return compute_confusion_matrix(
            pairs.first[is_included], pairs.second[is_included], len(self.classes)
        ), *axis_labels


def build_ratings(comparison: Comparison) -> list[Ratings]:
    """Return the scales of each descriptor that a reader recorded, and those of the category."""
    if "ratings" not in comparison.derived:
        all_ratings = [
            ratings
            for descriptor in DESCRIPTORS.values()
            for ratings in _iter_descriptor_ratings(comparison, descriptor)
        ]
        for name, title, ordinal in (
            (CATEGORY, "Category", False),
            ("category_weighted", "Category, weighted", True),
        ):
            classes, codes = get_category_scale(comparison, ordinal)
            encode = partial(_encode_single_term, codes)
            all_ratings.append(Ratings(comparison, name, title, CATEGORY, classes, encode, ordinal))
        comparison.derived["ratings"] = all_ratings
    return list(comparison.derived["ratings"])


def get_category_scale(
    comparison: Comparison, ordinal: bool = False
) -> tuple[tuple[str, ...], dict[str | None, int]]:
    """Return the class names and the class code of each BI-RADS category.

    If any mark has the undivided category 4, then 4A to 4C map to 4. With `ordinal`, categories 0
    (incomplete) and 6 (proven) are excluded, since they are not degrees of suspicion.
    """
    has_undivided_4 = any(
        mark.category == "4"
        for case in comparison.panel.cases
        for marks in (case.reference, *(response.marks for response in case.all_responses))
        for mark in marks
    )
    names = {
        category: category[0] if has_undivided_4 else category
        for category in CATEGORIES
        if (has_undivided_4 or category != "4") and not (ordinal and category in "06")
    }
    classes = tuple(dict.fromkeys(names.values()))
    return classes, {category: classes.index(name) for category, name in names.items()}


def _iter_descriptor_ratings(comparison: Comparison, descriptor: Descriptor) -> Iterator[Ratings]:
    name, edition = descriptor.name, comparison.panel.edition
    recorded = {
        tuple(terms)
        for lesion in comparison.lesions
        for member in lesion.members
        if member.round and (terms := member.mark.get_independent_terms(name))
    }
    if not recorded and name != "shape":
        return
    used_terms = {term for terms in recorded for term in terms}
    converted = {
        entry.name: descriptor.convert_term(entry.name, edition)
        for entry in descriptor.entries
        if entry.is_offered(None, edition) or entry.replacement or entry.name in used_terms
    }
    coarse_terms = _get_coarse_terms(descriptor)
    # A single kappa needs one term a rating, and terms of which none includes another.
    is_nominal = not descriptor.is_multiple or (
        all(len(terms) == 1 for terms in recorded)
        and len(used_terms - coarse_terms) > 1
        and not used_terms & _get_general_terms(descriptor)
    )
    if is_nominal:
        specific = {t: c for t, c in converted.items() if t not in _get_general_terms(descriptor)}
        classes = tuple(term for term in descriptor.terms if term in specific.values())
        encode = partial(_encode_single_term, {t: classes.index(c) for t, c in specific.items()})
        yield Ratings(comparison, name, descriptor.title, name, classes, encode)
    if descriptor.is_multiple:
        for term in descriptor.terms:
            if term in (used_terms | coarse_terms) - _get_general_terms(descriptor):
                yield Ratings(
                    comparison,
                    f"{name}_{normalize_heading(term)}",
                    f"{descriptor.title}: {term}",
                    name,
                    ("absent", "present"),
                    partial(_encode_presence, term, coarse_terms, _get_general_terms(descriptor)),
                    term=term,
                )


def _get_general_terms(descriptor: Descriptor) -> set[str]:
    """Return the terms that only negate an exclusive one, such as "not circumscribed"."""
    negations = {f"not {entry.name}" for entry in descriptor.entries if entry.excludes_others}
    return negations.intersection(descriptor.terms)


def _get_coarse_terms(descriptor: Descriptor) -> set[str]:
    """Return the general terms and the exclusive ones that they negate."""
    general_terms = _get_general_terms(descriptor)
    return general_terms | {term.removeprefix("not ") for term in general_terms}


def _encode_single_term(codes: dict[str | None, int], terms: Sequence[str]) -> int | None:
    return codes.get(terms[0]) if len(terms) == 1 else None


def _encode_presence(
    term: str, coarse_terms: set[str], general_terms: set[str], terms: Sequence[str]
) -> int | None:
    """A general term alone leaves each finer term unrated."""
    if not terms or (term not in coarse_terms and general_terms.issuperset(terms)):
        return None
    return int(term in terms)
