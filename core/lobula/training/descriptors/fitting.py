"""The inputs, labels and fitting of each descriptor classifier."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression

from lobula.features.grey import compute_grey_features
from lobula.features.perturbations import PERTURBATIONS
from lobula.features.shape import compute_shape_features
from lobula.geometry.measure import measure
from lobula.io.manifests.rows import Row
from lobula.models.descriptors.classifier import (
    Classifier,
    DescriptorModel,
    FeatureValues,
    build_input_row,
)
from lobula.models.descriptors.shape import IRREGULAR_BY_OUTLINE, IRREGULAR_ON_ULTRASOUND, ROUND
from lobula.models.descriptors.shape_rules import RuleScores, evaluate_shape_rules
from lobula.models.descriptors.ultrasound import ABSENT, MARGIN_TERMS, PRESENT
from lobula.models.encoder import Float32Array
from lobula.models.layers import Dense, Network, Standardise
from lobula.models.lesion_tokens import EncodeCrop, encode_crop, encode_lesion
from lobula.models.token_pooling import REGIONS

PUBLISHED = "published"
PERTURBATION_NAMES = ("clicks", "shaky", "smooth", "wandering")

_OUTLINE_FEATURES = ("indentation_5", "deepest_notch_5", "corner_5", "oval_misfit_5", "elongation")
_ORIENTATION_FEATURES = ("uprightness", "indentation_top_5")
_MARGIN_FEATURES = tuple(
    f"margin_{name}_{sector}"
    for name in ("edge", "alignment")
    for sector in ("top", "side", "bottom")
)
_ULTRASOUND_INPUTS = (*_OUTLINE_FEATURES, "ens", *_ORIENTATION_FEATURES, *_MARGIN_FEATURES)
_OUTLINE_ONLY_INPUTS = (*_OUTLINE_FEATURES, "indentation_2", "corner_2", "ripple_5", "ripple_7")
_MARGIN_TERM_INPUTS = (
    *_ULTRASOUND_INPUTS,
    *("indentation_2", "corner_2", "deepest_notch_2", "ripple_7", "ripple_10"),
)
_RIND_INPUTS = (
    *_ULTRASOUND_INPUTS,
    *(
        f"rim_{name}_{sector}"
        for name in ("brightness", "line")
        for sector in ("top", "side", "bottom")
    ),
)
# The norm of a standardised embedding. A named feature's is 1, so this sets their relative penalty.
_EMBEDDING_NORM = 6.0
_ECHO_FEATURES = (
    *(f"echo_{name}" for name in ("level", "darkest", "spread", "grain", "fading")),
    *(f"margin_step_{sector}" for sector in ("top", "side", "bottom")),
)
_POSTERIOR_FEATURES = tuple(
    f"posterior_{name}" for name in ("level", "contrast", "near", "darkest", "streaks")
)


@dataclass(frozen=True)
class OutlineMeasurement:
    features: FeatureValues
    rules: RuleScores
    embedding: Float32Array


@dataclass(frozen=True)
class Lesion:
    row: Row
    fingerprint: str
    perceptual_hash: str
    measurements: dict[str, OutlineMeasurement]  # by perturbation name


@dataclass(frozen=True)
class Task:
    inputs: tuple[str, ...]
    label: Callable[[Row], str]  # "" leaves the lesion out
    inverse_penalty: float = 0.5
    balance: float = 0.0  # 1 would weigh every class alike
    regions: tuple[str, ...] = ()  # whose pooled encoder tokens are also inputs


def _get_irregularity_label(row: Row) -> str:
    return "irregular" if row.shape == "irregular" else "regular"


def _get_roundness_label(row: Row) -> str:
    return "" if row.shape == "irregular" else row.shape


def _get_margin_label(row: Row) -> str:
    return "circumscribed" if row.extra["margin"] == "circumscribed" else "not circumscribed"


def _get_margin_term_label(term: str, row: Row) -> str:
    return PRESENT if term in row.extra["margin"] else ABSENT


def _make_encoder_task(inputs: tuple[str, ...], label: Callable[[Row], str], *regions: str) -> Task:
    return Task(inputs, label, inverse_penalty=0.25, balance=0.45, regions=regions)


SHAPE_TASKS = {
    IRREGULAR_ON_ULTRASOUND: Task(_ULTRASOUND_INPUTS, _get_irregularity_label),
    IRREGULAR_BY_OUTLINE: Task(_OUTLINE_ONLY_INPUTS, _get_irregularity_label),
    ROUND: Task(("elongation",), _get_roundness_label, 10, balance=0.5),
}
DESCRIPTOR_TASKS = {
    "margin": _make_encoder_task(_ULTRASOUND_INPUTS, _get_margin_label, "rim"),
    **{
        name: _make_encoder_task(_MARGIN_TERM_INPUTS, partial(_get_margin_term_label, term), "rim")
        for name, term in MARGIN_TERMS.items()
    },
    "echo_pattern": _make_encoder_task(
        _ECHO_FEATURES, lambda row: row.extra["echo_pattern"], "inside"
    ),
    "posterior": _make_encoder_task(
        _POSTERIOR_FEATURES, lambda row: row.extra["posterior"], *REGIONS
    ),
    "echogenic_rind": _make_encoder_task(
        _RIND_INPUTS, lambda row: row.extra["echogenic_rind"], "rim"
    ),
}
TASKS = SHAPE_TASKS | DESCRIPTOR_TASKS


def measure_lesion(row: Row, rng: np.random.Generator, encode: EncodeCrop = encode_crop) -> Lesion:
    """Measure the published outline of `row`, and each of its perturbations."""
    image, (outline, *_) = row.load()
    outlines = {
        PUBLISHED: outline,
        **{
            perturbation: PERTURBATIONS[perturbation](outline, rng)
            for perturbation in PERTURBATION_NAMES
        },
    }
    measurements = {}
    for perturbation, variant in outlines.items():
        geometry = measure(variant, image.pixel_aspect)
        features = {
            **geometry.features,
            **compute_shape_features(geometry),
            **compute_grey_features(image, geometry),
        }
        embedding = encode_lesion(image, geometry, encode).embedding
        measurements[perturbation] = OutlineMeasurement(
            features, evaluate_shape_rules(geometry), embedding
        )
    return Lesion(row, image.fingerprint, image.perceptual_hash.text, measurements)


def fit_descriptors(lesions: Sequence[Lesion], perturbations: Collection[str]) -> DescriptorModel:
    return DescriptorModel(
        "", {name: _fit_classifier(task, lesions, perturbations) for name, task in TASKS.items()}
    )


def _fit_classifier(
    task: Task, lesions: Sequence[Lesion], perturbations: Collection[str]
) -> Classifier:
    examples = [
        (build_input_row(task.inputs, task.regions, measured.features, measured.embedding), label)
        for lesion in lesions
        if (label := task.label(lesion.row))
        for measured in map(lesion.measurements.get, perturbations)
        if measured
    ]
    table, labels = (np.array(column) for column in zip(*examples, strict=True))
    counts = Counter(labels)
    weights = np.array([counts[label] ** -task.balance for label in labels])
    means, scales = table.mean(axis=0), table.std(axis=0)
    scales[len(task.inputs) :] *= np.sqrt(len(scales) - len(task.inputs)) / _EMBEDDING_NORM
    # Scale C so that a lesion counts once, whatever its number of perturbed copies.
    fitted = LogisticRegression(C=task.inverse_penalty / len(perturbations), max_iter=500)
    precision = np.float32 if task.regions else np.float64
    fitted.fit(((table - means) / scales).astype(precision), labels, weights / weights.mean())
    weight, bias = fitted.coef_.T, fitted.intercept_
    if len(counts) == 2:
        weight, bias = weight * (-0.5, 0.5), bias * (-0.5, 0.5)
    network = Network(
        (Standardise(means.astype(precision), scales.astype(precision)), Dense(weight.copy(), bias))
    )
    return Classifier(task.inputs, tuple(fitted.classes_.tolist()), network, task.regions)
