import numpy as np
import pytest

from lobula.errors import InputError
from lobula.features.extraction import get_feature_versions
from lobula.models.archive import Model, save_model
from lobula.models.card import ModelCard
from lobula.models.layers import Convolution, Dense, Network, Standardise
from lobula.models.malignancy.explanation import explain_lesion
from lobula.models.malignancy.model import MalignancyModel, read_malignancy_model
from tests.features.synthetic_scans import make_lesion, make_oval, make_scan


def make_linear_model(weights, versions=None, **networks):
    """Return a model whose log odds are `weights` times its features, standardised by 0.1."""
    count = len(weights)
    layers = (
        Standardise(np.zeros(count), np.full(count, 0.1)),
        Dense(np.array([*weights.values()], float)[:, None], np.zeros(1)),
    )
    card = ModelCard(
        "m", "1", "malignancy", "ultrasound", features=versions or get_feature_versions(weights)
    )
    return Model(card, {"features": Network(layers), **networks})


def get_reasons(weights, *scene):
    return explain_lesion(*make_lesion(*scene), MalignancyModel(make_linear_model(weights))).reasons


def test_saved_model_returns_logistic_of_features(tmp_path):
    save_model(tmp_path / "m", make_linear_model({"ls_ratio": 0.1}))
    probability = read_malignancy_model(tmp_path / "m").predict_probability(*make_lesion())
    assert probability == pytest.approx(1 / (1 + np.exp(-1.5)), abs=1e-3)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (make_linear_model({"li": 1}, {"li": 99}), "does not compute"),
        (make_linear_model({"li": 1}, {"li": 1, "enc": 1}), "do not fit"),
        (
            make_linear_model(
                {"li": 1}, picture=Network((Convolution(np.ones((1, 1, 1, 2)), np.ones(2)),))
            ),
            "do not fit",
        ),
        (
            make_linear_model(
                {"li": 1}, picture=Network((Convolution(np.ones((1, 1, 1, 4)), np.ones(4)),))
            ),
            "do not fit",
        ),
    ],
)
def test_inconsistent_model_is_rejected_with_file_name(tmp_path, model, message):
    save_model(tmp_path / "odd", model)
    with pytest.raises(InputError, match=f"odd.*{message}"):
        read_malignancy_model(tmp_path / "odd")


def test_reasons_name_measured_findings_strongest_first():
    weights = {"posterior_contrast": -1, "uprightness": 0.1, "li": 1}
    shadow, orientation = get_reasons(weights, make_scan(posterior_offset=-50))
    assert (shadow.text, shadow.raises_probability) == ("Posterior shadowing", True)
    assert (orientation.text, orientation.raises_probability, orientation.overlay) == (
        "Parallel orientation: depth to width 0.67",
        False,
        "ellipse",
    )
    assert get_reasons(weights, make_scan(posterior_offset=50))[0].text == "Posterior enhancement"


def test_sign_is_not_named_when_effect_contradicts_it():
    (reason,) = get_reasons({"posterior_contrast": 1}, make_scan(posterior_offset=50))
    assert reason.text == "Echoes behind the mass more like a cancer's"


def test_contour_reason_counts_match_overlay():
    (reason,) = get_reasons({"nspd": 0.1}, make_scan(), make_oval(width=60, depth=60, spikes=0.25))
    assert (reason.text, reason.overlay) == (
        "Irregular contour: 7 protuberances, 7 depressions",
        "hull",
    )


def test_range_is_wide_only_for_perturbation_sensitive_model():
    scene = make_lesion(outline=make_oval(spikes=0.06))
    robust = explain_lesion(*scene, MalignancyModel(make_linear_model({"posterior_contrast": 0.1})))
    sensitive = explain_lesion(*scene, MalignancyModel(make_linear_model({"indentation_2": 0.1})))
    assert robust.high - robust.low < 0.02
    assert sensitive.high - sensitive.low > 0.2
