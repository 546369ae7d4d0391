"""Make the model files of the two published classifiers.

    python -m lobula.training.published_recipe BUS_BRA BREAST CMMD

BrEaST is only scored, for the card.
"""

import sys
from dataclasses import replace

import numpy as np
from sklearn.preprocessing import StandardScaler

from lobula.datasets.loading import load_dataset
from lobula.geometry.measure import measure
from lobula.geometry.outline import Outline
from lobula.io.image import Image
from lobula.io.manifests.rows import Dataset
from lobula.lexicon import SHAPES
from lobula.models.archive import Model, save_model
from lobula.models.card import ModelCard
from lobula.models.malignancy.model import TASK
from lobula.models.published import PUBLISHED_FILES
from lobula.models.sampat import (
    CARD_FEATURES,
    METHOD,
    ClassIndices,
    NeighbourModel,
    compute_beamlet_vector,
)
from lobula.statistics.bootstrap import FloatArray
from lobula.statistics.kappa import compute_cohen_kappa, compute_confusion_matrix
from lobula.statistics.roc import compute_auc
from lobula.training.evaluation.cases import measure_cases
from lobula.training.evaluation.folds import assign_patient_folds
from lobula.training.evaluation.metrics import estimate_metric, format_estimate
from lobula.training.layer_export import from_sklearn
from lobula.training.sampat.classifiers import LabelledFeatures, select_k
from lobula.training.sampat.experiments import ROUND_OVAL, label_round_oval_rows
from lobula.training.sampat.tables import compute_mean_recall
from lobula.training.user.methods import METHODS, cross_validate_and_fit

CHEN_CREDIT = (
    "Method: Chen CM et al. Radiology 2003;226:504. doi:10.1148/radiol.2262011843",
    "Data: Gómez-Flores W, Gregorio-Calas MJ, Pereira WCA. BUS-BRA. Med Phys 2024;51:3110. "
    "doi:10.1002/mp.16812. Copyright (c) 2023, used under the data set's own licence.",
    "Test data: Pawłowska A et al. BrEaST. Sci Data 2024;11:148. doi:10.7937/9WKK-Q141. CC BY 4.0.",
)
SAMPAT_CREDIT = (
    "Method: Sampat MP, Bovik AC, Markey MK. Classification of mammographic lesions into BI-RADS "
    "shape categories using the beamlet transform. 2005.",
    "Data: Kashiwada Y et al. TOMPEI-CMMD, version 1. TCIA 2025. doi:10.7937/WEZW-BH22; "
    "Cui C et al. CMMD. TCIA 2021. doi:10.7937/tcia.eqde-4b16. CC BY 4.0.",
)
SAMPAT_INPUT = "edges"
_MAX_ROUND_AXIS_RATIO = 1.25
# The index of each of `SHAPES` among CMMD's three classes, in which round and oval are one.
_CMMD_CLASS_INDICES = np.array([0, 0, 1, 2])


def build_chen_model(training: Dataset, external: Dataset) -> Model:
    method = METHODS["chen"]
    cases, test = (
        measure_cases(dataset, "pathology", _measure_contour, jobs=1)
        for dataset in (training, external)
    )
    fitted, held_out = cross_validate_and_fit(
        method, np.array(cases.values), cases.y_true, cases.patients
    )
    scores = fitted.predict_probabilities(np.array(test.values))
    internal_auc = estimate_metric(compute_auc, cases.patients, cases.y_true, held_out)
    external_auc = estimate_metric(compute_auc, test.patients, test.y_true, scores)
    card = ModelCard(
        name="Chen 2003 contour network",
        version="1.0",
        task=TASK,
        modality="ultrasound",
        summary=(
            f"A reconstruction of {method.description}. It is fitted to public data, with every "
            "outline scaled to one size. It sees only the outline, so a smoothly drawn cancer can "
            f"look benign to it. Its AUC is {internal_auc.value:.2f} on {cases.name} and "
            f"{external_auc.value:.2f} on {test.name}; the paper reports 0.95 on its own cases."
        ),
        data=f"{cases.name}: {len(held_out):,} images of {len(set(cases.patients)):,} patients.",
        credit=CHEN_CREDIT,
        figures={
            f"AUC on {cases.name}, five folds by patient": format_estimate(internal_auc),
            f"AUC on {test.name}, never trained on": format_estimate(external_auc),
        },
        settings={"method": "chen"},
        training_hashes=cases.perceptual_hashes,
        training_images=frozenset(case.fingerprint for case in cases.cases),
    )
    return fitted.build_model(card)


