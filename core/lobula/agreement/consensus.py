"""Consensus outlines by majority vote and STAPLE (Warfield, Zou and Wells, 2004)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from lobula.geometry.outline import Outline, Points
from lobula.geometry.raster import Mask, rasterize, trace_mask
from lobula.geometry.rings import compute_perimeter, resample_ring, smooth_ring
from lobula.geometry.validation import repair_outline
from lobula.statistics.bootstrap import FloatArray, divide_or_nan

ConsensusMethod = Literal["majority", "staple"]
CONSENSUS_TITLES: dict[ConsensusMethod, str] = {"majority": "Majority", "staple": "STAPLE"}

# STAPLE depends on the amount of background, so the region is fixed: the outlines' bounding box,
# padded on each side by this fraction of its size.
REGION_MARGIN = 0.1
STAPLE_THRESHOLD = 0.5
# The cell size is a power of two in pixels, so that a traced mask rasterizes exactly.
_MAX_GRID_CELLS = 512
_MAX_SMOOTHED_POINTS = 400
_MAX_ITERATIONS = 500
_RATE_EPSILON = 1e-9


@dataclass(frozen=True)
class StapleResult:
    probability: FloatArray  # that each cell is lesion
    sensitivity: FloatArray  # of each reader
    specificity: FloatArray

    @property
    def mask(self) -> Mask:
        return self.probability >= STAPLE_THRESHOLD


class Votes:
    """Each reader's outline of one lesion, as masks on a common grid: by default, a fine one."""

    def __init__(self, outlines: Sequence[Outline], cell_size: float | None = None) -> None:
        bounds = np.array([outline.bounds for outline in outlines])
        low, high = bounds[:, :2].min(axis=0), bounds[:, 2:].max(axis=0)
        low, high = low - REGION_MARGIN * (high - low), high + REGION_MARGIN * (high - low)
        self.cell_size = cell_size or 2.0 ** np.ceil(
            np.log2(max((high - low).max(), 1) / _MAX_GRID_CELLS)
        )
        self.origin: Points = np.floor(low / self.cell_size) * self.cell_size
        columns, rows = np.ceil((high - self.origin) / self.cell_size).astype(int)
        self.masks = np.stack(
            [
                rasterize(Outline((outline.points - self.origin) / self.cell_size), (rows, columns))
                for outline in outlines
            ]
        )
        self._frame = outlines[0].frame

    @cached_property
    def vote_counts(self) -> NDArray[np.uint16]:
        dtype = np.min_scalar_type(len(self.masks))
        return self.masks.view(np.uint8).sum(axis=0, dtype=dtype).astype(np.uint16)

    @property
    def disagreement(self) -> FloatArray:
        """Disagreement per cell: 0 where all readers agree, 1 where they split evenly."""
        return 1 - np.abs(2 * self.vote_counts / len(self.masks) - 1)

    @property
    def majority(self) -> Mask:
        """The cells inside at least half of the outlines: a tie counts as lesion."""
        return 2 * self.vote_counts >= len(self.masks)

    def compute_leave_one_out_dice(self) -> FloatArray:
        """Return each reader's Dice with the majority vote of the other readers.

        Counting a reader's own vote would bias the Dice upwards.
        """
        vote_threshold = len(self.masks) // 2
        if vote_threshold == 0:
            return np.array([np.nan])
        # Packed into bits, which is several times faster.
        certain, tied = (
            np.packbits(cells)
            for cells in (self.vote_counts > vote_threshold, self.vote_counts == vote_threshold)
        )
        masks = np.packbits(self.masks.reshape(len(self.masks), -1), axis=1)
        intersections, majorities, areas = (
            np.bitwise_count(bits).sum(axis=1)
            for bits in (certain & masks, certain | (tied & ~masks), masks)
        )
        return divide_or_nan(2 * intersections, majorities + areas)

    @cached_property
    def staple(self) -> StapleResult:
        return compute_staple(self.masks)

    def get_consensus_mask(self, method: ConsensusMethod) -> Mask:
        return self.majority if method == "majority" else self.staple.mask

    def trace_outlines(self, mask: Mask) -> list[Outline]:
        """Return the components of a consensus `mask` in image coordinates, largest first."""
        return [
            Outline(part.points * self.cell_size + self.origin, frame=self._frame)
            for part in trace_mask(mask).outlines
        ]

    def trace_smooth_outline(self, mask: Mask) -> Outline | None:
        """Return the largest component of `mask`, smoothed for editing; None if it is empty."""
        if not (parts := self.trace_outlines(mask)):
            return None
        point_count = max(round(compute_perimeter(parts[0].points) / self.cell_size), 16)
        ring = smooth_ring(resample_ring(parts[0].points, point_count), 1.5)
        return repair_outline(
            parts[0].with_points(resample_ring(ring, min(point_count, _MAX_SMOOTHED_POINTS)))
        )


def compute_staple(masks: Mask) -> StapleResult:
    """Run STAPLE on `masks` (readers, rows, columns), with the mean lesion fraction as prior."""
    cells = masks.reshape(len(masks), -1).T
    # Cells with equal votes have equal results, so compute once per distinct vote pattern.
    packed = np.ascontiguousarray(np.packbits(cells, axis=1))
    _, first_indices, pattern_indices, pattern_counts = np.unique(
        packed.view(f"V{packed.shape[1]}")[:, 0], True, True, True
    )
    votes = cells[first_indices].astype(float)
    prior = _clip_rate(np.array(cells.mean()))
    lesion_probability = votes.mean(axis=1)
    for _ in range(_MAX_ITERATIONS):
        inside, outside = (
            lesion_probability * pattern_counts,
            (1 - lesion_probability) * pattern_counts,
        )
        sensitivity = _clip_rate(divide_or_nan(inside @ votes, inside.sum()))
        specificity = _clip_rate(divide_or_nan(outside @ (1 - votes), outside.sum()))
        log_odds = (
            np.log(prior / (1 - prior))
            + votes @ np.log(sensitivity / (1 - specificity))
            + (1 - votes) @ np.log((1 - sensitivity) / specificity)
        )
        previous, lesion_probability = lesion_probability, (1 + np.tanh(log_odds / 2)) / 2
        if np.abs(lesion_probability - previous).max() < 1e-7:
            break
    return StapleResult(
        lesion_probability[pattern_indices].reshape(masks.shape[1:]), sensitivity, specificity
    )


def _clip_rate(rate: FloatArray) -> FloatArray:
    return np.nan_to_num(rate).clip(_RATE_EPSILON, 1 - _RATE_EPSILON)
