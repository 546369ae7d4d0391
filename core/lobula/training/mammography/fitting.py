"""Stage 3: fit the head, and the small classifiers that read its cross-validated outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from lobula.features.body import BODY_FEATURES
from lobula.lexicon import SHAPES
from lobula.models.archive import Model
from lobula.models.card import ModelCard
from lobula.models.encoder import Float32Array
from lobula.models.layers import Dense, Network, Standardise
from lobula.models.malignancy.model import AGE, FEATURES_NETWORK
from lobula.models.mammography.descriptors import (
    IMAGE_SHAPE,
    MARGIN,
    OTHER_MARGIN,
    OUTLINE_SHAPE,
    SHAPE,
)
from lobula.models.mammography.film_network import FILM_OUTPUT_NAMES
from lobula.models.mammography.input_validation import REJECTION_REASONS, REJECTION_THRESHOLDS
from lobula.models.mammography.model import EVIDENCE_MEAN, EVIDENCE_WEIGHT, HEAD_NETWORK
from lobula.models.mammography.network import OUTPUT_NAMES, ROUND_OR_OVAL, VALUE_TASKS
from lobula.models.results import logit
from lobula.statistics.bootstrap import FloatArray
from lobula.training.evaluation.metrics import fit_logistic_regression
from lobula.training.mammography.ridge import RidgeSolver, compute_class_weights
from lobula.training.mammography.samples import DIGITAL, PUBLISHED, Sample

PREVALENCE = 1 / 3
# "polygonal" has no counterpart in BI-RADS.
_BODY_SHAPES = {
    **dict.fromkeys((ROUND_OR_OVAL, "round", "oval"), ROUND_OR_OVAL),
    **dict.fromkeys(("lobular", "lobulated"), "lobulated"),
    "irregular": "irregular",
}
# The ResNet's weights are not fitted: it has no held-out outputs on film, and on digital images a
# fit would favour the encoder's heads, which alone were trained on them.
_RESNET_MALIGNANCY_WEIGHT = 0.35
# The factors of a shape classifier's own scores and of the ResNet's.
_SHAPE_SCORE_WEIGHTS = {IMAGE_SHAPE: (0.4, 0.6), SHAPE: (1.0, 0.35)}
# The film masses' coarse outlines teach the shape classifier not to trust every outline.
_COARSE_OUTLINE_WEIGHT = 0.05
# Of real masses, the fraction that each class of input validation may decline.
_MAX_FALSE_REJECTION_RATE = 0.001
_MIN_REJECTION_THRESHOLD = 0.45

Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class TrainingData:
    """Arrays have one row for each sample, which is NaN where a value is unknown."""

    samples: Sequence[Sample]
    views: Float32Array  # (view_count, sample_count, width); the first view is not augmented
    film_outputs: Float32Array  # The ResNet's, which is trained on all of the film samples.
    body_features: Mapping[str, FloatArray]  # By perturbation of the outline.
    ages: FloatArray

    def get_column(self, name: str) -> NDArray[Any]:
        return np.array([getattr(sample, name) for sample in self.samples])

    @cached_property
    def embeddings(self) -> Float32Array:
        """The samples as `EncodedMass.embedding` gives them."""
        return np.hstack([self.views[0], self.film_outputs])

    @cached_property
    def y_true(self) -> FloatArray:
        return self.get_column("is_malignant").astype(float)

    @cached_property
    def body_shapes(self) -> NDArray[np.str_]:
        return np.array(
            [
                _BODY_SHAPES.get(sample.digital_shape or sample.film_shape, "")
                for sample in self.samples
            ]
        )

    @cached_property
    def margins(self) -> NDArray[np.str_]:
        return np.array([group_margins(sample.margins) for sample in self.samples])


def group_margins(terms: Sequence[str]) -> str:
    """Return the class of the margin classifier. A partly spiculated margin is spiculated."""
    if "spiculated" in terms:
        return "spiculated"
    return "circumscribed" if list(terms) == ["circumscribed"] else OTHER_MARGIN if terms else ""


def fit_model(data: TrainingData, is_training: Mask, body_perturbations: Sequence[str]) -> Model:
    """Fit every part of the model but the ResNet on the `is_training` samples alone."""
    solver, folds = RidgeSolver(data.views, data.samples, is_training), data.get_column("fold")
    head = _append_film_outputs(solver.fit_head(is_training))
    outputs = np.full((len(folds), len(OUTPUT_NAMES)), np.nan)
    for fold in np.unique(folds[is_training]):
        rows = is_training & (folds == fold)
        outputs[rows] = _append_film_outputs(solver.fit_head(is_training & ~rows))(
            data.embeddings[rows]
        )

    networks = {HEAD_NETWORK: Network((head,))}
    settings: dict[str, Any] = {
        REJECTION_THRESHOLDS: _fit_rejection_thresholds(data, outputs, is_training)
    }
    tables = _build_classifier_tables(data, outputs, body_perturbations)
    for name, (inputs, table, labels, weights) in tables.items():
        rows = np.resize(is_training, len(labels)) & (labels != "") & (weights > 0)
        if rows.any():
            networks[name], classes = _fit_classifier(table[rows], labels[rows], weights[rows])
            if factors := _SHAPE_SCORE_WEIGHTS.get(name):
                networks[name] = _add_resnet_scores(networks[name], classes, *factors)
                inputs = [*inputs, *(f"resnet:{shape}" for shape in SHAPES)]
            settings[name] = {"inputs": inputs, "classes": classes}

    is_labelled = is_training & np.isfinite(data.y_true)
    y_true, sources = data.y_true[is_labelled], data.get_column("source")[is_labelled]
    weights = compute_class_weights(y_true > 0, sources, PREVALENCE)
    blend = _fit_blend(outputs[is_labelled], y_true, weights, sources == DIGITAL)
    evidence_mean = weights @ data.embeddings[is_labelled] / weights.sum()
    networks[FEATURES_NETWORK] = Network((Dense(np.zeros((0, 1)), blend(head(evidence_mean))),))
    ages = data.ages[is_labelled]
    if (has_age := np.isfinite(ages)).any():
        log_odds = blend(outputs[is_labelled][has_age])[:, 0].astype(float)
        settings[AGE] = _fit_age_term(ages[has_age], log_odds, y_true[has_age], weights[has_age])
    arrays = {EVIDENCE_WEIGHT: head.weight @ blend.weight[:, 0], EVIDENCE_MEAN: evidence_mean}
    arrays = {name: values.astype(np.float32) for name, values in arrays.items()}
    return Model(ModelCard("", "", "", "", settings=settings), networks, arrays, format_version=2)


def compute_log_odds(model: Model, embeddings: Float32Array) -> FloatArray:
    """Return the log odds without the age term, as `MalignancyModel` computes them."""
    scores = (embeddings - model.arrays[EVIDENCE_MEAN]) @ model.arrays[EVIDENCE_WEIGHT]
    return scores + model.networks[FEATURES_NETWORK](np.zeros((1, 0))).item()


def _append_film_outputs(head: Dense) -> Dense:
    count = len(FILM_OUTPUT_NAMES)
    return Dense(
        block_diag(head.weight, np.eye(count, dtype=np.float32)), np.pad(head.bias, (0, count))
    )


def _fit_blend(
    outputs: FloatArray, y_true: FloatArray, weights: FloatArray, is_digital: Mask
) -> Dense:
    """Return the map from the head's outputs to log odds: a mean of two calibrated members."""
    encoder = LogisticRegression(C=2).fit(outputs[:, : len(VALUE_TASKS)], y_true, weights)
    # Without digital masses, move the ResNet from film's even odds to `PREVALENCE`.
    slope, intercept = 1.0, float(logit(PREVALENCE))
    column = OUTPUT_NAMES.index("resnet:malignancy")
    if is_digital.any():
        design = np.column_stack([outputs[is_digital, column], np.ones(is_digital.sum())])
        slope, intercept = fit_logistic_regression(design, y_true[is_digital], weights[is_digital])
    weight = np.zeros((len(OUTPUT_NAMES), 1))
    weight[: len(VALUE_TASKS)] = (1 - _RESNET_MALIGNANCY_WEIGHT) * encoder.coef_.T
    weight[column] = _RESNET_MALIGNANCY_WEIGHT * slope
    bias = (
        1 - _RESNET_MALIGNANCY_WEIGHT
    ) * encoder.intercept_ + _RESNET_MALIGNANCY_WEIGHT * intercept
    return Dense(weight, bias)


