"""Calibration of the ensemble's range on BUS-BRA, and evaluation of the ensemble on BrEaST."""

import logging
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from lobula.errors import InputError
from lobula.features.perturbations import PERTURBATIONS
from lobula.geometry.outline import OutlineError
from lobula.models.layers import sigmoid
from lobula.models.malignancy.explanation import RANGE_PERTURBATIONS, compute_perturbation_changes
from lobula.models.malignancy.model import MalignancyModel
from lobula.models.results import ObservedRate
from lobula.statistics.bootstrap import FloatArray
from lobula.training.evaluation.observed_rates import count_observed_rates
from lobula.training.malignancy.evaluation import Evaluator, Report
from lobula.training.malignancy.lesions import Lesion, get_column
from lobula.training.malignancy.masking import MASKING_CONDITIONS, measure_masking_effects
from lobula.training.malignancy.tables import (
    ASSISTED,
    ELLIPSE,
    IMAGE_PERTURBATIONS,
    PUBLISHED,
    apply_condition,
)

log = logging.getLogger(__name__)

# The range is meant to hold 90% of redrawings on new lesions. It is calibrated on training
# lesions, where redrawing changes the log odds less, so it is set to hold more of those.
CALIBRATION_COVERAGE = 0.93
_REDRAWINGS = (*PERTURBATIONS, ELLIPSE, ASSISTED)
_REDRAWING_GROUPS = {"hands": tuple(PERTURBATIONS), ELLIPSE: (ELLIPSE,), ASSISTED: (ASSISTED,)}
# Each costly measurement uses every n-th lesion.
_CALIBRATION_STRIDE, _REDRAWING_STRIDE, _MASKING_STRIDE, _IMAGE_STRIDE = 16, 2, 3, 8


@dataclass(frozen=True)
class EnsembleEvaluation:
    range_margin: float
    observed_rates: list[ObservedRate]
    report: Report


@dataclass(frozen=True)
class _Scorer:
    """Scores a data set with one model. Results are cached, and NaN for lesions not scored."""

    model: MalignancyModel
    lesions: Sequence[Lesion]
    cache_directory: Path

    def measure_lesions(
        self, name: str, function: Callable[..., object], stride: int, width: int = 1
    ) -> FloatArray:
        """Return `function(lesion, rng)`, `width` values, for every `stride`-th lesion."""
        path = self.cache_directory / f"{name}.npy"
        if not path.exists():
            log.info("measuring %s: %s", self.cache_directory.name, name)
            table = np.full((len(self.lesions), width), np.nan)
            for index in range(0, len(self.lesions), stride):
                rng = np.random.default_rng([zlib.crc32(name.encode()), index])
                with suppress(InputError, OutlineError):
                    table[index] = function(self.lesions[index], rng)
            self.cache_directory.mkdir(parents=True, exist_ok=True)
            np.save(path, table)
        return np.load(path)

    def compute_log_odds(self, condition: str, stride: int = 1) -> FloatArray:
        """Return the log odds under `condition`, without the age term."""

        def score_lesion(lesion: Lesion, rng: np.random.Generator) -> float:
            altered = apply_condition(condition, lesion, rng)
            prediction = self.model.predict(altered.image, altered.geometry)
            return prediction.log_odds - (prediction.age_score or 0)

        return self.measure_lesions(condition, score_lesion, stride)[:, 0]

    def compute_range_changes(self, stride: int) -> FloatArray:
        def measure_changes(lesion: Lesion, rng: np.random.Generator) -> FloatArray:
            image, geometry = lesion.image, lesion.geometry
            score = self.model.compute_features_score(image, geometry)
            return compute_perturbation_changes(image, geometry, self.model, score)

        return self.measure_lesions("range", measure_changes, stride, len(RANGE_PERTURBATIONS))

    def compute_required_margins(self, condition: str, stride: int) -> FloatArray:
        """Return the margin that puts each redrawing in a range built without its perturbation."""
        is_other_kind = [
            getattr(perturbation, "func", perturbation) is not PERTURBATIONS.get(condition)
            for perturbation in RANGE_PERTURBATIONS
        ]
        changes = self.compute_range_changes(stride)[:, is_other_kind]
        change = self.compute_log_odds(condition, stride) - self.compute_log_odds(PUBLISHED, stride)
        return np.maximum(
            changes.min(axis=1, initial=0) - change, change - changes.max(axis=1, initial=0)
        )


