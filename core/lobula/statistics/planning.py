"""The numbers of cases and readers that a reader study needs. Cases are taken as independent."""

from bisect import bisect_left
from collections.abc import Sequence
from math import ceil, exp, sqrt

import numpy as np
import scipy

from lobula.errors import InputError
from lobula.statistics.intervals import Z_95
from lobula.statistics.mrmc import VarianceComponents

__all__ = [
    "assume_variance_components",
    "compute_auc_power",
    "plan_auc_cases",
    "plan_icc_cases",
    "plan_kappa_cases",
]

MIN_CASES, MAX_CASES = 10, 100_000


def plan_kappa_cases(
    kappa: float, prevalences: Sequence[float], reader_count: int, margin: float
) -> int:
    """Return the number of cases for a 95% interval of `kappa` plus or minus `margin`.

    The variance is the large-sample one under the common-correlation model, in which a reader
    names a case's latent class with probability sqrt(`kappa`) and otherwise draws from
    `prevalences`. For two readers and two classes it is Bloch and Kraemer's (1989).

    Parameters
    ----------
    kappa : float
        The expected unweighted kappa, above 0 and below 1.
    prevalences : sequence of float
        The relative frequency of each class, in any unit.
    reader_count : int
        The number of readers who rate every case, at least 2.
    margin : float
        Half the target width of the interval.

    Returns
    -------
    int
        At least 10.
    """
    _validate_plan(reader_count, kappa=kappa, margin=margin)
    frequencies = np.asarray(prevalences, float)
    if not (np.isfinite(frequencies) & (frequencies >= 0)).all() or (frequencies > 0).sum() < 2:
        raise InputError(f"prevalences must hold two positive numbers; got {list(prevalences)}.")
    frequencies = frequencies / frequencies.sum()
    identity = np.eye(len(frequencies))
    # Kappa's influence function is a U-statistic over pairs of ratings with this kernel.
    kernel = identity - (1 - kappa) * np.add.outer(frequencies, frequencies)
    rating_probabilities = sqrt(kappa) * identity + (1 - sqrt(kappa)) * frequencies
    conditional_means = rating_probabilities @ kernel
    means = np.vecdot(rating_probabilities, conditional_means)
    first_order = np.vecdot(rating_probabilities, conditional_means**2) - means**2
    second_order = np.vecdot(rating_probabilities @ kernel**2, rating_probabilities) - means**2
    pair_count = reader_count * (reader_count - 1) / 2
    within_class = (2 * (reader_count - 2) * first_order + second_order) / pair_count
    variance = frequencies @ (within_class + (means - frequencies @ means) ** 2)
    variance /= (1 - frequencies @ frequencies) ** 2
    return max(ceil(variance * (Z_95 / margin) ** 2), MIN_CASES)


def plan_icc_cases(icc: float, reader_count: int, margin: float) -> int:
    """Return the number of cases for a 95% interval of `icc` plus or minus `margin`.

    Parameters
    ----------
    icc : float
        The expected intraclass correlation, above 0 and below 1.
    reader_count : int
        The number of readers who measure every case, at least 2.
    margin : float
        Half the target width of the interval.

    Returns
    -------
    int
        At least 10.

    References
    ----------
    Bonett, Stat Med 2002;21:1331-1335.
    """
    _validate_plan(reader_count, icc=icc, margin=margin)
    spread = (1 - icc) * (1 + (reader_count - 1) * icc)
    count = 2 * (Z_95 * spread / margin) ** 2 / (reader_count * (reader_count - 1)) + 1
    return max(ceil(count + (5 * icc if reader_count == 2 and icc >= 0.7 else 0)), MIN_CASES)


def assume_variance_components(
    auc: float, prevalence: float, correlation: float = 0.6, reader_sd: float = 0.02
) -> VarianceComponents:
    """Return the variance components for one case, from assumptions in place of a pilot study.

    Parameters
    ----------
    auc : float
        A typical reader's AUC. It gives the error variance by Obuchowski's (1994) approximation.
    prevalence : float
        The fraction of malignant cases.
    correlation : float
        Between one reader's AUCs under the two conditions, over samples of cases. Two readers'
        differences are taken to have uncorrelated errors.
    reader_sd : float
        The standard deviation, among readers, of their true difference in AUC.

    Returns
    -------
    VarianceComponents
        For use with `pilot_case_count=1`.
    """
    _validate_plan(2, auc=auc, prevalence=prevalence)
    if not (0 <= correlation < 1 and 0 <= reader_sd < 1):
        raise InputError(
            "correlation and reader_sd must be at least 0 and below 1; "
            f"got {correlation} and {reader_sd}."
        )
    separation = 2 * float(scipy.special.ndtri(auc)) ** 2
    error = (
        0.0099
        * exp(-separation / 2)
        * ((5 * separation + 8) / prevalence + (separation + 8) / (1 - prevalence))
    )
    return VarianceComponents(reader_sd**2 / 2, error, correlation * error, 0.0, 0.0)


def compute_auc_power(
    difference: float,
    reader_count: int,
    case_count: int,
    components: VarianceComponents,
    pilot_case_count: int = 1,
) -> float:
    """Return the power of the Obuchowski-Rockette-Hillis test at a two-sided level of 5%.

    Parameters
    ----------
    difference : float
        The true difference in mean AUC between the two conditions.
    reader_count, case_count : int
        The size of the planned study, in which every reader reads every case both ways.
    components : VarianceComponents
        From a pilot's `MrmcAnalysis`, or from `assume_variance_components`.
    pilot_case_count : int
        The number of cases that `components` refer to. The prevalence is taken as unchanged.

    Returns
    -------
    float
        From 0.05 to 1.

    References
    ----------
    Hillis, Obuchowski and Berbaum, Acad Radiol 2011;18:129-142.
    """
    interaction, error, cov1, cov2, cov3 = components
    scale, shared = pilot_case_count / case_count, max(cov2 - cov3, 0)
    mean_square = max(max(interaction, 0) + scale * (error - cov1 - shared), 1e-12)
    denominator = mean_square + reader_count * scale * shared
    freedom = min((reader_count - 1) * (denominator / mean_square) ** 2, 1e6)
    noncentrality = min(reader_count * difference**2 / (2 * denominator), 1e4)
    critical_value = scipy.special.fdtri(1, freedom, 0.95)
    return float(1 - np.nan_to_num(scipy.special.ncfdtr(1, freedom, noncentrality, critical_value)))


def plan_auc_cases(
    difference: float,
    reader_count: int,
    components: VarianceComponents,
    pilot_case_count: int = 1,
    power: float = 0.8,
) -> int | None:
    """Return the number of cases with which `reader_count` readers reach `power`.

    See `compute_auc_power` for the parameters.

    Returns
    -------
    int or None
        At least 10; None if no number of cases suffices, because the readers vary too much.
    """
    _validate_plan(reader_count, difference=difference, power=power)
    # Power can fall again in very large samples, as the degrees of freedom do, so bracket first.
    upper = MIN_CASES

    def has_power(case_count: int) -> bool:
        arguments = difference, reader_count, case_count, components, pilot_case_count
        return compute_auc_power(*arguments) >= power

    while not has_power(upper):
        if (upper := ceil(upper * 1.2)) > MAX_CASES:
            return None
    return bisect_left(range(upper), True, lo=MIN_CASES, key=has_power)


def _validate_plan(reader_count: int, **fractions: float) -> None:
    if reader_count < 2:
        raise InputError(f"reader_count must be at least 2; got {reader_count}.")
    for name, value in fractions.items():
        if not 0 < value < 1:
            raise InputError(f"{name} must be above 0 and below 1; got {value}.")
