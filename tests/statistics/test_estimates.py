import numpy as np
import pytest
from scipy.stats import ttest_1samp

from lobula.statistics.estimates import Bootstrap, Estimate


def get_interval_width(interval):
    return interval[1] - interval[0]


def test_mean_interval_matches_scipy():
    values = np.random.default_rng(0).gamma(2, size=60)
    estimate = Bootstrap(resample_count=4000).estimate_mean(values, range(60), "")
    expected = ttest_1samp(values, 0).confidence_interval()
    assert estimate.value == pytest.approx(values.mean())
    assert estimate.interval == pytest.approx(expected, abs=0.01)


def test_bootstrap_clusters_observations_by_patient():
    values = np.random.default_rng(0).normal(size=30)
    unrepeated = Bootstrap().estimate_mean(values, range(30), "")
    assert Bootstrap().estimate_mean(
        values.repeat(6), np.arange(30).repeat(6), ""
    ).interval == pytest.approx(unrepeated.interval)


def test_random_reader_interval_is_wider_than_fixed_reader_interval():
    rng = np.random.default_rng(0)
    reader_effects = rng.normal(size=12)
    values = reader_effects + rng.normal(0, 0.1, (50, 12))
    patients, readers = np.indices(values.shape).reshape(2, -1)
    estimate = Bootstrap().estimate_mean(values.ravel(), patients, "", readers[:, None])
    assert get_interval_width(estimate.interval) < 0.03
    assert get_interval_width(estimate.general_interval) == pytest.approx(
        2 * 2.201 * reader_effects.std(ddof=1) / 12**0.5, rel=0.1
    )


def test_undefined_estimate_has_reason():
    assert Bootstrap().estimate_mean([np.nan], [0], "No values.") == Estimate(why="No values.")
    small_sample, constant_sample = (
        Bootstrap().estimate_mean([1, 2, 3], range(3), ""),
        Bootstrap().estimate_mean([1] * 8, range(8), ""),
    )
    assert (
        small_sample.value,
        small_sample.interval,
        constant_sample.value,
        constant_sample.interval,
    ) == (2, None, 1, None)
    assert "fewer than 5 patients" in small_sample.why
    assert "does not make it certain" in constant_sample.why


def test_sparse_column_has_no_interval():
    values = np.random.default_rng(0).normal(size=(20, 2))
    values[3:, 1] = np.nan
    full, sparse = Bootstrap().estimate_column_means(values, range(20), "")
    assert full.interval
    assert (sparse.value, sparse.interval) == (pytest.approx(values[:3, 1].mean()), None)


@pytest.mark.parametrize(
    ("estimate", "text"),
    [
        (Estimate(0.9124, (0.85, 1)), "0.912 (0.850–1.000)"),
        (Estimate(-12.34, (-20, 0.01)), "−12.3 (−20.0 to 0.0)"),
        (Estimate(why="No values."), "undefined"),
    ],
)
def test_estimate_formats_value_and_interval(estimate, text):
    assert str(estimate) == text
