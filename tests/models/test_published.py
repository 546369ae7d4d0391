from dataclasses import replace

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

import lobula
from lobula.datasets.examples import generate_synthetic_lesion
from lobula.datasets.loading import load_dataset
from lobula.errors import InputError
from lobula.io.image import Image
from lobula.models.archive import load_model, save_model
from lobula.models.published import PUBLISHED_FILES, open_model
from lobula.training.published_recipe import build_chen_model, build_sampat_model


def analyze_example(shape, modality, model):
    example = generate_synthetic_lesion(shape, 1)
    image = Image.from_array(example.pixels, modality, synthetic=True)
    return lobula.analyze(image, example.outline, model=model)


def test_chen_model_replaces_probability_and_model_name():
    chen = open_model("chen")
    oval, irregular = (
        analyze_example(s, "ultrasound", chen).malignancy for s in ("oval", "irregular")
    )
    assert oval.probability < 0.2 < 0.6 < irregular.probability
    assert oval.model.startswith("Chen 2003")


def test_sampat_model_replaces_shape_on_mammograms_only():
    sampat = open_model("Sampat")
    shape = analyze_example("round", "mammography", sampat).shape
    assert shape.model.startswith("Sampat 2005")
    assert "guessing" in shape.reason
    assert sum(shape.class_probabilities.values()) == pytest.approx(1)
    assert analyze_example("round", "ultrasound", sampat).shape.model != shape.model


def test_neighbour_votes_match_class_weighted_scikit_learn():
    model = open_model("sampat")
    scaling = model.standardise.layers[0]
    queries = np.random.default_rng(0).normal(size=(20, 11))
    votes = KNeighborsClassifier(model.k).fit(model.vectors, model.labels).predict_proba(queries)
    votes /= np.bincount(model.labels)
    probabilities = model.predict_probabilities(queries * scaling.scale + scaling.mean)
    assert probabilities == pytest.approx(votes / votes.sum(axis=1, keepdims=True), abs=1e-5)


def test_recipe_reproduces_bundled_model_features(data):
    cmmd, breast = (load_dataset(data / name) for name in ("CMMD-masses", "BrEaST"))
    bundled, rebuilt = open_model("sampat"), build_sampat_model(replace(cmmd, rows=cmmd.rows[::10]))
    scaling = rebuilt.networks["standardise"].layers[0]
    features = rebuilt.arrays["vectors"] * scaling.scale + scaling.mean
    distances = (
        np.abs(bundled.standardise(features)[:, None] - bundled.vectors).max(axis=2).min(axis=1)
    )
    assert np.median(distances) < 1e-3

    sample = replace(breast, rows=breast.rows[::8])
    assert build_chen_model(sample, sample).card.title == open_model("chen").card.title
    assert not any(
        row.open_image().fingerprint in open_model("chen").card.training_images
        for row in sample.rows
    )


@pytest.mark.parametrize(
    ("card", "arrays", "message"),
    [
        ({"settings": {}, "task": "assist"}, {}, "cannot be chosen"),
        ({"features": {"dist_std": 99}}, {}, "does not compute"),
        ({"classes": ("round", "oval")}, {}, "damaged"),
        ({"settings": {"method": "beamlet neighbours", "input": "grey"}}, {}, "damaged"),
        ({"settings": {"method": "beamlet neighbours", "input": [], "k": 10**6}}, {}, "damaged"),
        ({}, {"vectors": np.zeros((3, 11))}, "damaged"),
    ],
)
def test_inconsistent_model_is_rejected(tmp_path, card, arrays, message):
    model = load_model(PUBLISHED_FILES["sampat"])
    save_model(
        tmp_path / "m",
        replace(model, card=replace(model.card, **card), arrays=model.arrays | arrays),
    )
    with pytest.raises(InputError, match=message):
        open_model(tmp_path / "m")


def test_missing_foreign_and_truncated_files_are_rejected_with_file_name(tmp_path):
    (tmp_path / "foreign.pkl").write_bytes(b"\x80\x04K\x01.")
    (tmp_path / "cut.lobula-model").write_bytes(PUBLISHED_FILES["chen"].read_bytes()[:-200])
    for name in ("missing", "foreign.pkl", "cut.lobula-model"):
        with pytest.raises(InputError, match=name):
            open_model(tmp_path / name)
