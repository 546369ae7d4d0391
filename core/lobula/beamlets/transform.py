"""The beamlet transform: the line integral of an image along every beamlet."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from lobula.beamlets.dictionary import get_dictionary

Region = NDArray[np.float32]  # square, a power of two wide; constant within each pixel


def compute_beamlet_transform(region: Region, side: int) -> NDArray[np.float32]:
    """Return the line integrals at one scale, indexed (square row, square column, beamlet)."""
    squares = split_into_squares(region, side)
    return compute_line_integrals(squares.reshape(-1, side, side)).reshape(*squares.shape[:2], -1)


def split_into_squares(region: Region, side: int) -> NDArray[np.float32]:
    """Return a view of `region` indexed (square row, square column, row, column)."""
    count = len(region) // side
    return region.reshape(count, side, count, side).swapaxes(1, 2)


def compute_line_integrals(squares: NDArray[np.float32]) -> NDArray[np.float32]:
    """Integrate `squares` (square, row, column) along each beamlet, giving (square, beamlet)."""
    count, side, _ = squares.shape
    return np.ascontiguousarray(
        (get_dictionary(side).weights @ squares.reshape(count, side**2).T).T
    )


def blur_into_ridge(squares: NDArray[np.float32], tolerance: float) -> NDArray[np.float32]:
    """Blur a thin curve into a Gaussian ridge of height 1, separately within each square.

    A beamlet's score then depends on its distance from the curve, and no part of the curve counts
    in two squares. `tolerance` is the Gaussian's sigma in pixels.
    """
    kernel = _get_ridge_kernel(squares.shape[1], tolerance)
    return kernel @ squares @ kernel


@cache
def _get_ridge_kernel(side: int, tolerance: float) -> NDArray[np.float32]:
    offsets = np.subtract.outer(np.arange(side), np.arange(side)) / tolerance
    # Truncated, because the subnormal numbers in the far tail are very slow to multiply.
    gaussian = np.exp(-0.5 * offsets**2) * (np.abs(offsets) <= 4)
    return (gaussian / np.sqrt(tolerance * np.sqrt(2 * np.pi))).astype(np.float32)
