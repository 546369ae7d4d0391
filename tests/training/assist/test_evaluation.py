import numpy as np
import pytest
import shapely

from lobula.datasets.loading import load_dataset
from lobula.geometry.regions import compute_dice
from lobula.models.assist.outliner import load_bundled_outliner
from lobula.training.assist import evaluation
from lobula.training.assist.examples import VALIDATION_FOLD
from tests.models.synthetic_shapes import make_ellipse, place_ring


def test_jittered_box_sides_stay_within_error_fraction():
    outline, rng = place_ring(make_ellipse(2)), np.random.default_rng(0)
    boxes = np.array([evaluation.jitter_box(outline, 0.1, rng) for _ in range(300)])
    assert (boxes - outline.bounds).max(axis=0) == pytest.approx([20, 10, 20, 10], rel=0.05)
    assert (boxes - outline.bounds).min(axis=0) == pytest.approx([-20, -10, -20, -10], rel=0.05)


def test_simulated_clicks_fill_inner_two_thirds_of_disc():
    outline, rng = place_ring(make_ellipse(1)), np.random.default_rng(0)
    disc = shapely.Polygon(outline.points)
    clicks = shapely.points([evaluation.sample_mass_click(outline, rng) for _ in range(100)])
    radii = shapely.distance(clicks, disc.centroid) / np.sqrt(disc.area / np.pi)
    assert radii.max() == pytest.approx(2 / 3, abs=0.02)


def test_no_mass_found_counts_as_dice_of_zero():
    scores = [(str(index), {"click": dice}) for index, dice in enumerate([0.9, 0.7, 0.4, np.nan])]
    summary = evaluation.summarise_scores(scores)["click"]
    assert (summary["dice"][0], summary["no_mass_fraction"][0]) == (0.5, 0.25)
    assert summary["fraction_under_half"] == 0.5


def test_ellipse_baseline_fills_box():
    outline = place_ring(make_ellipse(2))
    assert compute_dice(evaluation.inscribe_ellipse(outline.bounds), outline) > 0.995


def test_validation_patients_are_not_in_training_set(data):
    rows = load_dataset(data / "BUSBRA").rows
    validation_patients = {row.patient for row in rows if row.fold == VALIDATION_FOLD}
    training_images = load_bundled_outliner().model.card.training_images
    for row in rows[::40]:
        is_training_image = row.open_image().fingerprint in training_images
        assert is_training_image == (row.patient not in validation_patients)


def test_outliner_exceeds_ellipse_and_improves_with_corrections(data):
    rows = [row for row in load_dataset(data / "BUSBRA").rows if row.fold == VALIDATION_FOLD]
    outliner, scores = load_bundled_outliner(), []
    for row in rows[::30]:
        image, (reference, *_) = row.load()
        arguments = (outliner, row.name, image, reference)
        scores.append(evaluation.score_click(*arguments) | evaluation.score_boxes(*arguments))
    found = [row for row in scores if not np.isnan(row["click"])]
    mean_dice = {method: np.mean([row[method] for row in found]) for method in scores[0]}
    assert len(found) >= len(scores) - 1
    assert mean_dice["click, corrected"] > mean_dice["click"] + 0.01 > 0.85
    assert mean_dice["10% box"] > max(0.91, mean_dice["10% box, ellipse"])
