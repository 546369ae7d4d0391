"""The statistics of a reader study, each with the interval that suits it.

Arrays have a row for each subject and a column for each reader, with NaN where a value is missing.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lobula.statistics.bootstrap import FloatArray, bootstrap_statistic, divide_or_nan
from lobula.statistics.estimates import (
    MIN_PATIENTS,
    TOO_FEW_PATIENTS,
    Bootstrap,
    Estimate,
    Statistic,
)
from lobula.statistics.icc import compute_limits_of_agreement, compute_reliability
from lobula.statistics.intervals import (
    Transform,
    compute_limit_margins,
    compute_sd_interval,
    compute_wilson_interval,
)
from lobula.statistics.kappa import compute_cohen_kappa, compute_gwet_ac1, compute_pooled_agreement
from lobula.statistics.roc import compute_auc, interpolate_sensitivity

Indices = NDArray[np.intp]

TOO_FEW_LESIONS = "It takes two lesions, each with a value from two readers."
_CONSTANT_VALUE = "The value never varies, so it has no ICC."
_SINGLE_CLASS = "Every rating is the same class, so agreement cannot exceed chance."
_ONE_DIAGNOSIS = "An AUC needs both benign and malignant cases."
_TOO_FEW_OF_A_CLASS = f"An AUC has no interval with fewer than {MIN_PATIENTS} patients of a class."
_TOO_FEW_OF_OTHER_CLASSES = (
    f"Kappa has no interval with fewer than {MIN_PATIENTS} patients outside the commonest class."
)
_ROC_GRID = np.linspace(0, 1, 101)


def estimate_reliability(
    bootstrap: Bootstrap,
    values: FloatArray,
    patients: Indices,
    same_readers: bool = True,
    resample_readers: bool = False,
) -> list[Estimate]:
    """Estimate the ICC and the standard error of measurement of `values`.

    The error's interval also covers the chi-square one, which is accurate for small normal samples.
    """
    if not len(values):
        return [Estimate(why=TOO_FEW_LESIONS)] * 2
    icc, error = bootstrap.estimate_statistic(
        partial(compute_reliability, values, same_readers),
        patients,
        _CONSTANT_VALUE if len(values) > 1 else TOO_FEW_LESIONS,
        resample_readers * values.shape[1],
        transform=(Transform.FISHER, Transform.LOG),
    )
    if error.value and error.interval:
        freedom = np.isfinite(values).sum() - len(values)
        error = error.widen_to(compute_sd_interval(error.value, freedom))
    return [icc, error]


def estimate_limits_of_agreement(
    bootstrap: Bootstrap, differences: FloatArray, patients: ArrayLike
) -> list[Estimate]:
    """Estimate the bias and the lower and upper limits of agreement of `differences`.

    A limit's interval covers both the MOVER interval, which is accurate for small normal samples,
    and the bootstrap's, which does not assume normality.
    """
    if not len(differences):
        return [Estimate(why=TOO_FEW_LESIONS)] * 3
    bias, lower, upper = bootstrap.estimate_statistic(
        lambda weights, _: compute_limits_of_agreement(differences, weights),
        patients,
        TOO_FEW_LESIONS,
    )
    if lower.interval and lower.value is not None and upper.value is not None:
        inward, outward = compute_limit_margins(differences, patients)
        lower = lower.widen_to((lower.value - outward, lower.value + inward))
        upper = upper.widen_to((upper.value - inward, upper.value + outward))
    return [bias, lower, upper]


def estimate_pooled_agreement(
    bootstrap: Bootstrap,
    ratings: FloatArray,
    patients: Indices,
    class_count: int,
    ordinal: bool = False,
    same_readers: bool = True,
) -> list[Estimate]:
    """Estimate the multi-reader kappa and AC1 of the class codes `ratings`."""
    class_counts = (ratings[..., None] == np.arange(class_count)).sum(axis=1)
    statistic = partial(compute_pooled_agreement, ratings, class_count, ordinal, same_readers)
    return _estimate_agreement(
        bootstrap, statistic, patients, class_counts, same_readers * ratings.shape[1]
    )


def estimate_paired_agreement(
    bootstrap: Bootstrap,
    first: Indices,
    second: Indices,
    patients: Indices,
    class_count: int,
    ordinal: bool = False,
    readers: Indices | None = None,
) -> list[Estimate]:
    """Estimate Cohen's kappa and the AC1 of the class codes `first` and `second`.

    `readers` gives each pair's reader, if the readers are to be resampled too.
    """
    patient_ids, patient_indices = np.unique(patients, return_inverse=True)
    reader_ids, reader_indices = np.unique(first * 0 if readers is None else readers, False, True)
    counts = np.zeros((len(patient_ids), len(reader_ids), class_count**2))
    np.add.at(counts, (patient_indices, reader_indices, first * class_count + second), 1)
    pooled_counts = counts.sum(axis=1)

    def compute_agreement(weights: FloatArray, reader_weights: FloatArray | None) -> FloatArray:
        if reader_weights is None:
            cells = weights @ pooled_counts
        else:
            cells = (np.tensordot(weights, counts, 1) * reader_weights[..., None]).sum(axis=1)
        confusion = cells.reshape(-1, class_count, class_count)
        return np.column_stack(
            [compute_cohen_kappa(confusion, ordinal), compute_gwet_ac1(confusion, ordinal)]
        )

    confusions = pooled_counts.reshape(-1, class_count, class_count)
    class_counts = confusions.sum(axis=1) + confusions.sum(axis=2)
    return _estimate_agreement(
        bootstrap, compute_agreement, patient_ids, class_counts, len(reader_ids)
    )


def _estimate_agreement(
    bootstrap: Bootstrap,
    statistic: Statistic,
    patients: Indices,
    class_counts: FloatArray,
    reader_count: int,
) -> list[Estimate]:
    """Estimate kappa and AC1 from observations with the `class_counts` (observations, classes).

    Only patients with a rating outside the commonest class inform kappa, so they give its degrees
    of freedom. Otherwise a term that occurs in one patient would get a narrow interval.
    """
    is_informative = class_counts.sum(axis=1) > class_counts[:, class_counts.sum(axis=0).argmax()]
    used = np.column_stack([is_informative, np.ones_like(is_informative)])
    kappa, ac1 = bootstrap.estimate_statistic(
        statistic, patients, _SINGLE_CLASS, reader_count, used, Transform.FISHER
    )
    if kappa.why == TOO_FEW_PATIENTS != ac1.why:
        kappa = replace(kappa, why=_TOO_FEW_OF_OTHER_CLASSES)
    return [kappa, ac1]


class ReaderScores(NamedTuple):
    """One reader's scores, with the index of the case that each belongs to."""

    cases: Indices
    scores: FloatArray


