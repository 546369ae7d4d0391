"""The optimal beamlet-decorated recursive dyadic partition (BD-RDP) of a square image."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lobula.beamlets.dictionary import Segments, get_dictionary
from lobula.beamlets.transform import (
    Region,
    blur_into_ridge,
    compute_line_integrals,
    split_into_squares,
)


@dataclass(frozen=True)
class Partition:
    """The leaves that tile a region, and the beamlets that some carry, in the region's pixels."""

    squares: NDArray[np.float64]  # (n, 4) of x0, y0, x1, y1
    beamlets: Segments
    objective: float


@dataclass(frozen=True)
class _Scale:
    """For the squares of one side: each one's score as a leaf, and its best beamlet's index."""

    side: int
    scores: NDArray[np.float64]
    beamlets: NDArray[np.intp]


def find_optimal_partition(
    region: Region,
    leaf_penalty: float,
    beamlet_penalty: float = 0.0,
    min_side: int = 1,
    tolerance: float = 0.0,
    max_side: int | None = None,
) -> Partition:
    """Return the partition that maximises the sum of its beamlets' scores minus the penalties.

    A beamlet scores T² / length, where T is its line integral, so splitting a straight line gains
    nothing. A leaf has no beamlet unless its best score exceeds `beamlet_penalty`. `tolerance`, in
    pixels, is for images of thin curves: see `blur_into_ridge`.
    """
    size = len(region)
    if region.shape != (size, size) or size.bit_count() != 1:
        raise ValueError(f"region must be square with a power of two side; got {region.shape}.")
    # Most squares of an outline's image are empty, and need no transform.
    side, count = min_side, size // min_side
    bands = (region != 0).reshape(count, side, size).any(axis=1)
    occupied, scales = bands.reshape(count, count, side).any(axis=2), []
    while side <= (max_side or size):
        scales.append(_find_best_beamlets(region, side, occupied, beamlet_penalty, tolerance))
        side, occupied = 2 * side, _sum_quadrants(occupied)

    # Bottom-up: keep a square unless its four children do better.
    value = scales[0].scores - leaf_penalty
    splits = [np.zeros(value.shape, bool)]
    for scale in scales[1:]:
        children_value = _sum_quadrants(value)
        leaf_value = scale.scores - leaf_penalty
        splits.append(children_value > leaf_value)
        value = np.maximum(children_value, leaf_value)
    return Partition(*_collect_leaves(scales[::-1], splits[::-1]), float(value.sum()))


def _find_best_beamlets(
    region: Region, side: int, occupied: NDArray[np.bool_], beamlet_penalty: float, tolerance: float
) -> _Scale:
    squares = split_into_squares(region, side)[occupied]
    integrals = compute_line_integrals(
        blur_into_ridge(squares, tolerance) if tolerance else squares
    )
    best = (np.square(integrals) * _get_ranking_weights(side)).argmax(axis=1)
    energies = np.square(integrals[np.arange(len(best)), best]) / get_dictionary(side).lengths[best]

    scores, beamlets = np.zeros(occupied.shape), np.zeros(occupied.shape, np.intp)
    scores[occupied] = np.maximum(energies - beamlet_penalty, 0)
    beamlets[occupied] = best
    return _Scale(side, scores, beamlets)


@cache
def _get_ranking_weights(side: int) -> NDArray[np.float32]:
    """Return 1 / length for each beamlet, reduced by up to 0.01% for later ones to break ties.

    On a linear grey ramp a square's diagonals tie, and rounding, which differs between processors,
    would otherwise decide.
    """
    lengths = get_dictionary(side).lengths
    return np.linspace(1, 1 - 1e-4, len(lengths), dtype=np.float32) / lengths


def _sum_quadrants(values: NDArray[Any]) -> NDArray[Any]:
    return values[::2, ::2] + values[::2, 1::2] + values[1::2, ::2] + values[1::2, 1::2]


def _collect_leaves(
    scales: list[_Scale], splits: list[NDArray[np.bool_]]
) -> tuple[NDArray[np.float64], Segments]:
    """Traverse the tree from the root; return the unsplit squares and their beamlets."""
    squares, beamlets = [], []
    reached = np.ones(splits[0].shape, bool)
    for scale, split in zip(scales, splits, strict=True):
        leaves = reached & ~split
        bounds = _get_square_bounds(len(leaves), scale.side)
        squares.append(bounds[leaves])
        decorated = leaves & (scale.scores > 0)
        segments = get_dictionary(scale.side).segments[scale.beamlets[decorated]]
        beamlets.append(segments + bounds[decorated][:, None, :2])
        reached = (reached & split).repeat(2, axis=0).repeat(2, axis=1)
    return np.concatenate(squares), np.concatenate(beamlets)


@cache
def _get_square_bounds(count: int, side: int) -> NDArray[np.float64]:
    """Return x0, y0, x1 and y1 of each square, shape (count, count, 4)."""
    y, x = np.indices((count, count), float) * side
    return np.stack([x, y, x + side, y + side], axis=-1)
