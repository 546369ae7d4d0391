"""Aided against unaided reading: AUCs, their multi-reader comparison, and changed decisions."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import isfinite
from operator import attrgetter

import numpy as np

from lobula.agreement.comparison import NO_IDENTITY, Comparison, Indices
from lobula.agreement.tables.diagnosis_tables import (
    Diagnosis,
    SuspicionScale,
    get_suspicion_scales,
)
from lobula.agreement.tables.table import Row, Table
from lobula.statistics.bootstrap import FloatArray
from lobula.statistics.estimates import MIN_PATIENTS, Estimate
from lobula.statistics.mrmc import Inference, MrmcAnalysis, analyze_mrmc
from lobula.statistics.roc import compute_auc

CONDITIONS = ("unaided", "aided")
ALL_READERS = "All readers"

_NO_AIDED_READINGS = "No reading was made with the model’s aid."
_NO_PAIRS = (
    "No reader has given a category or a probability, both unaided and aided, to a case with "
    "known pathology."
)
_NO_AUC = "An AUC needs a benign and a malignant case that one reader rated both ways."
_TOO_FEW_PATIENTS = f"No interval with fewer than {MIN_PATIENTS} patients of a class."
_ONE_READER = "The interval for readers in general needs two readers."
_NO_VARIANCE = "No interval where the estimated variance is zero, which does not make it certain."
# A jackknife needs a class to remain when one patient is left out.
_MIN_READER_PATIENTS = 2


@dataclass(frozen=True, eq=False)
class AidedComparison:
    """The cases that a reader rated on one scale both unaided and aided."""

    comparison: Comparison
    scale: SuspicionScale
    scores: FloatArray  # (conditions, cases, readers), NaN unless rated under both conditions

    @cached_property
    def diagnoses(self) -> list[Diagnosis]:
        """The evaluation under each of `CONDITIONS`."""
        definition, threshold = self.scale.positive_definition, self.scale.threshold
        return [
            Diagnosis(self.comparison, name, name.title(), definition, scores, threshold)
            for name, scores in zip(CONDITIONS, self.scores, strict=True)
        ]

    @cached_property
    def readers(self) -> list[str]:
        """The readers with enough patients of each class for the analysis."""
        return [
            name
            for name, reader in self.diagnoses[0].scores_by_reader.items()
            if self._count_rarer_class(reader.cases) >= _MIN_READER_PATIENTS
        ]

    @cached_property
    def case_indices(self) -> Indices:
        return np.flatnonzero(np.isfinite(self._analysed_scores[0]).any(axis=1))

    @cached_property
    def analysis(self) -> MrmcAnalysis:
        """The analysis of `readers`, of whom there must be one."""
        cases = self.case_indices
        return analyze_mrmc(
            self._analysed_scores[:, cases].transpose(0, 2, 1),
            self.diagnoses[0].y_true[cases],
            self.comparison.case_patients[cases],
        )

    def build_estimate(self, inference: Inference, cases: Indices) -> Estimate:
        """Return `inference` as an estimate, with an interval if `cases` are enough for one."""
        if self._count_rarer_class(cases) < MIN_PATIENTS:
            return Estimate(inference.value, why=_TOO_FEW_PATIENTS)
        if interval := inference.interval:
            return Estimate(inference.value, interval)
        is_defined = isfinite(inference.standard_error)
        return Estimate(inference.value, why=_NO_VARIANCE if is_defined else _ONE_READER)

    @property
    def _analysed_scores(self) -> FloatArray:
        return self.scores[..., list(map(self.comparison.panel.readers.index, self.readers))]

    def _count_rarer_class(self, cases: Indices) -> int:
        patients, y_true = self.comparison.case_patients[cases], self.diagnoses[0].y_true[cases]
        return min(len(set(patients[y_true])), len(set(patients[~y_true])))


def build_aided_comparisons(comparison: Comparison) -> list[AidedComparison]:
    """Pair each reader's first unaided and first aided reading, on each scale that has pairs."""
    if "aided" not in comparison.derived:
        comparison.derived["aided"] = list(_iter_aided_comparisons(comparison))
    return list(comparison.derived["aided"])


