"""Outline agreement tables: inter-reader, intra-reader and against the reference."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lobula.agreement.comparison import DISTANCES, NO_IDENTITY, Comparison, Indices, OutlinePairs
from lobula.agreement.lesions import PairKind
from lobula.agreement.panel import CONSENSUS_PREFIX
from lobula.agreement.tables.table import RANDOM_READER_DESCRIPTION, Row, Table
from lobula.statistics.bootstrap import FloatArray, divide_or_nan
from lobula.statistics.estimates import Estimate, estimate_proportion
from lobula.statistics.intervals import Transform

STATISTICS = {
    "dice": ("Dice", "Shared area over mean area: 1 is identical, 0 is no overlap."),
    "jaccard": ("Jaccard", "Shared area over the area that either outline covers."),
    "hausdorff": ("Hausdorff", "The widest gap between the two borders."),
    "hd95": ("HD95", "The gap that 95% of each border stays within, so a spike is ignored."),
    "mean_distance": ("Mean distance", "The average gap between the two borders."),
    "consensus_dice": ("Dice with consensus", "Each reader against the majority of the others."),
    "size_variation": ("Size variation, %", "The SD of a lesion’s areas over their mean (Chen)."),
    "detection": ("Detection", "How often a lesion that one outlined is outlined by the other."),
    "dice_with_misses": ("Dice, misses as 0", "Dice again, with 0 where one missed the lesion."),
    "found": ("Lesions found", "The share of the reference’s lesions that readers outlined."),
}
NO_PAIRS = "No lesion has been outlined by two readers."
NO_REPEATS = "No reader has outlined a lesion again in a later round."
NO_REFERENCE = "No reader’s outline has a reference outline to compare with."
_CONSENSUS_BIAS_NOTE = (
    "Some references were made from these readers’ own outlines, which raises their scores."
)
_MIXED_UNITS_NOTE = "Distances are in mm for calibrated images and in px for the rest, never mixed."
_HEADINGS = {
    "title": "Statistic",
    "mean": "Mean (95% CI)",
    "median": "Median",
    "sd": "SD",
    "n": "n",
    "meaning": "Meaning",
}


def build_inter_reader_table(comparison: Comparison) -> Table:
    pairs = comparison.get_pairs("between")
    rows = list(_iter_metric_rows(comparison, pairs))
    if len(pairs.lesions):
        consensus = _build_consensus_dice_matrix(comparison)
        lesions, readers = np.nonzero(np.isfinite(consensus))
        rows.append(
            _build_summary_row(
                comparison, "consensus_dice", consensus[lesions, readers], lesions, readers
            )
        )
        variation = np.array([100 * lesion.size_variation for lesion in comparison.lesions])
        rows.append(
            _build_summary_row(comparison, "size_variation", variation, np.arange(len(variation)))
        )
    rows += _iter_detection_rows(comparison, pairs)
    explanation = "Every pair of readers, on every lesion that both outlined in the first round."
    notes = [RANDOM_READER_DESCRIPTION] * any(row["mean"].general_interval for row in rows)
    return _build_summary_table(
        "outlines", "Outlines, between readers", explanation, rows, NO_PAIRS, *notes
    )


def build_intra_reader_table(comparison: Comparison) -> Table:
    rows = list(_iter_metric_rows(comparison, comparison.get_pairs("within")))
    explanation = "Each reader’s later outlines of a lesion against their own first."
    return _build_summary_table(
        "outlines_within", "Outlines, within readers", explanation, rows, NO_REPEATS
    )


def build_reference_table(comparison: Comparison) -> Table:
    rows = list(_iter_metric_rows(comparison, comparison.get_pairs("reference")))
    referenced = [lesion.is_reference_mass for lesion in comparison.lesions]
    detections = np.where(
        np.array(referenced, bool)[:, None], build_detection_matrix(comparison), np.nan
    )
    lesions, readers = np.nonzero(np.isfinite(detections))
    if len(lesions):
        rows.append(
            _build_summary_row(
                comparison, "found", detections[lesions, readers], lesions, readers, True
            )
        )
    origins = {mark.origin for case in comparison.panel.cases for mark in case.reference}
    return _build_summary_table(
        "outlines_reference",
        "Outlines, against the reference",
        "Each reader’s first outline against the study’s reference outline.",
        rows,
        NO_REFERENCE,
        *[_CONSENSUS_BIAS_NOTE] * any(origin.startswith(CONSENSUS_PREFIX) for origin in origins),
    )


def build_reader_table(comparison: Comparison) -> Table:
    headings = {
        "reader": "Reader",
        "consensus_dice": "Dice with the others",
        "consensus_n": "n",
        "reference_dice": "Dice with the reference",
        "reference_n": "n",
        "repeat_dice": "Dice with own repeat",
        "repeat_n": "n",
        "area_percent": "Area against the others, %",
        "missed": "Missed",
        "extra": "Extra",
        "not_assessed": "Not assessed",
    }
    explanation = (
        "“The others” are their majority, or their median area. A lesion is missed if the "
        "reference or at least half of the readers have it; any other that is outlined is extra. "
        "Means cover only the n lesions that a reader outlined, so read them beside the missed "
        "lesions and the cases that were not assessed: unread, or “cannot assess”."
    )
    rows = list(_iter_reader_rows(comparison)) if comparison.panel.same_readers else []
    reason = "Nothing has been outlined yet." if comparison.panel.same_readers else NO_IDENTITY
    return Table("readers", "Each reader’s outlines", explanation, headings, rows, reason)


def build_reader_pair_table(comparison: Comparison) -> Table:
    headings = {"reader_a": "Reader", "reader_b": "Reader", "lesions": "Lesions", "dice": "Dice"}
    headings |= {f"hd95_{unit}": f"HD95, {unit}" for unit in ("mm", "px")}
    rows = list(_iter_reader_pair_rows(comparison)) if comparison.panel.same_readers else []
    explanation = "Means over the lesions that both outlined, with 95% intervals."
    reason = NO_PAIRS if comparison.panel.same_readers else NO_IDENTITY
    return Table("reader_pairs", "Each pair of readers", explanation, headings, rows, reason)


def estimate_pair_mean(comparison: Comparison, pairs: OutlinePairs, name: str) -> Estimate:
    return _estimate_mean(comparison, name, pairs.metrics[name], pairs.lesions, pairs.readers)


def build_detection_matrix(comparison: Comparison) -> FloatArray:
    """Return 1 where a reader outlined a lesion, 0 where they missed it, and otherwise NaN."""
    detections = comparison.build_matrix(lambda *_: 1)
    for row, lesion in zip(detections, comparison.lesions, strict=True):
        row[[comparison.reader_columns[lesion.case][reader] for reader in lesion.missed_by]] = 0
    return detections


def _build_summary_table(
    name: str, title: str, explanation: str, rows: list[Row], reason: str, *notes: str
) -> Table:
    has_mixed_units = {"hd95_mm", "hd95_px"} <= {row["statistic"] for row in rows}
    notes += (_MIXED_UNITS_NOTE,) * has_mixed_units
    return Table(
        name,
        title,
        explanation,
        _HEADINGS,
        rows,
        reason,
        notes,
        "mean",
        row_unit_columns=("mean", "median", "sd"),
    )


def _iter_metric_rows(comparison: Comparison, pairs: OutlinePairs) -> Iterator[Row]:
    if not len(pairs.lesions):
        return
    for name in ("dice", "jaccard"):
        yield _build_summary_row(
            comparison, name, pairs.metrics[name], pairs.lesions, pairs.readers
        )
    for unit in ("mm", "px"):
        if (has_unit := (comparison.units == unit)[pairs.lesions]).any():
            for name in DISTANCES:
                values = pairs.metrics[name][has_unit]
                row = _build_summary_row(
                    comparison, name, values, pairs.lesions[has_unit], pairs.readers[has_unit]
                )
                yield row | {"statistic": f"{name}_{unit}", "title": f"{row['title']}, {unit}"}


def _iter_detection_rows(comparison: Comparison, pairs: OutlinePairs) -> Iterator[Row]:
    detections = build_detection_matrix(comparison)
    missed, detecting_readers, missing_readers = np.nonzero(
        (detections == 1)[:, :, None] & (detections == 0)[:, None, :]
    )
    if not len(missed) and not len(pairs.lesions):
        return
    lesions = np.concatenate([pairs.lesions, missed])
    readers = np.concatenate(
        [pairs.readers, np.sort(np.column_stack([detecting_readers, missing_readers]))]
    )
    is_concordant = np.arange(len(lesions)) < len(pairs.lesions)
    # A lesion that both readers outlined confirms two outlines, so it counts twice.
    sample_indices = np.repeat(np.arange(len(lesions)), 1 + is_concordant)
    yield _build_summary_row(
        comparison,
        "detection",
        is_concordant[sample_indices].astype(float),
        lesions[sample_indices],
        readers[sample_indices],
        is_proportion=True,
    )
    if len(missed):
        dice = np.concatenate([pairs.metrics["dice"], np.zeros(len(missed))])
        yield _build_summary_row(comparison, "dice_with_misses", dice, lesions, readers)


def _build_summary_row(
    comparison: Comparison,
    name: str,
    values: FloatArray,
    lesions: Indices,
    readers: Indices | None = None,
    is_proportion: bool = False,
) -> Row:
    title, meaning = STATISTICS[name]
    finite = values[np.isfinite(values)]
    return {
        "statistic": name,
        "title": title,
        "mean": _estimate_mean(comparison, name, values, lesions, readers, is_proportion),
        "median": None if is_proportion else float(np.median(finite)),
        "sd": None if is_proportion or len(finite) < 2 else float(finite.std(ddof=1)),
        "n": len(finite),
        "meaning": meaning,
    }


def _estimate_mean(
    comparison: Comparison,
    name: str,
    values: FloatArray,
    lesions: Indices,
    readers: Indices | None,
    is_proportion: bool = False,
) -> Estimate:
    reader_indices = None
    if readers is not None and comparison.panel.same_readers:
        reader_indices = readers.reshape(len(readers), -1)
        reader_indices = (
            reader_indices[:, :1]
            if (reader_indices[:, 0] == reader_indices[:, -1]).all()
            else reader_indices
        )
    patients = comparison.patients[lesions]
    mean = comparison.bootstrap.estimate_mean(
        values, patients, NO_PAIRS, reader_indices, _get_transform(name)
    )
    if is_proportion and (interval := estimate_proportion(values, patients).interval):
        return replace(mean, interval=interval, why="").widen_to(interval)
    return mean


def _get_transform(name: str) -> Transform:
    if name == "area_percent":
        return Transform.IDENTITY
    return Transform.LOG if name.startswith((*DISTANCES, "size_variation")) else Transform.LOGIT


def _build_consensus_dice_matrix(comparison: Comparison) -> FloatArray:
    values = np.full((len(comparison.lesions), comparison.reader_count), np.nan)
    for row, lesion in zip(values, comparison.lesions, strict=True):
        columns = comparison.reader_columns[lesion.case]
        row[[columns[member.reader] for member in lesion.first_round_members]] = (
            lesion.consensus_dice
        )
    return values


def _build_mean_dice_matrix(comparison: Comparison, kind: PairKind) -> FloatArray:
    pairs = comparison.get_pairs(kind)
    sums, counts = np.zeros((2, len(comparison.lesions), comparison.reader_count))
    np.add.at(sums, (pairs.lesions, pairs.readers[:, 0]), pairs.metrics["dice"])
    np.add.at(counts, (pairs.lesions, pairs.readers[:, 0]), 1)
    return divide_or_nan(sums, counts)


def _compute_relative_area_percent(comparison: Comparison) -> FloatArray:
    areas = comparison.build_matrix(lambda _, member, __: member.area or None)
    percent = np.full(areas.shape, np.nan)
    for row, lesion_areas in zip(percent, areas, strict=True):
        present = np.flatnonzero(np.isfinite(lesion_areas))
        if (count := len(present)) > 1:
            others = np.tile(lesion_areas[present], (count, 1))[~np.eye(count, dtype=bool)]
            row[present] = 100 * (
                lesion_areas[present] / np.median(others.reshape(count, -1), axis=1) - 1
            )
    return percent


def _iter_reader_rows(comparison: Comparison) -> Iterator[Row]:
    if not comparison.lesions:
        return
    measures = {
        "consensus_dice": _build_consensus_dice_matrix(comparison),
        "reference_dice": _build_mean_dice_matrix(comparison, "reference"),
        "repeat_dice": _build_mean_dice_matrix(comparison, "within"),
        "area_percent": _compute_relative_area_percent(comparison),
    }
    means = {
        name: comparison.bootstrap.estimate_column_means(
            values, comparison.patients, "", _get_transform(name)
        )
        for name, values in measures.items()
    }
    detections = build_detection_matrix(comparison)
    established = np.array([lesion.is_established for lesion in comparison.lesions])
    extra = ~established & [lesion.reference is None for lesion in comparison.lesions]
    responses = [r for case in comparison.panel.cases for r in case.responses if r.round == 1]
    responding_readers = {response.reader for response in responses}
    assessed_counts = Counter(response.reader for response in responses if response.assessable)
    for column, reader in enumerate(comparison.panel.readers):
        if reader in responding_readers:
            reader_means = {name: estimates[column] for name, estimates in means.items()}
            yield {
                "reader": reader,
                **{
                    name: None if mean.value is None else mean
                    for name, mean in reader_means.items()
                },
                "missed": int((detections[established, column] == 0).sum()),
                "extra": int((detections[extra, column] == 1).sum()),
                "not_assessed": len(comparison.panel.cases) - assessed_counts[reader],
                **{
                    name.replace("_dice", "_n"): int(np.isfinite(values[:, column]).sum()) or None
                    for name, values in measures.items()
                    if name.endswith("_dice")
                },
            }


def _iter_reader_pair_rows(comparison: Comparison) -> Iterator[Row]:
    pairs, readers = comparison.get_pairs("between"), comparison.panel.readers
    pair_codes, pair_indices = np.unique(pairs.readers @ (len(readers), 1), return_inverse=True)

    def scatter_by_pair(values: FloatArray) -> FloatArray:
        table = np.full((len(comparison.lesions), len(pair_codes)), np.nan)
        table[pairs.lesions, pair_indices] = values
        return table

    measures = {"dice": scatter_by_pair(pairs.metrics["dice"])}
    for unit in np.unique(comparison.units).tolist():
        in_unit = (comparison.units == unit)[pairs.lesions]
        measures[f"hd95_{unit}"] = scatter_by_pair(np.where(in_unit, pairs.metrics["hd95"], np.nan))
    reason = "The two share no lesion that is measured in this unit."
    means = {
        name: comparison.bootstrap.estimate_column_means(
            values, comparison.patients, reason, _get_transform(name)
        )
        for name, values in measures.items()
    }
    for column, (code, count) in enumerate(
        zip(pair_codes.tolist(), np.bincount(pair_indices), strict=True)
    ):
        first, second = divmod(code, len(readers))
        yield {"reader_a": readers[first], "reader_b": readers[second], "lesions": int(count)} | {
            name: estimates[column] for name, estimates in means.items()
        }
