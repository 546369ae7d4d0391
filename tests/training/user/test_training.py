import zipfile
from dataclasses import replace

import numpy as np
import pytest

import lobula
from lobula.analysis import explain
from lobula.datasets.loading import load_dataset
from lobula.errors import InputError
from lobula.features.grey import GREY_FEATURES
from lobula.features.shape import SHAPE_FEATURES
from lobula.models.archive import save_model
from lobula.models.published import open_model
from lobula.study.cases import Settings
from lobula.study.creating import create_study
from lobula.study.sources import open_source
from lobula.training.evaluation.metrics import AUC, MalignancyPrediction
from lobula.training.user.comparison import compare_models
from lobula.training.user.methods import METHODS, cross_validate_and_fit
from lobula.training.user.training import train_model
from lobula.utils.progress import Cancelled
from tests.io.test_perceptual_hash import compress_jpeg
from tests.training.labelled_lesions import write_lesions, write_manifest


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    directory = tmp_path_factory.mktemp("clinic")
    return write_manifest(directory / "clinic.csv", write_lesions(directory, 10))


@pytest.fixture(scope="module")
def dataset(manifest):
    return load_dataset(manifest)


@pytest.fixture(scope="module")
def saved_model(dataset, tmp_path_factory):
    """Train and save a model on inverted labels, so that it differs from the bundled model."""
    rows = [replace(row, malignant=not row.malignant) for row in dataset.rows]
    training = train_model(replace(dataset, rows=rows), "Contrary", "features", jobs=1)
    path = tmp_path_factory.mktemp("model") / "contrary.lobula-model"
    save_model(path, training.model)
    return training, path


def test_saved_model_gives_own_results_under_its_name(saved_model, dataset, tmp_path):
    model = open_model(saved_model[1])
    (new,) = load_dataset(
        write_manifest(tmp_path / "new.csv", write_lesions(tmp_path, 1, ["oval"], 359))
    ).rows
    for row, trained_on in ((dataset.rows[0], True), (new, False)):
        image, (outline,) = row.load()
        result = lobula.analyze(image, outline, model=model)
        assert result.malignancy.probability > 0.7
        assert result.malignancy.model.startswith("Contrary ")
        assert result.malignancy.trained_on_image is trained_on
    assert explain(image, result, model).reasons


def test_bundled_model_is_scored_on_same_cases(saved_model):
    comparison = saved_model[0].comparison
    (group,) = comparison.groups
    assert group.new[AUC].value > 0.95
    assert group.other[AUC].value < 0.3
    assert "is better than the bundled model" in comparison.verdict


def test_model_file_contains_no_patient_name_or_path(saved_model, manifest):
    card = zipfile.ZipFile(saved_model[1]).read("card.json").decode()
    assert "10 patients in one class" in card
    assert not any(text in card for text in ("Patient oval", "oval3", manifest.parent.name))


def test_study_and_manifest_train_same_model(manifest, dataset, tmp_path):
    create_study(tmp_path / "study", open_source(manifest), Settings("Clinic"))
    cards = [
        train_model(source, method="chen", other=open_model("chen"), jobs=1).model.card
        for source in (dataset, load_dataset(tmp_path / "study"))
    ]
    assert cards[0].training_images == cards[1].training_images
    assert cards[1].data == "Clinic: 20 outlines, 10 of them malignant, from 20 patients."


def test_default_adapts_bundled_model_and_recognises_jpeg_copies(dataset, tmp_path):
    training = train_model(dataset, "Clinic", jobs=1)
    save_model(tmp_path / "clinic", training.model)
    model = open_model(tmp_path / "clinic")
    assert model.card.settings["adapted_from"].startswith("Lobula ultrasound malignancy")
    image, (outline,) = dataset.rows[0].load()
    copy = lobula.Image.from_array(compress_jpeg(image.grey), "ultrasound")
    malignancy = lobula.analyze(copy, outline, model=model, age=60).malignancy
    assert (malignancy.trained_on_image, malignancy.age) == (True, 60)
    assert "assume that 50% of lesions" in malignancy.prevalence_note
    assert "other hospitals" not in malignancy.observed_text


def test_adaptation_on_bundled_mammogram_models_own_images_is_flagged(data):
    dataset = load_dataset(data / "CMMD-masses")
    rows = [
        row
        for is_malignant in (False, True)
        for row in [row for row in dataset.rows if row.malignant is is_malignant][:12]
    ]
    training = train_model(replace(dataset, rows=rows), jobs=1)
    assert training.model.card.modality == "mammography"
    assert "Too few cases are new" in training.comparison.verdict
    assert "figures are too good" in training.model.card.summary


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows[1:], "too few cases: 9 benign and 10 malignant"),
        (lambda rows: [replace(row, patient="One") for row in rows], "1 benign and 1 malignant"),
        (lambda rows: rows[:10], "one class only"),
        (lambda rows: [replace(row, malignant=None) for row in rows], "no usable lesion"),
        (lambda rows: [replace(row, modality=None) for row in rows], "does not say whether"),
        (lambda rows: [*rows, replace(rows[0], modality="mammography")], "both ultrasound and"),
        (lambda rows: [replace(row, image=row.image / "gone") for row in rows], "Left out: 20"),
    ],
)
def test_invalid_dataset_raises_input_error(dataset, change, message):
    with pytest.raises(InputError, match=message):
        train_model(replace(dataset, rows=change(dataset.rows)), jobs=1)


def test_training_can_be_cancelled(dataset):
    def cancel(done, total):
        raise Cancelled

    with pytest.raises(Cancelled):
        train_model(dataset, jobs=1, progress=cancel)


def test_patient_views_and_perturbations_do_not_leak_across_folds():
    method, rng = METHODS["features"], np.random.default_rng(0)
    values = (
        rng.normal(size=(40, 1, len(SHAPE_FEATURES + GREY_FEATURES)))
        .repeat(3, axis=0)
        .repeat(2, axis=1)
    )
    y_true, patients = (np.arange(40) % 2 == 0).repeat(3), np.arange(40).astype(str).repeat(3)
    _, held_out = cross_validate_and_fit(method, values, y_true, patients)
    assert (
        "not clearly better than chance"
        in compare_models(y_true, patients, held_out, [], "").verdict
    )


def test_patients_in_other_models_training_set_are_flagged_and_excluded():
    y_true, patients = (np.arange(50) % 2 == 0).repeat(2), np.arange(50).astype(str).repeat(2)
    in_training = np.arange(100) < 40
    other = np.where(in_training, y_true, 0.5)
    # The other model was trained on only one view of each of those patients.
    scores = [MalignancyPrediction(p, bool(in_training[i] and i % 2)) for i, p in enumerate(other)]
    comparison = compare_models(y_true, patients, 0.3 + 0.4 * y_true, scores, "Other")
    all_cases, unseen_cases = comparison.groups
    assert comparison.overlap_count == 40
    assert comparison.format_table(all_cases)[0][2] == "Other, flattered"
    assert (all_cases.other[AUC].value, unseen_cases.other[AUC].value) == pytest.approx((0.82, 0.5))


def test_test_split_patients_are_excluded_from_training(dataset, tmp_path):
    extra_rows = write_lesions(tmp_path, 1, ["oval"], 50)
    (test_row,) = load_dataset(write_manifest(tmp_path / "more.csv", extra_rows)).rows
    rows = [*dataset.rows, replace(test_row, patient="held", split="test")]
    training = train_model(replace(dataset, rows=rows), "Ours", "chen", jobs=1)
    assert not test_row.load()[0].has_fingerprint_in(training.model.card.training_images)
    assert "for testing" in str(training.left_out)