def build_sampat_model(dataset: Dataset) -> Model:
    """Fit Sampat's classifier to all masses of CMMD, and score it in five folds by patient.

    Round/oval masses are divided by the outline's axis ratio for fitting, and pooled for scoring.
    """
    cases = measure_cases(label_round_oval_rows(dataset), "shape", _measure_mass, jobs=1)
    features = np.array([values[0] for values in cases.values])
    shapes = [
        ruled_shape if row.shape == ROUND_OVAL else row.shape
        for row, (_, ruled_shape) in zip(cases.rows, cases.values, strict=True)
    ]
    labels = np.array([SHAPES.index(shape) for shape in shapes])
    patients = np.unique(cases.patients, return_inverse=True)[1]
    card = ModelCard(
        name="Sampat 2005 beamlet neighbours",
        version="2.0",
        task="shape",
        modality="mammography",
        features=CARD_FEATURES,
        classes=SHAPES,
        data=(
            f"CMMD: {len(labels):,} masses of {patients.max() + 1} patients. Its round/oval class "
            "is divided by a rule on the axis ratio, not by its publishers."
        ),
        credit=SAMPAT_CREDIT,
        training_hashes=cases.perceptual_hashes,
        training_images=frozenset(case.fingerprint for case in cases.cases),
    )
    predicted, folds = np.zeros_like(labels), assign_patient_folds(patients, labels, 5)
    for fold in np.unique(folds):
        train, test = folds != fold, folds == fold
        fold_model = _fit_neighbours(card, features[train], labels[train], patients[train])
        predicted[test] = (
            NeighbourModel.from_model(fold_model).predict_probabilities(features[test]).argmax(1)
        )
    accuracy, kappa = (
        estimate_metric(
            metric, patients, _CMMD_CLASS_INDICES[labels], _CMMD_CLASS_INDICES[predicted]
        )
        for metric in (_compute_balanced_accuracy, _compute_kappa)
    )

    model = _fit_neighbours(card, features, labels, patients)
    caution = (
        f"Among round or oval, lobulated and irregular it is right {accuracy.value:.0%} of the "
        "time, and guessing 33%."
    )
    summary = (
        "A reconstruction of the shape classifier of Sampat, Bovik and Markey (2005): a vote of "
        f"the {model.card.settings['k']} masses whose edges give the most similar beamlets. It is "
        f"here to be studied, not relied on. {caution}"
    )
    metrics = {
        "Balanced accuracy on CMMD, three classes, five folds by patient": format_estimate(
            accuracy
        ),
        "Kappa on CMMD, three classes, five folds by patient": format_estimate(kappa),
    }
    settings = model.card.settings | {"caution": caution}
    return replace(model, card=replace(card, summary=summary, figures=metrics, settings=settings))


def _fit_neighbours(
    card: ModelCard, features: FloatArray, labels: ClassIndices, patients: ClassIndices
) -> Model:
    """Standardise `features`, and select k by leaving out one patient at a time."""
    standardise = from_sklearn(StandardScaler().fit(features))
    vectors = standardise(features).astype(np.float32)
    k = select_k(LabelledFeatures(vectors.astype(float), labels, patients, len(SHAPES)))
    return Model(
        replace(card, settings={"method": METHOD, "input": SAMPAT_INPUT, "k": k}),
        {"standardise": standardise},
        {"vectors": vectors, "labels": labels.astype(np.uint8)},
    )


def _measure_contour(image: Image, outline: Outline) -> FloatArray:
    return METHODS["chen"].measure(image, measure(outline, image.pixel_aspect))


def _measure_mass(image: Image, outline: Outline) -> tuple[FloatArray, str]:
    """Return the beamlet features, and "round" or "oval" by the outline's axis ratio."""
    geometry = measure(outline, image.pixel_aspect)
    ruled_shape = "round" if geometry.features["ls_ratio"] <= _MAX_ROUND_AXIS_RATIO else "oval"
    return compute_beamlet_vector(SAMPAT_INPUT, image, geometry), ruled_shape


def _compute_balanced_accuracy(
    labels: FloatArray, y_pred: FloatArray, weights: FloatArray | None
) -> FloatArray:
    return compute_mean_recall(
        compute_confusion_matrix(labels, y_pred, _CMMD_CLASS_INDICES.max() + 1, weights)
    )


def _compute_kappa(
    labels: FloatArray, y_pred: FloatArray, weights: FloatArray | None
) -> FloatArray:
    return compute_cohen_kappa(
        compute_confusion_matrix(labels, y_pred, _CMMD_CLASS_INDICES.max() + 1, weights)
    )


if __name__ == "__main__":
    bus_bra, breast, cmmd = map(load_dataset, sys.argv[1:])
    for name, built_model in {
        "chen": build_chen_model(bus_bra, breast),
        "sampat": build_sampat_model(cmmd),
    }.items():
        save_model(PUBLISHED_FILES[name], built_model)
        print(
            built_model.card.title,
            list(built_model.card.features),
            built_model.card.settings,
            built_model.card.figures,
        )
