"""Sampat et al.'s shape classifier: nearest neighbours among eleven beamlet features."""

from dataclasses import dataclass
from os import PathLike

import numpy as np
from numpy.typing import NDArray

from lobula import beamlets
from lobula.beamlets.features import (
    BEAMLET_FEATURES,
    BEAMLET_FEATURES_VERSION,
    REGION_SIDE,
    compute_beamlet_features,
)
from lobula.beamlets.outline import partition_outline
from lobula.beamlets.partition import Partition
from lobula.errors import InputError
from lobula.features.crops import crop_box, standardise_crops
from lobula.geometry.measure import Geometry
from lobula.geometry.rings import compute_norms
from lobula.io.image import Image
from lobula.lexicon import SHAPES
from lobula.models.archive import Model, load_model
from lobula.models.card import ModelCard
from lobula.models.layers import Network
from lobula.models.results import Suggestion

FloatArray = NDArray[np.float64]
ClassIndices = NDArray[np.intp]

METHOD = "beamlet neighbours"
GREY_INPUTS = ("grey", "edges")
INPUTS = (*GREY_INPUTS, "outline")
CARD_FEATURES = dict.fromkeys(BEAMLET_FEATURES, BEAMLET_FEATURES_VERSION)

# The region's side over the outline's longer side. The edge map's region fits inside a crop with a
# 10% margin, so that a mass has the same features on such a crop and on its whole mammogram.
_CONTEXT_FACTOR = {"grey": 1.4, "edges": 1.18}
_CLOSE_CALL_MARGIN = 0.15


def extract_grey_region(
    source: str, image: Image, geometry: Geometry
) -> "beamlets.grey.GreyRegion":
    """Return the square region around a mass. The outline sets only its position and size."""
    to_square_pixels = np.array([1, geometry.pixel_aspect])
    ring = geometry.outline.points * to_square_pixels
    side = _CONTEXT_FACTOR[source] * np.ptp(ring, axis=0).max()
    corner = (ring.min(axis=0) + ring.max(axis=0) - side) / 2
    (x0, y0), (x1, y1) = corner / to_square_pixels, (corner + side) / to_square_pixels
    crop, in_image = crop_box(image.grey, (x0, y0, x1, y1), REGION_SIDE)
    scale, centroid = REGION_SIDE / side, np.array(geometry.equivalent_ellipse.centre)
    radius = float(compute_norms(ring - centroid).max() * scale)
    return beamlets.grey.GreyRegion(
        standardise_crops(crop, in_image), in_image, (centroid - corner) * scale, radius
    )


def partition_region(source: str, region: "beamlets.grey.GreyRegion") -> Partition:
    """Partition `region` by the method of `source`, which is one of `GREY_INPUTS`."""
    methods = {"grey": beamlets.grey.partition_grey, "edges": beamlets.grey.partition_edges}
    return methods[source](region)


def compute_beamlet_vector(source: str, image: Image, geometry: Geometry) -> FloatArray:
    """Return the eleven beamlet features of `source`, which is one of `INPUTS`."""
    if source in GREY_INPUTS:
        region = extract_grey_region(source, image, geometry)
        features = compute_beamlet_features(
            partition_region(source, region).beamlets, region.centre
        )
        return np.array(list(features.values()))
    return np.array(list(partition_outline(geometry).features.values()))


def compute_vote_fractions(
    neighbours: ClassIndices, class_counts: NDArray[np.integer]
) -> FloatArray:
    """Return each class's fraction of the votes; `neighbours` is (cases, k), nearest first.

    A vote is weighted inversely to its class's size, to mimic the paper's balanced classes.
    """
    # Nearer votes weigh very slightly more, only to break ties.
    rank_weights = 1 + 1e-6 * 0.5 ** np.arange(neighbours.shape[1])
    votes = rank_weights @ np.eye(len(class_counts))[neighbours] / np.maximum(class_counts, 1)
    return votes / votes.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class NeighbourModel:
    """A k-NN classifier that stores only standardised feature vectors and their classes."""

    card: ModelCard
    standardise: Network
    vectors: FloatArray
    labels: ClassIndices

    @classmethod
    def from_model(cls, model: Model) -> "NeighbourModel":
        """Build the classifier; raise KeyError or ValueError if `model` is inconsistent."""
        card, vectors, labels = model.card, model.arrays["vectors"], model.arrays["labels"]
        standardise, k = model.networks["standardise"], card.settings["k"]
        if not (
            card.settings["input"] in INPUTS
            and set(card.classes) <= set(SHAPES)
            and standardise.infer_output_width(len(CARD_FEATURES)) == len(CARD_FEATURES)
            and labels.ndim == 1
            and vectors.shape == (len(labels), len(CARD_FEATURES))
            and isinstance(k, int)
            and 1 <= k <= len(labels)
            and np.isin(labels, range(len(card.classes))).all()
        ):
            raise ValueError("model.arrays and model.networks do not match model.card")
        return cls(card, standardise, vectors, labels.astype(np.intp))

    def predict_probabilities(self, features: FloatArray) -> FloatArray:
        """Map `features` (cases, features) to class probabilities (cases, classes)."""
        nearest = [
            np.square(self.vectors - query).sum(axis=1).argsort(kind="stable")[: self.k]
            for query in self.standardise(features)
        ]
        counts = np.bincount(self.labels, minlength=len(self.card.classes))
        return compute_vote_fractions(self.labels[np.array(nearest)], counts)

    @property
    def k(self) -> int:
        return int(self.card.settings["k"])

    def suggest(self, image: Image, geometry: Geometry) -> Suggestion:
        features = compute_beamlet_vector(self.card.settings["input"], image, geometry)
        probabilities = self.predict_probabilities(features[None])[0]
        second, first = np.sort(np.append(probabilities, 0))[-2:]
        label = self.card.classes[probabilities.argmax()]
        vote = f"{self.card.name}: a vote of the {self.k} masses with the most similar beamlets."
        return Suggestion(
            label,
            dict(zip(self.card.classes, probabilities.tolist(), strict=True)),
            f"{vote} {self.card.settings.get('caution', '')}".strip(),
            is_close_call=bool(first - second < _CLOSE_CALL_MARGIN),
            model=self.card.title,
        )


def read_neighbour_model(path: str | PathLike[str]) -> NeighbourModel:
    """Read a beamlet classifier; raise `InputError` if it is invalid or has other features."""
    model = load_model(path)
    if list(model.card.features.items()) != list(CARD_FEATURES.items()):
        reason = "This version of Lobula does not compute the model's features. Update Lobula."
        raise InputError.for_file(path, reason)
    try:
        return NeighbourModel.from_model(model)
    except (KeyError, TypeError, ValueError) as error:
        reason = "This model file is damaged: its parts do not fit together."
        raise InputError.for_file(path, reason) from error
