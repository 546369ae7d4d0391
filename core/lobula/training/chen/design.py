"""The experimental design: the paper's first and second sets, and their cross-validation."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from lobula.errors import InputError
from lobula.io.manifests.rows import Dataset
from lobula.training.chen.lesions import LesionSet
from lobula.training.evaluation.cases import MIN_PATIENTS, get_labelled_rows, has_both_classes
from lobula.training.evaluation.folds import (
    Folds,
    assign_patient_folds,
    sample_patients,
    validate_dataset_folds,
)

DEFAULT_FOLDS = 5
# Benign and malignant lesions in the paper's two sets.
PUBLISHED_SIZES = ({0: 91, 1: 69}, {0: 40, 1: 71})
_EXTRA_PATIENTS = 10  # for lesions that cannot be measured


@dataclass(frozen=True)
class Protocol:
    """How to cross-validate. Without `folds`, the data set's folds are used, or else five."""

    folds: int | None = None
    leave_one_out: bool = False
    sample: bool = False  # at most the paper's 160 and 111 lesions, one for each patient
    seed: int = 0

    def __post_init__(self) -> None:
        if self.folds is not None and self.folds < 2:
            raise InputError("Cross-validation needs at least two folds.")
        if self.seed < 0:
            raise InputError("The seed must be a whole number from 0.")

    @property
    def fold_count(self) -> int | None:
        return None if self.leave_one_out else self.folds or DEFAULT_FOLDS

    def split(self, lesions: LesionSet) -> Folds:
        dataset_folds = self._get_dataset_folds(lesions)
        if dataset_folds is not None:
            return dataset_folds
        return assign_patient_folds(lesions.patients, lesions.y_true, self.fold_count, self.seed)

    def describe(self, lesions: LesionSet) -> str:
        if self.leave_one_out:
            return "leaving out one patient at a time"
        fold_source = (
            "seeded" if self._get_dataset_folds(lesions) is None else "of the data set's own"
        )
        return f"in {self.split(lesions).max() + 1} {fold_source} folds, which keep patients apart"

    def _get_dataset_folds(self, lesions: LesionSet) -> Folds | None:
        if self.leave_one_out or self.sample or self.folds:
            return None
        return validate_dataset_folds(
            [row.fold for row in lesions.rows], lesions.patients, lesions.y_true
        )


@dataclass(frozen=True, eq=False)
class Design:
    """`main` is for experiments 1, 2 and 5; `sets` and `pooled` are for 3 and 4."""

    main: LesionSet
    sets: tuple[LesionSet, LesionSet] | None = None
    pooled: LesionSet | None = None
    warnings: tuple[str, ...] = ()


def design_experiments(first: LesionSet, second: LesionSet | None, protocol: Protocol) -> Design:
    undivided = None
    if second is None:
        undivided, parts = first, _split_into_two_sets(first, protocol.seed)
        if parts is None:
            main = _sample_published_size(first, 0, protocol.seed) if protocol.sample else first
            return Design(
                main, warnings=("Too few patients for two sets: no experiments 3 and 4.",)
            )
        first, second = parts
        warnings = [f"With one data set, its parts play the two sets: {first.name}; {second.name}."]
    else:
        second, warnings = _exclude_shared_patients(first, second)
    if protocol.sample:
        first, second = (
            _sample_published_size(first, 0, protocol.seed),
            _sample_published_size(second, 1, protocol.seed),
        )
        undivided = None
    pooled = undivided or first.pool_with(second)
    return Design(
        undivided or first, (first, second.select_first_boundaries()), pooled, tuple(warnings)
    )


def subsample_dataset(dataset: Dataset, set_index: int, seed: int) -> Dataset:
    """Keep just enough patients for the paper's set `set_index`, to avoid measuring the rest."""
    rows = get_labelled_rows(dataset, "pathology")
    patients = [row.patient or str(row.image) for row in rows]
    class_counts = {
        label: count + _EXTRA_PATIENTS for label, count in PUBLISHED_SIZES[set_index].items()
    }
    selected = sample_patients(patients, [bool(row.malignant) for row in rows], class_counts, seed)
    is_selected = np.isin(patients, np.array(patients)[selected])
    return replace(dataset, rows=list(compress(rows, is_selected)))


def _split_into_two_sets(lesions: LesionSet, seed: int) -> tuple[LesionSet, LesionSet] | None:
    for names, in_first in _iter_candidate_splits(lesions, seed):
        # A patient who is on both sides stays with the first.
        in_first = np.isin(lesions.patients, lesions.patients[in_first])
        first, second = (
            lesions.select(f"{lesions.name} ({name})", mask)
            for name, mask in zip(names, (in_first, ~in_first), strict=True)
        )
        if all(has_both_classes(part.y_true, part.patients) for part in (first, second)):
            return first, second
    return None


def _iter_candidate_splits(
    lesions: LesionSet, seed: int
) -> Iterator[tuple[tuple[str, str], NDArray[np.bool_]]]:
    """Yield candidate splits: by the `split` column, by scanner, and finally at random."""
    for column in ("split", "scanner"):
        values = [getattr(row, column) for row in lesions.rows]
        most_common = Counter(values).most_common(1)[0][0]
        if most_common:
            yield (most_common, "the rest"), np.array(values) == most_common
    folds = assign_patient_folds(lesions.patients, lesions.y_true, 5, seed)
    yield ("random 60%", "other 40%"), folds < 3


def _exclude_shared_patients(first: LesionSet, second: LesionSet) -> tuple[LesionSet, list[str]]:
    is_shared = np.isin(second.fingerprints, first.fingerprints)
    is_shared = np.isin(second.patients, second.patients[is_shared])
    name = f"{second.name} (second)" if second.name == first.name else second.name
    remaining = second.select(name, ~is_shared)
    if not has_both_classes(remaining.y_true, remaining.patients):
        raise InputError(
            f"{name}: it repeats images of {first.name}, and fewer than {MIN_PATIENTS} other "
            "patients of each kind remain. Give two separate data sets, or only one."
        )
    warnings = [
        "The two sets' patients are taken to be different people unless they share an image."
    ]
    if is_shared.any():
        warnings.append(f"{name}: {is_shared.sum():,} lesions of shared patients are left out.")
    return remaining, warnings


def _sample_published_size(lesions: LesionSet, set_index: int, seed: int) -> LesionSet:
    selected = sample_patients(lesions.patients, lesions.y_true, PUBLISHED_SIZES[set_index], seed)
    return lesions.select(f"{lesions.name} sample", selected)
