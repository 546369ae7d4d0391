"""ROC analysis, with malignant as the positive class. `weights` is (n,) or (resamples, n)."""

import numpy as np
from numpy.typing import ArrayLike

from lobula.statistics.bootstrap import FloatArray, divide_or_nan, get_weights_or_ones


def compute_auc(
    y_true: ArrayLike, scores: ArrayLike, weights: FloatArray | None = None
) -> FloatArray:
    """Return the area under the ROC curve, with ties counting half; NaN with one class."""
    positives, negatives = _sum_weights_by_score(y_true, scores, weights)
    negatives_below = negatives.cumsum(axis=-1) - negatives / 2
    return divide_or_nan(
        (positives * negatives_below).sum(axis=-1), positives.sum(axis=-1) * negatives.sum(axis=-1)
    )


def compute_roc_curve(y_true: ArrayLike, scores: ArrayLike) -> tuple[FloatArray, FloatArray]:
    """Return the false and true positive rates, from (0, 0) to (1, 1)."""
    positives, negatives = (
        np.r_[0, x[::-1].cumsum()] for x in _sum_weights_by_score(y_true, scores)
    )
    return divide_or_nan(negatives, negatives[-1]), divide_or_nan(positives, positives[-1])


def interpolate_sensitivity(
    y_true: ArrayLike,
    scores: ArrayLike,
    false_positive_rates: FloatArray,
    weights: FloatArray | None = None,
) -> FloatArray:
    """Return the ROC curve's height at `false_positive_rates`, at the top of a vertical step.

    The result has a row for each row of `weights`, which is NaN if that has only one class.
    """
    positives, negatives = (
        np.pad(np.atleast_2d(x)[:, ::-1].cumsum(axis=1), ((0, 0), (1, 0)))
        for x in _sum_weights_by_score(y_true, scores, weights)
    )
    is_defined = (positives[:, -1:] > 0) & (negatives[:, -1:] > 0)
    x, y = (np.nan_to_num(divide_or_nan(c, c[:, -1:])) for c in (negatives, positives))
    # Offsetting the rows along x lets one call interpolate them all.
    offsets = 2.0 * np.arange(len(x))[:, None]
    heights = np.interp(false_positive_rates + offsets + 1e-9, (x + offsets).ravel(), y.ravel())
    return np.where(is_defined, heights, np.nan)


def compute_classification_metrics(
    y_true: ArrayLike, y_pred: ArrayLike, weights: FloatArray | None = None
) -> dict[str, FloatArray]:
    """Return the accuracy, sensitivity, specificity, PPV and NPV of the binary `y_pred`."""
    is_positive, is_predicted_positive = np.asarray(y_true, bool), np.asarray(y_pred, bool)
    weights = get_weights_or_ones(weights, len(is_positive))
    tp, fp, fn, tn = (
        weights @ x
        for x in (
            is_positive & is_predicted_positive,
            ~is_positive & is_predicted_positive,
            is_positive & ~is_predicted_positive,
            ~is_positive & ~is_predicted_positive,
        )
    )
    return {
        "accuracy": divide_or_nan(tp + tn, tp + fp + fn + tn),
        "sensitivity": divide_or_nan(tp, tp + fn),
        "specificity": divide_or_nan(tn, tn + fp),
        "ppv": divide_or_nan(tp, tp + fp),
        "npv": divide_or_nan(tn, tn + fn),
    }


def _sum_weights_by_score(
    y_true: ArrayLike, scores: ArrayLike, weights: FloatArray | None = None
) -> tuple[FloatArray, FloatArray]:
    """Return the total weight of the positives and negatives at each distinct score, ascending."""
    order = np.argsort(np.asarray(scores, float))
    starts = np.unique(np.asarray(scores, float)[order], return_index=True)[1]
    is_positive = np.asarray(y_true, bool)[order]
    ordered = get_weights_or_ones(weights, len(is_positive))[..., order]
    return (
        np.add.reduceat(ordered * is_positive, starts, axis=-1),
        np.add.reduceat(ordered * ~is_positive, starts, axis=-1),
    )
