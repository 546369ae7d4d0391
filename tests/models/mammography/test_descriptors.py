import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lobula
from lobula.datasets.examples import generate_synthetic_lesion
from lobula.features.body import compute_body_features, measure_widest_notch_gap
from lobula.geometry.measure import measure
from lobula.io.image import Image
from lobula.lexicon import SHAPES, get_edition_shapes
from lobula.models.mammography.descriptors import suggest_for_mammogram
from tests.models.mammography.synthetic_masses import make_mass
from tests.models.synthetic_shapes import make_ellipse, make_lobed_ring, make_star, place_ring


def make_spiculated_oval():
    ring = make_ellipse(1.5)
    ring[[20, 21, 60, 61, 100, 101, 130, 131]] *= 1.6
    return place_ring(ring)


def analyze_mass(outline, is_spiculated=False, **options):
    pixels = np.rint(255 * make_mass(280, 80, is_spiculated)[0]).astype(np.uint8)
    return lobula.analyze(
        Image.from_array(pixels, synthetic=True), outline, "mammography", **options
    )


def test_opening_removes_spicules_and_leaves_body():
    features = compute_body_features(measure(make_spiculated_oval()))
    assert np.exp(features["body_elongation_40"]) == pytest.approx(1.5, abs=0.06)
    assert np.exp(features["body_hull_gap_40"]) < 0.02 < 0.15 < np.exp(features["body_hull_gap_0"])


def test_notch_gap_is_small_only_for_star():
    assert measure_widest_notch_gap(measure(place_ring(make_ellipse(2)))) == 360
    assert measure_widest_notch_gap(measure(make_spiculated_oval())) > 90
    assert measure_widest_notch_gap(measure(place_ring(make_star(8, 0.5)))) < 20


def test_spicules_do_not_make_oval_body_irregular():
    assert suggest_for_mammogram(measure(make_spiculated_oval()), "v2025")[0].label == "oval"


@pytest.mark.parametrize("is_spiculated", [False, True])
@pytest.mark.parametrize(
    ("expected", "ring"),
    [
        ("round", make_ellipse()),
        ("oval", make_ellipse(2)),
        ("lobulated", make_lobed_ring(3, 0.15)),
        ("irregular", make_star(7, 0.6)),
    ],
)
def test_textbook_outline_keeps_its_name_on_any_mass(expected, ring, is_spiculated):
    shape = analyze_mass(place_ring(ring), is_spiculated).shape
    assert (shape.label, shape.is_rule_based) == (expected, True)


@pytest.mark.parametrize("expected", SHAPES)
def test_synthetic_example_outlines_get_their_shape(expected):
    for seed in range(8):
        geometry = measure(generate_synthetic_lesion(expected, seed=seed).outline)
        assert suggest_for_mammogram(geometry, "v2025")[0].label == expected


def test_margin_and_image_shape_come_from_pixels():
    smooth, spiculated = (analyze_mass(make_mass(280, 80)[1], flag) for flag in (False, True))
    assert smooth.descriptors["margin"].label == "circumscribed"
    assert spiculated.descriptors["margin"].label == "spiculated"
    assert smooth.image_shape.label in ("round", "oval")
    assert spiculated.image_shape.label == "irregular"


def test_fifth_edition_counts_lobulated_as_oval():
    outline = place_ring(make_lobed_ring(3, 0.15))
    current, fifth = analyze_mass(outline), analyze_mass(outline, edition="fifth")
    assert fifth.shape.label == "oval" and "fifth edition" in fifth.shape.reason
    four, three = current.image_shape.class_probabilities, fifth.image_shape.class_probabilities
    assert three["oval"] == pytest.approx(four["oval"] + four["lobulated"])


@given(
    lobe_count=st.integers(2, 9),
    depth=st.floats(0, 0.45),
    ratio=st.floats(1, 6),
    edition=st.sampled_from(["v2025", "fifth"]),
)
def test_shape_probabilities_cover_edition_and_match_label(lobe_count, depth, ratio, edition):
    geometry = measure(place_ring(make_lobed_ring(lobe_count, depth, ratio)))
    shape = suggest_for_mammogram(geometry, edition)[0]
    probabilities = shape.class_probabilities
    assert tuple(probabilities) == get_edition_shapes(edition)
    assert sum(probabilities.values()) == pytest.approx(1)
    assert min(probabilities.values()) >= 0 and probabilities[shape.label] == max(
        probabilities.values()
    )