def estimate_aucs(
    bootstrap: Bootstrap, readers: list[ReaderScores], y_true: NDArray[np.bool_], patients: Indices
) -> list[Estimate]:
    """Estimate each reader's AUC, and last their mean.

    The rarer class limits an AUC's precision, so its patients give the degrees of freedom.
    """
    scored_cases = np.unique(np.concatenate([reader.cases for reader in readers]))
    positions = [np.searchsorted(scored_cases, reader.cases) for reader in readers]

    def compute_aucs(weights: FloatArray, reader_weights: FloatArray | None) -> FloatArray:
        aucs = np.column_stack(
            [
                compute_auc(y_true[reader.cases], reader.scores, weights[:, columns])
                for reader, columns in zip(readers, positions, strict=True)
            ]
        )
        counts = np.isfinite(aucs) * (1 if reader_weights is None else reader_weights)
        return np.c_[aucs, divide_or_nan(np.nansum(aucs * counts, axis=1), counts.sum(axis=1))]

    def mask_rarer_class(cases: Indices) -> NDArray[np.bool_]:
        by_class = cases[y_true[cases]], cases[~y_true[cases]]
        return np.isin(scored_cases, min(by_class, key=lambda c: len(np.unique(patients[c]))))

    used = [*(mask_rarer_class(reader.cases) for reader in readers), mask_rarer_class(scored_cases)]
    estimates = bootstrap.estimate_statistic(
        compute_aucs,
        patients[scored_cases],
        _ONE_DIAGNOSIS,
        len(readers),
        np.column_stack(used),
        Transform.LOGIT,
    )
    estimates = [
        replace(estimate, why=_TOO_FEW_OF_A_CLASS) if estimate.why == TOO_FEW_PATIENTS else estimate
        for estimate in estimates
    ]
    return [*(estimate.without_general_interval for estimate in estimates[:-1]), estimates[-1]]


class MeanRoc(NamedTuple):
    """The readers' mean ROC curve. `band` is (2, points), or None with too few patients."""

    false_positive_rates: FloatArray
    sensitivities: FloatArray
    band: FloatArray | None


def estimate_mean_roc(
    bootstrap: Bootstrap, readers: list[ReaderScores], y_true: NDArray[np.bool_], patients: Indices
) -> MeanRoc:
    """Average the readers' sensitivities at each false positive rate, with a pointwise 95% band.

    The band covers the bootstrap's percentiles, and Wilson's interval for all malignant readings,
    which keeps it open where every resample reaches a sensitivity of 1.
    """

    def compute_curves(weights: FloatArray) -> FloatArray:
        curves = np.stack(
            [
                interpolate_sensitivity(y_true[cases], scores, _ROC_GRID, weights[:, cases])
                for cases, scores in readers
            ]
        )
        return divide_or_nan(np.nansum(curves, axis=0), np.isfinite(curves).sum(axis=0))

    curve = compute_curves(np.ones((1, len(y_true))))[0]
    cases = np.concatenate([reader.cases for reader in readers])
    if min(len(set(patients[cases][y_true[cases] == c])) for c in (False, True)) < MIN_PATIENTS:
        return MeanRoc(_ROC_GRID, curve, None)
    draws = bootstrap_statistic(
        compute_curves, patients, resample_count=bootstrap.resample_count, seed=bootstrap.seed
    )
    low, high = np.percentile(draws[np.isfinite(draws[:, 0])], [2.5, 97.5], axis=0)
    wilson = np.array([compute_wilson_interval(p, y_true[cases].sum()) for p in curve.clip(0, 1)])
    band = np.stack([np.minimum(low, wilson[:, 0]), np.maximum(high, wilson[:, 1])])
    return MeanRoc(_ROC_GRID, curve, band)
