import numpy as np
import pytest

from lobula.agreement.lesson.cases import TOPICS, generate_synthetic_cases, load_dataset_cases
from lobula.agreement.lesson.review import (
    compute_mean_dice,
    describe_among_readers,
    find_most_disputed_side,
    review_case,
    summarize_reviews,
)
from lobula.agreement.lesson.simulated_readers import measure_border_ambiguity
from lobula.errors import InputError
from lobula.features.perturbations import round_corners
from lobula.geometry.outline import Outline
from lobula.io.image import Image
from tests.synthetic_dataset import write_dataset, write_manifest

ANGLES = np.linspace(0, 2 * np.pi, 256, endpoint=False)
CIRCLE = 100 + 50 * np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])


@pytest.fixture(scope="module")
def cases():
    return generate_synthetic_cases()


def test_border_is_ambiguous_only_where_the_grey_level_has_no_step():
    y, x = np.indices((200, 200)) + 0.5
    is_dark = (np.hypot(x - 100, y - 100) < 50) | ((y > 100) & (np.abs(x - 100) < 50))
    image = Image.from_array(np.where(is_dark, 20, 140).astype(np.uint8))
    ambiguity = measure_border_ambiguity(image, CIRCLE, 50)
    deep_index, superficial_index = 64, 192
    assert ambiguity[[deep_index, superficial_index]] == pytest.approx([1, 0], abs=0.02)


@pytest.mark.parametrize(
    ("corner_offsets", "expected"),
    [
        ((0, 0, 9, 0), "right side"),
        ((0, 0, 0, 9), "deep border"),
        ((-9, 0, 0, 0), "left side"),
        ((0, -9, 0, 0), "superficial border"),
    ],
)
def test_most_disputed_side_is_the_one_that_moved(corner_offsets, expected):
    square, stretched = (
        Outline([(x0, y0), (x1, y0), (x1, y1), (x0, y1)])
        for x0, y0, x1, y1 in np.array([(0, 0, 0, 0), corner_offsets]) + np.array([20, 20, 60, 60])
    )
    assert find_most_disputed_side(square, [square, stretched]) == expected


def test_simulated_readers_differ_at_the_indistinct_margin_and_in_the_shadow(cases):
    _, indistinct, shadowed, _ = cases
    assert (
        find_most_disputed_side(indistinct.reference, indistinct.simulated_outlines) == "right side"
    )
    assert find_most_disputed_side(shadowed.reference, shadowed.simulated_outlines) == "deep border"
    sharp_dice, *hidden_dices = (
        compute_mean_dice(case.reference, case.simulated_outlines) for case in cases[:3]
    )
    assert sharp_dice > max(hidden_dices)


def test_review_explains_smoothed_spicules(cases):
    case = cases[3]
    review = review_case(case, case.reference, round_corners(case.reference, None, sigma=12))
    assert {"Bumps and dents", "Relative border length"} <= {
        row.title for row in review.rows if row.has_moved
    }
    assert any("smoothed over bumps" in sentence for sentence in review.sentences)
    assert any("synthetic" in caution for caution in review.cautions)
    assert "bumps and dents (1 of 1)" in " ".join(summarize_reviews([case], [review]))


def test_identical_outlines_move_nothing(cases):
    review = review_case(cases[0], cases[0].reference, cases[0].reference)
    assert review.self_dice == pytest.approx(1)
    assert not any(row.has_moved for row in review.rows)


def test_outline_of_another_structure_is_pointed_out(cases):
    (sentence,) = describe_among_readers(cases[0], Outline(CIRCLE / 4))
    assert "another structure" in sentence


def test_data_set_without_margin_labels_is_rejected(tmp_path):
    manifest = write_manifest(tmp_path / "cases.csv", write_dataset(tmp_path, 2))
    with pytest.raises(InputError, match=r"cases\.csv.*'margin'"):
        load_dataset_cases(manifest)


def test_breast_download_gives_a_different_real_mass_for_each_topic(data):
    real_cases = load_dataset_cases(data / "BrEaST", seed=0)
    assert len({case.image.fingerprint for case in real_cases}) == len(TOPICS)
    for case in real_cases:
        assert case.is_malignant is not None
        assert compute_mean_dice(case.reference, case.simulated_outlines) > 0.8
