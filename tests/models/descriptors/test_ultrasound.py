import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from lobula.datasets.loading import load_dataset
from lobula.features.extraction import get_feature_versions
from lobula.geometry.measure import measure
from lobula.geometry.raster import rasterize
from lobula.io.image import Image
from lobula.models.archive import load_model
from lobula.models.descriptors.classifier import DESCRIPTORS_FILE
from lobula.models.descriptors.suggestions import suggest_descriptors
from lobula.models.descriptors.ultrasound import LEARNED_DESCRIPTORS, MARGIN_TERMS
from tests.io.test_perceptual_hash import compress_jpeg, redact_borders
from tests.models.synthetic_shapes import make_ellipse, make_star, place_ring


def make_scan(outline, posterior_gain=1.0, blur=1.0, rows=320):
    """Return a synthetic dark mass in speckle, with posterior tissue scaled by `posterior_gain`."""
    mask = rasterize(outline, (rows, 260))
    beneath = (mask.cumsum(axis=0) > 0) & ~mask
    echoes = gaussian_filter(
        np.where(mask, 25.0, np.where(beneath, 110 * posterior_gain, 110)), blur
    )
    speckle = gaussian_filter(np.random.default_rng(0).standard_normal(mask.shape), (1, 3))
    return Image.from_array((echoes * (1 + 1.6 * speckle)).clip(0, 255).astype(np.uint8))


def suggest_for_outline(outline, **scan_options):
    return suggest_descriptors(
        make_scan(outline, **scan_options), measure(outline), "ultrasound"
    ).descriptors


@pytest.mark.parametrize(
    ("ratio", "degrees", "expected"),
    [(2, 0, "parallel"), (2, 35, "parallel"), (2, 55, "not parallel"), (1.08, 0, "not parallel")],
)
def test_orientation_follows_birads_definition(ratio, degrees, expected):
    orientation = suggest_for_outline(place_ring(make_ellipse(ratio), 120, np.radians(degrees)))[
        "orientation"
    ]
    assert (orientation.label, orientation.is_rule_based, orientation.is_close_call) == (
        expected,
        True,
        False,
    )


def test_orientation_at_45_degrees_is_close_call():
    assert suggest_for_outline(place_ring(make_ellipse(2), 120, np.pi / 4))[
        "orientation"
    ].is_close_call


def test_margin_separates_sharp_oval_from_blurred_star():
    sharp = suggest_for_outline(place_ring(make_ellipse(2), 120))["margin"]
    blurred = suggest_for_outline(place_ring(make_star(7, 0.6), 120), blur=8)["margin"]
    assert (sharp.label, blurred.label) == ("circumscribed", "not circumscribed")
    assert "even outline" in sharp.reason
    assert "uneven outline" in blurred.reason


@pytest.mark.parametrize(
    ("posterior_gain", "expected", "expected_text"),
    [(0.25, "shadowing", "darker"), (1, "none", "as bright"), (1.8, "enhancement", "brighter")],
)
def test_posterior_label_follows_posterior_brightness(posterior_gain, expected, expected_text):
    posterior = suggest_for_outline(
        place_ring(make_ellipse(1.5), 120), posterior_gain=posterior_gain
    )["posterior"]
    assert posterior.label == expected
    assert expected_text in posterior.reason


def test_subthreshold_posterior_contrast_is_explained():
    outline = place_ring(make_ellipse(1.5), 120)
    suggestions = [
        suggest_for_outline(outline, posterior_gain=posterior_gain)["posterior"]
        for posterior_gain in np.arange(0.7, 1.4, 0.05)
    ]
    reasons = {suggestion.reason for suggestion in suggestions if suggestion.label == "none"}
    assert len(reasons) > 1
    assert all("as bright" in reason or "not enough" in reason for reason in reasons)


def test_posterior_is_omitted_without_posterior_tissue():
    descriptors = suggest_for_outline(place_ring(make_ellipse(1.5), 120), rows=130)
    assert "margin" in descriptors
    assert "posterior" not in descriptors


@pytest.mark.parametrize(
    ("ring", "expected"), [(make_ellipse(2), "absent"), (make_star(9, 0.55), "present")]
)
def test_margin_terms_follow_outline_and_never_exceed_their_parent(ring, expected):
    descriptors = suggest_for_outline(place_ring(ring, 120))
    assert descriptors["margin_spiculated"].label == expected
    limit = descriptors["margin"].class_probabilities["not circumscribed"]
    for name in descriptors.keys() & MARGIN_TERMS.keys():
        assert descriptors[name].class_probabilities["present"] <= limit


def test_only_descriptors_above_minimum_kappa_are_bundled():
    model = load_model(DESCRIPTORS_FILE)
    for name in LEARNED_DESCRIPTORS:
        assert (name in model.networks) == (model.card.figures[name]["kappa"][0] >= 0.4)
    assert model.card.features == get_feature_versions(model.card.features)


def test_only_training_images_are_flagged(data):
    for name, has_training_overlap in (("BrEaST", True), ("BUSBRA", False)):
        image, (outline,) = load_dataset(data / name).rows[0].load()
        image = Image.from_array(compress_jpeg(redact_borders(image.grey)))
        result = suggest_descriptors(image, measure(outline), "ultrasound")
        shape, descriptors = result.shape, result.descriptors
        for learned in (shape, descriptors["margin"]):
            assert ("trained on this image" in learned.reason) == has_training_overlap
