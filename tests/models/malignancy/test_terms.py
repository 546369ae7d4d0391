import math

import numpy as np
import pytest

import lobula
from lobula.analysis import explain
from lobula.features.patch import LesionBox
from lobula.features.rotation import rotate_lesion, rotate_points
from lobula.models.malignancy.image_network import run_image_network
from lobula.models.malignancy.model import load_malignancy_model
from lobula.models.results import ObservedRate, logit
from tests.features.synthetic_scans import make_lesion, make_oval, make_scan


@pytest.fixture(scope="module")
def image():
    return make_lesion(make_scan(posterior_offset=-40))[0]


def compute_log_odds(image, **options):
    return logit(lobula.analyze(image, make_oval(), **options).malignancy.probability)


@pytest.mark.parametrize(("age", "years_past_centre"), [(30, -20), (50, 0), (70, 20), (100, 35)])
def test_age_adds_documented_log_odds(image, age, years_past_centre):
    change = compute_log_odds(image, age=age) - compute_log_odds(image)
    assert change == pytest.approx(0.055 * years_past_centre, abs=1e-6)


def test_age_argument_overrides_image_age_and_is_a_reason(image):
    result = lobula.analyze(image.with_age(30), make_oval(), age=72)
    assert result.malignancy.age_text == "Includes the patient's age, 72."
    explanation = explain(image, result)
    (reason,) = (reason for reason in explanation.reasons if reason.text == "Age 72")
    assert reason.weight == pytest.approx(0.055 * 22)
    assert explanation.low < result.malignancy.probability < explanation.high


@pytest.mark.parametrize("options", [{}, {"age": 60, "model": "chen"}])
def test_result_says_when_age_was_not_used(image, options):
    malignancy = lobula.analyze(image, make_oval(), **options).malignancy
    assert (malignancy.age, malignancy.age_text) == (None, "The patient's age was not used.")


def test_evidence_map_sums_to_image_score_and_surrounds_lesion(image):
    result = lobula.analyze(image, make_oval())
    evidence, model = explain(image, result).evidence, load_malignancy_model()
    prediction = result.malignancy.prediction
    arrays = model.model.arrays
    token_score = (prediction.evidence.embedding - arrays["token_means"].ravel()) @ arrays[
        "token_weights"
    ].ravel()
    box = LesionBox.from_geometry(result.geometry)
    network_score = run_image_network(model.model.networks["picture"], image.grey, box).item()
    assert evidence.values.sum() == pytest.approx(network_score + token_score, abs=1e-3)
    radius = math.sqrt(60 * 40)
    expected_bounds = (
        140 - 0.7 * radius,
        110 - 0.6 * radius,
        260 + 0.7 * radius,
        190 + 1.2 * radius,
    )
    assert evidence.bounds == pytest.approx(expected_bounds, abs=0.5)


def test_evidence_map_of_rotated_scan_is_in_the_files_coordinates(image):
    result = lobula.analyze(image, make_oval())
    expected = explain(image, result).evidence
    rotated, geometry = rotate_lesion(image, result.geometry, 90)
    rotated = rotated.with_rotation(270)
    evidence = explain(rotated, lobula.analyze(rotated, geometry.outline)).evidence
    x0, y0, x1, y1 = expected.bounds
    assert evidence.bounds == pytest.approx((y0, 400 - x1, y1, 400 - x0), abs=0.01)
    np.testing.assert_allclose(evidence.values, np.rot90(expected.values), atol=0.002)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270, -90])
def test_rotated_point_follows_its_pixel(degrees):
    pixels = np.arange(15).reshape(3, 5)
    ((x, y),) = rotate_points(np.array([[3.5, 0.5]]), pixels.shape, degrees)
    assert np.rot90(pixels, degrees // 90)[int(y), int(x)] == pixels[0, 3]


@pytest.mark.parametrize("age", [None, 60])
def test_observed_rate_is_for_the_probabilitys_band(image, age):
    malignancy = lobula.analyze(image, make_oval(), age=age).malignancy
    rate = malignancy.observed_rate
    assert rate.low <= malignancy.probability <= rate.high
    assert rate.uses_age == (age is not None)


@pytest.mark.parametrize(
    ("low", "high", "band"), [(0, 0.1, "under 10%"), (0.1, 0.3, "10–30%"), (0.8, 1, "over 80%")]
)
def test_observed_rate_text_names_band_and_counts(low, high, band):
    expected = f"At other hospitals, 3 of 40 masses that scored {band} were malignant."
    assert ObservedRate(low, high, 3, 40).text == expected
