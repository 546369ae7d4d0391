import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import nct
from statsmodels.stats.proportion import proportion_confint

from lobula.statistics.estimates import estimate_proportion
from lobula.statistics.intervals import Transform, compute_limit_margins, compute_t_interval
from lobula.statistics.reader_estimates import estimate_pooled_agreement
from tests.statistics import simulations


@given(st.integers(1, 60), st.floats(0, 1))
def test_proportion_matches_statsmodels_wilson_interval(count, fraction):
    success_count = round(fraction * count)
    estimate = estimate_proportion(np.arange(count) < success_count, np.arange(count))
    assert estimate.counts == (success_count, count)
    expected = proportion_confint(success_count, count, method="wilson")
    assert estimate.interval == pytest.approx(expected, abs=1e-9)


def test_ten_readings_of_two_patients_count_as_two():
    estimate = estimate_proportion([1, 1, 1, 0, 0] * 2, np.repeat([0, 1], 5))
    assert str(estimate) == "0.600 [6/10] (0.132–0.937)"
    assert estimate.interval == pytest.approx(proportion_confint(1.2, 2, method="wilson"))


def test_correlation_interval_matches_fisher_z():
    """For r = 0.6 from 103 pairs, z has a standard error of 0.1: the textbook 0.46 to 0.71."""
    interval = compute_t_interval(0.6, 0.1 * (1 - 0.6**2), 102, Transform.FISHER)
    assert interval == pytest.approx((0.46, 0.71), abs=0.005)


@pytest.mark.parametrize("count", [10, 40])
def test_limit_margins_are_near_exact_noncentral_t_interval(count):
    differences = np.random.default_rng(0).normal(size=count)
    factors = nct.ppf([0.025, 0.975], count - 1, 1.96 * count**0.5) / count**0.5
    expected = np.abs(factors - 1.96) * differences.std(ddof=1)
    assert compute_limit_margins(differences, range(count)) == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("scenario", simulations.SCENARIOS, ids=lambda scenario: scenario.__name__)
def test_intervals_cover_true_value_with_twelve_patients(scenario):
    """With 120 runs the standard error is 2%; tests/benchmarks has the precise version."""
    results = simulations.measure_coverage(scenario, 12, 120)
    assert results
    assert {name: coverage for name, (coverage, _) in results.items() if coverage < 0.87} == {}


def test_kappa_of_term_in_one_patient_has_no_interval():
    ratings = np.zeros((30, 4))
    ratings[0, :2] = 1
    kappa, ac1 = estimate_pooled_agreement(simulations.BOOTSTRAP, ratings, np.arange(30), 2)
    assert (kappa.value is not None, kappa.interval, ac1.interval is not None) == (True, None, True)
    assert "outside the commonest class" in kappa.why
