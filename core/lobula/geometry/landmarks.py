"""Representative convex and concave points, and the lobes between them (Chen et al., 2003)."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lobula.geometry.curve import Curve
from lobula.geometry.outline import Points, compute_signed_area

Indices = NDArray[np.intp]

CONVEX_THRESHOLDS = (20, 30, 40, 50, 60)
DISPLAYED_THRESHOLD = 40
CONCAVE_THRESHOLD = -20
MIN_DEPTH = math.sqrt(2)


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Indices into the canonical curve, in increasing order."""

    convex: Indices
    concave: Indices

    @property
    def nspd(self) -> int:
        """The number of substantial protuberances and depressions."""
        return len(self.convex) + len(self.concave)


def find_landmarks(curve: Curve) -> dict[int, Landmarks]:
    """Return the representative points for each convex threshold, keyed by degrees."""
    concave = _find_concave_points(curve)
    convex = np.flatnonzero(curve.angles >= min(CONVEX_THRESHOLDS))
    peaks = _select_group_maxima(convex, curve.angles, separators=concave)
    landmarks = {}
    for threshold in CONVEX_THRESHOLDS:
        strong_peaks = peaks[curve.angles[peaks] >= threshold]
        depressions = _select_group_maxima(concave, curve.depths, separators=strong_peaks)
        landmarks[threshold] = Landmarks(strong_peaks, depressions)
    return landmarks


def split_into_lobes(ring: Points, concave: Indices) -> list[Points]:
    """Split `ring` at the indices `concave`; each lobe is closed by its chord."""
    if len(concave) < 2:
        return [ring]
    ends = np.append(concave[1:], concave[0] + len(ring))
    return [
        ring.take(np.arange(start, end + 1), axis=0, mode="wrap")
        for start, end in zip(concave, ends, strict=True)
    ]


def compute_lobulation_index(lobes: list[Points]) -> float:
    """Return the range of the lobes' areas over their mean."""
    areas = np.abs([compute_signed_area(lobe) for lobe in lobes])
    return float(np.ptp(areas) / areas.mean())


def _find_concave_points(curve: Curve) -> Indices:
    candidates = np.flatnonzero((curve.angles <= CONCAVE_THRESHOLD) & (curve.depths >= MIN_DEPTH))
    neighbour_depths = curve.depths.take(
        candidates[:, None] + np.arange(-curve.k, curve.k + 1), mode="wrap"
    )
    return candidates[curve.depths[candidates] >= neighbour_depths.max(axis=1)]


def _select_group_maxima(
    candidates: Indices, strength: NDArray[np.float64], separators: Indices
) -> Indices:
    """Return the strongest candidate between each two separators, cyclically along the curve."""
    groups = separators.searchsorted(candidates) % max(len(separators), 1)
    # Later items overwrite earlier ones, which leaves the first of each group's strongest.
    order = (-strength[candidates]).argsort(kind="stable")[::-1]
    maxima = dict(zip(groups[order].tolist(), candidates[order].tolist(), strict=True))
    return np.array(sorted(maxima.values()), np.intp)
