import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from lobula.training.chen.classifiers import (
    GIGER_LDA,
    NSPD_CANDIDATES,
    OTHER_FEATURES,
    PROPOSED,
    find_most_accurate_threshold,
    fit_classifier,
    select_features,
)
from lobula.training.chen.logistic import RIDGE, compute_held_out_logits


@pytest.mark.parametrize("separation", [0, 1, 8])
@pytest.mark.parametrize("fold_count", [4, 30])
def test_held_out_logits_match_scikit_learn_refits(separation, fold_count):
    y_true, folds = np.arange(30) % 3 == 0, np.arange(30) % fold_count
    features = np.random.default_rng(fold_count).normal(size=(30, 3)) + separation * y_true[:, None]
    expected, scaled = np.zeros(30), scale(features)
    for fold in range(fold_count):
        fitted = LogisticRegression(C=1 / RIDGE, solver="newton-cholesky", tol=1e-10)
        fitted.fit(scaled[folds != fold], y_true[folds != fold])
        expected[folds == fold] = fitted.decision_function(scaled[folds == fold])
    assert compute_held_out_logits(features, y_true, folds) == pytest.approx(expected, abs=1e-3)
    assert (
        (compute_held_out_logits(features, y_true, folds, signs_only=True) > 0) == (expected > 0)
    ).all()


@pytest.fixture
def separable_table():
    """Return a table whose classes only `nspd_30` and `ens` together separate, and its labels."""
    rng = np.random.default_rng(1)
    table = {name: rng.normal(size=300) for name in (*NSPD_CANDIDATES, *OTHER_FEATURES)}
    margin = 2 * table["nspd_30"] + table["ens"]
    table = {name: column[np.abs(margin) > 0.3] for name, column in table.items()}
    return table, margin[np.abs(margin) > 0.3] > 0


def test_selection_returns_only_informative_features(separable_table):
    table, y_true = separable_table
    folds = np.arange(len(y_true))
    assert select_features(table, y_true, folds, NSPD_CANDIDATES, OTHER_FEATURES) == (
        "nspd_30",
        "ens",
    )


def test_network_has_two_hidden_units_and_separates_classes(separable_table):
    table, y_true = separable_table
    classifier = fit_classifier(PROPOSED, table, y_true, np.arange(len(y_true)) % 5)
    assert classifier.network.layers[1].weight.shape == (2, 2)
    assert ((classifier.predict_scores(table) > classifier.threshold) == y_true).all()


def test_discriminant_matches_scikit_learn():
    y_true = np.arange(50) < 20
    features = np.random.default_rng(2).normal(size=(50, 4)) * (1, 10, 0.1, 3) + y_true[:, None]
    table = dict(zip(GIGER_LDA.features, features.T, strict=True))
    expected = (
        LinearDiscriminantAnalysis(solver="lsqr").fit(features, y_true).predict_proba(features)
    )
    assert fit_classifier(GIGER_LDA, table, y_true, np.arange(50)).predict_scores(
        table
    ) == pytest.approx(expected[:, 1])


@given(st.lists(st.tuples(st.integers(1, 9), st.booleans()), min_size=1, max_size=30))
def test_threshold_maximises_accuracy(cases):
    scores, y_true = np.array([score / 10 for score, _ in cases]), np.array([t for _, t in cases])
    best = max(np.sum((scores > level) == y_true) for level in np.arange(0.05, 1, 0.1))
    assert np.sum((scores > find_most_accurate_threshold(scores, y_true)) == y_true) == best
