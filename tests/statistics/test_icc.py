import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lobula.statistics.icc import compute_limits_of_agreement, compute_reliability

# Shrout and Fleiss (1979), table 2: ICC(1,1) = 0.17, ICC(2,1) = 0.29, within mean square 6.26.
RATINGS = np.array(
    [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]], float
)


def compute_anova_icc(table):
    n, k = table.shape
    rows, columns = k * table.mean(1).var(ddof=1), n * table.mean(0).var(ddof=1)
    residuals = table - table.mean(0) - table.mean(1)[:, None] + table.mean()
    error = (residuals**2).sum() / ((n - 1) * (k - 1))
    return (rows - error) / (rows + (k - 1) * error + k * (columns - error) / n)


def test_icc_matches_shrout_fleiss_example_and_pingouin():
    assert compute_reliability(RATINGS)[0] == pytest.approx(0.28976378)
    assert compute_reliability(RATINGS, same_readers=False)[0] == pytest.approx(0.16574177)
    assert compute_reliability(RATINGS)[1] ** 2 == pytest.approx(6.26, abs=0.005)


@given(st.integers(3, 20), st.integers(2, 6), st.sampled_from([1e-6, 1, 1e6]), st.integers(0, 99))
def test_icc_of_complete_table_matches_anova(subject_count, reader_count, unit, seed):
    rng = np.random.default_rng(seed)
    table = (
        rng.normal(size=(subject_count, 1))
        + rng.normal(size=(subject_count, reader_count))
        + range(reader_count)
    )
    assert compute_reliability((table + 1000) * unit)[0] == pytest.approx(
        compute_anova_icc(table), abs=1e-8
    )


def test_icc_is_unbiased_with_missing_values():
    rng = np.random.default_rng(0)
    bias = np.array([-1, 0, 1])  # variance 1
    table = rng.normal(0, 2, (20_000, 1)) + bias + rng.normal(0, 1, (20_000, 3))
    table[rng.random(table.shape) < 0.3] = np.nan
    assert compute_reliability(table) == pytest.approx([4 / 6, np.sqrt(2)], abs=0.015)


def test_icc_does_not_pair_resampled_reader_with_own_copy():
    resampled = compute_reliability(RATINGS, reader_weights=np.array([3.0, 1, 0, 0]))
    assert resampled == pytest.approx(compute_reliability(RATINGS[:, :2]))


def test_constant_table_has_nan_icc_and_zero_error():
    icc, error = compute_reliability(np.full((5, 3), 0.1))
    assert np.isnan(icc)
    assert error == 0


def test_limits_of_agreement_match_bland_altman_example():
    wright = [494, 395, 516, 434, 476, 557, 413, 442, 650, 433, 417, 656, 267, 478, 178, 423, 427]
    mini = [512, 430, 520, 428, 500, 600, 364, 380, 658, 445, 432, 626, 260, 477, 259, 350, 451]
    bias, low, high = compute_limits_of_agreement(np.subtract(wright, mini).astype(float))
    assert bias == pytest.approx(-2.1, abs=0.05)
    assert (high - low) / 2 / 1.96 == pytest.approx(38.8, abs=0.05)
