"""Diagnostic performance of each reader's outlines and ratings (Chen's table 2)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lobula.agreement.comparison import Comparison
from lobula.agreement.panel import Mark, PanelCase, Response
from lobula.agreement.ratings import get_category_scale
from lobula.agreement.tables.table import Row, Table
from lobula.statistics.bootstrap import FloatArray
from lobula.statistics.estimates import Estimate, estimate_proportion
from lobula.statistics.intervals import Transform
from lobula.statistics.reader_estimates import ReaderScores, estimate_aucs

# Fixed in advance: a threshold optimized on the same cases would overestimate accuracy.
PROBABILITY_THRESHOLD = 0.5
NO_LESION_SCORE = -1
NO_PATHOLOGY = "No case that has been read has a known pathology."
TRAINING_OVERLAP_REASON = (
    "Withheld: the model was trained on these images, so its AUC here would be overestimated."
)
_UNDEFINED_REASONS = {
    "accuracy": "",
    "sensitivity": "Sensitivity needs a malignant case.",
    "specificity": "Specificity needs a benign case.",
    "ppv": "PPV needs a case that was called positive.",
    "npv": "NPV needs a case that was called negative.",
}
_DESCRIPTIONS = {
    "auc": "The area under the ROC curve: 1 is perfect, 0.5 is guessing.",
    "accuracy": "The fraction of all cases that were called correctly.",
    "sensitivity": "The fraction of malignant cases that were called positive.",
    "specificity": "The fraction of benign cases that were called negative.",
    "ppv": "The fraction of positive calls that were malignant, at this study’s prevalence.",
    "npv": "The fraction of negative calls that were benign, at this study’s prevalence.",
}
_HEADINGS = {
    "reader": "Reader",
    "cases": "Cases",
    "auc": "AUC (95% CI)",
    **{name: name.title() for name in ("accuracy", "sensitivity", "specificity")},
    **{name: name.upper() for name in ("ppv", "npv")},
}


class SuspicionScale(NamedTuple):
    """One of the ways in which a reader rates the suspicion of malignancy."""

    name: str
    get_score: Callable[[Mark], float | None]
    threshold: float
    positive_definition: str

    def build_matrix(
        self,
        comparison: Comparison,
        get_responses: Callable[[PanelCase], list[Response]],
    ) -> FloatArray:
        """Return each reading's highest score (cases, readers); NaN without one or a pathology.

        If `get_responses` lists several of one reader, the last counts.
        """
        scores = np.full((len(comparison.panel.cases), comparison.reader_count), np.nan)
        for row, case in zip(scores, comparison.panel.cases, strict=True):
            for response in get_responses(case) if case.malignant is not None else ():
                ratings = [s for s in map(self.get_score, response.marks) if s is not None]
                default = NO_LESION_SCORE if response.answer == "no lesion" else np.nan
                row[comparison.reader_columns[case][response.reader]] = max(
                    ratings, default=default
                )
        return _mask_unscored_readers(scores)


def get_suspicion_scales(comparison: Comparison) -> dict[str, SuspicionScale]:
    classes, codes = get_category_scale(comparison, ordinal=True)
    scales = (
        SuspicionScale(
            "probability",
            lambda mark: mark.get_independent_rating("probability"),
            PROBABILITY_THRESHOLD,
            f"{PROBABILITY_THRESHOLD:.0%} or more",
        ),
        SuspicionScale(
            "category",
            lambda mark: codes.get(mark.get_independent_rating("category")),
            classes.index("3") + 1,
            "category 4 or 5; 0 and 6 are left out",
        ),
    )
    return {scale.name: scale for scale in scales}


@dataclass(frozen=True)
class Diagnosis:
    """A diagnostic evaluation. `scores` (cases, readers) is each reading's maximum, or NaN."""

    comparison: Comparison
    name: str
    title: str
    positive_definition: str  # describes a positive prediction
    scores: FloatArray
    threshold: float
    empty_reason: str = ""
    notes: list[str] = field(default_factory=list)

    @cached_property
    def y_true(self) -> NDArray[np.bool_]:
        return np.array([bool(case.malignant) for case in self.comparison.panel.cases])

    @cached_property
    def scores_by_reader(self) -> dict[str, ReaderScores]:
        """The case indices and scores on which each reader is evaluated."""
        panel, is_scored = self.comparison.panel, np.isfinite(self.scores)
        if not panel.same_readers:
            pooled = ReaderScores(np.nonzero(is_scored)[0], self.scores[is_scored])
            return {"All readings": pooled} if is_scored.any() else {}
        return {
            reader: ReaderScores(np.flatnonzero(has_score), scores[has_score])
            for reader, has_score, scores in zip(
                panel.readers, is_scored.T, self.scores.T, strict=True
            )
            if has_score.any()
        }

    @cached_property
    def aucs(self) -> list[Estimate]:
        """Each reader's AUC and last their mean; empty without any score."""
        readers, comparison = list(self.scores_by_reader.values()), self.comparison
        if not readers:
            return []
        return estimate_aucs(comparison.bootstrap, readers, self.y_true, comparison.case_patients)

    @cached_property
    def table(self) -> Table:
        has_pathology = any(case.malignant is not None for case in self.comparison.panel.cases)
        rows, notes = self._build_rows() if self.scores_by_reader else [], self.notes
        if len(rows) > 1 and (mean := rows[0]["auc"]).general_interval:
            interval = mean.format_interval(mean.general_interval)
            notes = [f"For readers in general, the mean AUC’s interval is {interval}.", *notes]
        return Table(
            self.name,
            self.title,
            "The AUC is the chance that a malignant case scores above a benign one. A case scores "
            "as its most suspicious lesion, and “no lesion” lowest. "
            f"Positive is {self.positive_definition}.",
            _HEADINGS,
            rows,
            self.empty_reason if has_pathology else NO_PATHOLOGY,
            notes,
            column_descriptions=_DESCRIPTIONS,
        )

    def estimate_rates(self, readers: list[ReaderScores]) -> dict[str, Estimate]:
        """Estimate each classification rate, as the mean over `readers`."""
        cases, scores = (np.concatenate(column) for column in zip(*readers, strict=True))
        reader_indices = np.repeat(np.arange(len(readers)), [len(r.cases) for r in readers])
        y_true, y_pred = self.y_true[cases], scores >= self.threshold
        return {
            name: estimate_proportion(
                (y_true == y_pred)[mask],
                self.comparison.case_patients[cases[mask]],
                _UNDEFINED_REASONS[name],
                1 / np.bincount(reader_indices[mask])[reader_indices[mask]],
            )
            for name, mask in _mask_denominators(y_true, y_pred).items()
        }

    def _build_rows(self) -> list[Row]:
        readers = self.scores_by_reader
        rows: list[Row] = [
            {"reader": name, "cases": len(np.unique(reader.cases)), "auc": auc}
            | self.estimate_rates([reader])
            for (name, reader), auc in zip(readers.items(), self.aucs, strict=False)
        ]
        if len(rows) == 1:
            return rows
        case_count = int(np.isfinite(self.scores).any(axis=1).sum())
        mean_row: Row = {"reader": "Mean", "cases": case_count, "auc": self.aucs[-1]}
        for name, estimate in self.estimate_rates(list(readers.values())).items():
            mean_row[name] = self._add_general_interval(estimate, name)
        sd_row: Row = {"reader": "SD", "cases": None}
        for name in _DESCRIPTIONS:
            values = [row[name].value for row in rows if row[name].value is not None]
            sd_row[name] = Estimate(float(np.std(values, ddof=1))) if len(values) > 1 else None
        return [mean_row, sd_row, *rows]  # Summary rows first: a class has many readers.

    def _add_general_interval(self, rate: Estimate, name: str) -> Estimate:
        """Return the mean `rate` with a bootstrap interval for readers in general."""
        cases, readers = np.nonzero(np.isfinite(self.scores))
        y_true, y_pred = self.y_true[cases], self.scores[cases, readers] >= self.threshold
        mask = _mask_denominators(y_true, y_pred)[name]
        general = self.comparison.bootstrap.estimate_mean(
            (y_true == y_pred)[mask],
            self.comparison.case_patients[cases[mask]],
            "",
            readers[mask, None],
            Transform.LOGIT,
        ).general_interval
        rate = replace(rate, general_interval=general)
        return rate.widen_to(rate.interval) if rate.interval else rate


