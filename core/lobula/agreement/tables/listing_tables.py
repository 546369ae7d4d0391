"""Tables that list readings, pairs, lesions and cases, without confidence intervals."""

from collections import Counter
from collections.abc import Iterator
from statistics import median

import numpy as np

from lobula.agreement.comparison import DISTANCES, NO_IDENTITY, Comparison
from lobula.agreement.lesions import MatchedLesion, Member, PairKind
from lobula.agreement.panel import Mark, PanelCase, Response
from lobula.agreement.scoring import Score
from lobula.agreement.tables.outline_tables import NO_PAIRS, NO_REFERENCE, NO_REPEATS
from lobula.agreement.tables.table import Row, Table
from lobula.features.catalogue import FEATURES
from lobula.geometry.regions import convert_dice_to_jaccard
from lobula.statistics.bootstrap import FloatArray

PAIR_COLUMNS = ("image", "reader_a", "reader_b", "dice", "hd95", "jaccard")
_READING_COLUMNS = {*FEATURES, "case", "lesion", "origin", "model", "declined", "seconds"}
_NO_OUTLINES = "Nothing has been outlined yet."
_PAIR_TABLES = {
    "between": ("pairs", "Pairs of outlines", NO_PAIRS),
    "within": ("pairs_within", "First and later outlines", NO_REPEATS),
    "reference": ("pairs_reference", "Outlines and their references", NO_REFERENCE),
}


def build_coverage_table(comparison: Comparison) -> Table:
    panel = comparison.panel
    responses: dict[tuple[str, int], list[tuple[str, float | None]]] = {}
    for case in panel.cases:
        for response in case.responses:
            responses.setdefault((response.reader, response.round), []).append(
                (response.answer, response.seconds)
            )
    rows = []
    for round in panel.rounds:
        for reader in panel.readers if panel.same_readers else ():
            reader_responses = responses.get((reader, round), [])
            answers, times = (
                Counter(answer for answer, _ in reader_responses),
                [s for _, s in reader_responses if s],
            )
            rows.append(
                {"reader": reader, "round": round}
                | {
                    a.replace(" ", "_"): answers[a]
                    for a in ("outlined", "no lesion", "cannot assess")
                }
                | {"unread": len(panel.cases) - len(reader_responses)}
                | {"median_seconds": float(median(times)) if times else None}
            )
    count_columns = ("reader", "round", "outlined", "no_lesion", "cannot_assess", "unread")
    return Table(
        "coverage",
        "Readings",
        "Each statistic uses every reading that has a value for it, and nothing is imputed. "
        "“No lesion” can be a miss; “cannot assess” and unread cases are left out.",
        {key: key.replace("_", " ").capitalize() for key in (*count_columns, "median_seconds")},
        rows,
        "Nobody has read a case yet." if panel.same_readers else NO_IDENTITY,
    )


def build_pairs_table(comparison: Comparison, kind: PairKind = "between") -> Table:
    name, title, reason = _PAIR_TABLES[kind]
    codes = comparison.panel.codes
    rows = [
        {"image": lesion.case.name, **row, "case": codes[lesion.case], "lesion": lesion.number}
        for lesion in comparison.lesions
        for row in iter_pair_rows(lesion, kind)
    ]
    headings = {key: key for key in (*PAIR_COLUMNS, "hausdorff", "mean_distance", "unit")}
    return Table(name, title, "One row a pair of outlines of one lesion.", headings, rows, reason)


def iter_pair_rows(lesion: MatchedLesion, kind: PairKind) -> Iterator[Row]:
    first, second = lesion.get_pair_indices(kind)
    metrics = lesion.metrics[:, first, second].T.tolist()
    for a, b, (dice, *distances) in zip(first, second, metrics, strict=True):
        distances_by_name = dict(zip(DISTANCES, distances, strict=True))
        yield {
            "reader_a": lesion.members[a].reader,
            "reader_b": lesion.members[b].reader,
            "dice": dice,
            "hd95": distances_by_name.pop("hd95"),
            "jaccard": convert_dice_to_jaccard(dice),
            **distances_by_name,
            "unit": lesion.case.unit,
            **({"round": lesion.members[b].round} if kind == "within" else {}),
        }


def build_readings_table(comparison: Comparison) -> Table:
    rows = []
    panel = comparison.panel
    for case, lesions in comparison.lesions_by_case.items():
        rows_by_reading: dict[tuple[str, int], list[Row]] = {}
        for lesion in lesions:
            for member, score in comparison.iter_member_scores(lesion):
                reading_rows = rows_by_reading.setdefault((member.reader, member.round), [])
                reading_rows.append(_build_outline_row(lesion, member, score))
        responses = {
            (case_response.reader, case_response.round): case_response
            for case_response in case.responses
        }
        expected = [(reader, round) for round in panel.rounds for reader in panel.readers]
        for key in expected if panel.same_readers else responses:
            response = responses.get(key)
            reading = _build_case_cells(comparison, case) | {"reader": key[0], "round": key[1]}
            reading["answer"] = response.answer if response else "unread"
            reading["seconds"] = response and response.seconds
            outline_rows = rows_by_reading.get(key, [{}])
            rows += [_add_attributes(reading | row, case, response) for row in outline_rows]
        for response in case.aided_responses:
            reading = _build_case_cells(comparison, case) | {"reader": response.reader}
            reading |= {"round": response.round, "answer": response.answer}
            reading["seconds"] = response.seconds
            outline_rows = list(map(_build_rating_cells, response.marks)) or [{}]
            rows += [_add_attributes(reading | row, case, response) for row in outline_rows]
    if panel.aided_count:
        rows = [{**row, "aided": row.get("aided", "no")} for row in rows]
    explanation = "One row a reading; a reading with several lesions has a row for each."
    headings = {key: key for key in ("image", "reader", "round", "answer", "lesion")}
    return Table("readings", "Every reading", explanation, headings, rows, "There are no readers.")


