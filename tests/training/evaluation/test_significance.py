import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from lobula.training.evaluation.significance import (
    compute_delong_p_value,
    estimate_delong_auc,
    run_paired_t_test,
)

RNG = np.random.default_rng(0)
Y_TRUE = np.arange(60) < 25
SCORES = (RNG.normal(size=(2, 60)) + RNG.normal(size=60) + [[1.5], [0.7]] * Y_TRUE).round(1)
PATIENTS = np.arange(60).astype(str)


def test_auc_errors_match_delong_covariance_matrix():
    wins = (np.sign(SCORES[:, Y_TRUE, None] - SCORES[:, None, ~Y_TRUE]) + 1) / 2
    covariance = np.cov(wins.mean(axis=2)) / 25 + np.cov(wins.mean(axis=1)) / 35
    first, second = (estimate_delong_auc(Y_TRUE, scores, PATIENTS) for scores in SCORES)

    assert first.value == pytest.approx(roc_auc_score(Y_TRUE, SCORES[0]))
    assert first.standard_error**2 == pytest.approx(covariance[0, 0])
    assert first.subtract(second).standard_error ** 2 == pytest.approx(
        [1, -1] @ covariance @ [1, -1]
    )
    assert estimate_delong_auc(Y_TRUE, SCORES, PATIENTS).standard_error ** 2 == pytest.approx(
        covariance.mean()
    )
    assert compute_delong_p_value(first.subtract(first)) == 1


def test_aucs_of_disjoint_patients_are_independent():
    first = estimate_delong_auc(Y_TRUE, SCORES[0], PATIENTS)
    second = estimate_delong_auc(Y_TRUE, SCORES[1], np.char.add("other", PATIENTS))
    expected = np.hypot(first.standard_error, second.standard_error)
    assert first.subtract(second).standard_error == pytest.approx(expected)


def test_duplicated_patient_images_do_not_reduce_standard_error():
    once = estimate_delong_auc(Y_TRUE, SCORES[0], PATIENTS)
    twice = estimate_delong_auc(Y_TRUE.repeat(2), SCORES[0].repeat(2), PATIENTS.repeat(2))
    assert twice.standard_error == pytest.approx(once.standard_error)


def test_paired_t_test_matches_published_p_value():
    # T1 has a mean difference of 0.0118 over four readers, t = 3.506 and P = .020.
    spread = 0.0118 * 2 / 3.506
    differences = 0.0118 + spread * np.array([1, -1, 1, -1]) * 0.75**0.5
    assert run_paired_t_test(differences, [0] * 4, "greater") == pytest.approx(
        (3.506, 0.020), abs=5e-4
    )
    assert np.isnan(run_paired_t_test([1, 1], [0, 0], "greater")).all()
