import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lobula.datasets.examples import generate_synthetic_lesion
from lobula.features.perturbations import PERTURBATIONS
from lobula.geometry.measure import measure
from lobula.geometry.outline import Outline
from lobula.io.image import Image
from lobula.lexicon import SHAPES, get_edition_shapes
from lobula.models.descriptors.shape_rules import measure_ellipse_deviations
from lobula.models.descriptors.suggestions import suggest_descriptors
from tests.models.synthetic_shapes import (
    ANGLES,
    make_ellipse,
    make_equiangular_lobed_ring,
    make_lobed_ring,
    make_scalloped_ring,
    make_star,
    place_ring,
)

SPECKLE = Image.from_array(np.random.default_rng(0).integers(60, 160, (300, 300), np.uint8))
SYNTHETIC_SHAPES = {
    "circle": ("round", make_ellipse()),
    "2:1 ellipse": ("oval", make_ellipse(2)),
    "three lobes": ("lobulated", make_lobed_ring(3, 0.15)),
    "four lobes": ("lobulated", make_lobed_ring(4, 0.13)),
    "unequal lobes": ("lobulated", make_equiangular_lobed_ring(4, 0.15, 1.4)),
    "scallops": ("lobulated", make_scalloped_ring(3, 0.2)),
    "five points": ("irregular", make_star(5, 0.5)),
    "four points": ("irregular", make_star(4, 0.4)),
    "ten points": ("irregular", make_star(10, 0.65)),
}


def get_shape_suggestion(outline, modality="ultrasound", edition="v2025", image=SPECKLE):
    return suggest_descriptors(image, measure(outline, image.pixel_aspect), modality, edition).shape


@pytest.mark.parametrize("modality", ["ultrasound", "mammography"])
@pytest.mark.parametrize("name", SYNTHETIC_SHAPES)
def test_shape_label_is_invariant_to_size_and_angle(name, modality):
    expected, ring = SYNTHETIC_SHAPES[name]
    for diameter, angle, as_mask in [
        (30, 0.3, True),
        (30, 0, False),
        (200, np.pi / 2, True),
        (1500, 1, False),
    ]:
        assert (
            get_shape_suggestion(place_ring(ring, diameter, angle, as_mask), modality).label
            == expected
        ), diameter


@pytest.mark.parametrize("perturbation", ["clicks", "shaky", "smooth", "wandering"])
@pytest.mark.parametrize("name", ["circle", "2:1 ellipse", "four lobes", "five points"])
def test_clear_shape_is_robust_to_perturbation(name, perturbation):
    expected, ring = SYNTHETIC_SHAPES[name]
    assert (
        get_shape_suggestion(
            PERTURBATIONS[perturbation](place_ring(ring), np.random.default_rng(0))
        ).label
        == expected
    )


@pytest.mark.parametrize("expected", SHAPES)
def test_synthetic_examples_get_expected_shape(expected):
    example = generate_synthetic_lesion(expected, seed=1)
    assert (
        get_shape_suggestion(example.outline, image=Image.from_array(example.pixels)).label
        == expected
    )


def test_circle_on_ill_defined_mass_is_round():
    example = generate_synthetic_lesion("irregular", seed=1)
    centre = example.outline.points.mean(axis=0)
    circle = Outline(centre + 60 * np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]))
    assert get_shape_suggestion(circle, image=Image.from_array(example.pixels)).label == "round"


def test_egg_and_rounded_rectangle_are_not_lobulated():
    rectangle = make_ellipse(2) / (np.cos(ANGLES) ** 4 + np.sin(ANGLES) ** 4) ** 0.25
    for ring in (make_lobed_ring(3, 0.05), rectangle):
        assert get_shape_suggestion(place_ring(ring)).class_probabilities["lobulated"] == 0


def test_fifth_edition_merges_lobulated_into_oval():
    outline = place_ring(make_lobed_ring(4, 0.13))
    current, fifth = get_shape_suggestion(outline), get_shape_suggestion(outline, edition="fifth")
    assert (current.label, current.is_rule_based) == ("lobulated", True)
    assert (fifth.label, fifth.is_rule_based) == ("oval", True)
    assert "4 gentle undulations" in current.reason
    assert "fifth edition" in fifth.reason
    combined = current.class_probabilities["oval"] + current.class_probabilities["lobulated"]
    assert fifth.class_probabilities["oval"] == pytest.approx(combined)


def test_round_oval_boundary_is_close_call():
    close_calls = [
        get_shape_suggestion(place_ring(make_ellipse(ratio))).is_close_call
        for ratio in (1, 1.29, 2)
    ]
    assert close_calls == [False, True, False]


def test_shape_uses_pixel_aspect():
    tall_pixels = SPECKLE.with_scale((0.1, 0.2), "given")
    assert get_shape_suggestion(place_ring(make_ellipse(2)), image=tall_pixels).label == "round"


def test_ellipse_deviations_match_construction():
    deviations = measure_ellipse_deviations(
        measure(place_ring(make_lobed_ring(4, 0.1, ratio=1.8), 400, angle=0.7))
    )
    assert deviations.lobe_heights == pytest.approx([0.2] * 4, abs=0.015)
    assert deviations.misfit == pytest.approx(0.1 / np.sqrt(2), abs=0.005)


@given(
    lobes=st.integers(2, 9),
    depth=st.floats(0, 0.45),
    ratio=st.floats(1, 3),
    edition=st.sampled_from(["v2025", "fifth"]),
)
def test_class_probabilities_cover_edition_shapes_and_match_label(lobes, depth, ratio, edition):
    shape = get_shape_suggestion(place_ring(make_lobed_ring(lobes, depth, ratio)), edition=edition)
    assert tuple(shape.class_probabilities) == get_edition_shapes(edition)
    assert sum(shape.class_probabilities.values()) == pytest.approx(1)
    assert min(shape.class_probabilities.values()) >= 0
    assert shape.class_probabilities[shape.label] == max(shape.class_probabilities.values())
    assert shape.reason.endswith(".")
