"""How often masses were malignant, in bands of a model's probability."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from lobula.models.results import ObservedRate
from lobula.statistics.bootstrap import FloatArray

BAND_EDGES = (0.0, 0.1, 0.3, 0.5, 0.8, 1.0)
MIN_BAND_SIZE = 10  # A rate among fewer masses would mislead.


def count_observed_rates(
    y_true: NDArray[np.bool_], probabilities: FloatArray, uses_age: bool
) -> list[ObservedRate]:
    bands = np.searchsorted(BAND_EDGES[1:-1], probabilities)
    rates = [
        ObservedRate(low, high, int(y_true[bands == band].sum()), int(sum(bands == band)), uses_age)
        for band, (low, high) in enumerate(pairwise(BAND_EDGES))
    ]
    return [rate for rate in rates if rate.mass_count >= MIN_BAND_SIZE]
