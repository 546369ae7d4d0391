"""Stage 4: cross-validation on the training samples, and the test on CBIS-DDSM's test split."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lobula.features.body import BODY_FEATURES, compute_body_features
from lobula.features.perturbations import PERTURBATIONS as SIMULATED_READERS
from lobula.features.shape import compute_shape_features
from lobula.geometry.measure import Geometry, measure
from lobula.geometry.outline import Outline
from lobula.io.image import Image
from lobula.io.manifests.rows import Row
from lobula.lexicon import DEFAULT_EDITION
from lobula.models.archive import Model
from lobula.models.descriptors.classifier import FeatureValues, get_most_probable_label
from lobula.models.encoder import Float32Array
from lobula.models.layers import Network, sigmoid
from lobula.models.malignancy.model import MalignancyModel
from lobula.models.mammography.descriptors import (
    IMAGE_SHAPE,
    MARGIN,
    get_classifier,
    suggest_mass_shape,
)
from lobula.models.mammography.input_validation import find_rejected_class
from lobula.models.mammography.model import apply_head, encode_mass
from lobula.models.mammography.network import CLASS_TASKS, ROUND_OR_OVAL
from lobula.statistics.bootstrap import FloatArray
from lobula.statistics.roc import compute_auc
from lobula.training.evaluation import metrics
from lobula.training.evaluation.label_metrics import compute_agreement_metrics, round_for_json
from lobula.training.malignancy.image_perturbations import SETTINGS, Scan
from lobula.training.mammography.fitting import (
    PREVALENCE,
    TrainingData,
    compute_log_odds,
    fit_model,
    group_margins,
)
from lobula.training.mammography.preparation import load_mass, parse_margins
from lobula.training.mammography.ridge import compute_class_weights
from lobula.training.mammography.samples import DIGITAL, FILM, FOLD_COUNT, PUBLISHED

RANGE_COVERAGE = 0.92  # A little above 90%, since the range is calibrated and checked on one set.
Report = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Redrawings:
    """Perturbed outlines of some of the digital masses, by the perturbation's name."""

    indices: NDArray[np.intp]  # Into the samples.
    embeddings: Mapping[str, Float32Array]


def evaluate_probabilities(y_true: FloatArray, log_odds: FloatArray, patients: ArrayLike) -> Report:
    """Calibration is measured with the classes weighted to `PREVALENCE`."""
    probabilities = sigmoid(log_odds)
    class_weights = compute_class_weights(y_true > 0, np.zeros(len(y_true), str), PREVALENCE)

    def estimate_weighted(statistic: Any) -> list[float]:
        def compute_statistic(
            y: FloatArray, p: FloatArray, weights: FloatArray | None
        ) -> FloatArray:
            return statistic(y, p, class_weights if weights is None else class_weights * weights)

        return round_for_json(
            metrics.estimate_metric(compute_statistic, patients, y_true > 0, probabilities)
        )

    return {
        "count": len(y_true),
        "cancer_count": int(y_true.sum()),
        "auc": estimate_weighted(compute_auc),
        "brier": estimate_weighted(metrics.compute_brier_score),
        "calibration_slope": estimate_weighted(metrics.compute_calibration_slope),
        "calibration_intercept": estimate_weighted(metrics.compute_calibration_intercept),
        "cancers_under_5_and_10_percent": [
            int((probabilities[y_true > 0] < limit).sum()) for limit in (0.05, 0.1)
        ],
    }