def evaluate_ensemble(
    model: MalignancyModel,
    base: MalignancyModel,
    training_lesions: Sequence[Lesion],
    test_lesions: Sequence[Lesion],
    work_directory: Path,
) -> EnsembleEvaluation:
    scorer = _Scorer(model, test_lesions, work_directory / "ensemble test")
    evaluator, log_odds = Evaluator(test_lesions), scorer.compute_log_odds(PUBLISHED)
    age_scores = [model.compute_age_score(lesion.row.age) for lesion in test_lesions]
    has_age = np.array([score is not None for score in age_scores])
    without_age, with_age = sigmoid(log_odds), sigmoid(log_odds + [s or 0 for s in age_scores])
    base_scorer = _Scorer(base, test_lesions, work_directory / "base test")
    cyst_mask = np.array([_is_anechoic_benign(lesion) for lesion in test_lesions])
    report = {
        f"BrEaST, {name}": evaluator.evaluate_accuracy(probabilities)
        | evaluator.evaluate_cysts(cyst_mask, probabilities)
        for name, probabilities in (
            ("with age where known", with_age),
            ("without age", without_age),
            ("network's member alone", sigmoid(base_scorer.compute_log_odds(PUBLISHED))),
        )
    }
    log.info("%s", report)
    range_margin = _calibrate_range_margin(
        _Scorer(model, training_lesions, work_directory / "ensemble training")
    )
    report["BrEaST, redrawings inside the range"] = _evaluate_range(scorer, range_margin)
    for conditions, stride in (
        (_REDRAWINGS, _REDRAWING_STRIDE),
        (tuple(IMAGE_PERTURBATIONS), _IMAGE_STRIDE),
    ):
        for condition in conditions:
            report[f"BrEaST, {condition}"] = evaluator.evaluate_robustness(
                without_age, sigmoid(scorer.compute_log_odds(condition, stride))
            )
    report["BrEaST, masking"] = _evaluate_masking(scorer)
    y_true = get_column(test_lesions, "malignant")
    observed_rates = [
        *count_observed_rates(y_true, without_age, uses_age=False),
        *count_observed_rates(y_true[has_age], with_age[has_age], uses_age=True),
    ]
    return EnsembleEvaluation(range_margin, observed_rates, report)


def _is_anechoic_benign(lesion: Lesion) -> bool:
    """Return whether a BrEaST mass is a cyst. Most were not biopsied, so have no histology."""
    return lesion.row.extra["echo_pattern"] == "anechoic" and not lesion.row.malignant


def _calibrate_range_margin(scorer: _Scorer) -> float:
    """Return the least margin that gives `CALIBRATION_COVERAGE` for each group of redrawings."""
    margins = (
        np.nanquantile(
            [scorer.compute_required_margins(name, _CALIBRATION_STRIDE) for name in conditions],
            CALIBRATION_COVERAGE,
        )
        for conditions in _REDRAWING_GROUPS.values()
    )
    return round(float(max(margins)), 3)


def _evaluate_range(scorer: _Scorer, range_margin: float) -> dict[str, str]:
    evaluator, texts = Evaluator(scorer.lesions), {"Margin in log odds": str(range_margin)}
    for name, conditions in {**_REDRAWING_GROUPS, "all": _REDRAWINGS}.items():
        margins = np.array(
            [scorer.compute_required_margins(c, _REDRAWING_STRIDE) for c in conditions]
        )
        is_scored = np.isfinite(margins).all(axis=0)
        texts[name] = evaluator.format_mean(is_scored, (margins <= range_margin).mean(axis=0))
        texts[f"{name}, without the margin"] = evaluator.format_mean(
            is_scored, (margins <= 0).mean(axis=0)
        )
    changes = scorer.compute_range_changes(_REDRAWING_STRIDE)
    log_odds = scorer.compute_log_odds(PUBLISHED)
    low = sigmoid(log_odds + changes.min(axis=1, initial=0) - range_margin)
    high = sigmoid(log_odds + changes.max(axis=1, initial=0) + range_margin)
    return texts | {"Mean width": evaluator.format_mean(np.isfinite(low), high - low)}


def _evaluate_masking(scorer: _Scorer) -> dict[str, str]:
    effects = scorer.measure_lesions(
        "masking",
        partial(measure_masking_effects, scorer.model),
        _MASKING_STRIDE,
        len(MASKING_CONDITIONS),
    )
    evaluator, is_scored = Evaluator(scorer.lesions), np.isfinite(effects[:, 0])
    texts = {"Images": str(is_scored.sum())}
    for index, name in enumerate(MASKING_CONDITIONS):
        texts[f"Log odds removed, {name}"] = evaluator.format_mean(is_scored, effects[:, index])
        if index:
            texts[f"Evidence removes more than {name}"] = evaluator.format_mean(
                is_scored, effects[:, 0] > effects[:, index]
            )
    return texts
