from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from lobula.features.extraction import get_feature_versions
from lobula.io.manifests.rows import Row
from lobula.models.archive import Model
from lobula.models.card import ModelCard
from lobula.models.layers import Convolution, Network, Relu
from lobula.models.malignancy.model import MalignancyModel
from lobula.training.malignancy import blend
from lobula.training.malignancy.evaluation import Evaluator, predict_conditions
from lobula.training.malignancy.image_perturbations import MARKINGS, SETTINGS
from lobula.training.malignancy.lesions import Lesion
from lobula.training.malignancy.tables import (
    COLUMNS,
    CONDITIONS,
    FEATURES,
    PUBLISHED,
    measure_table,
)
from tests.features.synthetic_scans import make_lesion, make_oval, make_scan

LESION_COUNT = 300
MALIGNANT = np.arange(LESION_COUNT) % 3 == 0
ALL_LESIONS = np.ones(LESION_COUNT, bool)
IMAGE = make_lesion()[0]


def make_labelled_lesions(malignant):
    rows = (
        Row(
            str(index),
            Path(),
            None,
            patient=str(index),
            lesion=str(index // 2),
            malignant=bool(label),
        )
        for index, label in enumerate(malignant)
    )
    return [Lesion(row, IMAGE, make_oval()) for row in rows]


def make_tables(erased_by_smoothing=False):
    """Return tables whose first two columns are equally informative; the others are noise."""
    table = np.random.default_rng(0).normal(size=(LESION_COUNT, len(COLUMNS)))
    table[:, :2] += 2 * MALIGNANT[:, None]
    condition_tables = {condition: table.copy() for condition in CONDITIONS}
    if erased_by_smoothing:
        condition_tables["smooth"][:, 0] = 0
    return condition_tables


def test_blend_without_perturbation_effects_matches_ridge_logistic_regression(monkeypatch):
    monkeypatch.setattr(blend, "IMAGE_RIDGE", blend.FEATURE_RIDGE)
    fitted = blend.fit_blend(make_tables(), MALIGNANT, ALL_LESIONS)
    scaled = fitted.scaling(make_tables()[PUBLISHED])
    reference = LogisticRegression(C=1 / (blend.FEATURE_RIDGE * LESION_COUNT), tol=1e-9).fit(
        scaled, MALIGNANT
    )
    assert fitted.weights == pytest.approx(reference.coef_[0], abs=1e-4)


def test_robustness_penalty_downweights_unstable_feature():
    unpenalised, robust = (
        blend.fit_blend(make_tables(True), MALIGNANT, ALL_LESIONS, robustness_weight=level).weights
        for level in (0, 3)
    )
    assert robust[0] < 0.3 * unpenalised[0]
    assert robust[1] > 0.9 * unpenalised[1]


def test_blend_ignores_test_labels_and_held_out_perturbations():
    test_mask = np.arange(LESION_COUNT) < 60
    splits = [(~test_mask, test_mask)]
    clean = predict_conditions(
        make_labelled_lesions(MALIGNANT), make_tables(), make_tables(), splits, ["clicks"]
    )
    corrupted = predict_conditions(
        make_labelled_lesions(MALIGNANT ^ test_mask),
        make_tables(True),
        make_tables(),
        splits,
        ["clicks"],
    )
    np.testing.assert_array_equal(clean[PUBLISHED], corrupted[PUBLISHED])
    assert np.isfinite(clean[PUBLISHED]).tolist() == test_mask.tolist()


def test_exported_model_matches_evaluated_probability(tmp_path):
    rng = np.random.default_rng(0)
    first, last = (rng.normal(size=s).astype(np.float32) / 9 for s in ((7, 7, 1, 5), (1, 1, 5, 12)))
    network = Network(
        (Convolution(first, first[0, 0, 0], 16), Relu(), Convolution(last, last[0, 0, 0]))
    )
    fitted = blend.fit_blend(make_tables(), MALIGNANT, ALL_LESIONS)
    table = measure_table(make_labelled_lesions([True]), [network], PUBLISHED, tmp_path)
    card = ModelCard("m", "1", "malignancy", "ultrasound", features=get_feature_versions(FEATURES))
    shipped = MalignancyModel(Model(card, fitted.build_networks(network))).predict_probability(
        *make_lesion()
    )
    assert shipped == pytest.approx(fitted.predict_probabilities(table)[0], rel=1e-4)


def test_metrics_match_manual_counts():
    evaluator = Evaluator(make_labelled_lesions([1, 1, 1, 1, 0, 0, 0, 0]))
    before = np.array([0.9, 0.5, 0.35, 0.04, 0.2, 0.08, 0.02, 0.01])
    accuracy = evaluator.evaluate_accuracy(before)
    assert accuracy["AUC"].startswith("0.875")
    assert (accuracy["Cancers under 5%"], accuracy["Benign under 5%"]) == ("1 of 4", "2 of 4")
    robustness = evaluator.evaluate_robustness(before, before - [0, 0, 0.14, 0, 0, 0, 0, np.nan])
    assert robustness["Mean change"].startswith("0.020")
    assert robustness["Sensitivity lost at 0.3"].startswith("0.250")
    assert evaluator.combine_lesion_views(before)[0] == pytest.approx(0.75)


@pytest.mark.parametrize("name", SETTINGS | MARKINGS)
def test_image_perturbation_changes_pixels_and_keeps_outline_aligned(name):
    pixels = make_scan()[:, 40:]
    pixels[300, 20:30] = 255
    grey, outline = (SETTINGS | MARKINGS)[name](pixels, make_oval(x=160), np.random.default_rng(0))
    assert not np.array_equal(grey, pixels)
    centre = outline.points.mean(axis=0)
    inside, outside = (
        np.median(grey[tuple((centre + (outline.points - centre) * scale).astype(int).T[::-1])])
        for scale in (0.9, 1.1)
    )
    assert inside < 0.5 * outside
