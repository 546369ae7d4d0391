"""The logistic descriptor classifiers, and conversion of their outputs into suggestions."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from lobula.io.image import Image
from lobula.models.archive import MODEL_SUFFIX, Model, load_model
from lobula.models.card import ModelCard
from lobula.models.encoder import OUTPUT_BLOCKS, Float32Array
from lobula.models.layers import Dense, Network, softmax
from lobula.models.results import Suggestion
from lobula.models.token_pooling import REGIONS
from lobula_resources import MODELS

TASK = "descriptors"
DESCRIPTORS_FILE = MODELS / f"descriptors{MODEL_SUFFIX}"

FeatureValues = Mapping[str, float]

# A suggestion is a close call if its probability exceeds the second highest by less than this.
CLOSE_CALL_MARGIN = 0.2

_APPEARANCE = "appearance"  # The name of the encoder's contribution.
# The text of each evidence group when it supports an irregular mass, and a regular one.
_EVIDENCE_TEXTS = {
    "outline": ("an uneven outline", "an even outline"),
    "stance": ("a mass that is deep for its width", "a mass that lies flat"),
    "border": ("a poorly defined border in the image", "a well-defined border in the image"),
    _APPEARANCE: ("the look of its rim", "the look of its rim"),
}


@dataclass(frozen=True, eq=False)
class Classifier:
    inputs: tuple[str, ...]
    classes: tuple[str, ...]
    network: Network  # a standardisation, then a dense layer with a score for each class
    regions: tuple[str, ...] = ()  # Their pooled tokens follow `inputs` in the network's input.

    def predict_probabilities(
        self, features: FeatureValues, embedding: Float32Array | None = None
    ) -> dict[str, float]:
        scores = self.network(build_input_row(self.inputs, self.regions, features, embedding))
        return dict(zip(self.classes, softmax(scores).tolist(), strict=True))

    def compute_contributions(
        self, features: FeatureValues, label: str, embedding: Float32Array | None = None
    ) -> dict[str, float]:
        """Return each input's contribution to the score of `label`, relative to a mean lesion."""
        standardise, dense = self.network.layers
        assert isinstance(dense, Dense)
        values = standardise(build_input_row(self.inputs, self.regions, features, embedding))
        weights = dense.weight[:, self.classes.index(label)] - dense.weight.mean(axis=1)
        named, pooled = np.split(values * weights, [len(self.inputs)])
        contributions = dict(zip(self.inputs, named.tolist(), strict=True))
        return contributions | ({_APPEARANCE: float(pooled.sum())} if self.regions else {})


def build_input_row(
    inputs: Sequence[str],
    regions: Sequence[str],
    features: FeatureValues,
    embedding: Float32Array | None,
) -> np.ndarray:
    """Return the features `inputs`, then the part of `embedding` for `regions`."""
    values = np.array([features[name] for name in inputs])
    if not regions:
        return values
    if embedding is None:
        raise ValueError(f"embedding is required for the regions {regions}; got None.")
    pooled = embedding.reshape(len(OUTPUT_BLOCKS), len(REGIONS), -1)
    return np.append(values, pooled[:, [REGIONS.index(region) for region in regions]])


@dataclass(frozen=True, eq=False)
class DescriptorModel:
    title: str
    classifiers: Mapping[str, Classifier]  # Omits descriptors below the minimum kappa.
    card: ModelCard | None = None

    def was_trained_on(self, image: Image) -> bool:
        return self.card is not None and self.card.was_trained_on(image)

    @classmethod
    def from_model(cls, model: Model) -> "DescriptorModel":
        return cls(
            model.card.title,
            {
                name: Classifier(
                    tuple(entry["inputs"]),
                    tuple(entry["classes"]),
                    network,
                    tuple(entry.get("regions", ())),
                )
                for name, network in model.networks.items()
                for entry in [model.card.settings[name]]
            },
            model.card,
        )


@cache
def load_bundled_descriptors() -> DescriptorModel:
    return DescriptorModel.from_model(load_model(DESCRIPTORS_FILE, TASK))


def get_most_probable_label(class_probabilities: Mapping[str, float]) -> str:
    return max(class_probabilities, key=class_probabilities.__getitem__)


def build_suggestion(
    class_probabilities: Mapping[str, float], reason: str, model: str, is_rule_based: bool = False
) -> Suggestion:
    first, second, *_ = sorted(
        class_probabilities, key=class_probabilities.__getitem__, reverse=True
    )
    is_close_call = class_probabilities[first] - class_probabilities[second] < CLOSE_CALL_MARGIN
    return Suggestion(first, dict(class_probabilities), reason, is_close_call, is_rule_based, model)


def add_training_overlap_warning(suggestion: Suggestion, trained_on_image: bool) -> Suggestion:
    if suggestion.is_rule_based or not trained_on_image:
        return suggestion
    return replace(
        suggestion,
        reason=f"{suggestion.reason} The descriptor model was trained on this image.",
        trained_on_image=True,
    )


def format_evidence(contributions: Mapping[str, float], is_regular: bool) -> str:
    """Name the one or two evidence groups that contribute most to the predicted label."""
    totals: dict[str, float] = defaultdict(float)
    for name, value in contributions.items():
        totals[_get_evidence_group(name, "uprightness" in contributions)] += value
    first, *others = sorted(totals, key=totals.__getitem__, reverse=True)
    if totals[first] <= 0:
        return "Nothing speaks clearly either way"
    groups = [first, *(group for group in others[:1] if totals[group] > totals[first] / 4)]
    return " and ".join(_EVIDENCE_TEXTS[group][is_regular] for group in groups).capitalize()


def _get_evidence_group(feature: str, has_orientation: bool) -> str:
    if feature == _APPEARANCE:
        return feature
    if has_orientation and feature in ("uprightness", "elongation"):
        return "stance"
    return "border" if feature.startswith("margin") else "outline"
