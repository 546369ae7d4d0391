"""A feature's percentile among the benign and among the malignant masses of a training set."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from lobula.lexicon import Modality
from lobula_resources import ROOT

__all__ = ["ReferencePopulation", "get_reference_population"]

PERCENTILES_FILE = ROOT / "feature-percentiles.json"
PATHOLOGIES = ("benign", "malignant")
# The levels of the stored quantiles: the centre of each of 100 equal parts of a group.
QUANTILE_LEVELS = (np.arange(100) + 0.5) / 100
SIGNIFICANT_DIGITS = 4


@dataclass(frozen=True)
class ReferencePopulation:
    """The distribution of each feature in one data set.

    Attributes
    ----------
    name : str
        The data set.
    counts : mapping of str to int
        The number of outlines that are "benign" and "malignant".
    quantiles : mapping
        The values at `QUANTILE_LEVELS`, by feature and then by pathology.
    """

    name: str
    counts: Mapping[str, int]
    quantiles: Mapping[str, Mapping[str, list[float]]]

    def get_percentiles(self, feature: str, value: float) -> dict[str, float]:
        """Return the percentile (0 to 100) of `value` by pathology; empty for an unknown `feature`.

        It is the percentage of outlines with a lower value, plus half of those with an equal one.
        """
        return {
            pathology: _compute_percentile(quantiles, round_significant(value))
            for pathology, quantiles in self.quantiles.get(feature, {}).items()
        }


def round_significant(value: float) -> float:
    return float(f"{value:.{SIGNIFICANT_DIGITS}g}")


def _compute_percentile(quantiles: ArrayLike, value: float) -> float:
    return float(50 * (1 + np.sign(value - np.asarray(quantiles)).mean()))


def get_reference_population(modality: Modality | None) -> ReferencePopulation | None:
    """Return the training masses that features are compared with.

    Parameters
    ----------
    modality : {"ultrasound", "mammography", "other"} or None
        The image's modality.

    Returns
    -------
    ReferencePopulation or None
        None if no data set of that modality is bundled.
    """
    return _load_populations().get(modality or "")


@cache
def _load_populations() -> dict[str, ReferencePopulation]:
    records = json.loads(PERCENTILES_FILE.read_bytes())
    return {modality: ReferencePopulation(**record) for modality, record in records.items()}
