"""Agreement of suggested terms with radiologists' labels, with intervals over patients."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lobula.statistics.bootstrap import FloatArray, divide_or_nan
from lobula.statistics.estimates import Estimate
from lobula.statistics.kappa import compute_cohen_kappa, compute_confusion_matrix
from lobula.training.evaluation.metrics import compute_weighted_mean, estimate_metric


def compute_agreement_metrics(
    y_true: Sequence[str], y_pred: Sequence[str], patients: Sequence[str]
) -> dict[str, Any]:
    """Return each metric as [value, low, high], and the confusion matrix with `y_true` as rows."""
    classes, codes = np.unique([y_true, y_pred], return_inverse=True)
    first, second = codes.reshape(2, -1)

    def compute_kappa(a: ArrayLike, b: ArrayLike, weights: FloatArray | None) -> FloatArray:
        return compute_cohen_kappa(compute_confusion_matrix(a, b, len(classes), weights))

    def compute_balanced_accuracy(
        a: ArrayLike, b: ArrayLike, weights: FloatArray | None
    ) -> FloatArray:
        counts = compute_confusion_matrix(a, b, len(classes), weights)
        return np.nanmean(
            divide_or_nan(counts.diagonal(axis1=-2, axis2=-1), counts.sum(axis=-1)), axis=-1
        )

    return {
        "kappa": round_for_json(estimate_metric(compute_kappa, patients, first, second)),
        "accuracy": round_for_json(
            estimate_metric(compute_weighted_mean, patients, first == second)
        ),
        "balanced_accuracy": round_for_json(
            estimate_metric(compute_balanced_accuracy, patients, first, second)
        ),
        "classes": classes.tolist(),
        "confusion": compute_confusion_matrix(first, second, len(classes)).astype(int).tolist(),
    }


def format_interval(metric: Sequence[float], digits: int = 2) -> str:
    value, low, high = (f"{number:.{digits}f}" for number in metric)
    return f"{value} ({low} to {high})"


def round_for_json(values: ArrayLike | Estimate) -> Any:
    """Round to three decimals. An estimate becomes [value, low, high]."""
    values = values.to_tuple() if isinstance(values, Estimate) else values
    return np.round(np.asarray(values, float), 3).tolist()