def _add_resnet_scores(
    classifier: Network, classes: Sequence[str], own_factor: float, resnet_factor: float
) -> Network:
    """Add the ResNet's score for each of `SHAPES`, as further inputs, to those of `classifier`."""
    scaling, dense = classifier.layers
    assert isinstance(scaling, Standardise) and isinstance(dense, Dense)
    membership = np.array([[shape in name.split("/") for name in classes] for shape in SHAPES])
    resnet_weight = resnet_factor * membership / membership.sum(axis=0)
    dense = Dense(np.vstack([own_factor * dense.weight, resnet_weight]), own_factor * dense.bias)
    padding = (0, len(SHAPES))
    scaling = Standardise(
        np.pad(scaling.mean, padding), np.pad(scaling.scale, padding, constant_values=1)
    )
    return Network((scaling, dense))


def _build_classifier_tables(
    data: TrainingData, outputs: FloatArray, body_perturbations: Sequence[str]
) -> dict[str, tuple[list[str], FloatArray, NDArray[np.str_], FloatArray]]:
    """Return each classifier's input names, table, labels and weights."""

    def select_outputs(*tasks: str) -> tuple[list[str], FloatArray]:
        names = [name for name in OUTPUT_NAMES if name.partition(":")[0] in tasks]
        return names, outputs[:, [OUTPUT_NAMES.index(name) for name in names]]

    # A digital mass's published outline carries half its weight, and the redrawings the rest.
    body = np.vstack([data.body_features[name] for name in (PUBLISHED, *body_perturbations)])
    copy_count, ones = 1 + len(body_perturbations), np.ones(len(outputs))
    is_digital = data.get_column("source") == DIGITAL
    weights = np.outer([0.5] + [0.5 / (copy_count - 1)] * (copy_count - 1), is_digital)
    combined_weights = weights.copy()
    combined_weights[0, ~is_digital] = _COARSE_OUTLINE_WEIGHT
    shapes = np.tile(data.body_shapes, copy_count)
    names, shape_outputs = select_outputs("digital_shape", "film_shape")
    combined = np.hstack([body, np.tile(shape_outputs, (copy_count, 1))])
    return {
        SHAPE: ([*BODY_FEATURES, *names], combined, shapes, combined_weights.ravel()),
        OUTLINE_SHAPE: (list(BODY_FEATURES), body, shapes, weights.ravel()),
        IMAGE_SHAPE: (*select_outputs("film_shape"), data.get_column("film_shape"), ones),
        MARGIN: (*select_outputs("margin"), data.margins, ones),
    }


