"""The experiments' results as the paper tabulates them."""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np

from lobula.statistics.roc import compute_auc, compute_classification_metrics
from lobula.training.chen.classifiers import find_most_accurate_threshold
from lobula.training.chen.experiments import FIRST_SET, MAIN_METHODS, STANDARD, Results, TrialResult
from lobula.training.evaluation.significance import (
    Alternative,
    compute_delong_p_value,
    run_paired_t_test,
)

ResultRow = dict[str, Any]

MEAN = "mean"
# Means over four readers' boundaries, from the paper's Tables 2, 3 and 6.
PUBLISHED_AUCS = {
    **{"C160": 0.952, "C160A": 0.940, "C271f": 0.982, "C271r": 0.954, "C271LC": 0.959},
    **{"LDA_Giger": 0.844, "MFNN_Giger": 0.896, "MFNN_Chen": 0.731},
}
# T1 to T11 of Tables 4 and 7: the two runs, the alternative, and the published P value.
HYPOTHESES: tuple[tuple[str, str, Alternative, float], ...] = (
    ("C160", "C160A", "greater", 0.020),
    (FIRST_SET, "C271f", "less", 0.019),
    (FIRST_SET, "C271r", "two-sided", 0.31),
    ("C271f", "C271r", "two-sided", 0.056),
    (FIRST_SET, "C271LC", "two-sided", 0.204),
    ("C160", "LDA_Giger", "greater", 0.002),
    ("C160", "MFNN_Giger", "greater", 0.003),
    ("C160", "MFNN_Chen", "greater", 0.001),
    ("MFNN_Giger", "LDA_Giger", "greater", 0.007),
    ("MFNN_Giger", "MFNN_Chen", "greater", 0.001),
    ("LDA_Giger", "MFNN_Chen", "greater", 0.006),
)
# A method is robust to a setting if its changed predictions and A_z loss are within these limits.
MAX_CHANGED_PREDICTION_FRACTION, MAX_AUC_LOSS = 0.05, 0.02


def tabulate_performance(results: Results) -> Iterator[ResultRow]:
    for code, outcome in results.runs.items():
        if code == FIRST_SET and outcome is results.runs["C160"]:
            continue
        for record in _tabulate_boundary_sets(outcome):
            published = PUBLISHED_AUCS.get(code) if record["boundaries"] == MEAN else None
            keys = {"run": code, "method": outcome.method.name, "lesions": outcome.lesions.name}
            yield keys | record | {"published_a_z": published}


def tabulate_hypothesis_tests(results: Results) -> Iterator[ResultRow]:
    for number, (first, second, alternative, published) in enumerate(HYPOTHESES, 1):
        if first in results.runs and second in results.runs:
            test = _compare_trials(results.runs[first], results.runs[second], alternative)
            names = {"test": f"T{number}", "first": first, "second": second}
            yield names | test | {"published_t_p": published}


def tabulate_selections(results: Results) -> Iterator[ResultRow]:
    """Yield the fraction of training sets in which each feature was selected."""
    for code, outcome in results.runs.items():
        if not outcome.method.nspd_candidates or (
            code == FIRST_SET and outcome is results.runs["C160"]
        ):
            continue
        for key, selected in outcome.selections.items():
            counts = Counter(name for names in selected for name in names)
            for name in (*sorted(outcome.method.nspd_candidates), *outcome.method.features):
                keys = {"run": code, "boundaries": key, "feature": name}
                yield keys | {"training_sets": len(selected), "share": counts[name] / len(selected)}


def tabulate_single_features(results: Results) -> Iterator[ResultRow]:
    for name, outcomes in results.single_features.items():
        for feature, outcome in outcomes.items():
            # Leave-one-out biases the fit against the held-out case, pushing a weak feature below
            # 0.5.
            tables, y_true = outcome.lesions.boundaries, outcome.lesions.y_true
            unfitted_aucs = {
                key: float(compute_auc(y_true, table[feature])) for key, table in tables.items()
            }
            unfitted_aucs[MEAN] = float(np.mean(list(unfitted_aucs.values())))
            for record in _tabulate_boundary_sets(outcome):
                unfitted = {"unfitted_a_z": unfitted_aucs.get(record["boundaries"])}
                yield {"lesions": name, "feature": feature} | record | unfitted


def tabulate_feature_tests(results: Results) -> Iterator[ResultRow]:
    for name, outcomes in results.single_features.items():
        for first, second in combinations(outcomes, 2):
            test = _compare_trials(outcomes[first], outcomes[second], "two-sided")
            yield {"lesions": name, "first": first, "second": second} | test


def tabulate_setting_changes(results: Results) -> Iterator[ResultRow]:
    for code in ("C160", STANDARD, *list(MAIN_METHODS)[2:]):
        outcome = results.runs[code]
        before = next(iter(outcome.lesions.boundaries))
        for setting in outcome.lesions.settings:
            change = outcome.estimate_auc(setting).subtract(outcome.estimate_auc(before))
            changed = float(np.mean(outcome.predictions[setting] != outcome.predictions[before]))
            yield {
                "method": outcome.method.name,
                "setting": setting,
                **_compute_metrics(outcome, setting),
                "a_z_change": change.value,
                "a_z_change_se": change.standard_error,
                "calls_changed": changed,
                "holds": changed <= MAX_CHANGED_PREDICTION_FRACTION
                and change.value >= -MAX_AUC_LOSS,
            }


def tabulate_held_out_scores(results: Results) -> Iterator[ResultRow]:
    """Yield each main lesion's held-out scores on the first boundary set."""
    lesions = results.design.main
    key = next(iter(lesions.boundaries))
    for index, row in enumerate(lesions.rows):
        scores = {code: results.runs[code].scores[key][index] for code in (*MAIN_METHODS, STANDARD)}
        yield {"image": row.name, "malignant": row.malignant} | scores


def _tabulate_boundary_sets(outcome: TrialResult) -> Iterator[ResultRow]:
    records = {key: _compute_metrics(outcome, key) for key in outcome.lesions.boundaries}
    columns = {
        name: [record[name] for record in records.values()] for name in next(iter(records.values()))
    }
    if len(records) > 1:
        records[MEAN] = {name: float(np.mean(values)) for name, values in columns.items()}
        records[MEAN]["a_z_se"] = outcome.estimate_auc().standard_error
        records["SD"] = {name: float(np.std(values, ddof=1)) for name, values in columns.items()}
    return ({"boundaries": key} | record for key, record in records.items())


def _compute_metrics(outcome: TrialResult, key: str) -> dict[str, float]:
    y_true, scores, auc_estimate = (
        outcome.lesions.y_true,
        outcome.scores[key],
        outcome.estimate_auc(key),
    )
    rates = {
        name: float(rate)
        for name, rate in compute_classification_metrics(y_true, outcome.predictions[key]).items()
    }
    # The paper's "best" accuracy, whose threshold is tuned on the test cases.
    best_accuracy = np.mean((scores > find_most_accurate_threshold(scores, y_true)) == y_true)
    return {
        "a_z": auc_estimate.value,
        "a_z_se": auc_estimate.standard_error,
        **rates,
        "best_accuracy": float(best_accuracy),
    }


def _compare_trials(first: TrialResult, second: TrialResult, alternative: Alternative) -> ResultRow:
    difference = first.estimate_auc().subtract(second.estimate_auc())
    t, p = run_paired_t_test(first.aucs, second.aucs, alternative)
    return {
        "a_z_difference": difference.value,
        "alternative": alternative,
        "t": t,
        "t_p": p,
        "delong_se": difference.standard_error,
        "delong_p": compute_delong_p_value(difference),
    }
