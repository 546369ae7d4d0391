"""The probability that a mass is malignant, from named features, its pixels and the patient's age.

The log odds are a sum of terms. A model file for the task "malignancy" needs only the network
"features", which maps one row of its card's features to log odds. The other terms are optional:
docs/reference/model-format.md lists them.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from os import PathLike

import numpy as np

from lobula.errors import InputError
from lobula.features.extraction import FEATURE_VERSIONS, compute_features
from lobula.features.patch import Patch
from lobula.geometry.measure import Geometry, measure
from lobula.geometry.outline import Outline
from lobula.io.image import Image
from lobula.models.archive import MODEL_SUFFIX, Model, load_model
from lobula.models.card import ModelCard
from lobula.models.layers import Network
from lobula.models.malignancy.evidence import ImageEvidence, Prediction
from lobula.models.malignancy.ultrasound_evidence import compute_ultrasound_evidence
from lobula.models.mammography.model import (
    EVIDENCE_WEIGHT,
    compute_mammogram_evidence,
    load_mammogram_model,
)
from lobula.models.results import Malignancy, ObservedRate
from lobula_resources import MODELS

TASK = "malignancy"
FEATURES_NETWORK = "features"
# Both map the embedding to log odds: of a cyst, and of the correction that adaptation has fitted.
CYST_NETWORK, ADAPTATION_NETWORK = "cyst", "adaptation"
# Keys of the card's settings.
AGE, IMAGE_WEIGHT = "age", "image_weight"
RANGE_MARGIN, OBSERVED_RATES, PREVALENCE_NOTE = "range_margin", "observed_rates", "prevalence_note"

# The age slope was fitted within this range of years, and is not extrapolated beyond it.
MIN_MODELLED_AGE, MAX_MODELLED_AGE = 20, 85

MALIGNANCY_FILE = MODELS / f"malignancy-ultrasound{MODEL_SUFFIX}"


@dataclass(frozen=True, eq=False)
class MalignancyModel:
    model: Model

    @property
    def card(self) -> ModelCard:
        return self.model.card

    @cached_property
    def features_network(self) -> Network:
        return self.model.networks[FEATURES_NETWORK]

    @property
    def reads_mammogram_pixels(self) -> bool:
        """Whether this is the bundled mammogram model, or an adaptation of it."""
        return EVIDENCE_WEIGHT in self.model.arrays

    @property
    def image_weight(self) -> float:
        """The factor of the image's and the cyst's terms, which adaptation changes."""
        return float(self.card.settings.get(IMAGE_WEIGHT, 1))

    @property
    def range_margin(self) -> float:
        """The log odds by which the range extends beyond that of the perturbed outlines."""
        return float(self.card.settings.get(RANGE_MARGIN, 0))

    @cached_property
    def observed_rates(self) -> tuple[ObservedRate, ...]:
        return tuple(ObservedRate(**band) for band in self.card.settings.get(OBSERVED_RATES, ()))

    def predict(self, image: Image, geometry: Geometry, patch: Patch | None = None) -> Prediction:
        features = compute_features(self.card.features, image, geometry, patch)
        row = np.array([features[name] for name in self.card.features], np.float64)
        evidence = self._compute_evidence(image, geometry)
        cyst_score = adaptation_score = 0.0
        if evidence and (network := self.model.networks.get(CYST_NETWORK)):
            # Multiply the odds by the probability that the mass is not a cyst.
            cyst_score = -float(np.logaddexp(0, network(evidence.embedding[None]).item()))
        if evidence and (network := self.model.networks.get(ADAPTATION_NETWORK)):
            adaptation_score = network(evidence.embedding[None]).item()
        return Prediction(
            features,
            row,
            self.features_network(row[None]).item(),
            evidence and evidence.scale(self.image_weight),
            self.image_weight * cyst_score,
            adaptation_score,
            self.compute_age_score(image.age),
        )

    def estimate_malignancy(
        self, image: Image, geometry: Geometry, patch: Patch | None = None
    ) -> Malignancy:
        prediction = self.predict(image, geometry, patch)
        uses_age = prediction.age_score is not None
        return Malignancy(
            prediction.probability,
            self.card.title,
            trained_on_image=self.card.was_trained_on(image),
            is_illustration=image.synthetic,
            age=image.age if uses_age else None,
            observed_rate=self.get_observed_rate(prediction.probability, uses_age),
            prevalence_note=str(self.card.settings.get(PREVALENCE_NOTE, "")),
            prediction=prediction,
        )

    def predict_probability(self, image: Image, geometry: Geometry) -> float:
        return self.predict(image, geometry).probability

    def compute_features_score(self, image: Image, geometry: Geometry) -> float:
        """Return `predict(...).features_score` without running the image's networks."""
        features = compute_features(self.card.features, image, geometry)
        row = np.array([[features[name] for name in self.card.features]], np.float64)
        return self.features_network(row).item()

    def compute_age_score(self, age: float | None) -> float | None:
        """Return the log odds for `age` in years; None if it is unknown or the model ignores it."""
        if age is None or (term := self.card.settings.get(AGE)) is None:
            return None
        modelled_age = min(max(age, MIN_MODELLED_AGE), MAX_MODELLED_AGE)
        return float(term["slope"] * (modelled_age - term["centre"]))

    def get_observed_rate(self, probability: float, uses_age: bool) -> ObservedRate | None:
        rates = (rate for rate in self.observed_rates if rate.uses_age == uses_age)
        return next((rate for rate in rates if rate.low <= probability <= rate.high), None)

    def _compute_evidence(self, image: Image, geometry: Geometry) -> ImageEvidence | None:
        if self.reads_mammogram_pixels:
            return compute_mammogram_evidence(self.model, image, geometry)
        return compute_ultrasound_evidence(self.model, image, geometry)


def read_malignancy_model(path: str | PathLike[str]) -> MalignancyModel:
    """Read a malignancy model; raise `InputError` if it is invalid or has unsupported features."""
    model = MalignancyModel(load_model(path, TASK))
    names = model.card.features
    unsupported = [name for name, version in names.items() if FEATURE_VERSIONS.get(name) != version]
    if unsupported:
        reason = f"This version of Lobula does not compute the model's feature {unsupported[0]!r}."
        raise InputError.for_file(path, f"{reason} Update Lobula, or train the model again.")
    if not _is_consistent(model):
        raise InputError.for_file(
            path, "This model file is damaged: its parts do not fit together."
        )
    return model


def _is_consistent(model: MalignancyModel) -> bool:
    """Return whether every part of `model` runs on a test lesion."""
    image = Image.from_array(np.arange(4096, dtype=np.uint8).reshape(64, 64)).with_age(50)
    geometry = measure(Outline([(16, 20), (48, 20), (48, 40), (16, 40)]))
    try:
        prediction = model.predict(image, geometry)
        model.get_observed_rate(prediction.probability, uses_age=False)
        return model.range_margin >= 0
    except (KeyError, TypeError, ValueError):
        return False


def load_malignancy_model(path: str | PathLike[str] | None = None) -> MalignancyModel:
    """Return the model at `path`, or the cached bundled model if `path` is None."""
    return _load_bundled_model() if path is None else read_malignancy_model(path)


@cache
def load_mammogram_malignancy_model() -> MalignancyModel:
    return MalignancyModel(load_mammogram_model())


@cache
def _load_bundled_model() -> MalignancyModel:
    return MalignancyModel(load_model(MALIGNANCY_FILE, TASK))
