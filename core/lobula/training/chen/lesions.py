"""The experiments' lesions, with a feature table for each boundary set."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from lobula.io.manifests.rows import Dataset, Row
from lobula.lexicon import Modality
from lobula.training.chen.classifiers import FeatureTable, select_rows, to_feature_table
from lobula.training.chen.measurement import (
    AS_DRAWN,
    SETTINGS,
    SIMULATED_BOUNDARIES,
    Features,
    measure_lesion,
)
from lobula.training.evaluation.cases import (
    MIN_PATIENTS,
    CaseSet,
    StringArray,
    check_case_counts,
    get_labelled_rows,
    measure_cases,
)
from lobula.utils.progress import Progress, ignore_progress

MeasuredCases = CaseSet[dict[str, Features]]

# A reader supplies a boundary set if they outlined this fraction of the most active reader's count.
_MIN_READER_FRACTION = 0.8


@dataclass(frozen=True, eq=False)
class LesionSet:
    """Labelled lesions; `settings` holds the first boundary set's features under each setting."""

    name: str
    rows: list[Row]
    fingerprints: StringArray
    patients: StringArray
    boundaries: dict[str, FeatureTable]
    settings: dict[str, FeatureTable] = field(default_factory=dict)

    @cached_property
    def y_true(self) -> NDArray[np.bool_]:
        return np.array([row.malignant for row in self.rows], bool)

    @property
    def has_simulated_boundaries(self) -> bool:
        return not self.boundaries.keys().isdisjoint(SIMULATED_BOUNDARIES)

    @property
    def description(self) -> str:
        return (
            f"{self.name}: {len(self.rows):,} lesions, {self.y_true.sum():,} of them malignant, "
            f"from {len(set(self.patients)):,} patients"
        )

    def select(self, name: str, selection: NDArray[np.bool_] | NDArray[np.intp]) -> "LesionSet":
        return LesionSet(
            name,
            [self.rows[index] for index in np.arange(len(self.rows))[selection]],
            self.fingerprints[selection],
            self.patients[selection],
            {key: select_rows(table, selection) for key, table in self.boundaries.items()},
            {key: select_rows(table, selection) for key, table in self.settings.items()},
        )

    def select_first_boundaries(self) -> "LesionSet":
        return replace(self, boundaries=dict([next(iter(self.boundaries.items()))]))

    def pool_with(self, other: "LesionSet") -> "LesionSet":
        """Append the single boundary set of `other` to each of these sets, as published."""
        added = next(iter(other.boundaries.values()))
        return LesionSet(
            f"{self.name} + {other.name}",
            self.rows + other.rows,
            np.append(self.fingerprints, other.fingerprints),
            np.append(self.patients, other.patients),
            {
                key: {name: np.append(column, added[name]) for name, column in table.items()}
                for key, table in self.boundaries.items()
            },
        )


def measure_lesions(
    dataset: Dataset,
    modality: Modality,
    is_first: bool = True,
    jobs: int | None = None,
    progress: Progress = ignore_progress,
) -> tuple[LesionSet, MeasuredCases]:
    """Measure `dataset`.

    If `is_first`, add changed settings and, without readers, perturbations.
    """
    readers = find_common_readers(get_labelled_rows(dataset, "pathology", modality))
    measure = partial(measure_lesion, perturb=is_first and not readers, vary_settings=is_first)
    cases = measure_cases(dataset, "pathology", measure, modality, jobs, progress)
    check_case_counts(cases)
    values = cases.values
    if readers:
        shared = _find_shared_lesions(cases.rows, readers)
        selected = shared[readers[0]]
        boundaries = {
            f"reader: {reader}": to_feature_table([values[index][AS_DRAWN] for index in indices])
            for reader, indices in shared.items()
            if indices
        }
    else:
        selected = list(range(len(values)))
        names = (AS_DRAWN, *SIMULATED_BOUNDARIES) if is_first else (AS_DRAWN,)
        boundaries = {
            name: to_feature_table([features[name] for features in values]) for name in names
        }
    selected_cases = replace(
        cases, cases=[cases.cases[i] for i in selected], patients=cases.patients[selected]
    )
    check_case_counts(selected_cases)
    lesions = LesionSet(
        dataset.name,
        selected_cases.rows,
        np.array([case.fingerprint for case in selected_cases.cases]),
        selected_cases.patients,
        boundaries,
        {
            name: to_feature_table([features[name] for features in selected_cases.values])
            for name in SETTINGS
            if is_first
        },
    )
    return lesions, cases


def find_common_readers(rows: Sequence[Row]) -> list[str]:
    """Return two or more readers who outlined enough of the same lesions, or an empty list."""
    counts = Counter(_get_reader_key(row) for row in rows if row.reader)
    max_count = max(counts.values(), default=0)
    readers = sorted(
        name for name, count in counts.items() if count >= _MIN_READER_FRACTION * max_count
    )
    if len(readers) < 2:
        return []
    shared = [rows[index] for index in _find_shared_lesions(rows, readers)[readers[0]]]
    patients = {(row.malignant, row.patient or row.image) for row in shared}
    class_counts = Counter(malignant for malignant, _ in patients)
    return readers if min(class_counts[False], class_counts[True]) >= MIN_PATIENTS else []


def _get_reader_key(row: Row) -> str:
    later_round = row.stored.round if row.stored and row.stored.round != 1 else None
    return f"{row.reader}, round {later_round}" if later_round else row.reader


def _find_shared_lesions(rows: Sequence[Row], readers: Sequence[str]) -> dict[str, list[int]]:
    """Return each reader's row index for each lesion that all `readers` outlined."""
    outline_counts = Counter((row.image, row.frame, _get_reader_key(row)) for row in rows)
    multi_lesion_frames = {
        (image, frame) for (image, frame, _), count in outline_counts.items() if count > 1
    }
    lesions: dict[object, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, row in enumerate(rows):
        # Lesion names differ between readers, so use them only where an image has several lesions.
        name = row.lesion if (row.image, row.frame) in multi_lesion_frames else ""
        lesions[row.image, row.frame, name, row.malignant][_get_reader_key(row)].append(index)
    shared = [
        rows_by_reader
        for rows_by_reader in lesions.values()
        if all(len(rows_by_reader[name]) == 1 for name in readers)
    ]
    return {reader: [lesion[reader][0] for lesion in shared] for reader in readers}
