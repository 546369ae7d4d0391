"""The training methods available to users: each one's features and fitting procedure."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from lobula.features.extraction import compute_feature_row, get_feature_versions
from lobula.features.grey import GREY_FEATURES
from lobula.features.perturbations import PERTURBATIONS
from lobula.features.shape import SHAPE_FEATURES
from lobula.geometry.measure import Geometry, measure
from lobula.geometry.outline import OutlineError
from lobula.io.image import Image
from lobula.models.archive import Model
from lobula.models.card import ModelCard
from lobula.models.layers import Network, sigmoid
from lobula.models.malignancy.model import FEATURES_NETWORK
from lobula.statistics.bootstrap import FloatArray
from lobula.training.chen.classifiers import (
    NSPD_CANDIDATES,
    SCALE_FREE_FEATURES,
    Method,
    fit_classifier,
)
from lobula.training.evaluation.cases import StringArray
from lobula.training.evaluation.folds import assign_patient_folds
from lobula.training.layer_export import from_sklearn
from lobula.training.user.adaptation import fit_adaptation, measure_terms
from lobula.utils.progress import Progress, ignore_progress

FOLD_COUNT = 5
ADAPT = "adapt"

_ALL_FEATURES = (*SHAPE_FEATURES, *GREY_FEATURES)
_CONTOUR_FEATURES = (*NSPD_CANDIDATES, *SCALE_FREE_FEATURES)
_INVERSE_PENALTIES = (0.003, 0.01, 0.03, 0.1, 0.3)


class FittedModel(Protocol):
    def predict_probabilities(self, values: FloatArray) -> FloatArray:
        """Return a probability for each lesion of a stack of `TrainingMethod.measure` results."""

    def build_model(self, card: ModelCard) -> Model:
        """Return the model file's contents, completing `card`."""


@dataclass(frozen=True)
class TrainingMethod:
    """A way to train a model. `fit` takes the stacked results of `measure`."""

    description: str
    measure: Callable[[Image, Geometry], FloatArray]
    fit: Callable[[FloatArray, NDArray[np.bool_], StringArray], FittedModel]


@dataclass(frozen=True, eq=False)
class _FeatureModel:
    """A network on named features, measured as (outlines, features), the unperturbed one first."""

    measured_features: tuple[str, ...]
    features: tuple[str, ...]
    network: Network  # from `features` to log odds
    settings: dict[str, float]

    def predict_probabilities(self, values: FloatArray) -> FloatArray:
        columns = [self.measured_features.index(name) for name in self.features]
        return np.asarray(sigmoid(self.network(values[:, 0, columns])[:, 0]), float)

    def build_model(self, card: ModelCard) -> Model:
        features, settings = get_feature_versions(self.features), card.settings | self.settings
        return Model(
            replace(card, features=features, settings=settings), {FEATURES_NETWORK: self.network}
        )


def _measure_with_perturbations(image: Image, geometry: Geometry) -> FloatArray:
    rng = np.random.default_rng(int(image.fingerprint, 16))
    values = np.tile(
        compute_feature_row(_ALL_FEATURES, image, geometry), (1 + len(PERTURBATIONS), 1)
    )
    for index, perturbation in enumerate(PERTURBATIONS.values(), 1):
        with suppress(OutlineError):  # A perturbation can collapse a thin lesion.
            perturbed = measure(perturbation(geometry.outline, rng), geometry.pixel_aspect)
            values[index] = compute_feature_row(_ALL_FEATURES, image, perturbed)
    return values


def _fit_logistic(
    values: FloatArray, y_true: NDArray[np.bool_], patients: StringArray
) -> FittedModel:
    folds, copy_count = assign_patient_folds(patients, y_true, FOLD_COUNT), values.shape[1]

    def fit_pipeline(c: float, mask: NDArray[np.bool_]) -> Pipeline:
        # Scale C so that a lesion's perturbed copies together count as one case.
        regression = LogisticRegression(C=c / copy_count, solver="newton-cholesky")
        rows = values[mask].reshape(-1, values.shape[2])
        return make_pipeline(StandardScaler(), regression).fit(
            rows, y_true[mask].repeat(copy_count)
        )

    def compute_held_out_loss(c: float) -> float:
        logits = np.zeros(len(y_true))
        for fold in np.unique(folds):
            logits[folds == fold] = fit_pipeline(c, folds != fold).decision_function(
                values[folds == fold, 0]
            )
        return float(np.logaddexp(0, np.where(y_true, -logits, logits)).mean())

    inverse_penalty = min(_INVERSE_PENALTIES, key=compute_held_out_loss)
    network = from_sklearn(fit_pipeline(inverse_penalty, np.ones(len(y_true), bool)), logits=True)
    return _FeatureModel(
        _ALL_FEATURES, _ALL_FEATURES, network, {"inverse_penalty": inverse_penalty}
    )


def _measure_contour(image: Image, geometry: Geometry) -> FloatArray:
    return compute_feature_row(_CONTOUR_FEATURES, image, geometry)[None]


def _fit_chen(values: FloatArray, y_true: NDArray[np.bool_], patients: StringArray) -> FittedModel:
    table = dict(zip(_CONTOUR_FEATURES, values[:, 0].T, strict=True))
    method = Method("Chen", SCALE_FREE_FEATURES, 2, NSPD_CANDIDATES)
    classifier = fit_classifier(
        method, table, y_true, assign_patient_folds(patients, y_true, FOLD_COUNT)
    )
    to_log_odds = Network(classifier.network.layers[:-1])
    return _FeatureModel(
        _CONTOUR_FEATURES, classifier.features, to_log_odds, {"threshold": classifier.threshold}
    )


METHODS = {
    ADAPT: TrainingMethod(
        "the bundled model, recalibrated to the user's cases and corrected as far as they allow",
        measure_terms,
        fit_adaptation,
    ),
    "features": TrainingMethod(
        "logistic regression on shape and grey-level features, trained on each outline as drawn "
        "and as redrawn by simulated hands",
        _measure_with_perturbations,
        _fit_logistic,
    ),
    "chen": TrainingMethod(
        "the classifier of Chen et al. (2003): contour features chosen by logistic discrimination, "
        "in a network with two hidden units",
        _measure_contour,
        _fit_chen,
    ),
}


def cross_validate_and_fit(
    method: TrainingMethod,
    values: FloatArray,
    y_true: NDArray[np.bool_],
    patients: StringArray,
    progress: Progress = ignore_progress,
) -> tuple[FittedModel, FloatArray]:
    """Return the fit to all cases, and each case's probability from a fit without its patient."""
    folds, held_out = assign_patient_folds(patients, y_true, FOLD_COUNT), np.zeros(len(y_true))
    for fold in range(FOLD_COUNT):
        progress(fold, FOLD_COUNT + 1)
        mask = folds == fold
        fitted = method.fit(values[~mask], y_true[~mask], patients[~mask])
        held_out[mask] = fitted.predict_probabilities(values[mask])
    progress(FOLD_COUNT, FOLD_COUNT + 1)
    return method.fit(values, y_true, patients), held_out
