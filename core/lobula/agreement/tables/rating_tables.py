"""Kappa, class-count and confusion tables for every descriptor and the category."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from lobula.agreement.comparison import NO_IDENTITY, Comparison
from lobula.agreement.ratings import (
    CATEGORY,
    COMPARISON_LABELS,
    RatingPairs,
    Ratings,
    build_ratings,
)
from lobula.agreement.tables.table import Row, Table
from lobula.statistics.bootstrap import FloatArray
from lobula.statistics.estimates import Estimate, estimate_proportion
from lobula.statistics.reader_estimates import estimate_paired_agreement, estimate_pooled_agreement
from lobula.utils.formatting import format_count

NO_RATINGS = "No reader has recorded a descriptor or a category."
_DESCRIPTIONS = {
    "between": "All readers pooled; the model is not one of them.",
    "within": "Each reader’s later ratings against their own first.",
    "model": "Each reader against the model’s suggestion for that reader’s outline.",
    "reference": "Each reader against the study’s reference.",
}
_COLUMN_DESCRIPTIONS = {
    "kappa": "Agreement beyond chance: 1 is perfect, 0 is what guessing would give.",
    "ac1": "Gwet’s AC1, or AC2 where weighted. Unlike kappa, a dominant class does not lower it.",
    "agreement": "The fraction of pairs of ratings that are equal, with their counts.",
    "training_lesions": "Lesions on images that the descriptor model was trained on.",
}
_COUNTERPARTS = {
    "between": "the others",
    "within": "own repeat",
    "model": "the model",
    "reference": "the reference",
}
_MAX_DISPLAYED_COLUMNS = 7


def build_kappa_table(comparison: Comparison) -> Table:
    rated = [r for r in build_ratings(comparison) if np.isfinite(r.first_round).any()]
    rows = [_build_kappa_row(ratings, against) for ratings in rated for against in ratings.pairs]
    notes = list(_iter_kappa_notes(comparison, rated, rows))
    return Table(
        "kappa",
        "Descriptors and category",
        "Kappa is agreement beyond chance: 1 is perfect, 0 is what guessing would give. A dominant "
        "class lowers it, so read it beside AC1, the raw agreement and the class counts.",
        {
            "title": "Comparison",
            "kappa": "Kappa (95% CI)",
            "ac1": "AC1",
            "agreement": "Raw agreement",
            "lesions": "Lesions",
            "training_lesions": "Trained on",
        },
        rows,
        " ".join(notes) or NO_RATINGS,
        notes,
        random_reader_column="kappa",
        column_descriptions=_COLUMN_DESCRIPTIONS,
    )


def build_reader_kappa_table(comparison: Comparison) -> Table:
    headings: dict[str, str] = {}
    rows: dict[int, Row] = {}
    for ratings in _get_per_reader_ratings(comparison):
        for against, pairs in ratings.pairs.items():
            key = f"{ratings.name}_{against}"
            headings[key] = f"{ratings.title.split(',')[0]}, with {_COUNTERPARTS[against]}"
            for column in np.unique(pairs.readers).tolist():
                reader_pairs = RatingPairs(*(array[pairs.readers == column] for array in pairs))
                row = rows.setdefault(column, {"reader": comparison.panel.readers[column]})
                row[key] = _estimate_paired(ratings, reader_pairs)[0]
    return _build_wide_table(
        comparison,
        "kappa_readers",
        "Each reader’s ratings",
        "Cohen’s kappa (95% CI); for the category it is weighted.",
        {"reader": "Reader"} | headings,
        [rows[column] for column in sorted(rows)],
    )


def build_pair_kappa_table(comparison: Comparison) -> Table:
    headings = {"reader_a": "Reader", "reader_b": "Reader"}
    rows: dict[tuple[int, int], Row] = {}
    readers = comparison.panel.readers
    for ratings in _get_per_reader_ratings(comparison):
        is_rated = np.isfinite(ratings.first_round)
        for a, b in combinations(range(len(readers)), 2):
            if len(lesions := np.flatnonzero(is_rated[:, a] & is_rated[:, b])):
                first, second = ratings.first_round[lesions][:, [a, b]].astype(np.intp).T
                row = rows.setdefault((a, b), {"reader_a": readers[a], "reader_b": readers[b]})
                pairs = RatingPairs(first, second, lesions, lesions * 0)
                row[ratings.name] = _estimate_paired(ratings, pairs)[0]
                headings[ratings.name] = ratings.title
    return _build_wide_table(
        comparison,
        "kappa_pairs",
        "Each pair of readers’ ratings",
        "Cohen’s kappa (95% CI) over the lesions that both rated.",
        headings,
        [rows[pair] for pair in sorted(rows)],
    )


def build_class_count_table(comparison: Comparison) -> Table:
    scales = [ratings for ratings in build_ratings(comparison) if not ratings.ordinal]
    readers = comparison.panel.readers if comparison.panel.same_readers else []
    rows: list[Row] = [{"reader": name} for name in (*readers, "All readers", "Model")]
    headings = {"reader": "Reader"}
    for ratings in scales:
        codes = [*ratings.first_round.T[: len(readers)], ratings.first_round]
        codes.append(ratings.counterparts.get("model", np.zeros(0)))
        for row, row_codes in zip(rows, codes, strict=True):
            row |= _count_classes(ratings, row_codes)
        if ratings.field_name in ("shape", CATEGORY):
            headings |= {f"{ratings.name}_{name}": name.title() for name in ratings.classes}
    return Table(
        "class_counts",
        "Class counts",
        "How often each shape and category was recorded in the first round."
        + " The saved table has every descriptor." * (len(scales) > 2),
        headings,
        [row for row in rows if len(row) > 1],
        NO_RATINGS,
    )


def build_confusion_table(comparison: Comparison) -> Table:
    rows = []
    for ratings, against in iter_confusion_comparisons(comparison):
        counts, row_label, column_label = ratings.compute_confusion(against)
        rows += [
            {"call": ratings.name, "against": against, "rows": row_label, "columns": column_label}
            | {"row": ratings.classes[i], "column": ratings.classes[j], "count": int(count)}
            for (i, j), count in np.ndenumerate(counts)
        ]
    headings = {key: key.title() for key in ("call", "against", "row", "column", "count")}
    return Table("confusion", "Confusion matrices", "One row a cell.", headings, rows, NO_RATINGS)


def iter_confusion_comparisons(comparison: Comparison) -> Iterator[tuple[Ratings, str]]:
    for ratings in build_ratings(comparison):
        if not ratings.ordinal:
            yield from ((ratings, against) for against in ratings.pairs)


def estimate_inter_reader_agreement(ratings: Ratings) -> list[Estimate]:
    """Estimate the pooled kappa and AC1 of `ratings`, which must have pairs "between"."""
    comparison = ratings.comparison
    return estimate_pooled_agreement(
        comparison.bootstrap,
        *comparison.select_rated_rows(ratings.first_round),
        len(ratings.classes),
        ratings.ordinal,
        comparison.panel.same_readers,
    )


def _get_per_reader_ratings(comparison: Comparison) -> list[Ratings]:
    """Return the scales with a kappa for each reader: the category's is the weighted one."""
    if not comparison.panel.same_readers:
        return []
    return [ratings for ratings in build_ratings(comparison) if ratings.name != CATEGORY]


