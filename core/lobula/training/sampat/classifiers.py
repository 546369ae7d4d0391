"""Sampat's nearest-neighbour classifier, and the decision tree that the paper proposes instead.

Each is tuned on one half of the masses and returns class probabilities for the other half.
"""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from lobula.models.sampat import ClassIndices, compute_vote_fractions
from lobula.statistics.bootstrap import FloatArray
from lobula.training.evaluation.folds import assign_patient_folds

NEIGHBOUR_COUNTS = (1, 3, 5, 7, 9, 11, 15, 21, 31, 51)
TREE_DEPTHS = (1, 2, 3, 5)


@dataclass(frozen=True, eq=False)
class LabelledFeatures:
    """The features of a set of masses. Classes and patients are coded 0, 1, ..."""

    features: FloatArray
    labels: ClassIndices
    patients: ClassIndices
    class_count: int

    @property
    def class_counts(self) -> ClassIndices:
        return np.bincount(self.labels, minlength=self.class_count)


def compute_balanced_accuracy(labels: ClassIndices, y_pred: ClassIndices) -> float:
    counts = np.bincount(labels)
    present = counts > 0
    return float(np.mean(np.bincount(labels, labels == y_pred)[present] / counts[present]))


def find_neighbour_classes(cases: LabelledFeatures, max_count: int) -> ClassIndices:
    """Return the classes of up to `max_count` neighbours, nearest first, from other patients."""
    max_per_patient = np.bincount(cases.patients).max()
    query_count = min(max_count + max_per_patient, len(cases.labels))
    index = NearestNeighbors(algorithm="kd_tree").fit(cases.features)
    indices = index.kneighbors(cases.features, query_count, return_distance=False)
    others_first = np.argsort(
        cases.patients[indices] == cases.patients[:, None], axis=1, kind="stable"
    )
    return cases.labels[
        np.take_along_axis(indices, others_first, axis=1)[:, : query_count - max_per_patient]
    ]


def select_k(cases: LabelledFeatures) -> int:
    """Select k by leave-one-patient-out accuracy; ties go to the largest, which varies least."""
    # With more neighbours than a class has members, the vote would only count the classes.
    neighbour_classes = find_neighbour_classes(
        cases, min(max(NEIGHBOUR_COUNTS), len(cases.labels) // cases.class_count)
    )

    def score_k(k: int) -> float:
        y_pred = compute_vote_fractions(neighbour_classes[:, :k], cases.class_counts).argmax(axis=1)
        return compute_balanced_accuracy(cases.labels, y_pred)

    return max((k for k in NEIGHBOUR_COUNTS[::-1] if k <= neighbour_classes.shape[1]), key=score_k)


def classify_by_neighbours(
    training: LabelledFeatures, test: LabelledFeatures
) -> tuple[FloatArray, int]:
    """Select k on `training`, then run leave-one-out within `test`, as published."""
    k = select_k(training)
    return compute_vote_fractions(find_neighbour_classes(test, k), test.class_counts), k


def classify_by_standardised_neighbours(
    training: LabelledFeatures, test: LabelledFeatures
) -> tuple[FloatArray, int]:
    scaler = StandardScaler().fit(training.features)
    mean, scale = scaler.mean_, scaler.scale_
    return classify_by_neighbours(
        *(replace(cases, features=(cases.features - mean) / scale) for cases in (training, test))
    )


def classify_by_tree(training: LabelledFeatures, test: LabelledFeatures) -> tuple[FloatArray, int]:
    """Fit a decision tree to `training` at its best cross-validated depth, and predict `test`."""
    folds = assign_patient_folds(training.patients, training.labels, 3)
    weights = 1 / training.class_counts[training.labels]

    def predict_probabilities(
        depth: int, training_indices: ClassIndices, features: FloatArray
    ) -> FloatArray:
        classifier = DecisionTreeClassifier(max_depth=depth, random_state=0)
        classifier.fit(
            training.features[training_indices],
            training.labels[training_indices],
            weights[training_indices],
        )
        return (
            classifier.predict_proba(features) @ np.eye(training.class_count)[classifier.classes_]
        )

    def score_depth(depth: int) -> float:
        y_pred = np.zeros_like(training.labels)
        for fold in np.unique(folds):
            in_fold = folds == fold
            probabilities = predict_probabilities(
                depth, np.flatnonzero(~in_fold), training.features[in_fold]
            )
            y_pred[in_fold] = probabilities.argmax(axis=1)
        return compute_balanced_accuracy(training.labels, y_pred)

    depth = max(TREE_DEPTHS, key=score_depth)
    return predict_probabilities(depth, np.arange(len(folds)), test.features), depth
