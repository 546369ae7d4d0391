"""The paper's five experiments, under its run names, and the single-feature experiments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from lobula.statistics.bootstrap import FloatArray
from lobula.training.chen.classifiers import (
    AUTOCORRELATION_NETWORK,
    GIGER_LDA,
    GIGER_NETWORK,
    NSPD_CANDIDATES,
    OTHER_FEATURES,
    PROPOSED,
    STANDARD_SIZE,
    WITHOUT_SELECTION,
    Classifier,
    FeatureTable,
    Method,
    fit_classifier,
    select_rows,
)
from lobula.training.chen.comparators import GIGER_FEATURES
from lobula.training.chen.design import Design, Protocol
from lobula.training.chen.lesions import LesionSet
from lobula.training.chen.logistic import compute_held_out_logits
from lobula.training.evaluation.cases import StringArray
from lobula.training.evaluation.folds import Folds, assign_patient_folds
from lobula.training.evaluation.significance import AucEstimate, estimate_delong_auc
from lobula.utils.parallel import map_parallel
from lobula.utils.progress import Progress, ignore_progress

MAIN_METHODS = {
    "C160": PROPOSED,
    "C160A": WITHOUT_SELECTION,
    "LDA_Giger": GIGER_LDA,
    "MFNN_Giger": GIGER_NETWORK,
    "MFNN_Chen": AUTOCORRELATION_NETWORK,
}
# Runs that the paper has no name for.
STANDARD, FIRST_SET, SECOND_SET = "standard size", "first set", "second set"
SINGLE_FEATURES = tuple(dict.fromkeys((*sorted(NSPD_CANDIDATES), *OTHER_FEATURES, *GIGER_FEATURES)))


@dataclass(frozen=True, eq=False)
class Trial:
    """A method to cross-validate. Cases in fold -1 are used only for training."""

    method: Method
    lesions: LesionSet
    folds: Folds

    def iter_fits(self) -> Iterator[tuple[str, int]]:
        return (
            (key, fold) for key in self.lesions.boundaries for fold in range(self.folds.max() + 1)
        )


@dataclass(frozen=True, eq=False)
class TrialResult:
    """Held-out scores and predictions, keyed by boundary set and by changed setting."""

    method: Method
    lesions: LesionSet
    scores: dict[str, FloatArray]
    predictions: dict[str, NDArray[np.bool_]]
    selections: dict[str, list[tuple[str, ...]]]
    _auc_cache: dict[tuple[str, ...], AucEstimate] = field(default_factory=dict, repr=False)

    def estimate_auc(self, *keys: str) -> AucEstimate:
        """Return the AUC of a boundary set or setting; by default the mean over boundary sets."""
        if keys not in self._auc_cache:
            scores = np.array([self.scores[key] for key in keys or self.lesions.boundaries])
            self._auc_cache[keys] = estimate_delong_auc(
                self.lesions.y_true, scores, self.lesions.patients
            )
        return self._auc_cache[keys]

    @property
    def aucs(self) -> list[float]:
        return [self.estimate_auc(key).value for key in self.lesions.boundaries]


def run_trials(
    trials: Sequence[Trial],
    protocol: Protocol,
    jobs: int | None = None,
    progress: Progress = ignore_progress,
) -> dict[Trial, TrialResult]:
    fits = [(trial, key, fold) for trial in trials for key, fold in trial.iter_fits()]
    tasks = [
        _FitTask(
            fit_trial.method,
            fit_trial.lesions.boundaries[key],
            fit_trial.lesions.y_true,
            fit_trial.lesions.patients,
            fit_trial.folds != fold,
            protocol,
        )
        for fit_trial, key, fold in fits
    ]
    classifiers: dict[Trial, dict[str, list[Classifier]]] = {trial: {} for trial in trials}
    fitted = map_parallel(_FitTask.run, tasks, progress, jobs)
    for (trial, key, _), classifier in zip(fits, fitted, strict=True):
        classifiers[trial].setdefault(key, []).append(classifier)
    return {trial: _score_trial(trial, classifiers[trial]) for trial in trials}


@dataclass(frozen=True, eq=False)
class _FitTask:
    method: Method
    table: FeatureTable
    y_true: NDArray[np.bool_]
    patients: StringArray
    training_mask: NDArray[np.bool_]
    protocol: Protocol

    def run(self) -> Classifier:
        y_true, seed = self.y_true[self.training_mask], self.protocol.seed
        inner = assign_patient_folds(
            self.patients[self.training_mask], y_true, self.protocol.fold_count, seed
        )
        return fit_classifier(
            self.method, select_rows(self.table, self.training_mask), y_true, inner, seed
        )


def _score_trial(trial: Trial, classifiers: dict[str, list[Classifier]]) -> TrialResult:
    lesions, is_tested = trial.lesions, trial.folds >= 0
    # Changed settings are scored by the classifiers fitted to the first boundary set.
    first = next(iter(classifiers.values()))
    scores, predictions = {}, {}
    for key, table in (lesions.boundaries | lesions.settings).items():
        score, threshold = np.zeros((2, len(is_tested)))
        for fold, classifier in enumerate(classifiers.get(key, first)):
            subset = trial.folds == fold
            score[subset], threshold[subset] = (
                classifier.predict_scores(select_rows(table, subset)),
                classifier.threshold,
            )
        scores[key], predictions[key] = score[is_tested], (score > threshold)[is_tested]
    selections = {
        key: [fitted.features for fitted in subset] for key, subset in classifiers.items()
    }
    return TrialResult(
        trial.method, lesions.select(lesions.name, is_tested), scores, predictions, selections
    )


@dataclass(frozen=True, eq=False)
class Results:
    design: Design
    protocol: Protocol
    runs: dict[str, TrialResult]
    single_features: dict[str, dict[str, TrialResult]]  # by set of lesions, then by feature


def run_experiments(
    design: Design,
    protocol: Protocol,
    jobs: int | None = None,
    progress: Progress = ignore_progress,
) -> Results:
    main, folds = design.main, protocol.split(design.main)
    trials = {code: Trial(method, main, folds) for code, method in MAIN_METHODS.items()}
    trials[STANDARD] = Trial(STANDARD_SIZE, main.select_first_boundaries(), folds)
    if design.sets and design.pooled:
        first, second = design.sets
        combined = first.pool_with(second)
        in_first = np.arange(len(combined.rows)) < len(first.rows)
        # Two data sets' own folds would clash, and so the pooled ones are always seeded.
        seeded = replace(protocol, folds=protocol.fold_count)

        def make_within_set_trial(lesions: LesionSet, set_protocol: Protocol) -> Trial:
            return (
                trials["C160"]
                if lesions is main
                else Trial(PROPOSED, lesions, set_protocol.split(lesions))
            )

        def make_cross_set_trial(trained: LesionSet, tested: LesionSet, folds: Folds) -> Trial:
            return Trial(
                PROPOSED, replace(combined, name=f"{trained.name} to {tested.name}"), folds
            )

        trials |= {
            "C271f": make_cross_set_trial(first, second, np.where(in_first, -1, 0)),
            "C271r": make_cross_set_trial(second, first, np.where(in_first, 0, -1)),
            "C271LC": make_within_set_trial(design.pooled, seeded),
            FIRST_SET: make_within_set_trial(first, protocol),
            SECOND_SET: make_within_set_trial(second, protocol),
        }
    outcomes = run_trials(list(dict.fromkeys(trials.values())), protocol, jobs, progress)
    single_features = {
        trial.lesions.name: {
            name: _evaluate_single_feature(name, trial) for name in SINGLE_FEATURES
        }
        for trial in dict.fromkeys(trials[code] for code in ("C160", "C271LC") if code in trials)
    }
    return Results(
        design,
        protocol,
        {code: outcomes[run_trial] for code, run_trial in trials.items()},
        single_features,
    )


def _evaluate_single_feature(feature: str, trial: Trial) -> TrialResult:
    """Cross-validate logistic discrimination on `feature`, over the folds of `trial`."""
    lesions, y_true = trial.lesions, trial.lesions.y_true
    scores = {
        key: expit(compute_held_out_logits(table[feature][:, None], y_true, trial.folds))
        for key, table in lesions.boundaries.items()
    }
    predictions = {key: score > 0.5 for key, score in scores.items()}
    return TrialResult(Method(feature, (feature,), None), lesions, scores, predictions, {})
