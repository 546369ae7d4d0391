"""Point estimates with confidence intervals, or the reason they are undefined."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import floor, isfinite, log10, nan, sqrt

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from lobula.statistics.bootstrap import (
    RESAMPLE_COUNT,
    SEED,
    FloatArray,
    bootstrap_statistic,
    divide_or_nan,
    draw_counts,
)
from lobula.statistics.intervals import (
    Interval,
    Transform,
    compute_effective_sample_size,
    compute_t_interval,
    compute_wilson_interval,
)

__all__ = ["Estimate"]

# Takes the observations' weights and the readers' weights, with a row for each resample.
Statistic = Callable[[FloatArray, FloatArray | None], FloatArray]

# Smaller samples have too few distinct resamples for a meaningful interval.
MIN_PATIENTS = 5
MIN_READERS = 3

TOO_FEW_PATIENTS = f"No interval with fewer than {MIN_PATIENTS} patients."
_MOSTLY_UNDEFINED = "No interval where the statistic is undefined in most resamples."
_ZERO_VARIANCE = (
    "No interval where the resamples all give one value, which does not make it certain."
)


@dataclass(frozen=True)
class Estimate:
    """A point estimate with 95% confidence intervals.

    Attributes
    ----------
    value : float or None
        The statistic, in its own unit; None if it is undefined.
    interval : (float, float) or None
        The fixed-reader interval, from resampling patients. It applies to these readers.
    general_interval : (float, float) or None
        The random-reader interval, from resampling patients and readers. It applies to
        readers in general.
    why : str
        The reason for a missing value or interval; otherwise empty.
    counts : (int, int) or None
        For a proportion, its numerator and denominator.

    References
    ----------
    Efron and Tibshirani, An Introduction to the Bootstrap, 1993.
    """

    value: float | None = None
    interval: Interval | None = None
    general_interval: Interval | None = None
    why: str = ""
    counts: tuple[int, int] | None = None

    @property
    def low(self) -> float:
        """The lower end of `interval`; NaN without one."""
        return self.interval[0] if self.interval else nan

    @property
    def high(self) -> float:
        """The upper end of `interval`; NaN without one."""
        return self.interval[1] if self.interval else nan

    def to_tuple(self) -> tuple[float, float, float]:
        """Return `value`, `low` and `high`, with NaN for those that are undefined."""
        return nan if self.value is None else self.value, self.low, self.high

    def __str__(self) -> str:
        return self.format_value()

    def format_value(self, magnitude: float | None = None) -> str:
        """Format the value and interval, with the decimals suited to `magnitude`."""
        if self.value is None:
            return "undefined"
        number = format_number(self.value, magnitude or abs(self.value))
        if self.counts:
            number += " [{}/{}]".format(*self.counts)
        return (
            f"{number} ({self.format_interval(self.interval, magnitude)})"
            if self.interval
            else number
        )

    def format_interval(self, interval: Interval | None, magnitude: float | None = None) -> str:
        if interval is None:
            return ""
        low, high = (format_number(end, magnitude or abs(self.value or 0)) for end in interval)
        return f"{low} to {high}" if interval[0] < 0 else f"{low}–{high}"

    @property
    def without_general_interval(self) -> "Estimate":
        """A copy without the random-reader interval, for a single reader's metric."""
        return replace(self, general_interval=None)

    def widen_to(self, interval: Interval) -> "Estimate":
        """Return a copy whose intervals, where it has them, also cover `interval`."""
        fixed, general = (
            ends and (min(ends[0], interval[0]), max(ends[1], interval[1]))
            for ends in (self.interval, self.general_interval)
        )
        return replace(self, interval=fixed, general_interval=general)

    def scale_by(self, factor: float) -> "Estimate":
        """Return a copy multiplied by the positive `factor`."""
        fixed, general = (
            ends and (factor * ends[0], factor * ends[1])
            for ends in (self.interval, self.general_interval)
        )
        return Estimate(self.value and factor * self.value, fixed, general, self.why)


