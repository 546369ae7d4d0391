import numpy as np
import pytest
import skimage.data
from pydicom import uid

import lobula
from lobula.analysis import combine_views, explain
from lobula.datasets.loading import load_dataset
from lobula.io.image import Image
from lobula.models.applicability import SkipReason
from lobula.models.mammography.model import MAMMOGRAM_FILE, load_mammogram_model
from lobula.models.results import logit
from lobula.statistics.roc import compute_auc
from tests.features.synthetic_scans import make_oval, make_scan
from tests.io.factories import save_dicom
from tests.models.mammography.synthetic_masses import ANGLES, make_mass

VALUES, OUTLINE = make_mass()


def make_image(values, **options):
    return Image.from_array(np.rint(255 * values).astype(np.uint8), "mammography", **options)


def get_probability(image, outline=OUTLINE, **options):
    return lobula.analyze(image, outline, "mammography", **options).malignancy.probability


@pytest.fixture(scope="module")
def baseline():
    return get_probability(make_image(VALUES))


def test_spiculated_mass_scores_higher_than_circumscribed_mass_with_same_outline(baseline):
    assert get_probability(make_image(make_mass(is_spiculated=True)[0])) > baseline + 0.2


def test_jagged_outline_does_not_change_probability(baseline):
    jagged = 200 + (OUTLINE.points - 200) * (1 + 0.06 * np.cos(20 * ANGLES))[:, None]
    assert get_probability(make_image(VALUES), lobula.Outline(jagged)) == pytest.approx(
        baseline, abs=0.02
    )


def test_mass_on_whole_image_scores_like_its_tight_crop(baseline):
    tight = make_image(VALUES[128:272, 128:272]), lobula.Outline(OUTLINE.points - 128)
    whole = make_image(np.pad(VALUES, 700)), lobula.Outline(OUTLINE.points + 700)
    assert get_probability(*whole) == pytest.approx(baseline, abs=1e-3)
    assert get_probability(*tight) == pytest.approx(baseline, abs=0.03)


@pytest.mark.parametrize(
    ("photometric", "centre", "width"),
    [("MONOCHROME2", 2000, 4000), ("MONOCHROME2", 300, 100), ("MONOCHROME1", 2500, 600)],
)
def test_probability_ignores_window_and_polarity(tmp_path, baseline, photometric, centre, width):
    stored = np.rint(4095 * (1 - VALUES if photometric == "MONOCHROME1" else VALUES))
    path = save_dicom(
        tmp_path / "mass.dcm",
        pixels=stored.astype(np.uint16),
        photometric=photometric,
        Modality="MG",
        SOPClassUID=uid.DigitalMammographyXRayImageStorageForPresentation,
        WindowCenter=centre,
        WindowWidth=width,
    )
    assert get_probability(lobula.open_image(path)) == pytest.approx(baseline, abs=0.02)


def test_age_adds_its_term_and_is_a_reason(baseline):
    term = load_mammogram_model().card.settings["age"]
    result = lobula.analyze(make_image(VALUES), OUTLINE, age=70)
    expected = logit(baseline) + term["slope"] * (70 - term["centre"])
    assert logit(result.malignancy.probability) == pytest.approx(expected)
    assert result.malignancy.age == 70
    reasons = explain(make_image(VALUES).with_age(70), result).reasons
    assert any("70" in reason.text and reason.raises_probability for reason in reasons)


def test_result_has_range_evidence_and_stated_prevalence():
    image = make_image(make_mass(is_spiculated=True)[0])
    result = lobula.analyze(image, OUTLINE)
    explanation = explain(image, result)
    assert explanation.low < result.malignancy.probability < explanation.high
    assert explanation.reasons[0].raises_probability
    assert "one in three" in result.malignancy.prevalence_note
    assert result.malignancy.cautions == ()


def test_evidence_map_sums_to_linear_head():
    prediction = lobula.analyze(make_image(VALUES), OUTLINE).malignancy.prediction
    arrays = load_mammogram_model().arrays
    centered = prediction.evidence.embedding - arrays["mammogram_mean"]
    assert prediction.image_score == pytest.approx(centered @ arrays["mammogram_weight"], abs=1e-3)


def test_two_views_combine_by_mean_log_odds():
    results = [lobula.analyze(make_image(make_mass(seed=seed)[0]), OUTLINE) for seed in (1, 2)]
    combined = combine_views(results)
    expected = logit([result.malignancy.probability for result in results]).mean()
    assert logit(combined.probability) == pytest.approx(expected)
    assert (combined.view_count, "one in three" in combined.prevalence_note) == (2, True)


def test_bundled_file_can_be_selected_by_path(baseline):
    assert get_probability(make_image(VALUES), model=MAMMOGRAM_FILE) == pytest.approx(baseline)


@pytest.mark.parametrize(
    ("pixels", "outline", "expected"),
    [
        (1 - VALUES, OUTLINE, SkipReason.INVERTED_MAMMOGRAM),
        (make_scan() / 255, make_oval(), SkipReason.NOT_MAMMOGRAM),
        (skimage.data.clock() / 255, make_oval(), SkipReason.NOT_MAMMOGRAM),
        (np.full((400, 400), 0.5), OUTLINE, SkipReason.BLANK),
        (VALUES[:, :205], OUTLINE, SkipReason.CUT_OFF),
        (VALUES, lobula.Outline(200 + (OUTLINE.points - 200) / 11), SkipReason.TOO_SMALL),
    ],
)
def test_unfamiliar_input_is_declined_but_keeps_outline_shape(pixels, outline, expected):
    result = lobula.analyze(make_image(pixels), outline)
    assert (result.malignancy, result.skip_reason) == (None, expected)
    assert (result.image_shape, result.descriptors) == (None, {})
    assert result.shape.label in ("round", "oval")


def test_training_images_are_flagged_and_test_split_is_ranked(data):
    rows = load_dataset(data / "CBIS-DDSM-masses").rows
    image, (outline,) = next(row for row in rows if row.split == "train").load()
    assert lobula.analyze(image, outline).malignancy.trained_on_image
    test_rows = [row for row in rows if row.split == "test"][::8]
    results = [
        lobula.analyze(image, outlines[0]) for image, outlines in (r.load() for r in test_rows)
    ]
    scored = [
        (row, r.malignancy) for row, r in zip(test_rows, results, strict=True) if r.malignancy
    ]
    assert len(scored) >= len(test_rows) - 1
    assert not any(malignancy.trained_on_image for _, malignancy in scored)
    assert (
        compute_auc([row.malignant for row, _ in scored], [m.probability for _, m in scored]) > 0.7
    )