def _fit_classifier(
    table: FloatArray, labels: NDArray[np.str_], weights: FloatArray
) -> tuple[Network, list[str]]:
    """Fit a multinomial regression, with class weights halfway (geometrically) to balanced."""
    _, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    scaler = StandardScaler().fit(table)
    regression = LogisticRegression(C=0.05, max_iter=500)
    regression.fit(
        scaler.transform(table), labels, weights * np.sqrt(counts.mean() / counts)[codes]
    )
    layers = (
        Standardise(scaler.mean_, scaler.scale_),
        Dense(regression.coef_.T.copy(), regression.intercept_),
    )
    return Network(layers), regression.classes_.tolist()


def _fit_age_term(
    ages: FloatArray, log_odds: FloatArray, y_true: FloatArray, weights: FloatArray
) -> dict[str, float]:
    """Fit the slope given the image's score, then the centre that keeps the mean probability."""
    ones, offsets = np.ones(len(ages)), ages - ages.mean()
    slope = fit_logistic_regression(np.column_stack([offsets, log_odds, ones]), y_true)[0]
    without_age, with_age = (
        fit_logistic_regression(ones[:, None], y_true, weights, scores)[0]
        for scores in (log_odds, log_odds + slope * offsets)
    )
    centre = ages.mean() - (with_age - without_age) / slope
    return {"slope": round(float(slope), 4), "centre": round(float(centre), 1)}


def _fit_rejection_thresholds(
    data: TrainingData, outputs: FloatArray, is_training: Mask
) -> dict[str, float]:
    masses = outputs[is_training & (data.get_column("input_class") == "mass")]
    quantiles = np.quantile(masses, 1 - _MAX_FALSE_REJECTION_RATE, axis=0)
    return {
        name: round(
            max(
                float(quantiles[OUTPUT_NAMES.index(f"input_class:{name}")]),
                _MIN_REJECTION_THRESHOLD,
            ),
            3,
        )
        for name in REJECTION_REASONS
    }
