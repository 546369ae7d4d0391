"""The cluster bootstrap over patients.

A resample is a row of weights: how many times each observation's patient was drawn. A statistic
takes a stack of such rows and returns one value per row, so all resamples cost a few matrix
products.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

FloatArray = NDArray[np.float64]

RESAMPLE_COUNT = 1000
SEED = 0
# Weights are processed in blocks of about this many values, which fit in the CPU cache.
_BLOCK_SIZE = 50_000


@lru_cache(maxsize=8)
def draw_counts(unit_count: int, resample_count: int, seed: int) -> NDArray[np.uint8]:
    """Return how often each unit is drawn with replacement, shape (resample_count, unit_count)."""
    rng = np.random.default_rng(seed)
    counts = np.array(
        [
            np.bincount(rng.integers(unit_count, size=unit_count), minlength=unit_count)
            for _ in range(resample_count)
        ],
        np.uint8,
    )
    counts.flags.writeable = False
    return counts


def bootstrap_statistic(
    statistic: Callable[..., FloatArray],
    patients: ArrayLike,
    *resample_arguments: FloatArray,
    resample_count: int = RESAMPLE_COUNT,
    seed: int = SEED,
) -> FloatArray:
    """Evaluate `statistic(weights, *resample_arguments)` for every resample of `patients`.

    Each of `resample_arguments` has one row per resample.
    """
    patient_ids, patient_indices = np.unique(np.asarray(patients), return_inverse=True)
    counts = draw_counts(len(patient_ids), resample_count, seed)
    step = max(8, _BLOCK_SIZE // len(patient_indices))
    blocks = [slice(start, start + step) for start in range(0, resample_count, step)]
    return np.concatenate(
        [
            statistic(
                counts[block][:, patient_indices].astype(float),
                *(x[block] for x in resample_arguments),
            )
            for block in blocks
        ]
    )


def compute_percentile_interval(values: FloatArray) -> tuple[float, float]:
    """Return the central 95% of the finite `values`; NaN if fewer than half are finite."""
    finite_values = values[np.isfinite(values)]
    if 2 * len(finite_values) < len(values):
        return np.nan, np.nan
    low, high = np.percentile(finite_values, [2.5, 97.5])
    return float(low), float(high)


def divide_or_nan(numerator: ArrayLike, denominator: ArrayLike) -> FloatArray:
    """Return `numerator / denominator`, with NaN where the denominator is not positive."""
    numerators, denominators = np.broadcast_arrays(
        np.asarray(numerator, float), np.asarray(denominator, float)
    )
    return np.divide(
        numerators, denominators, out=np.full(numerators.shape, np.nan), where=denominators > 0
    )


def get_weights_or_ones(weights: FloatArray | None, count: int) -> FloatArray:
    return np.ones(count) if weights is None else weights
