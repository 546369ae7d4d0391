"""The paper's three tasks, on balanced samples as published and on all masses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lobula.beamlets.features import compute_beamlet_features
from lobula.beamlets.grey import merge_beamlets, remove_outlier_beamlets, smooth_region
from lobula.geometry.measure import measure
from lobula.geometry.outline import Outline
from lobula.io.image import Image
from lobula.io.manifests.rows import Dataset, Row
from lobula.lexicon import SHAPES
from lobula.models.sampat import (
    GREY_INPUTS,
    ClassIndices,
    compute_beamlet_vector,
    extract_grey_region,
    partition_region,
)
from lobula.statistics.bootstrap import FloatArray
from lobula.statistics.kappa import compute_confusion_matrix
from lobula.training.evaluation.cases import MIN_PATIENTS, CaseSet
from lobula.training.evaluation.folds import assign_patient_folds, sample_patients
from lobula.training.sampat.classifiers import (
    LabelledFeatures,
    classify_by_neighbours,
    classify_by_standardised_neighbours,
    classify_by_tree,
)
from lobula.utils.progress import Progress, ignore_progress

Source = tuple[str, str]  # an input, and the post-processing of its beamlets

NO_POSTPROCESSING = ""
POSTPROCESSING_STEPS = ("region smoothed", "strays dropped", "short ones merged")

Masses = CaseSet[dict[Source, FloatArray]]

MASSES_PER_CLASS = 50
SAMPLE_COUNT = 50
ALL_SHAPES = "all shapes"
# CMMD publishes round and oval masses as one class.
ROUND_OVAL = "round/oval"
CLASSES = (ROUND_OVAL, *SHAPES)
PAIRS = {
    "round or oval": ("round", "oval"),
    "round or lobulated": ("round", "lobulated"),
    "round-oval or lobulated": (ROUND_OVAL, "lobulated"),
    "round-oval or irregular": (ROUND_OVAL, "irregular"),
}


def measure_mass(image: Image, outline: Outline) -> dict[Source, FloatArray]:
    """Return the eleven features of a mass for each input and post-processing step."""
    geometry = measure(outline, image.pixel_aspect)
    vectors = {("outline", NO_POSTPROCESSING): compute_beamlet_vector("outline", image, geometry)}
    for name in GREY_INPUTS:
        region = extract_grey_region(name, image, geometry)
        blurred = smooth_region(region)
        raw_beamlets = partition_region(name, region).beamlets
        processed = (
            partition_region(name, blurred).beamlets,
            remove_outlier_beamlets(raw_beamlets, region),
            merge_beamlets(raw_beamlets),
        )
        for step, beamlets in zip(
            (NO_POSTPROCESSING, *POSTPROCESSING_STEPS), (raw_beamlets, *processed), strict=True
        ):
            features = compute_beamlet_features(beamlets, region.centre)
            vectors[name, step] = np.array(list(features.values()))
    return vectors


@dataclass(frozen=True)
class Variant:
    name: str
    source: Source
    classify: Callable[[LabelledFeatures, LabelledFeatures], tuple[FloatArray, int]] = (
        classify_by_standardised_neighbours
    )
    baseline: str | None = None  # the variant that it differs from in one respect


PUBLISHED = Variant("as published", ("edges", NO_POSTPROCESSING), classify_by_neighbours)
VARIANTS = (
    PUBLISHED,
    Variant("edges", ("edges", NO_POSTPROCESSING), baseline=PUBLISHED.name),
    Variant("grey", ("grey", NO_POSTPROCESSING), baseline="edges"),
    Variant("outline", ("outline", NO_POSTPROCESSING), baseline="edges"),
    *(
        Variant(f"{name}, {tidying}", (name, tidying), baseline=name)
        for name in GREY_INPUTS
        for tidying in POSTPROCESSING_STEPS
    ),
    *(
        Variant(
            f"{name}, decision tree", (name, NO_POSTPROCESSING), classify_by_tree, baseline=name
        )
        for name in (*GREY_INPUTS, "outline")
    ),
)
MAIN_VARIANTS = VARIANTS[:4]


@dataclass(frozen=True, eq=False)
class VariantResult:
    """A variant's results. A hyperparameter is k, or a tree's depth."""

    sample_confusions: FloatArray  # one per balanced sample, true classes down the rows
    sample_hyperparameters: list[int]
    class_probabilities: FloatArray  # of every mass
    hyperparameters: list[int]


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    classes: tuple[str, ...]
    rows: list[Row]
    labels: ClassIndices
    patients: ClassIndices
    masses_per_class: int  # in the balanced samples
    outcomes: dict[str, VariantResult]


def label_round_oval_rows(dataset: Dataset) -> Dataset:
    """Give the shape `ROUND_OVAL` to the rows whose `shape_as_published` column holds it."""
    rows = [
        replace(row, shape=ROUND_OVAL)
        if not row.shape and row.extra.get("shape_as_published") == ROUND_OVAL
        else row
        for row in dataset.rows
    ]
    return replace(dataset, rows=rows)


def find_feasible_tasks(rows: Sequence[Row], patients: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Return the classes of each task that has enough patients in all of them."""
    pairs = set(zip((row.shape for row in rows), patients, strict=True))
    common = tuple(s for s in CLASSES if sum(shape == s for shape, _ in pairs) >= MIN_PATIENTS)
    tasks = {name: classes for name, classes in PAIRS.items() if set(classes) <= set(common)}
    if len(common) >= 2 and common not in tasks.values():
        return tasks | {ALL_SHAPES: common}
    return {**tasks}


