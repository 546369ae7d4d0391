"""Accuracy, kappa and confusion matrices of Sampat's tasks."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lobula.io.names import get_natural_sort_key
from lobula.io.tables.table_reader import normalize_heading
from lobula.lexicon import SHAPES
from lobula.models.sampat import ClassIndices
from lobula.statistics.bootstrap import (
    FloatArray,
    bootstrap_statistic,
    compute_percentile_interval,
    divide_or_nan,
)
from lobula.statistics.kappa import compute_cohen_kappa, compute_confusion_matrix
from lobula.statistics.roc import compute_auc
from lobula.training.sampat.experiments import MAIN_VARIANTS, VARIANTS, Task

ResultRow = dict[str, Any]

BREAKDOWNS = ("density", "subtlety")
# The paper's Tables 5 and 6, transposed so that the true classes run down the rows.
PUBLISHED_MATRICES: dict[tuple[str, ...], list[list[int]]] = {
    ("round", "oval"): [[20, 5], [6, 19]],
    ("round", "lobulated"): [[19, 6], [8, 17]],
    SHAPES: [[16, 4, 1, 4], [5, 15, 4, 1], [2, 10, 8, 5], [7, 7, 4, 7]],
}


def compute_mean_recall(matrices: FloatArray) -> FloatArray:
    """Return the balanced accuracy of a confusion matrix or a stack; NaN if a class is missing."""
    return divide_or_nan(np.diagonal(matrices, axis1=-2, axis2=-1), matrices.sum(axis=-1)).mean(
        axis=-1
    )


def tabulate_samples(task: Task) -> Iterator[ResultRow]:
    """Yield each variant's mean metrics over the balanced samples, with their central 95% range."""
    published_matrix = (
        np.array(PUBLISHED_MATRICES[task.classes]) if task.classes in PUBLISHED_MATRICES else None
    )
    for name, outcome in task.outcomes.items():
        accuracies = compute_mean_recall(outcome.sample_confusions)
        record = {
            **{"task": task.name, "variant": name, "per_class": task.masses_per_class},
            **_make_interval_columns("accuracy", accuracies.mean(), accuracies),
            **_make_interval_columns(
                "kappa",
                compute_cohen_kappa(outcome.sample_confusions).mean(),
                compute_cohen_kappa(outcome.sample_confusions),
            ),
            "median_k_or_depth": float(np.median(outcome.sample_hyperparameters)),
            "samples": len(accuracies),
        }
        if published_matrix is not None:
            record |= {
                "published_accuracy": float(compute_mean_recall(published_matrix)),
                "published_kappa": float(compute_cohen_kappa(published_matrix)),
                "samples_as_good": int(
                    np.sum(accuracies >= compute_mean_recall(published_matrix) - 1e-9)
                ),
            }
        yield record


def tabulate_all_masses(task: Task) -> Iterator[ResultRow]:
    """Yield each variant's metrics and effect against its baseline, with bootstrap intervals."""
    all_indices = np.arange(len(task.labels))
    matrices = {name: _bootstrap_confusion(task, name, all_indices) for name in task.outcomes}
    for variant in VARIANTS:
        matrix, resampled = matrices[variant.name]
        record = {
            **{"task": task.name, "variant": variant.name, "masses": len(all_indices)},
            **_compute_metrics(matrix, resampled),
            "k_or_depth": " and ".join(map(str, task.outcomes[variant.name].hyperparameters)),
        }
        if variant.baseline:
            baseline, baseline_draws = map(compute_mean_recall, matrices[variant.baseline])
            effect = _make_interval_columns(
                "effect",
                compute_mean_recall(matrix) - baseline,
                compute_mean_recall(resampled) - baseline_draws,
            )
            record |= {"compared_with": variant.baseline, **effect}
        yield record


def tabulate_confusions(task: Task) -> Iterator[ResultRow]:
    for variant in MAIN_VARIANTS:
        for protocol, matrix in (
            ("mean of the samples", task.outcomes[variant.name].sample_confusions.mean(axis=0)),
            ("all masses", compute_full_confusion(task, variant.name)),
        ):
            keys = {"task": task.name, "variant": variant.name, "masses": protocol}
            for shape, counts in zip(task.classes, matrix.tolist(), strict=True):
                predicted = {f"called_{c}": n for c, n in zip(task.classes, counts, strict=True)}
                yield keys | {"true_shape": shape} | predicted


def compute_full_confusion(task: Task, variant: str) -> FloatArray:
    predicted = task.outcomes[variant].class_probabilities.argmax(axis=1)
    return compute_confusion_matrix(task.labels, predicted, len(task.classes))


def tabulate_breakdowns(task: Task) -> Iterator[ResultRow]:
    extras = [
        {normalize_heading(key): text for key, text in row.extra.items()} for row in task.rows
    ]
    for column in BREAKDOWNS:
        levels = np.array([extra.get(column, "").casefold() for extra in extras])
        for level in sorted(set(levels.tolist()) - {""}, key=get_natural_sort_key):
            indices = np.flatnonzero(levels == level)
            for variant in MAIN_VARIANTS:
                keys = {"task": task.name, "variant": variant.name, "by": column, "level": level}
                yield (
                    keys
                    | {"masses": len(indices)}
                    | _compute_metrics(*_bootstrap_confusion(task, variant.name, indices))
                )


def tabulate_brier_scores(task: Task) -> Iterator[ResultRow]:
    """Yield the class-balanced Brier scores of the vote fractions; lower is better."""
    class_count = len(task.classes)
    y_true, weights = np.eye(class_count)[task.labels], 1 / np.bincount(task.labels)[task.labels]

    def compute_brier(class_probabilities: FloatArray | float) -> float:
        return float(
            np.average(np.square(class_probabilities - y_true).sum(axis=1), weights=weights)
        )

    for variant in MAIN_VARIANTS:
        vote_fractions = task.outcomes[variant.name].class_probabilities
        yield {
            **{"task": task.name, "variant": variant.name},
            "brier_votes": compute_brier(vote_fractions),
            "brier_label_only": compute_brier(np.eye(class_count)[vote_fractions.argmax(axis=1)]),
            "brier_guessing": compute_brier(1 / class_count),
            "mean_auc": float(
                np.mean(
                    [compute_auc(y_true[:, i], vote_fractions[:, i]) for i in range(class_count)]
                )
            ),
        }


def _bootstrap_confusion(
    task: Task, variant: str, indices: ClassIndices
) -> tuple[FloatArray, FloatArray]:
    """Return the confusion matrix of the masses `indices`, and one per patient resample."""
    predicted = task.outcomes[variant].class_probabilities[indices].argmax(axis=1)

    def count_confusion(weights: FloatArray | None) -> FloatArray:
        return compute_confusion_matrix(task.labels[indices], predicted, len(task.classes), weights)

    return count_confusion(None), bootstrap_statistic(count_confusion, task.patients[indices])


def _compute_metrics(matrix: FloatArray, resampled: FloatArray) -> ResultRow:
    return {
        **_make_interval_columns(
            "balanced_accuracy", compute_mean_recall(matrix), compute_mean_recall(resampled)
        ),
        **_make_interval_columns(
            "kappa", compute_cohen_kappa(matrix), compute_cohen_kappa(resampled)
        ),
        "accuracy": float(np.trace(matrix) / matrix.sum()),
    }


def _make_interval_columns(name: str, value: FloatArray, resampled: FloatArray) -> ResultRow:
    low, high = compute_percentile_interval(resampled)
    return {name: float(value), f"{name}_low": low, f"{name}_high": high}
