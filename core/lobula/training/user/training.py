"""Training of a malignancy model on a user's data set, with cross-validated metrics."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from lobula.errors import USER_ERRORS, InputError
from lobula.features.rotation import rotate_lesion
from lobula.geometry.measure import measure
from lobula.geometry.outline import Outline
from lobula.io.image import Image
from lobula.io.manifests.rows import Dataset
from lobula.lexicon import Modality
from lobula.models.archive import Model
from lobula.models.card import ModelCard
from lobula.models.malignancy.model import (
    OBSERVED_RATES,
    PREVALENCE_NOTE,
    TASK,
    MalignancyModel,
)
from lobula.statistics.bootstrap import FloatArray
from lobula.training.evaluation.cases import (
    CaseSet,
    ExcludedRow,
    check_case_counts,
    check_pathologies,
    get_labelled_rows,
    measure_cases,
    require_scorable_image,
)
from lobula.training.evaluation.metrics import (
    AUC,
    MalignancyPrediction,
    format_estimate,
    score_lesion,
)
from lobula.training.evaluation.observed_rates import count_observed_rates
from lobula.training.user.adaptation import get_base_model
from lobula.training.user.comparison import BUNDLED, Comparison, compare_models
from lobula.training.user.methods import ADAPT, FOLD_COUNT, METHODS, cross_validate_and_fit
from lobula.utils.progress import Progress, ignore_progress

__all__ = ["Training", "train_model"]

# With fewer patients than this in a class, an AUC is uncertain by more than about 0.07.
_MIN_RELIABLE_PATIENTS = 50
_MEASURING_PERCENT = 90
_MAX_HEADERS_READ = 20
_HELD_OUT = "The data set keeps this patient for testing, in its 'split' column."


@dataclass(frozen=True, eq=False)
class Training:
    """The result of `train_model`.

    Attributes
    ----------
    model : Model
        The fitted model, for `lobula.models.archive.save_model`.
    comparison : Comparison
        Its cross-validated metrics beside the other model's.
    legend : str
        The caption of the comparison's tables.
    warnings : list of str
        Limits of the model and of its metrics.
    left_out : list of ExcludedRow
        The image name and the reason for each row that was not used.
    """

    model: Model
    comparison: Comparison
    legend: str  # for the comparison's tables
    warnings: list[str]
    left_out: list[ExcludedRow]


@dataclass(frozen=True, eq=False)
class _Measurement:
    values: FloatArray  # See `TrainingMethod.measure`.
    other_prediction: MalignancyPrediction
    has_age: bool
    is_in_base_model: bool


def train_model(
    dataset: Dataset,
    name: str = "",
    method: str = ADAPT,
    modality: Modality | None = None,
    other: MalignancyModel | None = None,
    jobs: int | None = None,
    progress: Progress = ignore_progress,
) -> Training:
    """Fit a malignancy model to a data set and compare it with an existing model.

    The metrics come from five folds by patient; the returned model is fitted to all cases. Patients
    in the "test" split are excluded. Nothing is written to disk.

    Parameters
    ----------
    dataset : Dataset
        Lesions with a pathology: at least 10 benign and 10 malignant patients.
    name : str
        The model's name in results. Defaults to one derived from the data set's.
    method : {"adapt", "features", "chen"}
        Adapt the bundled model; or start from nothing, with a logistic regression on shape and
        grey-level features or with Chen's classifier.
    modality : {"ultrasound", "mammography"}, optional
        Required if the data set does not state exactly one.
    other : MalignancyModel, optional
        The model to compare with. Defaults to the bundled one.
    jobs : int, optional
        The number of processes.
    progress : callable
        Called with (percent completed, 100).

    Returns
    -------
    Training
        The model, the comparison, warnings and the excluded rows.

    Raises
    ------
    InputError
        If `method` is unknown, a class has too few patients, or the modality is ambiguous or
        differs from that of `other`.
    """
    if method not in METHODS:
        raise InputError(f"The method must be {' or '.join(map(repr, METHODS))}, not {method!r}.")
    dataset = _exclude_test_split(dataset.with_modality(modality))
    check_pathologies(dataset, modality)
    modality = modality or _infer_modality(dataset)
    if other and other.card.modality != modality:
        raise InputError(f"{other.card.title} is for {other.card.modality}, not {modality}.")

    def scale_progress(start: int, end: int) -> Progress:
        return lambda done, total: progress(start + (end - start) * done // max(total, 1), 100)

    task = partial(_measure_lesion, method, other)
    cases = measure_cases(
        dataset, "pathology", task, modality, jobs, scale_progress(0, _MEASURING_PERCENT)
    )
    check_case_counts(cases)
    y_true, patients = cases.y_true, cases.patients
    values = np.array([case.values for case in cases.values])
    fitting_progress = scale_progress(_MEASURING_PERCENT, 100)
    fitted, held_out = cross_validate_and_fit(
        METHODS[method], values, y_true, patients, fitting_progress
    )
    scores = [case.other_prediction for case in cases.values]
    comparison = compare_models(
        y_true, patients, held_out, scores, other.card.title if other else BUNDLED
    )
    legend = "In brackets: 95% intervals over patients."
    if not other:
        legend += f" {BUNDLED} is {get_base_model(modality).card.title}."
    metrics = comparison.groups[0].new
    cautions = _build_cautions(cases)
    if method == ADAPT and (seen_count := sum(case.is_in_base_model for case in cases.values)):
        cautions.append(
            f"It starts from the bundled model, which was trained on {seen_count:,} of these "
            "images, so its own cross-validated figures are too good."
        )
    card = ModelCard(
        name=" ".join(name.split()) or f"{dataset.name} model",
        version=_compute_version(fitted.predict_probabilities(values)),
        task=TASK,
        modality=modality,
        summary=" ".join(
            [
                f"A user's own model: {METHODS[method].description}. Its AUC is "
                f"{format_estimate(metrics[AUC])} in {FOLD_COUNT} folds of its own cases, "
                "split by patient.",
                *cautions,
            ]
        ),
        data=_describe_training_data(cases),
        figures={
            f"{title}, cross-validated": format_estimate(metric)
            for title, metric in metrics.items()
        },
        settings={
            "method": method,
            PREVALENCE_NOTE: _describe_prevalence(y_true),
            OBSERVED_RATES: _count_cross_validated_rates(cases, held_out, method == ADAPT),
        },
        training_images=frozenset(case.fingerprint for case in cases.cases),
        training_hashes=cases.perceptual_hashes,
    )
    progress(100, 100)
    model = fitted.build_model(card)
    return Training(model, comparison, legend, [*cautions, *cases.warnings], cases.excluded)


def _exclude_test_split(dataset: Dataset) -> Dataset:
    """Exclude every row of the test split's patients, so that it remains a valid test set."""
    test_rows = [row for row in dataset.rows if row.split in ("test", "testing")]
    test_keys = {key for row in test_rows for key in (row.patient, row.image) if key}
    rows = [
        replace(row, file_error=_HELD_OUT) if test_keys & {row.patient, row.image} else row
        for row in dataset.rows
    ]
    return replace(dataset, rows=rows)


