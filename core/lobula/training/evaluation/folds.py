"""Cross-validation folds and samples that never split a patient."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

Folds = NDArray[np.intp]  # each case's fold, numbered from 0 without gaps


def assign_patient_folds(
    patients: ArrayLike, labels: ArrayLike, fold_count: int | None, seed: int = 0
) -> Folds:
    """Assign `fold_count` stratified folds by patient; None gives one fold per patient."""
    names, patient_indices = np.unique(np.asarray(patients), return_inverse=True)
    if fold_count is None:
        return patient_indices
    # Shuffle the patients, sort them by class, and assign folds round-robin.
    classes = np.zeros(len(names), int)
    np.maximum.at(classes, patient_indices, np.asarray(labels, int))
    shuffled = np.random.default_rng(seed).permutation(len(names))
    order = shuffled[np.argsort(classes[shuffled], kind="stable")]
    return (np.argsort(order) % fold_count)[patient_indices]


def validate_dataset_folds(
    folds: Sequence[int | None], patients: ArrayLike, labels: ArrayLike
) -> Folds | None:
    """Return `folds` renumbered from 0, or None if they are unusable.

    Every case must have a fold, no patient may span two, and each fold needs several classes.
    """
    if None in folds:
        return None
    fold_indices, case_labels = (
        np.unique(np.array(folds), return_inverse=True)[1],
        np.asarray(labels),
    )
    names = np.asarray(patients).tolist()
    are_patients_disjoint = len(set(zip(names, folds, strict=True))) == len(set(names))
    are_classes_mixed = all(
        len(set(case_labels[fold_indices == fold])) > 1 for fold in set(fold_indices)
    )
    return (
        fold_indices
        if are_patients_disjoint and are_classes_mixed and fold_indices.max() > 0
        else None
    )


def sample_patients(
    patients: ArrayLike, labels: ArrayLike, class_counts: dict[int, int], seed: int
) -> NDArray[np.intp]:
    """Return the indices of up to `class_counts[label]` cases per class, one per patient."""
    patient_ids, case_labels = np.asarray(patients), np.asarray(labels, int)
    shuffled = np.random.default_rng(seed).permutation(len(patient_ids))
    selected = np.empty(0, np.intp)
    # Sample the rarest class first, because a patient may have lesions of several classes.
    for label in sorted(class_counts, key=lambda label: np.count_nonzero(case_labels == label)):
        candidates = shuffled[(case_labels[shuffled] == label)]
        candidates = candidates[~np.isin(patient_ids[candidates], patient_ids[selected])]
        one_per_patient = candidates[
            np.sort(np.unique(patient_ids[candidates], return_index=True)[1])
        ]
        selected = np.append(selected, one_per_patient[: class_counts[label]])
    return np.sort(selected)