def estimate_proportion(
    is_success: ArrayLike, patients: ArrayLike, reason: str = "", weights: ArrayLike = 1.0
) -> Estimate:
    """Estimate the weighted fraction of `is_success`, with Wilson's interval.

    If a patient has several observations, the interval uses the effective sample size. `reason`
    explains an empty sample.
    """
    successes = np.asarray(is_success, bool)
    if not len(successes):
        return Estimate(why=reason)
    fractions = np.broadcast_to(np.asarray(weights, float), successes.shape)
    proportion = float(np.average(successes, weights=fractions))
    sample_size = compute_effective_sample_size(successes, patients, fractions)
    counts = (int(successes.sum()), len(successes)) if np.ptp(fractions) == 0 else None
    return Estimate(proportion, compute_wilson_interval(proportion, sample_size), counts=counts)


def format_number(value: float, magnitude: float) -> str:
    """Format `value` with three decimals up to a `magnitude` of 1, and fewer above it."""
    if not isfinite(value):
        return ""
    decimals = 3 if magnitude <= 1 else max(2 - floor(log10(magnitude)), 0)
    return f"{value:z.{decimals}f}".replace("-", "−")


@dataclass(frozen=True)
class Bootstrap:
    """Builds t intervals from the standard error over resamples of patients, and of readers."""

    seed: int = SEED
    resample_count: int = RESAMPLE_COUNT

    def estimate_statistic(
        self,
        statistic: Statistic,
        patients: ArrayLike,
        reason: str | Sequence[str],
        reader_count: int = 0,
        used: NDArray[np.bool_] | None = None,
        transform: Transform | Sequence[Transform] = Transform.IDENTITY,
    ) -> list[Estimate]:
        """Return an estimate for each value along the last axis of `statistic`.

        `reason` explains the values that are NaN. `reader_count` is the number of readers to
        resample, if the statistic pools over them. `used` (observations, values) marks the
        observations that each value depends on. Its patients give the degrees of freedom.
        `reason` and `transform` apply to all values, or list one for each.
        """
        patient_ids, patient_indices = np.unique(np.asarray(patients), return_inverse=True)
        values = statistic(np.ones((1, len(patient_indices))), None).reshape(-1)
        reasons = [reason] * len(values) if isinstance(reason, str) else reason
        transforms = [transform] * len(values) if isinstance(transform, Transform) else transform
        patient_counts = np.full(len(values), len(patient_ids))
        if used is not None:
            is_patient_used = np.zeros((len(patient_ids), len(values)), bool)
            np.logical_or.at(is_patient_used, patient_indices, used)
            patient_counts = is_patient_used.sum(axis=0)
        fixed_reader_draws = random_reader_draws = np.full((1, len(values)), np.nan)
        if (np.isfinite(values) & (patient_counts >= MIN_PATIENTS)).any():
            options = {"resample_count": self.resample_count, "seed": self.seed}
            fixed_reader_draws = bootstrap_statistic(
                lambda weights: statistic(weights, None), patient_indices, **options
            )
            if reader_count >= MIN_READERS:
                reader_weights = draw_counts(
                    reader_count, self.resample_count, self.seed + 1
                ).astype(float)
                random_reader_draws = bootstrap_statistic(
                    statistic, patient_indices, reader_weights, **options
                )
        fixed_reader_draws, random_reader_draws = (
            draws.reshape(len(draws), -1).T for draws in (fixed_reader_draws, random_reader_draws)
        )
        return [
            _build_estimate(
                values[n],
                reasons[n],
                patient_counts[n],
                fixed_reader_draws[n],
                random_reader_draws[n],
                reader_count,
                transforms[n],
            )
            for n in range(len(values))
        ]

    def estimate_column_means(
        self,
        values: FloatArray,
        patients: ArrayLike,
        reason: str,
        transform: Transform = Transform.IDENTITY,
    ) -> list[Estimate]:
        """Estimate the mean of the finite `values` (observations, columns) in each column."""
        used = np.isfinite(values)
        if not used.any():
            return [Estimate(why=reason)] * values.shape[1]
        sums, sizes = np.where(used, values, 0), used.astype(float)
        return self.estimate_statistic(
            lambda w, _: divide_or_nan(w @ sums, w @ sizes), patients, reason, 0, used, transform
        )

    def estimate_mean(
        self,
        values: ArrayLike,
        patients: ArrayLike,
        reason: str,
        readers: ArrayLike | None = None,
        transform: Transform = Transform.IDENTITY,
    ) -> Estimate:
        """Estimate the mean of the finite `values`.

        `readers`, of shape (values, 1 or 2), holds the reader indices of each value.
        """
        numbers = np.asarray(values, float)
        is_finite = np.isfinite(numbers)
        if not is_finite.any():
            return Estimate(why=reason)
        patient_ids, patient_indices = np.unique(
            np.asarray(patients)[is_finite], return_inverse=True
        )
        reader_indices = (
            np.zeros((is_finite.sum(), 1), int)
            if readers is None
            else np.asarray(readers)[is_finite]
        )
        reader_indices = (np.cumsum(np.bincount(reader_indices.ravel()) > 0) - 1)[reader_indices]
        reader_count = int(reader_indices.max()) + 1
        _, first_indices, group_indices = np.unique(
            reader_indices[:, 0] * reader_count + reader_indices[:, -1], True, True
        )
        sums, sizes = (
            _sum_by_cell(x, patient_indices, group_indices)
            for x in (numbers[is_finite], np.ones(len(group_indices)))
        )
        all_sums, all_sizes = sums.sum(axis=1), sizes.sum(axis=1)

        def compute_mean(weights: FloatArray, reader_weights: FloatArray | None) -> FloatArray:
            if reader_weights is None:
                return divide_or_nan(weights @ all_sums, weights @ all_sizes)
            group_weights = reader_weights[:, reader_indices[first_indices]].prod(axis=-1)
            return divide_or_nan(
                np.vecdot(weights @ sums, group_weights), np.vecdot(weights @ sizes, group_weights)
            )

        return self.estimate_statistic(
            compute_mean, patient_ids, reason, reader_count, transform=transform
        )[0]


