"""The standard error of an AUC, and significance tests between AUCs."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from lobula.statistics.bootstrap import FloatArray

Alternative = Literal["greater", "less", "two-sided"]


@dataclass(frozen=True)
class AucEstimate:
    """A_z and each patient's contribution to its sampling error, after DeLong et al. (1988).

    Summing by patient is Obuchowski's (1997) correction for several images of one patient. With one
    image each, the results equal DeLong's.
    """

    value: float
    influences: Mapping[Hashable, float]

    @property
    def standard_error(self) -> float:
        return float(np.linalg.norm(list(self.influences.values())))

    def subtract(self, other: "AucEstimate") -> "AucEstimate":
        """Return the difference, paired on shared patients and unpaired on the others."""
        influences = defaultdict(float, self.influences)
        for patient, influence in other.influences.items():
            influences[patient] -= influence
        return AucEstimate(self.value - other.value, influences)


def estimate_delong_auc(
    y_true: NDArray[np.bool_], scores: FloatArray, patients: NDArray[np.str_]
) -> AucEstimate:
    """Estimate the AUC of `scores` (cases,), or the mean AUC of (boundary sets, cases)."""
    scores = np.atleast_2d(scores)
    ranks = stats.rankdata(scores, axis=1)
    # A case's placement value: the fraction of the other class that it is correctly ranked against.
    placements = np.empty(len(y_true))
    for malignant in (True, False):
        class_mask = y_true == malignant
        below = (
            ranks[:, class_mask] - stats.rankdata(scores[:, class_mask], axis=1)
        ) / np.count_nonzero(~class_mask)
        placements[class_mask] = (below if malignant else 1 - below).mean(axis=0)
    value = float(placements[y_true].mean())

    influences: dict[Hashable, float] = defaultdict(float)
    for class_mask in (y_true, ~y_true):
        patient_count = len(set(patients[class_mask]))
        weight = np.sqrt(patient_count / max(patient_count - 1, 1)) / np.count_nonzero(class_mask)
        for patient, placement in zip(
            patients[class_mask].tolist(), placements[class_mask], strict=True
        ):
            influences[patient] += (placement - value) * weight
    return AucEstimate(value, influences)


def compute_delong_p_value(difference: AucEstimate) -> float:
    """Return the two-sided P value of an AUC `difference`."""
    if difference.standard_error < 1e-12:
        return 1.0 if abs(difference.value) < 1e-12 else np.nan
    return float(2 * stats.norm.sf(abs(difference.value) / difference.standard_error))


def run_paired_t_test(
    first: Sequence[float], second: Sequence[float], alternative: Alternative
) -> tuple[float, float]:
    """Return the t statistic and its P value; NaN if the differences have no variance."""
    differences = np.subtract(first, second)
    if len(differences) < 2 or np.ptp(differences) < 1e-12:
        return np.nan, np.nan
    result = stats.ttest_rel(first, second, alternative=alternative)
    return float(result.statistic), float(result.pvalue)