def evaluate_model_diagnosis(comparison: Comparison) -> Diagnosis:
    probabilities = comparison.build_matrix(lambda _, __, score: score.probability)
    # Exclude readings with an unscored mass, which might have been the most suspicious.
    declined = comparison.build_matrix(
        lambda _, m, score: m.mark.is_mass and score.probability is None
    )
    scores = _aggregate_by_case(comparison, probabilities)
    scores[_aggregate_by_case(comparison, declined) == 1] = np.nan
    trained = _aggregate_by_case(
        comparison, comparison.build_matrix(lambda _, __, score: score.trained_on_image)
    )
    has_training_overlap = (trained == 1).any(axis=1)
    scores[has_training_overlap] = np.nan
    notes = []
    if has_training_overlap.any():
        notes.append(
            f"Cases left out because the model was trained on them: {has_training_overlap.sum()}."
        )
    notes += [
        f"Outlines without a probability: {n}. {reason}"
        for reason, n in comparison.skip_reason_counts.items()
    ]
    return Diagnosis(
        comparison,
        "diagnosis_model",
        "Diagnosis by the model, from each reader’s outlines",
        f"{PROBABILITY_THRESHOLD:.0%} or more",
        _mask_unscored_readers(scores),
        PROBABILITY_THRESHOLD,
        TRAINING_OVERLAP_REASON
        if has_training_overlap.any()
        else comparison.no_model_reason or NO_PATHOLOGY,
        notes,
    )


