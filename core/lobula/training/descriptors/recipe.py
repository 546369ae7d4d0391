"""Train the bundled descriptor model on BrEaST, and print its cross-validated metrics.

python -m lobula.training.descriptors.recipe BREAST_DIRECTORY --work DIRECTORY
"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold

from lobula.datasets.loading import load_dataset
from lobula.features.extraction import get_feature_versions
from lobula.models.archive import Model, load_model, save_model
from lobula.models.card import ModelCard
from lobula.models.descriptors.classifier import DESCRIPTORS_FILE, TASK, DescriptorModel
from lobula.models.descriptors.shape import (
    IRREGULAR_BY_OUTLINE,
    IRREGULAR_ON_ULTRASOUND,
    suggest_shape,
)
from lobula.models.descriptors.ultrasound import suggest_learned_descriptors
from lobula.models.encoder import ENCODER_FILE
from lobula.models.results import Suggestion
from lobula.training.descriptors.fitting import (
    DESCRIPTOR_TASKS,
    PERTURBATION_NAMES,
    PUBLISHED,
    SHAPE_TASKS,
    Lesion,
    OutlineMeasurement,
    fit_descriptors,
    measure_lesion,
)
from lobula.training.evaluation.label_metrics import (
    compute_agreement_metrics,
    format_interval,
    round_for_json,
)
from lobula.training.token_cache import TokenCache

SEED = 0
FOLD_COUNT = 10
MIN_KAPPA = 0.4
CREDIT = (
    "Pawłowska A et al. Curated benchmark dataset for ultrasound based breast lesion analysis. "
    "Sci Data 2024;11:148. Data: doi:10.7937/9WKK-Q141, CC BY 4.0"
)

_OUTLINE_VARIANTS = (PUBLISHED, *PERTURBATION_NAMES)
_SHAPE_CLASSIFIERS = {"shape": IRREGULAR_ON_ULTRASOUND, "shape_by_outline": IRREGULAR_BY_OUTLINE}


def cross_validate(lesions: Sequence[Lesion]) -> dict[str, Any]:
    """Score each perturbation with models trained without it and without the patient."""
    shapes = [lesion.row.shape for lesion in lesions]
    patients = [lesion.row.patient for lesion in lesions]
    if len(set(patients)) < len(patients):
        raise ValueError("These folds need one lesion a patient.")
    suggestions: dict[str, dict[int, dict[str, Suggestion]]] = {
        variant: {} for variant in _OUTLINE_VARIANTS
    }
    for train, test in StratifiedKFold(FOLD_COUNT, shuffle=True, random_state=SEED).split(
        shapes, shapes
    ):
        for variant in _OUTLINE_VARIANTS:
            training_variants = [
                other for other in _OUTLINE_VARIANTS if other != variant or variant == PUBLISHED
            ]
            model = fit_descriptors([lesions[index] for index in train], training_variants)
            suggestions[variant] |= {
                i: _suggest_all(model, lesions[i].measurements[variant]) for i in test
            }
    labels_by_task = {
        **dict.fromkeys(_SHAPE_CLASSIFIERS, shapes),
        **{
            name: [task.label(lesion.row) for lesion in lesions]
            for name, task in DESCRIPTOR_TASKS.items()
        },
    }
    return {
        name: _compute_metrics(
            y_true,
            {
                variant: [suggestions[variant][i][name] for i in range(len(lesions))]
                for variant in _OUTLINE_VARIANTS
            },
            patients,
        )
        for name, y_true in labels_by_task.items()
    }


def _suggest_all(model: DescriptorModel, measurement: OutlineMeasurement) -> dict[str, Suggestion]:
    # BrEaST is labelled by the fifth edition.
    shapes = {
        name: suggest_shape(
            model, classifier_name, measurement.features, measurement.rules, "fifth"
        )
        for name, classifier_name in _SHAPE_CLASSIFIERS.items()
    }
    return shapes | suggest_learned_descriptors(model, measurement.features, measurement.embedding)


def _compute_metrics(
    y_true: list[str], suggestions: dict[str, list[Suggestion]], patients: list[str]
) -> dict[str, Any]:
    labels = {
        variant: [suggestion.label for suggestion in variant_suggestions]
        for variant, variant_suggestions in suggestions.items()
    }
    is_correct = np.equal(y_true, labels[PUBLISHED])
    is_close_call = np.array([suggestion.is_close_call for suggestion in suggestions[PUBLISHED]])
    return {
        **compute_agreement_metrics(y_true, labels[PUBLISHED], patients),
        "mean_likelihood": round_for_json(
            np.mean([c.class_probabilities[c.label] for c in suggestions[PUBLISHED]])
        ),
        "close_calls": round_for_json(is_close_call.mean()),
        "accuracy_of_close_calls": round_for_json(
            is_correct[is_close_call].sum() / max(is_close_call.sum(), 1)
        ),
        "accuracy_of_the_rest": round_for_json(
            is_correct[~is_close_call].sum() / max((~is_close_call).sum(), 1)
        ),
        "simulated_hands": {
            variant: {
                "kappa": compute_agreement_metrics(y_true, labels[variant], patients)["kappa"],
                "unchanged": round_for_json(np.equal(labels[variant], labels[PUBLISHED]).mean()),
            }
            for variant in PERTURBATION_NAMES
        },
    }


def build_descriptor_model(lesions: Sequence[Lesion]) -> Model:
    metrics = cross_validate(lesions)
    kappa = {name: entry["kappa"][0] for name, entry in metrics.items()}
    enabled = [name for name in DESCRIPTOR_TASKS if kappa[name] >= MIN_KAPPA]
    fitted = fit_descriptors(lesions, _OUTLINE_VARIANTS).classifiers
    classifiers = {name: fitted[name] for name in (*SHAPE_TASKS, *enabled)}
    metric_texts = {
        f"Kappa with radiologists, {name.replace('_', ' ')}": format_interval(
            metrics[name]["kappa"]
        )
        for name in ("shape", *enabled)
    }
    card = ModelCard(
        name="Lobula descriptors",
        version="2",
        task=TASK,
        modality="ultrasound",
        summary=(
            "Suggests BI-RADS descriptors of an outlined mass. Orientation and the lobulated shape "
            "follow rules. Its figures are cross-validated on one data set. On mammograms it "
            "judges only the outline's shape, which is not validated there."
        ),
        features=get_feature_versions(
            name for classifier in classifiers.values() for name in classifier.inputs
        ),
        data=f"{len(lesions)} masses of BrEaST, as published and redrawn by four simulated hands.",
        credit=(CREDIT, *load_model(ENCODER_FILE).card.credit),
        figures=metrics | metric_texts,
        settings={
            name: {"inputs": c.inputs, "classes": c.classes, "regions": c.regions}
            for name, c in classifiers.items()
        },
        training_images=frozenset(lesion.fingerprint for lesion in lesions),
        training_hashes=frozenset(lesion.perceptual_hash for lesion in lesions),
    )
    networks = {name: classifier.network for name, classifier in classifiers.items()}
    return Model(card, networks, format_version=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("breast", type=Path)
    parser.add_argument("--work", type=Path, required=True, help="the cache of encoder passes")
    parser.add_argument("--out", type=Path, default=DESCRIPTORS_FILE)
    arguments = parser.parse_args()
    rng, encode = np.random.default_rng(SEED), TokenCache(arguments.work / "tokens")
    model = build_descriptor_model(
        [measure_lesion(row, rng, encode) for row in load_dataset(arguments.breast).rows]
    )
    save_model(arguments.out, model)
    for name, metrics in model.card.figures.items():
        print(name, json.dumps(metrics))


if __name__ == "__main__":
    main()