def _measure_lesion(
    method: str, other: MalignancyModel | None, image: Image, outline: Outline
) -> _Measurement:
    """Measure a lesion and score it with the other model; raise where the window would decline."""
    require_scorable_image(image)
    assert image.modality
    base, geometry = get_base_model(image.modality), measure(outline, image.pixel_aspect)
    other_prediction = score_lesion(other or base, image, geometry)
    return _Measurement(
        METHODS[method].measure(*rotate_lesion(image, geometry, image.rotation)),
        other_prediction,
        image.age is not None,
        base.card.was_trained_on(image),
    )


def _compute_version(probabilities: FloatArray) -> str:
    """Return a short hash of `probabilities`, which distinguishes two models of one name."""
    return "#" + hashlib.sha256(np.sort(probabilities).round(4).tobytes()).hexdigest()[:6]


def _infer_modality(dataset: Dataset) -> Modality:
    rows = get_labelled_rows(dataset, "pathology")
    modalities = {row.modality for row in rows}
    for row in islice((row for row in rows if not row.modality), _MAX_HEADERS_READ):
        with suppress(*USER_ERRORS):  # `measure_cases` reports the error later.
            modalities.add(row.open_image().modality)
    supported = [modality for modality in modalities if modality and modality != "other"]
    if len(supported) == 1:
        return supported[0]
    reason = (
        "it holds both ultrasound and mammograms, and a model is for one kind."
        if supported
        else "it does not say whether its images are breast ultrasound or mammograms."
    )
    raise InputError(f"{dataset.name}: {reason} Choose the kind of image (--modality).")


def _describe_prevalence(y_true: NDArray[np.bool_]) -> str:
    return (
        f"Its probabilities assume that {y_true.mean():.0%} of lesions are malignant, as in its "
        "training cases."
    )


def _count_cross_validated_rates(
    cases: CaseSet[_Measurement], held_out: FloatArray, uses_age: bool
) -> list[dict[str, object]]:
    has_age = np.array([uses_age and case.has_age for case in cases.values])
    return [
        vars(replace(rate, source="In cross-validation on its own cases"))
        for flag in (False, True)
        for rate in count_observed_rates(
            cases.y_true[has_age == flag], held_out[has_age == flag], flag
        )
    ]


def _build_cautions(cases: CaseSet[_Measurement]) -> list[str]:
    y_true = cases.y_true
    cautions = [f"{_describe_prevalence(y_true)} It has not been tested on other data."]
    if (
        min_patient_count := min(
            len(set(cases.patients[class_mask])) for class_mask in (y_true, ~y_true)
        )
    ) < _MIN_RELIABLE_PATIENTS:
        cautions.append(
            f"With only {min_patient_count} patients in one class, its figures are very uncertain."
        )
    if any(case.synthetic for case in cases.cases):
        cautions.append("It learned from synthetic images, so it says nothing about real lesions.")
    return cautions


def _describe_training_data(cases: CaseSet[_Measurement]) -> str:
    return (
        f"{cases.name}: {len(cases.cases):,} outlines, {cases.y_true.sum():,} of them "
        f"malignant, from {len(set(cases.patients)):,} patients."
    )