def run_tasks(
    masses: Masses,
    sample_count: int = SAMPLE_COUNT,
    seed: int = 0,
    progress: Progress = ignore_progress,
) -> list[Task]:
    feasible = find_feasible_tasks(masses.rows, masses.patients.tolist())
    tasks: list[Task] = []
    for name, classes in feasible.items():
        indices = [index for index, row in enumerate(masses.rows) if row.shape in classes]
        cases = [masses.cases[index] for index in indices]
        labels = np.array([classes.index(case.row.shape) for case in cases])
        patients = np.unique(masses.patients[indices], return_inverse=True)[1]
        draws = [
            _draw_balanced_sample(patients, labels, seed + draw) for draw in range(sample_count)
        ]
        outcomes = {}
        for variant in VARIANTS:
            features = np.array([case.values[variant.source] for case in cases])
            all_masses = LabelledFeatures(features, labels, patients, len(classes))
            outcomes[variant.name] = _evaluate_variant(variant, all_masses, draws, seed)
            progress(len(tasks) * len(VARIANTS) + len(outcomes), len(feasible) * len(VARIANTS))
        rows, masses_per_class = [case.row for case in cases], min(map(len, draws)) // len(classes)
        tasks.append(Task(name, classes, rows, labels, patients, masses_per_class, outcomes))
    return tasks


def _draw_balanced_sample(patients: ClassIndices, labels: ClassIndices, seed: int) -> ClassIndices:
    """Return the indices of equally many masses of each class, one per patient."""
    classes = range(labels.max() + 1)
    count = min(MASSES_PER_CLASS, *(len(set(patients[labels == label])) for label in classes))
    while True:
        selected = sample_patients(patients, labels, dict.fromkeys(classes, count), seed)
        if len(selected) == count * len(classes):
            return selected
        count -= 1  # A patient with two shapes can be sampled only once.


def _evaluate_variant(
    variant: Variant, masses: LabelledFeatures, draws: list[ClassIndices], seed: int
) -> VariantResult:
    def select_masses(selected: ClassIndices) -> LabelledFeatures:
        features, labels = masses.features[selected], masses.labels[selected]
        return LabelledFeatures(features, labels, masses.patients[selected], masses.class_count)

    def split_in_half(selected: ClassIndices, seed: int) -> list[ClassIndices]:
        folds = assign_patient_folds(masses.patients[selected], masses.labels[selected], 2, seed)
        return [selected[folds == 0], selected[folds == 1]]

    matrices, sample_hyperparameters = [], []
    for number, selected in enumerate(draws):
        training, test = map(select_masses, split_in_half(selected, seed + number))
        probabilities, hyperparameter = variant.classify(training, test)
        matrices.append(
            compute_confusion_matrix(test.labels, probabilities.argmax(axis=1), masses.class_count)
        )
        sample_hyperparameters.append(hyperparameter)

    # Test each half in turn, so that every mass is predicted once.
    class_probabilities, hyperparameters = np.zeros((len(masses.labels), masses.class_count)), []
    halves = split_in_half(np.arange(len(masses.labels)), seed)
    for tuning, tested in (halves, halves[::-1]):
        class_probabilities[tested], hyperparameter = variant.classify(
            select_masses(tuning), select_masses(tested)
        )
        hyperparameters.append(hyperparameter)
    return VariantResult(
        np.array(matrices), sample_hyperparameters, class_probabilities, hyperparameters
    )
