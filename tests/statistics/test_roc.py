import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from lobula.statistics.bootstrap import bootstrap_statistic, compute_percentile_interval
from lobula.statistics.roc import compute_auc, compute_classification_metrics, compute_roc_curve

# Hanley and McNeil (1982), table 1: area 0.893, standard error 0.032.
Y_TRUE = np.repeat([False, True], [58, 51])
RATINGS = np.r_[np.repeat(range(5), [33, 6, 6, 11, 2]), np.repeat(range(5), [3, 2, 2, 11, 33])]


def test_auc_matches_hanley_mcneil_example():
    assert compute_auc(Y_TRUE, RATINGS) == pytest.approx(0.893, abs=0.0005)
    draws = bootstrap_statistic(lambda weights: compute_auc(Y_TRUE, RATINGS, weights), range(109))
    assert draws.std() == pytest.approx(0.032, abs=0.003)


@given(st.integers(0, 999))
def test_weighted_auc_and_curve_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    y_true, scores, weights = np.arange(40) % 3 == 0, rng.integers(6, size=40), rng.random(40)
    expected = metrics.roc_auc_score(y_true, scores, sample_weight=weights)
    assert compute_auc(y_true, scores, weights) == pytest.approx(expected)
    curve = metrics.roc_curve(y_true, scores, drop_intermediate=False)[:2]
    np.testing.assert_allclose(compute_roc_curve(y_true, scores), curve)


def test_classification_metrics_match_counts():
    assert compute_classification_metrics(Y_TRUE, RATINGS >= 3) == pytest.approx(
        {
            "accuracy": 89 / 109,
            "sensitivity": 44 / 51,
            "specificity": 45 / 58,
            "ppv": 44 / 57,
            "npv": 45 / 52,
        }
    )


def test_duplicated_patient_images_do_not_narrow_interval():
    def compute_interval(copies):
        y_true, scores, patients = (np.repeat(x, copies) for x in (Y_TRUE, RATINGS, range(109)))
        return compute_percentile_interval(
            bootstrap_statistic(lambda w: compute_auc(y_true, scores, w), patients)
        )

    assert compute_interval(4) == pytest.approx(compute_interval(1))
