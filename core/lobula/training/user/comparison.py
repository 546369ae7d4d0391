"""Comparison of a new model's cross-validated metrics with another model's, on the same cases."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lobula.statistics.bootstrap import FloatArray
from lobula.statistics.estimates import Estimate
from lobula.statistics.roc import compute_auc, compute_roc_curve
from lobula.training.evaluation.cases import StringArray, has_both_classes
from lobula.training.evaluation.metrics import (
    AUC,
    MalignancyPrediction,
    estimate_metric,
    estimate_metrics,
    format_estimate,
    mask_unseen_patients,
)

Curve = tuple[FloatArray, FloatArray]

BUNDLED = "The bundled model"


@dataclass(frozen=True, eq=False)
class GroupComparison:
    """Both models' metrics on one group of cases. Without another model, `other` is empty."""

    title: str
    new: Mapping[str, Estimate]
    other: Mapping[str, Estimate]
    new_curve: Curve
    other_curve: Curve | None


@dataclass(frozen=True, eq=False)
class Comparison:
    """A new model compared with an existing one.

    Attributes
    ----------
    other_title : str
        The other model's name; empty if there is none for the modality.
    groups : tuple of GroupComparison
        All cases and then, if they are fewer, those of patients new to the other model.
    overlap_count : int
        The number of cases whose patient is in the other model's training set.
    verdict : str
        The conclusion. It says "better" or "worse" only if the 95% interval of the difference in
        AUC excludes zero.
    """

    other_title: str
    groups: tuple[GroupComparison, ...]
    overlap_count: int
    verdict: str

    def format_table(self, group: GroupComparison) -> list[list[str]]:
        """Return the metrics of `group` as rows of text, headings first."""
        has_training_overlap = self.overlap_count and group is self.groups[0]
        other = self.other_title + (", flattered" if has_training_overlap else "")
        rows = [[group.title, "New model, cross-validated", other]]
        rows += [
            [name, format_estimate(metric), format_estimate(group.other.get(name))]
            for name, metric in group.new.items()
        ]
        return rows if group.other else [row[:2] for row in rows]


def compare_models(
    y_true: NDArray[np.bool_],
    patients: StringArray,
    new: FloatArray,
    other_scores: list[MalignancyPrediction],
    other_title: str,
) -> Comparison:
    """Compare the probabilities `new` with `other_scores`, which is empty without another model."""
    other = np.array([score.probability for score in other_scores])

    def compare_group(title: str, mask: NDArray[np.bool_]) -> GroupComparison:
        return GroupComparison(
            title.format(f"{mask.sum():,}"),
            estimate_metrics(y_true[mask], new[mask], patients[mask]),
            estimate_metrics(y_true[mask], other[mask], patients[mask]) if other_scores else {},
            compute_roc_curve(y_true[mask], new[mask]),
            compute_roc_curve(y_true[mask], other[mask]) if other_scores else None,
        )

    groups = [compare_group("All {} outlines", np.ones(len(y_true), bool))]
    chance_warning = (
        "" if groups[0].new[AUC].low > 0.5 else "The new model is not clearly better than chance. "
    )
    if not other_scores:
        verdict = "There is no model for this kind of image to compare it with."
        return Comparison("", tuple(groups), 0, chance_warning + verdict)
    is_unseen = mask_unseen_patients(other_scores, patients)
    overlap_count = int((~is_unseen).sum())
    overlap_warning = (
        f"{other_title} was trained on {overlap_count:,} of these images "
        "or on other views of them, which "
        "flatters it. "
    )
    if not has_both_classes(y_true[is_unseen], patients[is_unseen]):
        verdict = "Too few cases are new to it for a fair comparison."
    else:
        if overlap_count:
            groups.append(compare_group("The {} new to both", is_unseen))
        auc_difference = estimate_metric(
            _compute_auc_difference,
            patients[is_unseen],
            y_true[is_unseen],
            new[is_unseen],
            other[is_unseen],
        )
        verdict = _format_verdict(
            auc_difference, other_title, "the others" if overlap_count else "these cases"
        )
    return Comparison(
        other_title,
        tuple(groups),
        overlap_count,
        chance_warning + (overlap_warning if overlap_count else "") + verdict,
    )


def _compute_auc_difference(
    y_true: FloatArray, new: FloatArray, other: FloatArray, weights: FloatArray | None
) -> FloatArray:
    return compute_auc(y_true, new, weights) - compute_auc(y_true, other, weights)


def _format_verdict(auc_difference: Estimate, other: str, cases: str) -> str:
    other = other.replace(BUNDLED, BUNDLED.lower())
    relation = (
        "better than"
        if auc_difference.low > 0
        else "worse than"
        if auc_difference.high < 0
        else None
    )
    return (
        f"On {cases} the new model is {relation or 'not clearly different from'} {other}: its AUC "
        f"differs by {auc_difference.value:+.3f} "
        f"({auc_difference.low:+.3f} to {auc_difference.high:+.3f})."
    )