def _sum_by_cell(values: FloatArray, rows: ArrayLike, columns: ArrayLike) -> FloatArray:
    totals = scipy.sparse.coo_array((values, (rows, columns))).tocsr()
    return totals.toarray() if totals.nnz > 0.05 * np.prod(totals.shape) else totals


def _build_estimate(
    value: float,
    reason: str,
    patient_count: int,
    fixed_reader_draws: FloatArray,
    random_reader_draws: FloatArray,
    reader_count: int,
    transform: Transform,
) -> Estimate:
    if not isfinite(value):
        return Estimate(why=reason)
    if patient_count < MIN_PATIENTS:
        return Estimate(float(value), why=TOO_FEW_PATIENTS)
    fixed_variance = _compute_draw_variance(fixed_reader_draws, value, transform)
    if not isfinite(fixed_variance):
        return Estimate(float(value), why=_MOSTLY_UNDEFINED)
    # A zero-width interval would claim certainty: 8 of 8 equal values resample to one value.
    if sqrt(fixed_variance) <= 1e-9 * max(abs(value), 1):
        return Estimate(float(value), why=_ZERO_VARIANCE)
    # The bootstrap underestimates a variance by the factor (n - 1) / n, for patients and readers.
    patient_variance = fixed_variance * patient_count / (patient_count - 1)
    interval = compute_t_interval(
        float(value), sqrt(patient_variance), patient_count - 1, transform
    )
    total_variance = _compute_draw_variance(random_reader_draws, value, transform)
    if not isfinite(total_variance):
        return Estimate(float(value), interval)
    reader_variance = max(total_variance - fixed_variance, 0) * reader_count / (reader_count - 1)
    variance = patient_variance + reader_variance
    satterthwaite_freedom = variance**2 / (
        patient_variance**2 / (patient_count - 1) + reader_variance**2 / (reader_count - 1)
    )
    general = compute_t_interval(float(value), sqrt(variance), satterthwaite_freedom, transform)
    return Estimate(float(value), interval, general).widen_to(interval)


def _compute_draw_variance(draws: FloatArray, value: float, transform: Transform) -> float:
    """Return the variance of the finite `draws`; NaN if fewer than half are finite.

    A correlation's is measured on Fisher's z scale where possible and mapped back at `value`,
    because a few low draws would dominate it near 1.
    """
    finite_draws = draws[np.isfinite(draws)]
    if 2 * len(finite_draws) < len(draws):
        return nan
    if transform is Transform.FISHER and max(np.abs(finite_draws).max(), abs(value)) < 1 - 1e-9:
        return float(np.arctanh(finite_draws).var() * (1 - value**2) ** 2)
    return float(finite_draws.var())