class CrossValidation:
    """Scores each sample with a model of which no part was fitted on the sample's fold."""

    def __init__(self, data: TrainingData) -> None:
        self.data, self.folds = data, data.get_column("fold")
        self.sources, self.patients = data.get_column("source"), data.get_column("patient")
        self.models = [
            fit_model(data, self.folds != fold, list(SIMULATED_READERS))
            for fold in range(FOLD_COUNT)
        ]
        self.log_odds = self.score_embeddings(np.arange(len(self.folds)), data.embeddings)
        self.is_labelled = np.isfinite(data.y_true)

    def score_embeddings(self, indices: NDArray[np.intp], embeddings: Float32Array) -> FloatArray:
        scores = np.stack([compute_log_odds(model, embeddings) for model in self.models])
        return scores[self.folds[indices], np.arange(len(indices))]

    def get_model(self, index: int | np.integer) -> Model:
        return self.models[self.folds[index]]

    def compute_outputs(self, index: int, embedding: Float32Array | None = None) -> FeatureValues:
        return apply_head(
            self.get_model(index), self.data.embeddings[index] if embedding is None else embedding
        )

    def evaluate_malignancy(self) -> Report:
        """Film is left to the test split, since the ResNet has seen all of these film masses."""
        y_true, rows = self.data.y_true, self.is_labelled & (self.sources == DIGITAL)
        film_model = fit_model(self.data, self.sources != DIGITAL, list(SIMULATED_READERS))
        report = {
            name: evaluate_probabilities(y_true[rows], log_odds[rows], self.patients[rows])
            for name, log_odds in (
                (DIGITAL, self.log_odds),
                (
                    f"{DIGITAL}, trained on {FILM} only",
                    compute_log_odds(film_model, self.data.embeddings),
                ),
            )
        }
        indices = np.flatnonzero(self.is_labelled & np.isfinite(self.data.ages))
        age_scores = [
            MalignancyModel(self.get_model(index)).compute_age_score(self.data.ages[index])
            for index in indices
        ]
        report[f"{DIGITAL}, with age"] = evaluate_probabilities(
            y_true[indices], self.log_odds[indices] + np.array(age_scores), self.patients[indices]
        )
        return report

    def evaluate_redrawings(self, redrawings: Redrawings) -> tuple[float, Report]:
        """Return the range's margin in log odds, and the effect of each perturbation.

        No perturbed outline takes part in fitting the probability.
        """
        indices = redrawings.indices
        y_true, published = self.data.y_true[indices] > 0, self.log_odds[indices]
        scores = {
            name: self.score_embeddings(indices, values)
            for name, values in redrawings.embeddings.items()
        }
        changes = np.abs(np.array(list(scores.values())) - published)
        range_margin = round(float(np.quantile(changes, RANGE_COVERAGE)), 3)
        report: Report = {
            "count": len(indices),
            "published_auc": round_for_json(compute_auc(y_true, published)),
        }
        for (name, values), change in zip(scores.items(), changes, strict=True):
            difference = np.abs(sigmoid(values) - sigmoid(published))
            mean_change = metrics.estimate_metric(
                metrics.compute_weighted_mean, self.patients[indices], difference
            )
            report[name] = {
                "mean_change": round_for_json(mean_change),
                "auc": round_for_json(compute_auc(y_true, values)),
                "in_range": round_for_json((change <= range_margin).mean()),
            }
        return range_margin, report

    def evaluate_body_shape(
        self, geometries: Mapping[int, Mapping[str, Geometry]], redrawings: Redrawings
    ) -> Report:
        """`geometries` holds each mass's outlines, by sample index and perturbation."""

        def evaluate_outlines(
            name: str, indices: NDArray[np.intp], embeddings: Float32Array, uses_image: bool
        ) -> Report:
            has_label = self.data.body_shapes[indices] != ""
            labels = []
            for index, embedding in zip(indices[has_label], embeddings[has_label], strict=True):
                features = dict(
                    zip(BODY_FEATURES, self.data.body_features[name][index], strict=True)
                )
                features |= self.compute_outputs(index, embedding)
                label = _suggest_label(
                    self.get_model(index), geometries[index][name], features, uses_image
                )
                labels.append(ROUND_OR_OVAL if label in ("round", "oval") else label)
            return _compare_labels(
                self.data.body_shapes[indices[has_label]], labels, self.patients[indices[has_label]]
            )

        indices = np.array([index for index in geometries if self.sources[index] == DIGITAL])
        return {
            PUBLISHED: evaluate_outlines(PUBLISHED, indices, self.data.embeddings[indices], True),
            "outline alone": evaluate_outlines(
                PUBLISHED, indices, self.data.embeddings[indices], False
            ),
            "redrawn": {
                name: evaluate_outlines(name, redrawings.indices, embeddings, True)["kappa"]
                for name, embeddings in redrawings.embeddings.items()
                if name in SIMULATED_READERS
            },
        }

    def evaluate_classifier(self, name: str, y_true: NDArray[np.str_]) -> Report:
        labels = [
            _classify_outputs(self.get_model(index), name, self.compute_outputs(index))
            if label
            else ""
            for index, label in enumerate(y_true)
        ]
        return _compare_labels(y_true, labels, self.patients)

    def evaluate_input_validation(self) -> Report:
        """Return [declined, total] for each class of input and each source."""
        report: Report = {}
        for index, sample in enumerate(self.data.samples):
            counts = report.setdefault(f"{sample.input_class}, {sample.source}", [0, 0])
            counts[0] += (
                find_rejected_class(self.get_model(index), self.compute_outputs(index)) is not None
            )
            counts[1] += 1
        return report