def build_lesions_table(comparison: Comparison) -> Table:
    rows = [
        _build_case_cells(comparison, lesion.case)
        | {
            "lesion": lesion.number,
            "outlined_by": len(lesion.first_round_members),
            "missed": len(lesion.missed_by),
            "missed_by": "; ".join(lesion.missed_by),
            "in_reference": lesion.reference is not None,
            "dice": _compute_mean(lesion.pair_dice),
            "size_variation_percent": 100 * lesion.size_variation,
        }
        for lesion in comparison.lesions
    ]
    headings = {key: key for key in ("image", "lesion", "outlined_by", "missed_by", "dice")}
    return Table("lesions", "Lesions", "One row a matched lesion.", headings, rows, _NO_OUTLINES)


def rank_cases(comparison: Comparison) -> list[tuple[PanelCase, Row]]:
    """Return cases and their rows in descending order of disagreement.

    Cases with a single reader come last, in ascending order of Dice with the reference.
    """
    ranked = [
        (case, _build_case_row(comparison, case, lesions))
        for case, lesions in comparison.lesions_by_case.items()
        if lesions
    ]

    def get_sort_key(item: tuple[PanelCase, Row]) -> tuple[float, float]:
        disagreement, reference = item[1]["disagreement"], item[1]["reference_dice"]
        return 1 if disagreement is None else -disagreement, 2 if reference is None else reference

    return sorted(ranked, key=get_sort_key)


def build_cases_table(comparison: Comparison) -> Table:
    return Table(
        "cases",
        "Cases, by disagreement",
        "Disagreement is 1 less the mean Dice of all pairs of readers, where a pair of whom one "
        "missed the lesion counts as 0.",
        {
            "case": "Case",
            "image": "Image",
            "disagreement": "Disagreement",
            "readers": "Readers",
            "lesions": "Lesions",
            "missed": "Missed",
            "reference_dice": "Dice with the reference",
            "probability_spread": "Spread of probability",
            "shapes": "Shapes called",
            "pathology": "Pathology",
        },
        [row for _, row in rank_cases(comparison)],
        _NO_OUTLINES,
    )


def _build_case_cells(comparison: Comparison, case: PanelCase) -> Row:
    return {"case": comparison.panel.codes[case], "image": case.name, "pathology": case.pathology}


def _build_case_row(comparison: Comparison, case: PanelCase, lesions: list[MatchedLesion]) -> Row:
    dice = np.concatenate(
        [np.r_[lesion.pair_dice, np.zeros(lesion.discordant_pair_count)] for lesion in lesions]
    )
    with_reference = [
        np.r_[
            lesion.metrics[0, -1, : len(lesion.first_round_members)],
            np.zeros(len(lesion.missed_by)),
        ]
        for lesion in lesions
        if lesion.is_reference_mass
    ]
    first_round_scores = [
        (m, score) for m, score in comparison.iter_member_scores(lesions[0]) if m.round == 1
    ]
    probabilities = [
        score.probability for _, score in first_round_scores if score.probability is not None
    ]
    shapes = Counter(
        filter(
            None, (member.mark.get_independent_rating("shape") for member, _ in first_round_scores)
        )
    )
    return _build_case_cells(comparison, case) | {
        "disagreement": 1 - float(dice.mean()) if len(dice) else None,
        "readers": sum(source.round == 1 for source in case.comparable_responses),
        "lesions": len(lesions),
        "missed": sum(len(lesion.missed_by) for lesion in lesions if lesion.is_established),
        "reference_dice": _compute_mean(np.concatenate([[], *with_reference])),
        "probability_spread": float(np.ptp(probabilities)) if len(probabilities) > 1 else None,
        "shapes": ", ".join(f"{count} {shape}" for shape, count in shapes.most_common()),
    }


def _build_outline_row(lesion: MatchedLesion, member: Member, score: Score) -> Row:
    mark, case = member.mark, lesion.case
    diameter = score.features.get("diameter_px")
    return {
        "lesion": lesion.number,
        "frame": lesion.frame,
        **_build_rating_cells(mark),
        "malignancy_probability": score.probability,
        "suggested_shape": score.shape,
        "model": score.model,
        "trained_on_image": score.trained_on_image if score.model else None,
        "declined": score.declined,
        "area_mm2": member.area if case.mm_per_pixel else None,
        "diameter_mm": diameter * case.scale[0] if diameter and case.mm_per_pixel else None,
        "area_px": mark.outline.area,
        **score.features,
        **{f"suggested_{name}": term for name, term in score.descriptors.items()},
        "descriptors_trained_on_image": score.descriptors_trained_on_image if score.shape else None,
    }


def _build_rating_cells(mark: Mark) -> Row:
    return {
        "origin": mark.origin,
        "shape": mark.shape,
        "category": mark.category,
        "reader_probability": mark.probability,
        "accepted_from_model": "; ".join(mark.accepted),
        **{name: "; ".join(terms) for name, terms in mark.descriptors.items()},
    }


def _add_attributes(row: Row, case: PanelCase, response: Response | None) -> Row:
    """Return `row` with the data's own columns. One whose name is taken gets a suffix."""
    attributes = dict(case.attributes)
    if response:
        attributes |= response.attributes
        attributes |= {"aided": "yes"} if response.aided else {}
        attributes |= {"read_date": response.read_on.isoformat()} if response.read_on else {}
    return row | {
        f"{name}_given" if name in _READING_COLUMNS or name in row else name: value
        for name, value in attributes.items()
        if value
    }


def _compute_mean(values: FloatArray) -> float | None:
    return float(values.mean()) if len(values) else None
