"""Obuchowski-Rockette-Hillis analysis of readers' AUCs under two conditions.

References: Obuchowski and Rockette, Commun Stat Simul Comput 1995;24:285-308; Hillis, Stat Med
2007;26:596-619. The covariances come from a jackknife over patients.
"""

from dataclasses import dataclass
from math import inf, isfinite, nan, sqrt
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from lobula.statistics.bootstrap import FloatArray, divide_or_nan
from lobula.statistics.intervals import Interval, Transform, compute_t_interval

__all__ = ["Inference", "MrmcAnalysis", "VarianceComponents", "analyze_mrmc"]


class Inference(NamedTuple):
    """A value with its standard error and degrees of freedom, which give a t interval and test."""

    value: float
    standard_error: float
    degrees_of_freedom: float
    transform: Transform = Transform.IDENTITY

    @property
    def interval(self) -> Interval | None:
        """The 95% interval; None if the standard error is zero or undefined."""
        return compute_t_interval(*self) if self.standard_error > 1e-12 else None

    @property
    def p_value(self) -> float | None:
        """The two-sided p value for a true value of zero; None without an interval."""
        if self.interval is None:
            return None
        statistic = -abs(self.value) / self.standard_error
        return float(2 * scipy.special.stdtr(self.degrees_of_freedom, statistic))


class VarianceComponents(NamedTuple):
    """The parameters of the Obuchowski-Rockette model, in squared units of AUC.

    Attributes
    ----------
    interaction : float
        The variance of the condition-by-reader interaction. Its estimate can be negative.
    error : float
        The variance of one reader's AUC over samples of cases.
    cov1, cov2, cov3 : float
        The error covariances: one reader under both conditions, two readers under one, and two
        readers under different conditions.
    """

    interaction: float
    error: float
    cov1: float
    cov2: float
    cov3: float


@dataclass(frozen=True, eq=False)
class MrmcAnalysis:
    """A multi-reader multi-case comparison. Differences are the second condition minus the first.

    Attributes
    ----------
    aucs : ndarray
        The empirical AUCs, of shape (2, readers).
    covariance : ndarray
        Their covariance over samples of patients, of shape (2, readers, 2, readers).
    """

    aucs: FloatArray
    covariance: FloatArray

    @property
    def reader_count(self) -> int:
        return int(self.aucs.shape[1])

    @property
    def components(self) -> VarianceComponents:
        """The variance components; those that involve two readers are NaN with one."""
        same_condition = np.eye(2, dtype=bool)[:, None, :, None]
        same_reader = np.eye(self.reader_count, dtype=bool)[None, :, None, :]
        error, cov1, cov2, cov3 = (
            float(divide_or_nan(self.covariance[mask].sum(), mask.sum()))
            for reader_mask in (same_reader, ~same_reader)
            for mask in (reader_mask & same_condition, reader_mask & ~same_condition)
        )
        interaction = self._interaction_mean_square - error + cov1 + max(cov2 - cov3, 0)
        return VarianceComponents(interaction, error, cov1, cov2, cov3)

    @property
    def difference(self) -> Inference:
        """The difference in mean AUC, with readers and cases both random."""
        components = self.components
        return self._infer_random_readers(
            self.aucs[1] - self.aucs[0], 2 * (components.cov2 - components.cov3)
        )

    @property
    def fixed_reader_difference(self) -> Inference:
        """The difference in mean AUC of these readers, with only the cases random."""
        _, error, cov1, cov2, cov3 = self.components
        count = self.reader_count
        shared = (count - 1) * max(cov2 - cov3, 0) if count > 1 else 0
        variance = max(2 * (error - cov1 + shared) / count, 0)
        return Inference(float((self.aucs[1] - self.aucs[0]).mean()), sqrt(variance), inf)

    def infer_mean_auc(self, condition: int) -> Inference:
        """Return the mean AUC under `condition` (0 or 1), with readers and cases both random."""
        block = self.covariance[condition, :, condition]
        cov2 = divide_or_nan(block.sum() - block.trace(), block.size - len(block))
        inference = self._infer_random_readers(self.aucs[condition], float(cov2))
        return inference._replace(transform=Transform.LOGIT)

    def infer_reader_auc(self, condition: int, reader: int) -> Inference:
        """Return the AUC of the reader with index `reader` under `condition`."""
        standard_error = sqrt(self.covariance[condition, reader, condition, reader])
        return Inference(float(self.aucs[condition, reader]), standard_error, inf, Transform.LOGIT)

    def infer_reader_difference(self, reader: int) -> Inference:
        """Return the difference in the AUC of the reader with index `reader`."""
        block = self.covariance[:, reader, :, reader]
        variance = max(block.trace() - 2 * block[0, 1], 0)
        return Inference(float(self.aucs[1, reader] - self.aucs[0, reader]), sqrt(variance), inf)

    @property
    def _interaction_mean_square(self) -> float:
        differences = self.aucs[1] - self.aucs[0]
        return float(differences.var(ddof=1) / 2) if len(differences) > 1 else nan

    def _infer_random_readers(self, values: FloatArray, covariance: float) -> Inference:
        """Return the mean of the readers' `values`, whose errors have a common `covariance`."""
        count = self.reader_count
        if count < 2 or not isfinite(covariance):
            return Inference(float(values.mean()), nan, nan)
        mean_square = float(values.var(ddof=1))
        denominator = mean_square + count * max(covariance, 0)
        freedom = (count - 1) * (denominator / mean_square) ** 2 if mean_square > 1e-30 else inf
        return Inference(float(values.mean()), sqrt(denominator / count), freedom)


