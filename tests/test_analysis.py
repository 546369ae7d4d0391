import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import lobula
from lobula import analysis
from lobula.analysis import combine_views, explain
from lobula.datasets.examples import generate_synthetic_examples
from lobula.datasets.loading import load_dataset
from lobula.features.perturbations import PERTURBATIONS
from lobula.io.image import Image
from lobula.models.applicability import SkipReason
from lobula.models.card import format_card_sections
from lobula.models.malignancy.model import MALIGNANCY_FILE, load_malignancy_model
from lobula.models.published import open_model
from lobula.models.results import ILLUSTRATION, TRAINED_ON_IMAGE, Malignancy, Result
from lobula.statistics.roc import compute_auc
from lobula.training.malignancy.image_perturbations import MARKINGS, SETTINGS
from tests.features.synthetic_scans import make_oval, make_scan


@pytest.fixture(scope="module")
def examples():
    return [
        (Image.from_array(example.pixels, "ultrasound", synthetic=True), example.outline)
        for example in generate_synthetic_examples()
    ]


def predict_probability(pixels, outline):
    return lobula.analyze(Image.from_array(pixels), outline, "ultrasound").malignancy.probability


def test_synthetic_examples_are_flagged_as_illustrations(examples):
    results = [lobula.analyze(*example) for example in examples]
    assert [result.shape.label for result in results] == ["irregular", "lobulated", "oval", "round"]
    assert {result.malignancy.cautions for result in results} == {(ILLUSTRATION,)}
    assert results[0].malignancy.probability > 0.7
    assert results[2].malignancy.probability < 0.2
    assert {"nspd", "li", "enc", "ens", "ls_ratio", "dw_ratio", "area_px"} <= set(
        results[0].features
    )


def test_explanation_range_contains_probability_and_ignores_vertex_order(examples):
    image, outline = examples[0]
    result = lobula.analyze(image, outline)
    explanation = explain(image, result)
    assert explanation.low <= result.malignancy.probability <= explanation.high
    assert explanation.low < explanation.high
    assert explanation.reasons[0].raises_probability
    assert any(reason.overlay for reason in explanation.reasons)
    reordered = lobula.Outline(np.roll(outline.points, 50, axis=0)[::-1])
    reordered_explanation = explain(image, lobula.analyze(image, reordered))
    assert (reordered_explanation.low, reordered_explanation.high) == pytest.approx(
        (explanation.low, explanation.high), abs=1e-3
    )


def test_analyze_adds_beamlet_features_and_predict_does_not(examples):
    image, outline = examples[2]
    assert "dist_std" in lobula.analyze(image, outline).features
    assert "dist_std" not in analysis.predict(image, lobula.measure(outline)).features


def test_probability_is_invariant_to_mirroring():
    scene = make_scan(posterior_offset=-30), make_oval(x=205, spikes=0.1)
    mirrored = SETTINGS["mirrored"](*scene, None)
    assert predict_probability(*mirrored) == pytest.approx(predict_probability(*scene), abs=0.005)


def test_unknown_modality_returns_geometry_only():
    result = lobula.analyze(Image.from_array(make_scan()), make_oval())
    assert result.features["ls_ratio"] == pytest.approx(1.5, abs=0.01)
    assert (result.malignancy, result.shape, result.skip_reason) == (
        None,
        None,
        SkipReason.UNKNOWN_MODALITY,
    )


def test_ultrasound_declared_as_mammogram_returns_shape_without_probability():
    result = lobula.analyze(Image.from_array(make_scan()), make_oval(), "mammography")
    assert (result.shape.label, result.malignancy) == ("oval", None)
    assert result.skip_reason is SkipReason.NOT_MAMMOGRAM
    with pytest.raises(lobula.InputError, match="no probability"):
        explain(Image.from_array(make_scan()), result)


