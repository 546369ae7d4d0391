"""Confidence intervals in closed form. All are two-sided, at 95%."""

from enum import Enum
from math import atanh, exp, log, sqrt, tanh

import numpy as np
import scipy
from numpy.typing import ArrayLike

Interval = tuple[float, float]

Z_95 = 1.959963984540054
_MAX_EXPONENT = 50.0


class Transform(Enum):
    """The scale on which an interval is symmetric. It keeps the interval in the valid range."""

    IDENTITY = "identity"
    LOG = "log"  # distances and standard deviations
    LOGIT = "logit"  # overlaps and AUCs
    FISHER = "Fisher's z"  # ICCs and kappas


def get_t_quantile(degrees_of_freedom: float) -> float:
    """Return the 97.5th percentile of Student's t distribution."""
    return float(scipy.special.stdtrit(degrees_of_freedom, 0.975))


def compute_t_interval(
    value: float,
    standard_error: float,
    degrees_of_freedom: float,
    transform: Transform = Transform.IDENTITY,
) -> Interval:
    """Return the t interval of `value` on the scale of `transform`, by the delta method.

    A `value` outside the open domain of `transform` gets an untransformed interval.
    """
    margin = get_t_quantile(degrees_of_freedom) * standard_error
    if transform is Transform.LOG and value > 0:
        factor = exp(min(margin / value, _MAX_EXPONENT))
        return value / factor, value * factor
    if transform is Transform.LOGIT and 0 < value < 1:
        centre, margin = log(value / (1 - value)), margin / (value * (1 - value))
        return (1 + tanh((centre - margin) / 2)) / 2, (1 + tanh((centre + margin) / 2)) / 2
    if transform is Transform.FISHER and -1 < value < 1:
        margin /= 1 - value**2
        return tanh(atanh(value) - margin), tanh(atanh(value) + margin)
    return value - margin, value + margin


def compute_wilson_interval(proportion: float, sample_size: float) -> Interval:
    """Return Wilson's score interval (JASA 1927;22:209-212) of `proportion`."""
    ratio = Z_95**2 / sample_size
    centre = proportion + ratio / 2
    margin = sqrt(ratio * (proportion * (1 - proportion) + ratio / 4))
    low, high = (centre - margin) / (1 + ratio), (centre + margin) / (1 + ratio)
    return 0.0 if proportion == 0 else low, 1.0 if proportion == 1 else high


def compute_effective_sample_size(
    is_success: ArrayLike, patients: ArrayLike, weights: ArrayLike = 1.0
) -> float:
    """Return the number of independent observations that would give the proportion's variance.

    This is Korn and Graubard's (1998) size with its correction for few clusters, limited to
    between the number of patients and the number of observations.
    """
    successes = np.asarray(is_success, float)
    patient_indices = np.unique(np.asarray(patients), return_inverse=True)[1]
    patient_count = int(patient_indices.max()) + 1
    fractions = np.broadcast_to(np.asarray(weights, float), successes.shape)
    fractions = fractions / fractions.sum()
    proportion = float(fractions @ successes)
    if patient_count in (1, len(successes)) or successes.min() == successes.max():
        return patient_count
    residuals = np.bincount(patient_indices, fractions * (successes - proportion))
    variance = float(residuals @ residuals) * patient_count / (patient_count - 1)
    size = min(proportion * (1 - proportion) / max(variance, 1e-300), len(successes))
    return float(max(size * (Z_95 / get_t_quantile(patient_count - 1)) ** 2, patient_count))


def compute_sd_interval(sd: float, degrees_of_freedom: float) -> Interval:
    """Return the chi-square interval of the standard deviation `sd` of normal values."""
    low, high = sd * np.sqrt(
        degrees_of_freedom / scipy.special.chdtri(degrees_of_freedom, [0.025, 0.975])
    )
    return float(low), float(high)


def compute_limit_margins(differences: ArrayLike, patients: ArrayLike) -> tuple[float, float]:
    """Return the inward and outward margins of the interval of a limit of agreement.

    This is the MOVER method for several normal `differences` per patient (Zou, Stat Methods Med
    Res 2013;22:630-642). It needs two patients.
    """
    values = np.asarray(differences, float)
    _, indices, counts = np.unique(np.asarray(patients), return_inverse=True, return_counts=True)
    means = np.bincount(indices, values) / counts
    components = [(float(means.var(ddof=1)), len(counts) - 1)]
    if within_count := len(values) - len(counts):
        within_variance = ((values - means[indices]) ** 2).sum() / within_count
        components.append(((1 - np.mean(1 / counts)) * within_variance, within_count))
    variance = sum(component for component, _ in components)
    deviations = [np.square(compute_sd_interval(sqrt(v), df)) - v for v, df in components]
    below, above = np.linalg.norm(deviations, axis=0)
    sd_margins = np.sqrt([variance - below, variance + above]) - sqrt(variance)
    inward, outward = Z_95 * np.sqrt(components[0][0] / len(counts) + sd_margins**2)
    return float(inward), float(outward)
