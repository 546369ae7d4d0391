"""Reliability of a measurement; `values` is (subjects, readers), NaN where one is missing.

The variances are half the mean squared difference between pairs of values. On a complete table
this equals the analysis of variance of Shrout and Fleiss (1979); on an incomplete one it stays
unbiased and discards nothing. A reader or subject drawn twice is not paired with its own copy.
"""

import numpy as np

from lobula.statistics.bootstrap import FloatArray, divide_or_nan, get_weights_or_ones


def compute_reliability(
    values: FloatArray,
    same_readers: bool = True,
    weights: FloatArray | None = None,
    reader_weights: FloatArray | None = None,
) -> FloatArray:
    """Return the ICC and the standard error of measurement, stacked along the last axis.

    This is ICC(2,1), the absolute agreement of a single reader, if `same_readers`; otherwise
    ICC(1,1).
    """
    w = get_weights_or_ones(weights, values.shape[0])
    v = get_weights_or_ones(reader_weights, values.shape[1])
    present = np.isfinite(values).astype(float)
    centred = np.nan_to_num(values - np.nanmedian(values))
    powers = (present, centred, centred**2)

    count, total, squares = (v @ power.T for power in powers)
    spread = np.maximum(count * squares - total**2, 0)
    self_pairs = v**2 @ present.T
    pairs = count**2 - self_pairs
    within = divide_or_nan(np.vecdot(w, spread), np.vecdot(w, pairs))

    # All pairs of values, less those of one subject, less those of one reader.
    all_count, all_total, all_squares = (np.vecdot(w, x) for x in (count, total, squares))
    between_spread = all_count * all_squares - all_total**2 - np.vecdot(w**2, spread)
    between_pairs = all_count**2 - np.vecdot(w**2, pairs)
    if same_readers:
        count, total, squares = (w @ power * v for power in powers)
        between_spread = between_spread - (count * squares - total**2).sum(axis=-1)
        between_pairs = between_pairs - (count**2).sum(axis=-1)
    else:
        between_pairs = between_pairs - np.vecdot(w**2, self_pairs)
    # Zero out the floating-point residue of an exact zero, which would become a denominator.
    between_spread = np.where(between_spread > 1e-10 * all_count * all_squares, between_spread, 0)
    icc = 1 - divide_or_nan(within, divide_or_nan(between_spread, between_pairs))
    return np.stack([icc, np.sqrt(within)], axis=-1)


def compute_limits_of_agreement(
    differences: FloatArray, weights: FloatArray | None = None
) -> FloatArray:
    """Return the Bland-Altman bias and lower and upper limits (1.96 SD), along the last axis."""
    w = get_weights_or_ones(weights, len(differences))
    count = w.sum(axis=-1)
    bias = w @ differences / count
    variance = divide_or_nan(np.maximum(w @ differences**2 - count * bias**2, 0), count - 1)
    half_width = 1.96 * np.sqrt(variance)
    return np.stack([bias, bias - half_width, bias + half_width], axis=-1)