def build_mrmc_table(comparison: Comparison) -> Table:
    aided_comparisons = build_aided_comparisons(comparison)
    notes = [
        f"Readers left out of the {aided.scale.name}’s analysis for having fewer than "
        f"{_MIN_READER_PATIENTS} patients of a class: {count}."
        for aided in aided_comparisons
        if (count := len(aided.diagnoses[0].scores_by_reader) - len(aided.readers))
    ]
    if aided_comparisons and any(s.trained_on_image for s in comparison.first_round_scores):
        notes.append(
            "The model was trained on some of these images, so its benefit is likely to be "
            "overestimated."
        )
    return Table(
        "mrmc",
        "Aided against unaided reading",
        "The readers’ mean AUC, over the cases that each rated both ways, by the Obuchowski–"
        "Rockette–Hillis method. Intervals and p values apply to other readers and other cases, "
        "except in the row for these readers.",
        {
            "title": "Statistic",
            "value": "Value (95% CI)",
            "standard_error": "SE",
            "p_text": "p",
            "readers": "Readers",
            "cases": "Cases",
        },
        [row for aided in aided_comparisons if aided.readers for row in _iter_mrmc_rows(aided)],
        _get_empty_reason(comparison),
        notes,
    )


def build_mrmc_reader_table(comparison: Comparison) -> Table:
    return Table(
        "mrmc_readers",
        "Each reader, unaided and aided",
        "The intervals of AUCs come from a jackknife over patients.",
        {
            "reader": "Reader",
            "rating": "Rating",
            "auc_unaided": "AUC unaided",
            "auc_aided": "AUC aided",
            "difference": "Difference",
            "cases": "Cases",
        },
        [row for aided in build_aided_comparisons(comparison) for row in _iter_reader_rows(aided)],
        _get_empty_reason(comparison),
    )


def build_decision_table(comparison: Comparison) -> Table:
    aided_comparisons = build_aided_comparisons(comparison)
    definitions = (f"by {a.scale.name}, {a.scale.positive_definition}" for a in aided_comparisons)
    return Table(
        "mrmc_decisions",
        "Decisions that changed with the aid",
        "A decision is better if it went from wrong to right, and worse if from right to wrong. "
        f"Positive is, {'; '.join(definitions)}.",
        {
            "reader": "Reader",
            "rating": "Rating",
            "better": "Better",
            "worse": "Worse",
            "malignant_worse": "Of those, cancers",
            "unchanged": "Unchanged",
            "sensitivity_unaided": "Sensitivity unaided",
            "sensitivity_aided": "Sensitivity aided",
            "specificity_unaided": "Specificity unaided",
            "specificity_aided": "Specificity aided",
        },
        [row for aided in aided_comparisons for row in _iter_decision_rows(aided)],
        _get_empty_reason(comparison),
    )


def build_variance_table(comparison: Comparison) -> Table:
    rows: list[Row] = [
        {"rating": aided.scale.name, "readers": len(aided.readers)}
        | {"cases": len(aided.case_indices), **aided.analysis.components._asdict()}
        for aided in build_aided_comparisons(comparison)
        if len(aided.readers) > 1
    ]
    return Table(
        "mrmc_variance",
        "Variance components",
        "The Obuchowski–Rockette parameters, for planning another study: the condition-by-reader "
        "variance, and the error variance and covariances.",
        {key: key for key in ("rating", "interaction", "error", "cov1", "cov2", "cov3")},
        rows,
        _ONE_READER if build_aided_comparisons(comparison) else _get_empty_reason(comparison),
    )


def format_p_value(p_value: float) -> str:
    return "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"


def _iter_aided_comparisons(comparison: Comparison) -> Iterator[AidedComparison]:
    if not (comparison.panel.same_readers and comparison.panel.aided_count):
        return
    get_round = attrgetter("round")
    for scale in get_suspicion_scales(comparison).values():
        scores = np.stack(
            [
                scale.build_matrix(comparison, lambda c: [r for r in c.responses if r.round == 1]),
                scale.build_matrix(
                    comparison, lambda c: sorted(c.aided_responses, key=get_round, reverse=True)
                ),
            ]
        )
        if (is_paired := np.isfinite(scores).all(axis=0)).any():
            yield AidedComparison(comparison, scale, np.where(is_paired, scores, np.nan))


