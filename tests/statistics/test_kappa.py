import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

from lobula.statistics.kappa import (
    compute_cohen_kappa,
    compute_confusion_matrix,
    compute_gwet_ac1,
    compute_pooled_agreement,
)

FOUR_RATERS = np.array(
    [list(row) for row in ("0000011122", "0000101222", "0112001112", "2222001112")], float
).T


def compute_pooled_kappa(ratings, *arguments, **options):
    return compute_pooled_agreement(ratings, 5, *arguments, **options)[..., 0]


def test_ac1_matches_gwet_published_example():
    """Gwet (2008), table 3: 94% agreement gives a negative kappa."""
    matrix = [[118, 5], [2, 0]]
    assert compute_cohen_kappa(matrix) == pytest.approx(-0.0234, abs=1e-4)
    assert compute_gwet_ac1(matrix) == pytest.approx(0.9408, abs=1e-4)


@pytest.mark.parametrize(("ordinal", "expected"), [(False, 0.25164), (True, 0.23543)])
def test_pooled_ac1_matches_irrcac(ordinal, expected):
    assert compute_pooled_agreement(FOUR_RATERS, 3, ordinal)[1] == pytest.approx(expected, abs=1e-5)
    pair = FOUR_RATERS[:, :2]
    assert compute_gwet_ac1(compute_confusion_matrix(*pair.T, 3), ordinal) == pytest.approx(
        compute_pooled_agreement(pair, 3, ordinal)[1]
    )


@pytest.mark.parametrize(
    ("matrix", "kappa"),
    [
        ([[16, 5, 2, 7], [4, 15, 10, 7], [1, 4, 8, 4], [4, 1, 5, 7]], 0.28),
        ([[19, 8], [6, 17]], 0.44),
    ],
)
def test_cohen_kappa_matches_sampat_published_values(matrix, kappa):
    assert compute_cohen_kappa(matrix) == pytest.approx(kappa, abs=0.005)


@pytest.mark.parametrize(
    ("ordinal", "conger", "fleiss"), [(False, 0.2629, 0.2467), (True, 0.24908, 0.23113)]
)
def test_pooled_kappa_matches_irrcac(ordinal, conger, fleiss):
    assert compute_pooled_kappa(FOUR_RATERS, ordinal) == pytest.approx(conger, abs=1e-5)
    assert compute_pooled_kappa(FOUR_RATERS, ordinal, same_readers=False) == pytest.approx(
        fleiss, abs=1e-5
    )


@given(st.integers(0, 999), st.booleans())
def test_two_reader_kappa_matches_scikit_learn_in_every_resample(seed, ordinal):
    rng = np.random.default_rng(seed)
    ratings, weights = rng.integers(5, size=(30, 2)), rng.integers(3, size=(2, 30)).astype(float)
    options = {"labels": range(5), "weights": "linear" if ordinal else None}
    expected = [cohen_kappa_score(*ratings.T, sample_weight=w, **options) for w in weights]
    assert compute_cohen_kappa(
        compute_confusion_matrix(*ratings.T, 5, weights), ordinal
    ) == pytest.approx(expected)
    pooled = compute_pooled_kappa(ratings.astype(float), ordinal, True, weights, np.ones((2, 2)))
    assert pooled == pytest.approx(expected)


@given(st.integers(0, 999))
def test_fleiss_kappa_matches_statsmodels_with_missing_readers(seed):
    rng = np.random.default_rng(seed)
    ratings = rng.integers(3, size=(25, 4))
    scattered = rng.permuted(np.c_[ratings, np.full((25, 3), np.nan)], axis=1)
    expected = fleiss_kappa(aggregate_raters(ratings)[0])
    assert compute_pooled_kappa(scattered, same_readers=False) == pytest.approx(expected)


def test_kappa_does_not_pair_resampled_reader_with_own_copy():
    resampled = compute_pooled_kappa(FOUR_RATERS, reader_weights=np.array([3.0, 0, 1, 0]))
    assert resampled == pytest.approx(cohen_kappa_score(FOUR_RATERS[:, 0], FOUR_RATERS[:, 2]))


def test_kappa_is_undefined_with_one_class():
    assert np.isnan(compute_pooled_kappa(np.ones((5, 3))))
    assert np.isnan(compute_cohen_kappa([[0, 0], [0, 7]]))