def analyze_mrmc(
    scores: ArrayLike, y_true: ArrayLike, patients: ArrayLike | None = None
) -> MrmcAnalysis:
    """Compare readers' AUCs under two conditions by the Obuchowski-Rockette-Hillis method.

    Parameters
    ----------
    scores : array_like
        Of shape (2, readers, cases); higher is more suspicious, and NaN is unread.
    y_true : array_like of bool
        Whether each case is malignant.
    patients : array_like, optional
        Each case's patient. By default each case is its own.

    Returns
    -------
    MrmcAnalysis
        Its standard errors are NaN unless every reader has two patients of each class.
    """
    ratings, is_positive = np.asarray(scores, float), np.asarray(y_true, bool)
    patient_ids = np.arange(len(is_positive)) if patients is None else np.asarray(patients)
    patient_indices = np.unique(patient_ids, return_inverse=True)[1]
    aucs, jackknife = zip(
        *(
            _jackknife_auc(row, is_positive, patient_indices)
            for row in ratings.reshape(-1, len(is_positive))
        ),
        strict=True,
    )
    deviations = np.array(jackknife) - np.mean(jackknife, axis=1, keepdims=True)
    covariance = deviations @ deviations.T * (1 - 1 / deviations.shape[1])
    shape = ratings.shape[:2]
    return MrmcAnalysis(np.reshape(aucs, shape), covariance.reshape(*shape, *shape))


def _jackknife_auc(
    scores: FloatArray, is_positive: NDArray[np.bool_], patients: NDArray[np.intp]
) -> tuple[float, FloatArray]:
    """Return the AUC, and the AUC without each patient."""
    patient_count, is_read = int(patients.max()) + 1, np.isfinite(scores)
    positive, negative = is_read & is_positive, is_read & ~is_positive
    positive_wins = _count_lower_scores(scores[positive], scores[negative])
    negative_losses = positive.sum() - _count_lower_scores(scores[negative], scores[positive])
    positive_counts, negative_counts = (
        np.bincount(patients[mask], minlength=patient_count) for mask in (positive, negative)
    )
    removed_wins = np.zeros(patient_count)
    np.add.at(removed_wins, patients[positive], positive_wins)
    np.add.at(removed_wins, patients[negative], negative_losses)
    # A pair within one patient is in both sums.
    for patient in np.flatnonzero(positive_counts * negative_counts):
        own_scores = (scores[mask & (patients == patient)] for mask in (positive, negative))
        removed_wins[patient] -= _count_lower_scores(*own_scores).sum()
    pair_counts = (positive.sum() - positive_counts) * (negative.sum() - negative_counts)
    return (
        float(divide_or_nan(positive_wins.sum(), positive.sum() * negative.sum())),
        divide_or_nan(positive_wins.sum() - removed_wins, pair_counts),
    )


def _count_lower_scores(scores: FloatArray, others: FloatArray) -> FloatArray:
    """Return how many of `others` lie below each of `scores`, with ties counting half."""
    ordered = np.sort(others)
    return (ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")) / 2