def _get_empty_reason(comparison: Comparison) -> str:
    if not comparison.panel.aided_count:
        return _NO_AIDED_READINGS
    if not comparison.panel.same_readers:
        return NO_IDENTITY
    if build_aided_comparisons(comparison):
        return f"No reader has rated {_MIN_READER_PATIENTS} patients of each class both ways."
    return _NO_PAIRS


def _iter_mrmc_rows(aided: AidedComparison) -> Iterator[Row]:
    analysis, rating = aided.analysis, aided.scale.name
    for name, title, inference in (
        ("auc_unaided", "mean AUC, unaided", analysis.infer_mean_auc(0)),
        ("auc_aided", "mean AUC, aided", analysis.infer_mean_auc(1)),
        ("difference", "difference", analysis.difference),
        ("difference_fixed", "difference, these readers", analysis.fixed_reader_difference),
    ):
        estimate = aided.build_estimate(inference, aided.case_indices)
        p_value = inference.p_value if estimate.interval and "difference" in name else None
        freedom = inference.degrees_of_freedom
        yield {
            "statistic": f"{rating}_{name}",
            "title": f"By {rating}: {title}",
            "rating": rating,
            "value": estimate,
            "standard_error": inference.standard_error if estimate.interval else None,
            "degrees_of_freedom": freedom if estimate.interval and isfinite(freedom) else None,
            "p_value": p_value,
            "p_text": None if p_value is None else format_p_value(p_value),
            "readers": len(aided.readers),
            "cases": len(aided.case_indices),
        }


def _iter_reader_rows(aided: AidedComparison) -> Iterator[Row]:
    for name, reader in aided.diagnoses[0].scores_by_reader.items():
        if name in aided.readers:
            analysis, index = aided.analysis, aided.readers.index(name)
            inferences = [analysis.infer_reader_auc(condition, index) for condition in (0, 1)]
            inferences.append(analysis.infer_reader_difference(index))
            cells = [aided.build_estimate(inference, reader.cases) for inference in inferences]
        else:
            unaided, aided_auc = (
                float(compute_auc(d.y_true[reader.cases], d.scores_by_reader[name].scores))
                for d in aided.diagnoses
            )
            cells = [
                Estimate(value, why=_TOO_FEW_PATIENTS) if isfinite(value) else Estimate(why=_NO_AUC)
                for value in (unaided, aided_auc, aided_auc - unaided)
            ]
        yield {"reader": name, "rating": aided.scale.name, "cases": len(reader.cases)} | dict(
            zip(("auc_unaided", "auc_aided", "difference"), cells, strict=True)
        )


def _iter_decision_rows(aided: AidedComparison) -> Iterator[Row]:
    names, y_true = list(aided.diagnoses[0].scores_by_reader), aided.diagnoses[0].y_true[:, None]
    was_right, is_right = (aided.scores >= aided.scale.threshold) == y_true
    is_paired = np.isfinite(aided.scores[0])
    better, worse = is_paired & is_right & ~was_right, is_paired & was_right & ~is_right
    masks = {
        "pairs": is_paired,
        "better": better,
        "worse": worse,
        "unchanged": is_paired & ~better & ~worse,
        "malignant_better": better & y_true,
        "malignant_worse": worse & y_true,
        "benign_better": better & ~y_true,
        "benign_worse": worse & ~y_true,
        "rating_changed": is_paired & (aided.scores[0] != aided.scores[1]),
    }
    for label, group in ((ALL_READERS, names), *((name, [name]) for name in names)):
        columns = list(map(aided.comparison.panel.readers.index, group))
        rates = [d.estimate_rates([d.scores_by_reader[n] for n in group]) for d in aided.diagnoses]
        yield (
            {"reader": label, "rating": aided.scale.name}
            | {key: int(mask[:, columns].sum()) for key, mask in masks.items()}
            | {
                f"{rate}_{condition}": estimates[rate]
                for rate in ("sensitivity", "specificity")
                for condition, estimates in zip(CONDITIONS, rates, strict=True)
            }
        )
