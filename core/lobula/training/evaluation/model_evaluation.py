"""Evaluation of an existing model file on a labelled data set, without refitting."""

from functools import partial
from typing import cast

import numpy as np

from lobula.errors import InputError
from lobula.geometry.measure import measure
from lobula.geometry.outline import Outline
from lobula.io.image import Image
from lobula.io.manifests.rows import Dataset
from lobula.lexicon import Modality
from lobula.models.malignancy.model import MalignancyModel
from lobula.models.sampat import NeighbourModel
from lobula.reports.plots import plot_confusion_matrix, plot_roc_curves
from lobula.statistics.kappa import compute_cohen_kappa, compute_confusion_matrix
from lobula.statistics.roc import compute_roc_curve
from lobula.training.evaluation.cases import (
    CaseSet,
    check_case_counts,
    check_pathologies,
    has_both_classes,
    measure_cases,
    require_scorable_image,
)
from lobula.training.evaluation.metrics import (
    MalignancyPrediction,
    estimate_metrics,
    format_estimate,
    mask_unseen_patients,
    score_lesion,
)
from lobula.training.evaluation.report import Report
from lobula.utils.progress import Progress


def report_model(
    report: Report,
    model: MalignancyModel | NeighbourModel,
    dataset: Dataset,
    jobs: int | None,
    progress: Progress,
) -> None:
    modality = cast(Modality, model.card.modality)
    report.add_heading(f"{model.card.title} on {dataset.name}")
    if isinstance(model, MalignancyModel):
        check_pathologies(dataset, modality)
        scored_cases = measure_cases(
            dataset, "pathology", partial(_score_outline, model), modality, jobs, progress
        )
        check_case_counts(scored_cases)
        _report_malignancy_model(report, model, scored_cases)
    else:
        predicted_cases = measure_cases(
            dataset, "shape", partial(_predict_shape, model), modality, jobs, progress
        )
        _report_shape_model(report, model, predicted_cases)


def _score_outline(model: MalignancyModel, image: Image, outline: Outline) -> MalignancyPrediction:
    return score_lesion(model, image, measure(outline, image.pixel_aspect))


def _predict_shape(model: NeighbourModel, image: Image, outline: Outline) -> str:
    require_scorable_image(image)
    return model.suggest(image, measure(outline, image.pixel_aspect)).label


def _report_malignancy_model(
    report: Report, model: MalignancyModel, cases: CaseSet[MalignancyPrediction]
) -> None:
    y_true, patients = cases.y_true, cases.patients
    scores = np.array([score.probability for score in cases.values])
    is_unseen = mask_unseen_patients(cases.values, patients)
    groups = {"all": np.ones(len(y_true), bool)}
    report.add_case_warnings(cases)
    if not is_unseen.all():
        report.add_paragraphs(_format_training_overlap(int((~is_unseen).sum()), len(y_true)))
        if has_both_classes(y_true[is_unseen], patients[is_unseen]):
            groups["not trained on"] = is_unseen
    records: list[dict[str, object]] = []
    for name, mask in groups.items():
        keys = {"model": model.card.title, "lesions": name, "count": int(mask.sum())}
        for title, metric in estimate_metrics(y_true[mask], scores[mask], patients[mask]).items():
            records.append(
                {
                    **keys,
                    "figure": title,
                    **dict(zip(("value", "low", "high"), metric.to_tuple(), strict=True)),
                    "shown": format_estimate(metric),
                }
            )
    headings = {"lesions": "Lesions", "count": "n", "figure": "Figure"}
    report.add_summary_table(records, headings | {"shown": "Value (95% interval)"})
    report.tables["model_figures"] = [{k: v for k, v in x.items() if k != "shown"} for x in records]
    report.tables["model_scores"] = [
        {
            "image": row.name,
            "malignant": row.malignant,
            **score._asdict(),
            "model": model.card.title,
        }
        for row, score in zip(cases.rows, cases.values, strict=True)
    ]
    curves = {name: compute_roc_curve(y_true[mask], scores[mask]) for name, mask in groups.items()}
    report.plots["model_roc"] = plot_roc_curves(f"{model.card.title}\non {cases.name}", curves)


def _report_shape_model(report: Report, model: NeighbourModel, cases: CaseSet[str]) -> None:
    if not cases.cases:
        reason = (
            f" The first is left out because: {cases.excluded[0].reason}" if cases.excluded else ""
        )
        raise InputError(f"{cases.name}: it has no usable {model.card.modality} mass.{reason}")
    classes = list(dict.fromkeys([*model.card.classes, *(row.shape for row in cases.rows)]))
    y_true, y_pred = (
        [classes.index(name) for name in names]
        for names in ([row.shape for row in cases.rows], cases.values)
    )
    matrix = compute_confusion_matrix(y_true, y_pred, len(classes))
    in_training = [case.fingerprint in model.card.training_images for case in cases.cases]
    report.add_case_warnings(cases)
    if any(in_training):
        report.add_paragraphs(_format_training_overlap(sum(in_training), len(in_training)))
    accuracy, kappa = np.trace(matrix) / len(in_training), float(compute_cohen_kappa(matrix))
    report.add_paragraphs(
        f"{len(in_training):,} masses: accuracy {accuracy:.3f}, kappa {kappa:.3f}."
    )
    report.tables["model_scores"] = [
        {
            "image": case.row.name,
            "shape": case.row.shape,
            "called": case.values,
            "trained_on": is_trained_on,
            "model": model.card.title,
        }
        for case, is_trained_on in zip(cases.cases, in_training, strict=True)
    ]
    title = f"{model.card.title}\non {cases.name}"
    report.plots["model_confusion"] = plot_confusion_matrix(
        title, matrix, classes, "Labelled", "Called"
    )


def _format_training_overlap(overlap_count: int, lesion_count: int) -> str:
    return (
        f"The model was trained on {overlap_count:,} of these {lesion_count:,} lesions, "
        "which flatters it."
    )
