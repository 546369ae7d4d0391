from dataclasses import replace

import numpy as np
import pytest

from lobula.features.body import BODY_FEATURES
from lobula.models.layers import sigmoid
from lobula.models.mammography.network import CLASS_TASKS
from lobula.statistics.roc import compute_auc
from lobula.training.mammography.fitting import TrainingData, compute_log_odds, fit_model
from lobula.training.mammography.samples import (
    DIGITAL,
    FILM,
    PUBLISHED,
    Sample,
    load_samples,
    save_samples,
)

COUNT = 1200
SIGNAL, SOURCE = 0, 1  # Channels of the synthetic embeddings.


@pytest.fixture(scope="module")
def training_data():
    """Two sources, 30% and 90% malignant. Age has a log-likelihood ratio of 0.08 for each year."""
    rng = np.random.default_rng(0)
    is_digital = np.arange(COUNT) % 2 == 1
    y_true = rng.random(COUNT) < np.where(is_digital, 0.9, 0.3)
    views = rng.normal(size=(1, COUNT, 8)) + 0.1 * rng.normal(size=(3, COUNT, 8))
    views[..., SIGNAL] += 1.5 * y_true
    views[..., SOURCE] += 4 * is_digital
    samples = [
        Sample(
            np.zeros((2, 2), np.uint8),
            {PUBLISHED: [0, 0, 2, 2]},
            DIGITAL if is_digital[index] else FILM,
            str(index),
            index % 5,
            is_malignant=bool(y_true[index]),
            film_shape=str(rng.choice(CLASS_TASKS["film_shape"])),
        )
        for index in range(COUNT)
    ]
    body = {name: np.zeros((COUNT, len(BODY_FEATURES))) for name in (PUBLISHED, "smooth")}
    film_outputs = rng.normal(size=(COUNT, 5)).astype(np.float32)
    film_outputs[:, -1] = views[0, :, SIGNAL]
    ages = rng.normal(45 + 8 * y_true, 10)
    return TrainingData(samples, views.astype(np.float32), film_outputs, body, ages)


@pytest.fixture(scope="module")
def model(training_data):
    return fit_model(training_data, np.ones(COUNT, bool), ["smooth"])


def test_source_is_no_cue_and_prevalence_is_one_third(training_data, model):
    y_true, log_odds = training_data.y_true > 0, compute_log_odds(model, training_data.embeddings)
    assert compute_auc(y_true, log_odds) > 0.83
    assert abs(model.arrays["mammogram_weight"][SOURCE]) < 0.06  # 0.7 if the source were used.
    assert model.arrays["mammogram_weight"][[SIGNAL, -1]].sum() == pytest.approx(1.5, abs=0.25)
    probabilities = sigmoid(log_odds)
    mean = (probabilities[y_true].mean() + 2 * probabilities[~y_true].mean()) / 3
    assert mean == pytest.approx(1 / 3, abs=0.02)


def test_age_term_matches_construction(model):
    assert model.card.settings["age"]["slope"] == pytest.approx(0.08, abs=0.02)
    assert model.card.settings["age"]["centre"] == pytest.approx(49, abs=2)


def test_held_out_samples_do_not_affect_model(training_data):
    is_training = training_data.get_column("fold") != 0
    samples = [s if s.fold else replace(s, is_malignant=True) for s in training_data.samples]
    views = np.where(is_training[:, None], training_data.views, 9)
    first, second = (
        compute_log_odds(fit_model(data, is_training, ["smooth"]), training_data.embeddings)
        for data in (training_data, replace(training_data, samples=samples, views=views))
    )
    np.testing.assert_allclose(first, second, atol=1e-5)


def test_samples_survive_archive(training_data, tmp_path):
    sample = replace(training_data.samples[0], pixels=np.arange(6, dtype=np.uint8).reshape(2, 3))
    save_samples(tmp_path / "samples.zip", [sample])
    np.testing.assert_equal(vars(load_samples(tmp_path / "samples.zip")[0]), vars(sample))
