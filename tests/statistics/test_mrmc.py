import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from lobula import InputError
from lobula.statistics import planning
from lobula.statistics.kappa import compute_pooled_agreement
from lobula.statistics.mrmc import MrmcAnalysis, VarianceComponents, analyze_mrmc
from tests.statistics import simulations

# Van Dyke et al. (1993), five readers and 114 cases, as analysed by Hillis (2007) and MRMCaov.
VAN_DYKE_AUCS = [
    [0.9196457, 0.8587762, 0.9038647, 0.9731079, 0.8297907],
    [0.9478261, 0.9053140, 0.9217391, 0.9993559, 0.9299517],
]
VAN_DYKE = VarianceComponents(0.0002004025, 0.0008022883, 0.0003466137, 0.0003440748, 0.0002390284)


def test_analysis_matches_published_van_dyke_results():
    condition, reader, other_condition, other_reader = np.indices((2, 5, 2, 5))
    kinds = (condition != other_condition) + 2 * (reader != other_reader)
    analysis = MrmcAnalysis(np.array(VAN_DYKE_AUCS), np.array(VAN_DYKE[1:])[kinds])
    assert analysis.components == pytest.approx(VAN_DYKE, abs=1e-8)
    difference = analysis.difference
    assert difference[:3] == pytest.approx((0.04380032, 0.02074862, 15.25967), rel=1e-5)
    assert difference.interval == pytest.approx((-0.0003588544, 0.0879594986), abs=1e-6)
    assert difference.p_value == pytest.approx(0.05166569, abs=1e-6)


def test_jackknife_matches_scikit_learn_with_ties_clusters_and_unread_cases():
    rng = np.random.default_rng(0)
    y_true, patients = rng.random(24) < 0.5, np.arange(24) // 2
    scores = (rng.integers(4, size=(2, 2, 24)) + y_true).astype(float)
    scores[:, 1, :5] = np.nan

    def compute_aucs(is_kept):
        masks = np.isfinite(rows := scores.reshape(4, -1)) & is_kept
        return [roc_auc_score(y_true[m], row[m]) for row, m in zip(rows, masks, strict=True)]

    jackknife = [compute_aucs(patients != patient) for patient in range(12)]
    analysis = analyze_mrmc(scores, y_true, patients)
    assert analysis.aucs.ravel() == pytest.approx(compute_aucs(True))
    expected = np.cov(jackknife, rowvar=False, bias=True) * 11
    assert analysis.covariance.reshape(4, 4) == pytest.approx(expected)


def test_type_i_error_is_near_five_per_cent_on_roe_metz_studies():
    assert 0.025 <= simulations.measure_rejection_rate("HH", 5, 50, 400) <= 0.08


def test_sample_size_matches_published_van_dyke_plan():
    """RJafroc gives 251 cases for six readers to detect the observed difference."""
    assert planning.plan_auc_cases(0.04380032, 6, VAN_DYKE, 114) == 251
    assert planning.plan_auc_cases(0.01, 2, VAN_DYKE, 114) is None


def test_power_from_assumptions_matches_simulation():
    rng, y_true = np.random.default_rng(0), np.arange(80) % 2 == 0
    shifts = np.multiply.outer([1.19, 1.47], y_true)[:, None]  # AUCs of 0.80 and 0.85
    noise = 0.6**0.5 * rng.normal(size=(300, 1, 5, 80)) + 0.4**0.5 * rng.normal(
        size=(300, 2, 5, 80)
    )
    power = np.mean([analyze_mrmc(x + shifts, y_true).difference.p_value < 0.05 for x in noise])
    components = planning.assume_variance_components(0.825, 0.5, 0.56, 0)
    assert planning.compute_auc_power(0.05, 5, 80, components) == pytest.approx(power, abs=0.1)


def test_kappa_plan_matches_bloch_kraemer_variance():
    variance = 0.4 * (0.4 * (1 - 1.2) + 0.6 * 1.4 / (2 * 0.3 * 0.7))
    assert planning.plan_kappa_cases(0.6, [30, 70], 2, 0.1) == np.ceil(variance * 19.59964**2)


def test_planned_cases_give_target_margin_for_kappa_of_four_readers():
    count, rng = planning.plan_kappa_cases(0.49, [5, 3, 2], 4, 0.1), np.random.default_rng(0)
    samples = (simulations.draw_ratings(rng, count, [0.7] * 4) * 1.0 for _ in range(400))
    kappas = [compute_pooled_agreement(ratings, 3)[0] for ratings in samples]
    assert 1.96 * np.std(kappas) == pytest.approx(0.1, rel=0.1)


def test_icc_plan_matches_bonett_example():
    """Bonett (2002): four raters, an ICC of 0.85 and a width of 0.2 need 19.2 subjects."""
    assert planning.plan_icc_cases(0.85, 4, 0.1) == 20


@pytest.mark.parametrize("arguments", [(1.0, 3, 0.1), (0.5, 1, 0.1), (0.5, 3, float("nan"))])
def test_plan_rejects_values_out_of_range(arguments):
    with pytest.raises(InputError, match="must be"):
        planning.plan_icc_cases(*arguments)
