"""Evaluation of the pipeline on held-out patients, scanners, perturbations and hospitals.

Each metric has an interval from a bootstrap over patients.
"""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lobula.features.patch import LesionBox, extract_patch
from lobula.features.perturbations import PERTURBATIONS
from lobula.models.assist.outliner import load_bundled_outliner
from lobula.models.layers import sigmoid
from lobula.models.malignancy.input_validation import get_rejection_reason
from lobula.models.results import logit
from lobula.statistics.bootstrap import FloatArray
from lobula.statistics.roc import compute_auc
from lobula.training.evaluation import metrics
from lobula.training.malignancy.blend import fit_blend
from lobula.training.malignancy.lesions import Lesion, LesionMask, get_column
from lobula.training.malignancy.tables import ASSISTED, PUBLISHED, TRAINING_PERTURBATIONS, Tables

THRESHOLDS = (0.1, 0.3)

MetricTexts = dict[str, str]

Report = dict[str, MetricTexts]
# Masks of the training lesions that a blend is fitted to, and of the test lesions that it scores.
Split = tuple[LesionMask, LesionMask]


@dataclass(frozen=True)
class Evaluator:
    """Computes metrics of probabilities for `lesions`, excluding NaN probabilities."""

    lesions: Sequence[Lesion]

    def evaluate_accuracy(self, probabilities: FloatArray) -> MetricTexts:
        malignant, scored = get_column(self.lesions, "malignant"), np.isfinite(probabilities)
        statistics: Mapping[str, Callable[..., FloatArray]] = {
            "AUC": compute_auc,
            "Brier score": metrics.compute_brier_score,
            "Calibration slope": metrics.compute_calibration_slope,
            "Calibration intercept": metrics.compute_calibration_intercept,
            "Specificity at 98% sensitivity": _compute_specificity_at_98,
        }
        metric_texts = {
            title: self._format_estimate(statistic, scored, malignant, probabilities)
            for title, statistic in statistics.items()
        }
        cancers, benign = scored & malignant, scored & ~malignant
        for threshold in THRESHOLDS:
            y_pred = probabilities >= threshold
            metric_texts[f"Sensitivity at {threshold}"] = self.format_mean(cancers, y_pred)
            metric_texts[f"Specificity at {threshold}"] = self.format_mean(benign, ~y_pred)
        for percent in (5, 10):
            missed = (cancers & (probabilities < percent / 100)).sum()
            metric_texts[f"Cancers under {percent}%"] = f"{missed} of {cancers.sum()}"
        metric_texts["Benign under 5%"] = (
            f"{(benign & (probabilities < 0.05)).sum()} of {benign.sum()}"
        )
        return metric_texts

    def evaluate_robustness(self, before: FloatArray, after: FloatArray) -> MetricTexts:
        """Return metrics of the change from `before` to `after` a perturbation."""
        malignant, scored = get_column(self.lesions, "malignant"), np.isfinite(after)
        metric_texts = {
            "Images": str(scored.sum()),
            "Mean change": self.format_mean(scored, np.abs(after - before)),
            "Mean rise": self.format_mean(scored, after - before),
            "AUC": self._format_estimate(compute_auc, scored, malignant, after),
            "AUC lost": self._format_estimate(
                metrics.compute_auc_loss, scored, malignant, before, after
            ),
        }
        for threshold in THRESHOLDS:
            lost = (before >= threshold).astype(float) - (after >= threshold)
            metric_texts[f"Sensitivity lost at {threshold}"] = self.format_mean(
                scored & malignant, lost
            )
        return metric_texts

    def evaluate_cysts(self, cyst_mask: LesionMask, probabilities: FloatArray) -> MetricTexts:
        cysts = probabilities[cyst_mask]
        return {
            "Median of cysts": f"{np.median(cysts):.3f}",
            "Cysts under 5%": f"{(cysts < 0.05).sum()} of {len(cysts)}",
            "Cysts over 10%": f"{(cysts > 0.1).sum()} of {len(cysts)}",
        }

    def combine_lesion_views(self, probabilities: FloatArray) -> FloatArray:
        """Return each lesion's `combine_views` probability at its first view, and NaN elsewhere."""
        _, first, lesion_indices = np.unique(
            get_column(self.lesions, "lesion"), return_index=True, return_inverse=True
        )
        combined = np.full(len(probabilities), np.nan)
        combined[first] = sigmoid(
            np.bincount(lesion_indices, logit(probabilities)) / np.bincount(lesion_indices)
        )
        return combined

    def count_rejections(self) -> MetricTexts:
        reasons = Counter(map(_get_lesion_rejection_reason, self.lesions))
        return {
            str(reason or "Not declined"): str(count) for reason, count in reasons.most_common()
        }

    def format_mean(self, mask: LesionMask, values: np.ndarray) -> str:
        return self._format_estimate(metrics.compute_weighted_mean, mask, values)

    def _format_estimate(
        self, statistic: Callable[..., FloatArray], mask: LesionMask, *columns: np.ndarray
    ) -> str:
        patients = get_column(self.lesions, "patient")[mask]
        return metrics.format_estimate(
            metrics.estimate_metric(statistic, patients, *(values[mask] for values in columns))
        )