def evaluate_test_split(model: Model, rows: Sequence[Row], embeddings: Float32Array) -> Report:
    outputs = [apply_head(model, embedding) for embedding in embeddings]
    patients, shapes = [row.patient for row in rows], [row.shape for row in rows]
    y_true = np.array([row.malignant for row in rows], float)
    combined_shapes = []
    for row, values in zip(rows, outputs, strict=True):
        geometry = load_mass(row)[1]
        combined_shapes.append(
            _suggest_label(model, geometry, {**values, **compute_body_features(geometry)}, True)
        )
    margins = [parse_margins(row) for row in rows]
    return {
        "malignancy": evaluate_probabilities(y_true, compute_log_odds(model, embeddings), patients),
        IMAGE_SHAPE: _compare_labels(
            shapes, [_classify_outputs(model, IMAGE_SHAPE, values) for values in outputs], patients
        ),
        "shape with the coarse outlines": _compare_labels(shapes, combined_shapes, patients),
        MARGIN: _compare_labels(
            list(map(group_margins, margins)),
            [_classify_outputs(model, MARGIN, values) for values in outputs],
            patients,
        ),
        "five margin terms": _compare_labels(
            [terms[0] if len(terms) == 1 else "" for terms in margins],
            [
                max(CLASS_TASKS["margin"], key=lambda term: values[f"margin:{term}"])
                for values in outputs
            ],
            patients,
        ),
        "declined": sum(find_rejected_class(model, values) is not None for values in outputs),
    }


def narrow_window(grey: NDArray[np.uint8], outline: Outline, rng: np.random.Generator) -> Scan:
    low, high = np.percentile(grey, (5, 95))
    return np.rint(255 * np.clip((grey - low) / (high - low), 0, 1)).astype(np.uint8), outline


def add_surrounding_tissue(
    grey: NDArray[np.uint8], outline: Outline, rng: np.random.Generator
) -> Scan:
    """Simulate a whole mammogram: mirrored tissue around the crop, then a black background."""
    pixels = np.pad(np.pad(grey, 300, mode="symmetric"), 200)
    return pixels, Outline(outline.points + 500)


IMAGE_PERTURBATIONS = {
    **SETTINGS,
    "narrow window": narrow_window,
    "surrounding tissue": add_surrounding_tissue,
}


def encode_rows(
    film_network: Network, rows: Sequence[Row], perturbation: str | None = None
) -> Float32Array:
    """Encode `rows` from their original files, as the application does."""
    embeddings, rng = [], np.random.default_rng(0)
    for row in rows:
        image, geometry = load_mass(row)
        if perturbation:
            pixels, outline = IMAGE_PERTURBATIONS[perturbation](image.grey, geometry.outline, rng)
            image, geometry = Image.from_array(pixels), measure(outline)
        embeddings.append(encode_mass(film_network, image, geometry).embedding)
    return np.array(embeddings)


def _classify_outputs(model: Model, classifier_name: str, outputs: FeatureValues) -> str:
    return get_most_probable_label(
        get_classifier(model, classifier_name).predict_probabilities(outputs)
    )


def _suggest_label(
    model: Model, geometry: Geometry, features: FeatureValues, uses_image: bool
) -> str:
    features = {**geometry.features, **compute_shape_features(geometry), **features}
    return suggest_mass_shape(model, geometry, features, uses_image, DEFAULT_EDITION).label


def _compare_labels(y_true: Any, y_pred: Any, patients: Any) -> Report:
    """Measure agreement on the cases whose `y_true` is not empty."""
    has_label = np.asarray(y_true) != ""
    columns = (np.asarray(values)[has_label].tolist() for values in (y_true, y_pred, patients))
    return {"count": int(has_label.sum()), **compute_agreement_metrics(*columns)}
