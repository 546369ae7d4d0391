"""Adaptation of a bundled model to a clinic's cases, by a penalised logistic regression.

The regression fits a slope for the bundled model's log odds, one for its age term, an intercept,
and a correction from the encoder's embedding. Each has a Gaussian prior centred on "no change", so
a few cases only recalibrate the model, and many can also change how it ranks masses.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from lobula.geometry.measure import Geometry
from lobula.io.image import Image
from lobula.lexicon import Modality
from lobula.models.archive import Model
from lobula.models.card import ModelCard
from lobula.models.layers import Dense, Network, sigmoid
from lobula.models.malignancy import model as malignancy
from lobula.models.malignancy.model import MalignancyModel
from lobula.models.published import BUNDLED_MALIGNANCY_MODELS
from lobula.statistics.bootstrap import FloatArray
from lobula.training.evaluation.cases import StringArray

# The priors' standard deviations. The last two are in log odds.
_SLOPE_SD, _AGE_SLOPE_SD, _INTERCEPT_SD, _CORRECTION_SD = 0.25, 0.3, 1.0, 1.0
# Columns of a measured row. The embedding follows them.
_LOG_ODDS, _AGE_SCORE, _TERM_COUNT = 0, 1, 2


@dataclass(frozen=True, eq=False)
class Adaptation:
    slope: float
    age_slope: float
    intercept: float
    correction: Dense  # From the embedding to log odds; 0 for the clinic's average mass.

    def predict_probabilities(self, values: FloatArray) -> FloatArray:
        terms = values[:, :_TERM_COUNT] @ (self.slope, self.age_slope) + self.intercept
        return np.asarray(sigmoid(terms + self.correction(values[:, _TERM_COUNT:])[:, 0]), float)

    def build_model(self, card: ModelCard) -> Model:
        """Return a self-contained copy of the bundled model, changed by this adaptation."""
        base = get_base_model(card.modality)  # type: ignore[arg-type]
        *layers, dense = base.features_network.layers
        assert isinstance(dense, Dense)
        dense = Dense(self.slope * dense.weight, self.slope * dense.bias + self.intercept)
        settings = {
            **base.card.settings,
            **card.settings,
            "adapted_from": base.card.title,
            malignancy.IMAGE_WEIGHT: self.slope * base.image_weight,
            malignancy.RANGE_MARGIN: max(abs(self.slope), 1) * base.range_margin,
        }
        if age_term := base.card.settings.get(malignancy.AGE):
            settings[malignancy.AGE] = {**age_term, "slope": self.age_slope * age_term["slope"]}
        adapted_card = replace(
            card,
            features=base.card.features,
            data=f"{card.data} It started from {base.card.title}. {base.card.data}",
            credit=base.card.credit,
            settings=settings,
            training_images=card.training_images | base.card.training_images,
            training_hashes=card.training_hashes | base.card.training_hashes,
        )
        networks = {
            **base.model.networks,
            malignancy.FEATURES_NETWORK: Network((*layers, dense)),
            malignancy.ADAPTATION_NETWORK: Network((self.correction,)),
        }
        return Model(adapted_card, networks, base.model.arrays, format_version=2)


def get_base_model(modality: Modality) -> MalignancyModel:
    return BUNDLED_MALIGNANCY_MODELS[modality]()


def measure_terms(image: Image, geometry: Geometry) -> FloatArray:
    """Return the bundled model's log odds without age, its age term, and the embedding."""
    assert image.modality
    prediction = get_base_model(image.modality).predict(image, geometry)
    assert prediction.evidence
    age_score = prediction.age_score or 0.0
    terms = (prediction.log_odds - age_score, age_score)
    return np.concatenate([terms, prediction.evidence.embedding], dtype=np.float32)


def fit_adaptation(
    values: FloatArray, y_true: NDArray[np.bool_], patients: StringArray
) -> Adaptation:
    """Return the most probable adaptation. Each patient counts once, whatever their rows."""
    _, patient_indices, row_counts = np.unique(patients, return_inverse=True, return_counts=True)
    row_weights = 1 / row_counts[patient_indices]
    terms, embeddings = values[:, :_TERM_COUNT], values[:, _TERM_COUNT:]
    means = embeddings.mean(axis=0)
    factors = _CORRECTION_SD / np.sqrt(embeddings.shape[1]) / (embeddings.std(axis=0) + 1e-3)
    term_factors = np.array([_SLOPE_SD, _AGE_SLOPE_SD])
    # Scale the columns so that every coefficient has a standard normal prior.
    design = np.column_stack(
        [terms * term_factors, np.full(len(terms), _INTERCEPT_SD), (embeddings - means) * factors]
    )
    offsets = terms[:, _LOG_ODDS] + terms[:, _AGE_SCORE]

    def compute_loss(coefficients: FloatArray) -> tuple[float, FloatArray]:
        log_odds = offsets + design @ coefficients
        loss = row_weights @ np.logaddexp(0, np.where(y_true, -log_odds, log_odds))
        gradient = (row_weights * (sigmoid(log_odds) - y_true)) @ design + coefficients
        return loss + coefficients @ coefficients / 2, gradient

    solution = optimize.minimize(
        compute_loss, np.zeros(design.shape[1]), jac=True, method="L-BFGS-B"
    ).x
    slope, age_slope = (1 + solution[:_TERM_COUNT] * term_factors).tolist()
    weights = (solution[_TERM_COUNT + 1 :] * factors).astype(np.float32)
    correction = Dense(weights[:, None], np.array([-means @ weights]))
    return Adaptation(slope, age_slope, float(solution[_TERM_COUNT] * _INTERCEPT_SD), correction)
