"""Metrics of predicted probabilities, and scoring of a fitted malignancy model.

As in `statistics.roc`, `weights` has shape (n,) or (resamples, n).
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lobula.analysis import predict
from lobula.errors import InputError
from lobula.geometry.measure import Geometry
from lobula.io.image import Image
from lobula.models.layers import sigmoid
from lobula.models.malignancy.model import MalignancyModel
from lobula.models.results import logit
from lobula.statistics.bootstrap import (
    FloatArray,
    bootstrap_statistic,
    compute_percentile_interval,
    divide_or_nan,
    get_weights_or_ones,
)
from lobula.statistics.estimates import Estimate
from lobula.statistics.roc import compute_auc
from lobula.training.evaluation.cases import StringArray


def estimate_metric(
    statistic: Callable[..., FloatArray], patients: ArrayLike, *columns: ArrayLike
) -> Estimate:
    """Return `statistic(*columns, weights)` with its interval from a bootstrap over `patients`."""
    resampled = bootstrap_statistic(lambda weights: statistic(*columns, weights), patients)
    return Estimate(float(statistic(*columns, None)), compute_percentile_interval(resampled))


def compute_weighted_mean(values: ArrayLike, weights: FloatArray | None = None) -> FloatArray:
    numbers = np.asarray(values, float)
    weights = get_weights_or_ones(weights, len(numbers))
    return divide_or_nan(weights @ numbers, weights.sum(axis=-1))


def compute_auc_loss(
    y_true: NDArray[np.bool_], before: FloatArray, after: FloatArray, weights: FloatArray | None
) -> FloatArray:
    return compute_auc(y_true, before, weights) - compute_auc(y_true, after, weights)


def compute_brier_score(
    y_true: ArrayLike, probabilities: ArrayLike, weights: FloatArray | None = None
) -> FloatArray:
    return compute_weighted_mean(
        (np.asarray(probabilities, float) - np.asarray(y_true, float)) ** 2, weights
    )


def compute_specificity_at_sensitivity(
    y_true: ArrayLike, scores: ArrayLike, sensitivity: float, weights: FloatArray | None = None
) -> FloatArray:
    """Return the specificity at the highest threshold that reaches `sensitivity`."""
    is_positive, values = np.asarray(y_true, bool), np.asarray(scores, float)
    weights = get_weights_or_ones(weights, len(is_positive))
    descending = np.argsort(-values)
    true_positives = (weights * is_positive)[..., descending].cumsum(axis=-1)
    threshold = values[descending][
        (true_positives >= sensitivity * true_positives[..., -1:] - 1e-9).argmax(axis=-1)
    ]
    true_negatives = (weights * ~is_positive * (values < threshold[..., None])).sum(axis=-1)
    return np.where(
        true_positives[..., -1] > 0, divide_or_nan(true_negatives, weights @ ~is_positive), np.nan
    )


def compute_calibration_slope(
    y_true: ArrayLike, probabilities: ArrayLike, weights: FloatArray | None = None
) -> FloatArray:
    """Return the calibration slope: ideally 1, and below 1 if the model is overconfident."""
    logits = logit(probabilities)
    return fit_logistic_regression(
        np.column_stack([logits, np.ones(len(logits))]), y_true, weights
    )[..., 0]


def compute_calibration_intercept(
    y_true: ArrayLike, probabilities: ArrayLike, weights: FloatArray | None = None
) -> FloatArray:
    """Return the intercept at slope 1: ideally 0, and positive if probabilities are too low."""
    logits = logit(probabilities)
    return fit_logistic_regression(np.ones((len(logits), 1)), y_true, weights, offset=logits)[
        ..., 0
    ]


def fit_logistic_regression(
    design: FloatArray,
    y_true: ArrayLike,
    weights: FloatArray | None = None,
    offset: FloatArray | float = 0.0,
) -> FloatArray:
    """Return unpenalised coefficients for each row of `weights`; NaN where the fit diverges."""
    targets, weights = np.asarray(y_true, float), get_weights_or_ones(weights, len(design))
    width = design.shape[1]
    products = (design[:, :, None] * design[:, None, :]).reshape(len(design), -1)
    coefficients = np.zeros((*weights.shape[:-1], width))
    for _ in range(30):
        fitted = sigmoid(coefficients @ design.T + offset)
        hessian = ((weights * fitted * (1 - fitted)) @ products).reshape(-1, width, width)
        gradient = ((weights * (targets - fitted)) @ design).reshape(-1, width, 1)
        step = np.linalg.solve(hessian + 1e-12 * np.eye(width), gradient).reshape(
            coefficients.shape
        )
        step_size = np.abs(step).max(axis=-1, keepdims=True)
        coefficients = coefficients + step / np.maximum(step_size, 1)
        if (step_size < 1e-6).all():
            break
    return np.where(step_size < 1e-6, coefficients, np.nan)


class MalignancyPrediction(NamedTuple):
    probability: float
    trained_on: bool


def _compute_specificity_at_95(
    y_true: FloatArray, scores: FloatArray, weights: FloatArray | None
) -> FloatArray:
    return compute_specificity_at_sensitivity(y_true, scores, 0.95, weights)


AUC = "AUC"
STATISTICS: dict[str, Callable[..., FloatArray]] = {
    AUC: compute_auc,
    "Specificity at 95% sensitivity": _compute_specificity_at_95,
    "Brier score (lower is better)": compute_brier_score,
    "Calibration slope (ideally 1)": compute_calibration_slope,
}


def score_lesion(model: MalignancyModel, image: Image, geometry: Geometry) -> MalignancyPrediction:
    """Score a lesion as the window does; raise `InputError` where the window would decline."""
    result = predict(image, geometry, model=model)
    if result.malignancy is None:
        raise InputError(result.declined)
    return MalignancyPrediction(result.malignancy.probability, result.malignancy.trained_on_image)


def estimate_metrics(
    y_true: NDArray[np.bool_], scores: FloatArray, patients: StringArray
) -> Mapping[str, Estimate]:
    return {
        name: estimate_metric(statistic, patients, y_true, scores)
        for name, statistic in STATISTICS.items()
    }


def mask_unseen_patients(
    scores: list[MalignancyPrediction], patients: StringArray
) -> NDArray[np.bool_]:
    """Return a mask of the cases whose patient has no image in the model's training set."""
    return ~np.isin(patients, patients[[score.trained_on for score in scores]])


def format_estimate(metric: Estimate | None) -> str:
    if metric is None or metric.value is None or not np.isfinite(metric.value):
        return "–"
    interval = f" ({metric.low:.3f} to {metric.high:.3f})" if np.isfinite(metric.low) else ""
    return f"{metric.value:.3f}{interval}"