def _build_wide_table(
    comparison: Comparison,
    name: str,
    title: str,
    explanation: str,
    headings: dict[str, str],
    rows: list[Row],
) -> Table:
    """Return a table that displays only the shape's and the category's columns if it has many."""
    if len(headings) > _MAX_DISPLAYED_COLUMNS:
        prefixes = ("reader", "shape", CATEGORY)
        headings = {key: text for key, text in headings.items() if key.startswith(prefixes)}
        explanation += " The saved table has every descriptor."
    reason = NO_RATINGS if comparison.panel.same_readers else NO_IDENTITY
    return Table(name, title, explanation, headings, rows, reason)


def _count_classes(ratings: Ratings, codes: FloatArray) -> Row:
    valid_codes = codes[np.isfinite(codes)].astype(int)
    counts = np.bincount(valid_codes, minlength=len(ratings.classes)).tolist()
    keys = [f"{ratings.name}_{name}" for name in ratings.classes]
    return dict(zip(keys, counts, strict=True)) if len(valid_codes) else {}


def _iter_kappa_notes(
    comparison: Comparison, rated: list[Ratings], rows: list[Row]
) -> Iterator[str]:
    reasons = {
        "between": "No lesion has a rating from two readers.",
        "within": "No lesion has a rating from two rounds.",
        "model": comparison.no_model_reason or "The model suggested none.",
    }
    for against, reason in reasons.items():
        if rated and not any(against in ratings.pairs for ratings in rated):
            yield f"There is no kappa {COMPARISON_LABELS[against]}. {reason}"
    if count := max((row["training_lesions"] or 0 for row in rows), default=0):
        yield (
            f"The descriptor model was trained on the images of {format_count(count, 'lesion')}, "
            "so its agreement with the readers is likely to be overestimated."
        )
    if any(ratings.term for ratings in rated):
        yield "A descriptor with several terms is compared term by term, as present or absent."
    if any(row["call"] == "category_weighted" for row in rows):
        yield (
            "Weighted kappa gives part credit to neighbouring categories, and leaves out 0 and 6. "
            "The model names no category."
        )
    marks = [member.mark for lesion in comparison.lesions for member in lesion.first_round_members]
    if accepted_count := sum(len(mark.accepted) for mark in marks):
        yield f"Ratings that were accepted from the model are left out: {accepted_count}."


def _build_kappa_row(ratings: Ratings, against: str) -> Row:
    comparison, pairs = ratings.comparison, ratings.pairs[against]
    is_equal, patients = pairs.first == pairs.second, comparison.patients[pairs.lesions]
    if against == "between":
        kappa, ac1 = estimate_inter_reader_agreement(ratings)
        # Each pair is listed in both orders; keep one.
        once = np.lexsort((is_equal, patients))[::2]
        is_equal, patients = is_equal[once], patients[once]
    else:
        kappa, ac1 = _estimate_paired(ratings, pairs, comparison.panel.same_readers)
    lesions = np.unique(pairs.lesions)
    training_count = against == "model" and sum(
        any(score.descriptors_trained_on_image for score in comparison.scores[lesion])
        for lesion in map(comparison.lesions.__getitem__, lesions)
    )
    return {
        "comparison": f"{ratings.name}_{against}",
        "title": f"{ratings.title}, {COMPARISON_LABELS[against]}",
        "call": ratings.name,
        "kappa": kappa,
        "agreement": estimate_proportion(is_equal, patients),
        "lesions": len(lesions),
        "meaning": _DESCRIPTIONS[against],
        "ac1": ac1,
        "training_lesions": training_count or None,
    }


def _estimate_paired(ratings: Ratings, pairs: RatingPairs, pooled: bool = False) -> list[Estimate]:
    """Estimate Cohen's kappa and the AC1 of `pairs`. If `pooled`, also resample the readers."""
    return estimate_paired_agreement(
        ratings.comparison.bootstrap,
        pairs.first,
        pairs.second,
        ratings.comparison.patients[pairs.lesions],
        len(ratings.classes),
        ratings.ordinal,
        pairs.readers if pooled else None,
    )
