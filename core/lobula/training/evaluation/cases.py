"""Measurement of every labelled lesion of a data set, with a reason for each excluded row."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, Literal, NamedTuple, TypeVar

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet

from lobula.errors import USER_ERRORS, InputError
from lobula.geometry.outline import Outline
from lobula.io.image import Image
from lobula.io.manifests.rows import Dataset, Row
from lobula.lexicon import Modality
from lobula.models.applicability import get_skip_reason
from lobula.utils.parallel import map_parallel
from lobula.utils.progress import Progress, ignore_progress

T = TypeVar("T")
Label = Literal["pathology", "shape"]
StringArray = NDArray[np.str_]

MIN_PATIENTS = 10  # of each class


class ExcludedRow(NamedTuple):
    image: str
    reason: str


@dataclass(frozen=True)
class Case(Generic[T]):
    row: Row
    fingerprint: str
    synthetic: bool
    values: T
    perceptual_hash: str = ""


@dataclass(frozen=True, eq=False)
class CaseSet(Generic[T]):
    name: str
    cases: list[Case[T]]
    excluded: list[ExcludedRow]
    patients: StringArray
    errors: tuple[str, ...] = ()  # a study's damaged files

    @property
    def rows(self) -> list[Row]:
        return [case.row for case in self.cases]

    @property
    def values(self) -> list[T]:
        return [case.values for case in self.cases]

    @property
    def perceptual_hashes(self) -> frozenset[str]:
        return frozenset(case.perceptual_hash for case in self.cases) - {""}

    @property
    def y_true(self) -> NDArray[np.bool_]:
        return np.array([row.malignant for row in self.rows], bool)

    @property
    def exclusion_messages(self) -> list[str]:
        """A list of one message about the excluded rows, or an empty list if there are none."""
        return [
            f"{self.name}: {len(self.excluded):,} left out. The first is {image}: {reason}"
            for image, reason in self.excluded[:1]
        ]

    @property
    def warnings(self) -> list[str]:
        """Warnings that must accompany any metric computed from these cases."""
        messages = [*self.errors]
        if unnamed_count := sum(not row.patient for row in self.rows):
            messages.append(
                f"{unnamed_count:,} lesions name no patient, so each image counts as one. "
                "If a patient "
                "has several images, these figures are too good."
            )
        if synthetic_count := sum(case.synthetic for case in self.cases):
            messages.append(f"{synthetic_count:,} of the images are synthetic.")
        return [f"{self.name}: {message}" for message in messages]


def measure_cases(
    dataset: Dataset,
    label: Label,
    measure: Callable[[Image, Outline], T],
    modality: Modality | None = None,
    jobs: int | None = None,
    progress: Progress = ignore_progress,
) -> CaseSet[T]:
    """`measure` may raise a user's error to leave a lesion out.

    With a `modality`, images of another are left out. It declares nothing: the user's declaration
    comes with the rows, from `Dataset.with_modality`. Pictures of no stated modality are passed on
    for their contours, so a `measure` that applies a model must call `require_scorable_image`.
    """
    task = partial(_measure_row, label=label, measure=measure, modality=modality)
    results = list(map_parallel(task, dataset.rows, progress, jobs))
    measured = [result for result in results if isinstance(result, Case)]
    excluded = [result for result in results if isinstance(result, ExcludedRow)]
    return CaseSet(dataset.name, measured, excluded, _group_patients(measured), dataset.problems)


def require_scorable_image(image: Image) -> None:
    """Raise InputError if the models do not apply to `image`."""
    if reason := get_skip_reason(image):
        raise InputError(reason.format_message())


def get_labelled_rows(
    dataset: Dataset, label: Label, modality: Modality | None = None
) -> list[Row]:
    return [row for row in dataset.rows if not _get_exclusion_reason(row, label, modality)]


def has_both_classes(y_true: NDArray[np.bool_], patients: StringArray) -> bool:
    return min(len(set(patients[class_mask])) for class_mask in (y_true, ~y_true)) >= MIN_PATIENTS


def check_pathologies(dataset: Dataset, modality: Modality | None) -> None:
    """Raise `InputError` if either class has too few patients, before any image is opened."""
    rows = get_labelled_rows(dataset, "pathology", modality)
    reasons = (_get_exclusion_reason(row, "pathology", modality) for row in dataset.rows)
    patients = [row.patient.casefold() or str(row.image) for row in rows]
    _require_both_classes(dataset.name, rows, patients, filter(None, reasons))


def check_case_counts(cases: CaseSet[T]) -> None:
    reasons = (reason for _, reason in cases.excluded)
    _require_both_classes(cases.name, cases.rows, cases.patients.tolist(), reasons)


def _require_both_classes(
    name: str, rows: Sequence[Row], patients: Sequence[str], reasons: Iterable[str]
) -> None:
    benign_count, malignant_count = (
        len(
            {
                patient
                for patient, row in zip(patients, rows, strict=True)
                if row.malignant is is_malignant
            }
        )
        for is_malignant in (False, True)
    )
    if min(benign_count, malignant_count) >= MIN_PATIENTS:
        return
    if not rows:
        reason = "there is no usable lesion with a pathology, benign or malignant."
    elif not (benign_count and malignant_count):
        reason = (
            f"every usable lesion is {'benign' if benign_count else 'malignant'}: one class only."
        )
    else:
        reason = (
            f"too few cases: {benign_count} benign and {malignant_count} malignant, "
            "counting patients."
        )
    message = f"{name}: {reason} At least {MIN_PATIENTS} patients of each kind are needed."
    if exclusion_reasons := list(reasons):
        message += (
            f" Left out: {len(exclusion_reasons):,}, the first because: {exclusion_reasons[0]}"
        )
    raise InputError(message)


def _get_exclusion_reason(row: Row, label: Label, modality: Modality | None) -> str:
    if row.file_error:
        return row.file_error
    if row.malignant is None if label == "pathology" else not row.shape:
        return row.label_error or f"It has no {label}."
    return _get_modality_mismatch(row.modality, modality)


def _get_modality_mismatch(actual: Modality | None, expected: Modality | None) -> str:
    return (
        f"Its modality is {actual}, not {expected}."
        if expected and actual not in (None, expected)
        else ""
    )


def _measure_row(
    row: Row, label: Label, measure: Callable[[Image, Outline], T], modality: Modality | None
) -> Case[T] | ExcludedRow:
    if reason := _get_exclusion_reason(row, label, modality):
        return ExcludedRow(row.name, reason)
    try:
        image, outlines = row.load()
        if reason := _get_modality_mismatch(image.modality, modality):
            return ExcludedRow(row.name, reason)
        if image.modality is not None:
            require_scorable_image(image)
        values = measure(image, _select_single_outline(outlines, image, label))
    except USER_ERRORS as error:
        return ExcludedRow(row.name, str(error))
    return Case(row, image.fingerprint, image.synthetic, values, image.perceptual_hash.text)


def _select_single_outline(outlines: list[Outline], image: Image, label: Label) -> Outline:
    if (count := len(outlines)) > 1:
        raise InputError(f"It has {count} outlines and one {label}. Give each lesion its own row.")
    rows, columns = image.shape
    if not shapely.intersects(
        shapely.polygons(outlines[0].points), shapely.box(0, 0, columns, rows)
    ):
        raise InputError("The outline lies outside the image.")
    return outlines[0]


def _group_patients(cases: Sequence[Case[T]]) -> StringArray:
    """Return a patient ID for each case, merging cases that share a patient name or an image."""
    groups = DisjointSet()
    images = [f"image {case.fingerprint}" for case in cases]
    for case, image in zip(cases, images, strict=True):
        patient = f"patient {case.row.patient.casefold()}" if case.row.patient else image
        groups.add(image)
        groups.add(patient)
        groups.merge(image, patient)
    # Naming a group after an image makes its fold independent of row order and name spelling.
    names = {member: min(group) for group in groups.subsets() for member in group}
    return np.array([names[image] for image in images], str)