def evaluate_reader_diagnosis(comparison: Comparison, scale_name: str, round: int = 1) -> Diagnosis:
    """Evaluate the readers' unaided "category" or "probability" in `round`."""
    scale = get_suspicion_scales(comparison)[scale_name]
    rating = "a category from 1 to 5" if scale_name == "category" else "a probability"
    return Diagnosis(
        comparison,
        f"diagnosis_{scale_name}",
        f"Diagnosis by each reader’s own {scale_name}",
        scale.positive_definition,
        scale.build_matrix(comparison, lambda c: [r for r in c.responses if r.round == round]),
        scale.threshold,
        f"No reader has given {rating} to a case with known pathology.",
    )


def build_later_round_table(comparison: Comparison) -> Table:
    hidden = ("accuracy", "ppv", "npv")
    return Table(
        "diagnosis_rounds",
        "Diagnosis in later rounds",
        "Each reader’s own rating in each unaided round after the first.",
        {"rating": "Rating", "round": "Round"}
        | {key: heading for key, heading in _HEADINGS.items() if key not in hidden},
        list(_iter_later_round_rows(comparison)),
        "No later round has a category or a probability for a case with known pathology.",
        column_descriptions=_DESCRIPTIONS,
    )


def _iter_later_round_rows(comparison: Comparison) -> Iterator[Row]:
    for scale_name in ("category", "probability"):
        for round in comparison.panel.rounds[1:]:
            for row in evaluate_reader_diagnosis(comparison, scale_name, round).table:
                yield {"reader": row["reader"], "rating": scale_name, "round": round} | row


def _mask_denominators(
    y_true: NDArray[np.bool_], y_pred: NDArray[np.bool_]
) -> dict[str, NDArray[np.bool_]]:
    """Return, for each classification rate, a mask of the readings in its denominator."""
    masks = np.ones_like(y_true), y_true, ~y_true, y_pred, ~y_pred
    return dict(zip(_UNDEFINED_REASONS, masks, strict=True))


def _aggregate_by_case(comparison: Comparison, values: FloatArray) -> FloatArray:
    """Return each reading's maximum: −1 for "no lesion", NaN if the pathology is unknown."""
    cases = comparison.panel.cases
    highest = np.full((len(cases), comparison.reader_count), np.nan)
    np.fmax.at(highest, comparison.case_indices, values)
    for row, case in zip(highest, cases, strict=True):
        for response in case.responses:
            if response.round == 1 and response.answer == "no lesion":
                row[comparison.reader_columns[case][response.reader]] = NO_LESION_SCORE
        if case.malignant is None:
            row[:] = np.nan
    return highest


def _mask_unscored_readers(scores: FloatArray) -> FloatArray:
    """Set to NaN the columns of readers whose only scores are "no lesion" answers."""
    return np.where((scores >= 0).any(axis=0), scores, np.nan)
