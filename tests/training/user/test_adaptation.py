from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

import lobula
from lobula.datasets.examples import generate_synthetic_lesion
from lobula.models.archive import save_model
from lobula.models.card import ModelCard
from lobula.models.published import open_model
from lobula.training.user.adaptation import fit_adaptation, get_base_model, measure_terms


def simulate_clinic(count, slope, intercept, seed=0):
    """Return measured rows, labels and patients whose true log odds are linear in the model's."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(count, 52)) * [2, 0.7, *[1] * 50]
    y_true = rng.random(count) < expit(slope * values[:, 0] + values[:, 1] + intercept)
    return values, y_true, np.arange(count).astype(str)


def test_many_cases_recover_true_calibration():
    adaptation = fit_adaptation(*simulate_clinic(8000, 0.6, -1.2))
    actual = (adaptation.slope, adaptation.age_slope, adaptation.intercept)
    assert actual == pytest.approx((0.6, 1, -1.2), abs=0.1)


def test_few_cases_stay_near_bundled_model():
    values, y_true, patients = simulate_clinic(20, 1, 0)
    new_values = simulate_clinic(500, 1, 0, seed=1)[0]
    adapted = fit_adaptation(values, y_true, patients).predict_probabilities(new_values)
    assert np.abs(adapted - expit(new_values[:, :2].sum(axis=1))).mean() < 0.1


def test_repeated_rows_of_a_patient_add_no_weight():
    columns = simulate_clinic(30, 0.5, -1)
    repeated = fit_adaptation(*(column.repeat(5, axis=0) for column in columns))
    assert repeated.intercept == pytest.approx(fit_adaptation(*columns).intercept, abs=1e-3)


@pytest.mark.parametrize("modality", ["ultrasound", "mammography"])
def test_saved_model_reproduces_fitted_probabilities(tmp_path, modality):
    lesions = []
    for shape, age in (("oval", 70), ("irregular", None), ("round", 30)):
        example = generate_synthetic_lesion(shape, 1)
        pixels = example.pixels if modality == "ultrasound" else 255 - example.pixels
        image = lobula.Image.from_array(pixels, modality).with_age(age)
        lesions.append((image, lobula.measure(example.outline)))
    values = np.array([measure_terms(*lesion) for lesion in lesions])
    adaptation = fit_adaptation(values, np.array([True, False, True]), np.array(list("abc")))
    adaptation = replace(adaptation, slope=0.7, age_slope=1.3)
    save_model(
        tmp_path / "own", adaptation.build_model(ModelCard("Own", "1", "malignancy", modality))
    )
    model = open_model(tmp_path / "own")
    probabilities = [model.predict_probability(*lesion) for lesion in lesions]
    assert probabilities == pytest.approx(adaptation.predict_probabilities(values), abs=1e-4)
    assert model.card.training_hashes >= get_base_model(modality).card.training_hashes