def _get_lesion_rejection_reason(lesion: Lesion) -> str | None:
    patch = extract_patch(lesion.image.grey, LesionBox.from_geometry(lesion.geometry))
    reason = get_rejection_reason(lesion.image, lesion.geometry, patch, "ultrasound")
    return reason.format_message() if reason else None


def _compute_specificity_at_98(
    y_true: LesionMask, scores: FloatArray, weights: FloatArray | None
) -> FloatArray:
    return metrics.compute_specificity_at_sensitivity(y_true, scores, 0.98, weights)


def predict_conditions(
    training: Sequence[Lesion],
    tables: Tables,
    test_tables: Tables,
    splits: Sequence[Split],
    perturbations: Collection[str] = TRAINING_PERTURBATIONS,
) -> dict[str, FloatArray]:
    """Return the probabilities for each condition of `test_tables`, from blends of `tables`."""
    probabilities = {
        condition: np.full(len(table), np.nan) for condition, table in test_tables.items()
    }
    for training_mask, test_mask in splits:
        blend = fit_blend(tables, get_column(training, "malignant"), training_mask, perturbations)
        for condition, table in test_tables.items():
            probabilities[condition][test_mask] = blend.predict_probabilities(table[test_mask])
    return probabilities


def evaluate_conditions(
    evaluator: Evaluator,
    training: Sequence[Lesion],
    tables: Tables,
    test_tables: Tables,
    splits: Sequence[Split],
) -> Report:
    probabilities = predict_conditions(training, tables, test_tables, splits)
    published = probabilities.pop(PUBLISHED)
    # Exclude the outlining model's training images, on which it is unrealistically accurate.
    outliner_training_images = load_bundled_outliner().model.card.training_images
    probabilities[ASSISTED][
        [lesion.image.has_fingerprint_in(outliner_training_images) for lesion in evaluator.lesions]
    ] = np.nan
    report = {
        PUBLISHED: evaluator.evaluate_accuracy(published),
        "declined": evaluator.count_rejections(),
    }
    combined = evaluator.combine_lesion_views(published)
    if np.isnan(combined).any():
        report["views combined"] = evaluator.evaluate_accuracy(combined)
    report |= {
        condition: evaluator.evaluate_robustness(published, perturbed)
        for condition, perturbed in probabilities.items()
    }
    for perturbation in PERTURBATIONS:
        held_out = predict_conditions(
            training,
            tables,
            test_tables,
            splits,
            [other for other in TRAINING_PERTURBATIONS if other != perturbation],
        )
        report[f"{perturbation}, left out"] = evaluator.evaluate_robustness(
            held_out[PUBLISHED], held_out[perturbation]
        )
    # Ablation: the cost and the benefit of the robustness penalty.
    unregularised = predict_conditions(training, tables, test_tables, splits, perturbations=())
    report["fitted without hands"] = evaluator.evaluate_accuracy(unregularised[PUBLISHED])
    report["fitted without hands, smooth"] = evaluator.evaluate_robustness(
        unregularised[PUBLISHED], unregularised["smooth"]
    )
    return report


def evaluate_scanners(
    lesions: Sequence[Lesion],
    tables: Tables,
    held_out_table: FloatArray,
    scanners: Mapping[str, LesionMask],
) -> Report:
    """Evaluate by scanner; `held_out_table` is from networks trained without each one."""
    splits = [(~mask, mask) for mask in scanners.values()]
    probabilities = predict_conditions(lesions, tables, {PUBLISHED: held_out_table}, splits)[
        PUBLISHED
    ]
    groups = {**scanners, "pooled": np.ones(len(lesions), bool)}
    evaluator = Evaluator(lesions)
    return {
        name: evaluator.evaluate_accuracy(np.where(mask, probabilities, np.nan))
        for name, mask in groups.items()
    }
