"""A logistic regression over the features and the network's outputs, robust to perturbation.

Training on perturbed outlines is not enough: jaggedness remains predictive, so a smooth outline
lowers every cancer's score. The loss therefore also penalises the squared change in log odds
between a lesion and each copy with a perturbed outline or image.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from lobula.models.layers import Convolution, Dense, Network, Standardise, sigmoid
from lobula.models.malignancy.image_network import IMAGE_OUTPUTS, REGION_COUNT
from lobula.models.malignancy.model import FEATURES_NETWORK
from lobula.models.malignancy.ultrasound_evidence import IMAGE_NETWORK
from lobula.statistics.bootstrap import FloatArray
from lobula.training.malignancy.lesions import LesionMask
from lobula.training.malignancy.tables import (
    FEATURES,
    IMAGE_PERTURBATIONS,
    PUBLISHED,
    TRAINING_PERTURBATIONS,
    Tables,
)

# A higher weight costs AUC on BUS-BRA, whose cancers are outlined more jaggedly; a lower one misses
# smoothly outlined cancers.
ROBUSTNESS_WEIGHT = 0.4
FEATURE_RIDGE, IMAGE_RIDGE = 0.03, 0.003


@dataclass(frozen=True, eq=False)
class Blend:
    scaling: Standardise
    weights: FloatArray
    bias: float

    def predict_probabilities(self, table: FloatArray) -> FloatArray:
        with np.errstate(invalid="ignore"):
            return sigmoid(self.scaling(table) @ self.weights + self.bias).astype(float)

    def build_networks(self, image_network: Network) -> dict[str, Network]:
        """Return a model file's two networks. The image score is 0 for a mean training lesion."""
        feature_count, (mean, scale) = len(FEATURES), (self.scaling.mean, self.scaling.scale)
        dense = Dense(self.weights[:feature_count, None], np.array([self.bias]))
        *body, last = image_network.layers
        assert isinstance(last, Convolution)
        mix, outputs = (
            self.weights[feature_count:] / scale[feature_count:],
            (REGION_COUNT, len(IMAGE_OUTPUTS)),
        )
        weight = last.weight.reshape(1, 1, -1, *outputs) @ mix
        bias = (last.bias.reshape(outputs) - mean[feature_count:] / REGION_COUNT) @ mix
        mixed = replace(last, weight=weight.astype(np.float32), bias=bias.astype(np.float32))
        return {
            FEATURES_NETWORK: Network(
                (Standardise(mean[:feature_count], scale[:feature_count]), dense)
            ),
            IMAGE_NETWORK: Network((*body, mixed)),
        }


def fit_blend(
    tables: Tables,
    malignant: LesionMask,
    training_mask: LesionMask,
    perturbations: Collection[str] = TRAINING_PERTURBATIONS,
    robustness_weight: float = ROBUSTNESS_WEIGHT,
) -> Blend:
    """Fit to the lesions in `training_mask`, as published and under `perturbations`."""
    published = tables[PUBLISHED][training_mask]
    scaling = Standardise(published.mean(axis=0), published.std(axis=0))
    scaled = {name: scaling(table[training_mask]) for name, table in tables.items()}

    def compute_change_moments(conditions: Collection[str]) -> FloatArray:
        changes = np.concatenate([scaled[name] - scaled[PUBLISHED] for name in conditions])
        changes = changes[np.isfinite(changes[:, 0])]
        return changes.T @ changes / len(changes)

    ridge = [FEATURE_RIDGE] * len(FEATURES) + [IMAGE_RIDGE] * len(IMAGE_OUTPUTS)
    penalty = np.diag(ridge)
    if perturbations:
        penalty += robustness_weight * (
            compute_change_moments(perturbations) + compute_change_moments(IMAGE_PERTURBATIONS)
        )
    rows = np.concatenate([scaled[name] for name in (PUBLISHED, *perturbations)])
    y_true = np.tile(malignant[training_mask], 1 + len(perturbations))
    is_measured = np.isfinite(rows[:, 0])
    weights, bias = _fit_penalised_logistic(rows[is_measured], y_true[is_measured], penalty)
    return Blend(scaling, weights, bias)


def _fit_penalised_logistic(
    rows: FloatArray, y_true: LesionMask, penalty: FloatArray
) -> tuple[FloatArray, float]:
    """Minimise the mean log loss plus `weights @ penalty @ weights / 2` by Newton's method."""
    design, penalty = np.column_stack([rows, np.ones(len(rows))]), np.pad(penalty, (0, 1))
    solution = np.zeros(design.shape[1])
    for _ in range(50):
        fitted = sigmoid(design @ solution)
        gradient = design.T @ (fitted - y_true) / len(rows) + penalty @ solution
        hessian = (design.T * fitted * (1 - fitted)) @ design / len(rows) + penalty
        step = np.linalg.solve(hessian, gradient)
        solution -= step
        if np.abs(step).max() < 1e-8:
            break
    return solution[:-1], float(solution[-1])
