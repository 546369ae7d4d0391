"""The terms of a malignancy model's log odds for one lesion."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from lobula.features.crops import Box
from lobula.models.layers import sigmoid


@dataclass(frozen=True, eq=False)
class ImageEvidence:
    """The image's part of the log odds, by position.

    Attributes
    ----------
    contributions : ndarray of shape (rows, columns)
        The log odds from each cell of a grid. They sum to 0 for an average training lesion.
    bounds : (x0, y0, x1, y1)
        The grid's extent, in image pixels.
    embedding : ndarray of shape (width,)
        The pooled encoder tokens, which an adapted model weights.
    """

    contributions: NDArray[np.floating]
    bounds: Box
    embedding: NDArray[np.floating]

    @property
    def score(self) -> float:
        return float(self.contributions.sum())

    def scale(self, factor: float) -> "ImageEvidence":
        return replace(self, contributions=factor * self.contributions)


@dataclass(frozen=True, eq=False)
class Prediction:
    """A model's features and terms for one lesion. Each score is in log odds."""

    features: Mapping[str, float]
    row: NDArray[np.float64]  # The model's own features, in its order.
    features_score: float
    evidence: ImageEvidence | None = None
    cyst_score: float = 0.0
    adaptation_score: float = 0.0
    age_score: float | None = None  # None if no age was used.

    @property
    def image_score(self) -> float:
        return self.evidence.score if self.evidence else 0.0

    @property
    def log_odds(self) -> float:
        image_terms = self.image_score + self.cyst_score + self.adaptation_score
        return self.features_score + image_terms + (self.age_score or 0.0)

    @property
    def probability(self) -> float:
        return float(sigmoid(np.array(self.log_odds)))