@pytest.mark.parametrize(
    ("header", "outline", "reason"),
    [
        ({}, make_oval(x=900), "outside the image"),
        ({}, make_oval(width=2, depth=2), "few pixels"),
        ({}, lobula.Outline([(100, 100), (200, 200), (200, 100), (100, 200)]), "crosses itself"),
        ({}, make_oval(x=400), "edge of the scan"),
        ({"is_breast": False}, make_oval(), "not a breast"),
        ({"is_dicom": True, "modality": "mammography"}, make_oval(), "header says"),
    ],
)
def test_unsupported_input_is_declined_with_reason(header, outline, reason):
    result = lobula.analyze(replace(Image.from_array(make_scan()), **header), outline, "ultrasound")
    assert result.malignancy is None
    assert (result.shape is not None) == (result.skip_reason is SkipReason.CUT_OFF)
    assert reason in result.declined
    assert result.skip_reason is not None


def test_invalid_modality_raises_input_error():
    with pytest.raises(lobula.InputError, match="'sonogram'"):
        lobula.analyze(Image.from_array(make_scan()), make_oval(), "sonogram")


def test_selected_model_replaces_bundled_model_for_its_task_and_modality():
    image, chen, sampat = Image.from_array(make_scan()), open_model("chen"), open_model("sampat")
    assert (
        lobula.analyze(image, make_oval(), "ultrasound", chen).malignancy.model == chen.card.title
    )
    assert "ultrasound only" in lobula.analyze(image, make_oval(), "mammography", chen).declined
    assert (
        lobula.analyze(image, make_oval(), "mammography", sampat).shape.model == sampat.card.title
    )
    assert lobula.analyze(image, make_oval(), "ultrasound", sampat).shape.model != sampat.card.title


def test_combine_views_averages_log_odds_and_keeps_flags():
    views = [Malignancy(0.5, "m"), Malignancy(0.9, "m", trained_on_image=True), None]
    combined = combine_views(Result(malignancy=view) for view in views)
    assert combined.probability == pytest.approx(0.75)  # The odds are 1 and 9.
    assert (combined.view_count, combined.cautions) == (2, (TRAINED_ON_IMAGE,))
    assert combine_views([Result()]) is None
    with pytest.raises(lobula.InputError, match="one model"):
        combine_views(Result(malignancy=Malignancy(0.5, name)) for name in "ab")


def test_bundled_card_reports_external_auc_and_prevalence():
    sections = dict(format_card_sections(load_malignancy_model().card))
    assert "a third" in sections["What it is"]
    assert "BrEaST, never trained on" in sections["How well it does"]
    assert "BUS-BRA" in sections["Credit"]
    assert MALIGNANCY_FILE.stat().st_size < 24e6


def test_prediction_imports_no_heavy_modules():
    script = (
        "import sys; from tests.features.synthetic_scans import *; import lobula;"
        "assert lobula.analyze(make_lesion()[0], make_oval()).malignancy;"
        "print(*{'sklearn', 'skimage', 'torch', 'matplotlib', 'scipy.stats'} & set(sys.modules))"
    )
    root = MALIGNANCY_FILE.parents[3]
    process = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=root
    )
    assert (process.returncode, process.stdout.strip()) == (0, ""), process.stderr


def test_only_training_images_are_flagged(data):
    for name, cautions in (("BUSBRA", (TRAINED_ON_IMAGE,)), ("BrEaST", ())):
        image, outlines = load_dataset(data / name).rows[0].load()
        assert lobula.analyze(image, outlines[0]).malignancy.cautions == cautions


def test_real_lesion_probabilities_are_discriminative_and_robust(data):
    """A regression test of the pipeline on training images, not a performance estimate."""
    rows, rng = load_dataset(data / "BUSBRA").rows[::37], np.random.default_rng(0)
    perturbations, disturbances = (
        [*PERTURBATIONS.values()],
        [*SETTINGS.values(), *MARKINGS.values()],
    )
    probabilities = []
    for index, row in enumerate(rows):
        image, (outline,) = row.load()
        redrawn = perturbations[index % len(perturbations)](outline, rng)
        disturbed = disturbances[index % len(disturbances)](image.grey, outline, rng)
        scenes = (image.grey, outline), (image.grey, redrawn), disturbed
        probabilities.append([predict_probability(*scene) for scene in scenes])
    published, *changed = np.transpose(probabilities)
    assert compute_auc([row.malignant for row in rows], published) > 0.93
    assert np.abs(changed - published).mean(axis=1).max() < 0.05
