import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.metrics import brier_score_loss, roc_curve

from lobula.training.evaluation import metrics

RNG = np.random.default_rng(0)
LOGITS = RNG.normal(0, 2, 400)
Y_TRUE = RNG.random(400) < 1 / (1 + np.exp(-0.6 * LOGITS - 0.4))
PROBABILITIES = 1 / (1 + np.exp(-LOGITS))


def test_brier_and_specificity_match_scikit_learn():
    weights = RNG.integers(1, 4, 400).astype(float)
    expected = brier_score_loss(Y_TRUE, PROBABILITIES, sample_weight=weights)
    assert metrics.compute_brier_score(Y_TRUE, PROBABILITIES, weights) == pytest.approx(expected)
    false_positive_rates, true_positive_rates, _ = roc_curve(
        Y_TRUE, PROBABILITIES, sample_weight=weights, drop_intermediate=False
    )
    specificity = metrics.compute_specificity_at_sensitivity(Y_TRUE, PROBABILITIES, 0.98, weights)
    assert specificity == pytest.approx(1 - false_positive_rates[true_positive_rates >= 0.98].min())


def test_calibration_matches_statsmodels():
    family = sm.families.Binomial()
    slope = sm.GLM(Y_TRUE, sm.add_constant(LOGITS), family).fit().params[1]
    intercept = sm.GLM(Y_TRUE, np.ones(400), family, offset=LOGITS).fit().params[0]
    assert metrics.compute_calibration_slope(Y_TRUE, PROBABILITIES) == pytest.approx(
        slope, abs=1e-5
    )
    assert metrics.compute_calibration_intercept(Y_TRUE, PROBABILITIES) == pytest.approx(
        intercept, abs=1e-5
    )


def test_calibration_slope_is_nan_for_separated_classes():
    assert np.isnan(metrics.compute_calibration_slope(LOGITS > 0, PROBABILITIES))


def test_duplicated_patient_images_do_not_narrow_interval():
    once = metrics.estimate_metric(metrics.compute_weighted_mean, np.arange(400), LOGITS)
    assert once.high - once.low == pytest.approx(2 * 1.96 * LOGITS.std() / 20, rel=0.1)
    assert metrics.estimate_metric(
        metrics.compute_weighted_mean, np.arange(400).repeat(3), LOGITS.repeat(3)
    ).to_tuple() == pytest.approx(once.to_tuple())
