"""Linear heads on the encoder's embeddings, by ridge regression.

The penalty includes the covariance between augmented views of one sample. Directions that change
with orientation, framing, the image's border or the window therefore get little weight.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from lobula.models.encoder import Float32Array
from lobula.models.layers import Dense
from lobula.models.mammography.network import CLASS_TASKS
from lobula.training.mammography.samples import Sample

ISOTROPIC_PENALTY = 0.3  # Added to the diagonal of the standardised between-view covariance.
# The tasks behind the probability trade a little AUC for stability under redrawing.
PENALTIES = {
    "malignancy": 9.0,
    "assessment": 6.0,
    "jaggedness": 5.0,
    "film_shape": 4.0,
    "digital_shape": 3.0,
    "margin": 4.0,
    "input_class": 0.5,
}
# The radiologist's BI-RADS category as a soft label. Category 0 is no assessment.
_ASSESSMENT_TARGETS = {1: 0.0, 2: 0.0, 3: 0.15, 4: 0.5, 5: 1.0}


@dataclass(frozen=True, eq=False)
class Task:
    targets: NDArray[np.float64]  # (sample_count, output_count)
    weights: NDArray[np.float64]  # 0 where the label is unknown


def compute_class_weights(
    is_malignant: NDArray[np.bool_], sources: NDArray[np.str_], prevalence: float = 0.5
) -> NDArray[np.float64]:
    """Weight each source to the same `prevalence`, so that the source carries no information."""
    weights = np.zeros(len(sources))
    for source in np.unique(sources):
        in_source = sources == source
        for label, fraction in ((True, prevalence), (False, 1 - prevalence)):
            in_class = in_source & (is_malignant == label)
            weights[in_class] = fraction * in_source.sum() / max(in_class.sum(), 1)
    return weights


def build_tasks(samples: Sequence[Sample]) -> dict[str, Task]:
    """Return the tasks in the order of `OUTPUT_NAMES`."""

    def build_class_task(labels: list[list[str]], classes: Sequence[str]) -> Task:
        targets = np.array([[name in terms for name in classes] for terms in labels], float)
        label_counts = targets.sum(axis=1)
        return Task(targets / np.maximum(label_counts, 1)[:, None], np.sign(label_counts))

    def build_value_task(values: list[float | None]) -> Task:
        targets = np.array(values, float)
        return Task(np.nan_to_num(targets)[:, None], np.isfinite(targets).astype(float))

    malignancy = build_value_task([sample.is_malignant for sample in samples])
    is_labelled = malignancy.weights > 0
    sources = np.array([sample.source for sample in samples])
    malignancy.weights[is_labelled] = compute_class_weights(
        malignancy.targets[is_labelled, 0] > 0, sources[is_labelled]
    )
    return {
        "malignancy": malignancy,
        "assessment": build_value_task(
            [_ASSESSMENT_TARGETS.get(sample.assessment or 0) for sample in samples]
        ),
        "jaggedness": build_value_task([sample.jaggedness for sample in samples]),
        "film_shape": build_class_task(
            [[sample.film_shape] for sample in samples], CLASS_TASKS["film_shape"]
        ),
        "digital_shape": build_class_task(
            [[sample.digital_shape] for sample in samples], CLASS_TASKS["digital_shape"]
        ),
        "margin": build_class_task([sample.margins for sample in samples], CLASS_TASKS["margin"]),
        "input_class": build_class_task(
            [[sample.input_class] for sample in samples], CLASS_TASKS["input_class"]
        ),
    }


class RidgeSolver:
    """Fits heads on subsets of the training samples, sharing one scaling and one kernel matrix."""

    def __init__(
        self, views: Float32Array, samples: Sequence[Sample], is_training: NDArray[np.bool_]
    ) -> None:
        """`views` has shape (view_count, sample_count, width). Only `is_training` rows are read."""
        self._tasks = build_tasks(list(compress(samples, is_training)))
        self._is_training = is_training
        views = views[:, is_training]
        self._mean, scale = views.mean(axis=(0, 1)), views.std(axis=(0, 1))
        views = (views - self._mean) / scale
        means = views.mean(axis=0)
        residuals = (views - means).reshape(-1, len(scale))
        covariance = residuals.T @ residuals / len(residuals)
        covariance[np.diag_indices(len(scale))] += ISOTROPIC_PENALTY
        directions = scipy.linalg.solve(covariance, means.T, assume_a="pos")
        kernel = means @ directions
        self._kernel = kernel / kernel.diagonal().mean()
        self._directions = directions / kernel.diagonal().mean() / scale[:, None]

    def fit_head(self, is_included: NDArray[np.bool_]) -> Dense:
        """Return the map from an embedding to `OUTPUT_NAMES`, fitted on `is_included` samples."""
        weights, biases = [], []
        for name, task in self._tasks.items():
            sample_weights = task.weights * is_included[self._is_training]
            rows = np.flatnonzero(sample_weights)
            targets = task.targets[rows]
            mean = sample_weights[rows] @ targets / max(sample_weights.sum(), 1e-9)
            # The constant 1 in the kernel is the intercept.
            system = self._kernel[np.ix_(rows, rows)] + 1
            system[np.diag_indices(len(rows))] += PENALTIES[name] / sample_weights[rows]
            dual = scipy.linalg.solve(system, (targets - mean).astype(np.float32), assume_a="pos")
            weights.append(self._directions[:, rows] @ dual)
            biases.append(mean + dual.sum(axis=0) - self._mean @ weights[-1])
        return Dense(np.hstack(weights), np.hstack(biases).astype(np.float32))
