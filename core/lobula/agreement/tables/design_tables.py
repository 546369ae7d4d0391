"""Tables about the study's design: subgroups, exclusions and washout."""

from itertools import chain
from statistics import median

from lobula.agreement.comparison import Comparison
from lobula.agreement.ratings import build_ratings
from lobula.agreement.selection import find_subgroups, restrict_comparison
from lobula.agreement.tables.diagnosis_tables import evaluate_reader_diagnosis
from lobula.agreement.tables.mrmc_tables import ALL_READERS, build_aided_comparisons
from lobula.agreement.tables.outline_tables import estimate_pair_mean
from lobula.agreement.tables.rating_tables import estimate_inter_reader_agreement
from lobula.agreement.tables.reliability_tables import get_comparison_measures
from lobula.agreement.tables.table import Row, Table
from lobula.statistics.reader_estimates import estimate_reliability

REPEATED_ROUNDS = "unaided rounds"


def build_subgroup_table(comparison: Comparison) -> Table:
    subgroups, notes = find_subgroups(comparison)
    rows = [
        {"title": subgroup.title, "factor": subgroup.factor, "level": subgroup.level}
        | _build_subgroup_cells(restrict_comparison(comparison, subgroup))
        for subgroup in subgroups
    ]
    return Table(
        "subgroups",
        "Subgroups",
        "Agreement between readers, and their mean AUC, within each subgroup, with 95% intervals. "
        "Subgroups are exploratory: the intervals are not adjusted for their number.",
        {
            "title": "Subgroup",
            "cases": "Cases",
            "readers": "Readers",
            "dice": "Dice",
            "icc_area": "ICC of area",
            "kappa_shape": "Kappa, shape",
            "kappa_category_weighted": "Kappa, category",
            "auc_category": "AUC, category",
            "auc_probability": "AUC, probability",
            "difference_aided": "Aided − unaided AUC",
        },
        rows,
        " ".join(["Pathology, size and the data’s own columns form no subgroups here.", *notes]),
        notes,
    )


def build_exclusion_table(comparison: Comparison) -> Table:
    rows: list[Row] = [
        {
            "name": exclusion.name,
            "kind": exclusion.kind,
            "reason": exclusion.reason,
            "readings": exclusion.reading_count,
            "recorded_on": exclusion.recorded_on and exclusion.recorded_on.isoformat(),
        }
        for exclusion in comparison.panel.exclusions
    ]
    keys = ("kind", "name", "reason", "readings", "recorded_on")
    return Table(
        "exclusions",
        "Exclusions",
        "These readers and cases are in no other table.",
        {key: key.replace("_", " ").capitalize() for key in keys},
        rows,
        "No reader or case has been excluded.",
    )


def build_washout_table(comparison: Comparison) -> Table:
    """Tabulate the days between unaided rounds, and between unaided and aided readings."""
    days: dict[str, dict[str, list[int]]] = {REPEATED_ROUNDS: {}, "unaided and aided readings": {}}
    for case in comparison.panel.cases:
        dates = {(r.reader, r.round): r.read_on for r in case.responses}
        for response in case.all_responses:
            other = dates.get((response.reader, 1 if response.aided else response.round - 1))
            if other and response.read_on:
                by_reader = days[
                    "unaided and aided readings" if response.aided else REPEATED_ROUNDS
                ]
                by_reader.setdefault(response.reader, []).append(abs(response.read_on - other).days)
    rows: list[Row] = [
        {"reader": reader, "between": kind, "repeats": len(values)}
        | {"median_days": float(median(values)), "min_days": min(values), "max_days": max(values)}
        for kind, by_reader in days.items()
        for reader in (ALL_READERS, *comparison.panel.readers)
        if (
            values := by_reader.get(reader, [*chain(*by_reader.values())] * (reader == ALL_READERS))
        )
    ]
    return Table(
        "washout",
        "Washout interval",
        "The days between one reader’s readings of a case.",
        {
            "reader": "Reader",
            "between": "Between",
            "repeats": "Repeats",
            "median_days": "Median, days",
        }
        | {"min_days": "Shortest", "max_days": "Longest"},
        rows,
        "No case has two dated readings by one reader. A manifest dates them in “read_date”.",
    )


def _build_subgroup_cells(comparison: Comparison) -> Row:
    panel, bootstrap = comparison.panel, comparison.bootstrap
    cells: Row = {
        "cases": len(panel.cases),
        "readers": comparison.reader_count,
        "lesions": len(comparison.lesions),
    }
    if len((pairs := comparison.get_pairs("between")).lesions):
        cells["dice"] = estimate_pair_mean(comparison, pairs, "dice")
        areas = comparison.build_matrix(get_comparison_measures(comparison)["area"].get_value)
        values, patients = comparison.select_rated_rows(areas)
        cells["icc_area"] = estimate_reliability(bootstrap, values, patients, panel.same_readers)[0]
    for ratings in build_ratings(comparison):
        if "between" in ratings.pairs:
            cells[f"kappa_{ratings.name}"] = estimate_inter_reader_agreement(ratings)[0]
    if {case.malignant for case in panel.cases} >= {True, False}:
        for name in ("category", "probability"):
            if aucs := evaluate_reader_diagnosis(comparison, name).aucs:
                cells[f"auc_{name}"] = aucs[-1]
    if aided := next((a for a in build_aided_comparisons(comparison) if a.readers), None):
        difference = aided.analysis.difference
        cells["difference_aided"] = aided.build_estimate(difference, aided.case_indices)
    return cells
