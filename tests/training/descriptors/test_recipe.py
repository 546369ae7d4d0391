import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, cohen_kappa_score

from lobula.datasets.loading import load_dataset
from lobula.geometry.measure import measure
from lobula.models.descriptors.suggestions import suggest_descriptors
from lobula.training.descriptors.fitting import PUBLISHED, fit_descriptors, measure_lesion
from lobula.training.evaluation.label_metrics import compute_agreement_metrics


def test_agreement_metrics_match_scikit_learn():
    rng = np.random.default_rng(0)
    y_true = rng.choice(["oval", "round", "irregular"], 90)
    predictions = np.where(rng.random(90) < 0.5, y_true, "oval")
    metrics = compute_agreement_metrics(y_true, predictions, np.arange(90) // 2)
    assert metrics["kappa"][0] == pytest.approx(cohen_kappa_score(y_true, predictions), abs=1e-3)
    balanced = balanced_accuracy_score(y_true, predictions)
    assert metrics["balanced_accuracy"][0] == pytest.approx(balanced, abs=1e-3)


def test_margin_classifier_fits_its_training_data(data):
    rng = np.random.default_rng(0)
    lesions = [measure_lesion(row, rng) for row in load_dataset(data / "BrEaST").rows[::4]]
    margin = fit_descriptors(lesions, [PUBLISHED]).classifiers["margin"]
    measurements = [lesion.measurements[PUBLISHED] for lesion in lesions]
    predictions = [margin.predict_probabilities(m.features, m.embedding) for m in measurements]
    y_true = [lesion.row.extra["margin"] == "circumscribed" for lesion in lesions]
    assert (
        cohen_kappa_score(y_true, [prediction["circumscribed"] > 0.5 for prediction in predictions])
        > 0.5
    )


def test_bundled_model_is_consistent_with_current_features(data):
    rows = load_dataset(data / "BrEaST").rows[::4]
    predictions = []
    for row in rows:
        image, (outline,) = row.load()
        suggestions = suggest_descriptors(image, measure(outline), "ultrasound", "fifth")
        posterior = suggestions.descriptors.get("posterior")
        predictions.append((suggestions.shape.label, posterior.label if posterior else "none"))
    shapes, posteriors = zip(*predictions, strict=True)
    assert cohen_kappa_score([row.shape for row in rows], shapes) > 0.55
    assert cohen_kappa_score([row.extra["posterior"] for row in rows], posteriors) > 0.35
