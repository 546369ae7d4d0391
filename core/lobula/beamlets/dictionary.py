"""The beamlet dictionary: in a dyadic square, the segments between marked points on its border."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array

Segments = NDArray[np.float64]  # (n, 2, 2): two ends of x, y

MAX_MARKS_PER_SIDE = 16


@dataclass(frozen=True)
class BeamletDictionary:
    """The beamlets of one scale, which every square of that side shares."""

    side: int
    segments: Segments  # in pixels from the square's top-left corner
    lengths: NDArray[np.float32]
    # (beamlets, side²): the length of each beamlet within each pixel, pixels in row-major order.
    weights: csc_array


@cache
def get_dictionary(side: int) -> BeamletDictionary:
    """Return the beamlets of a square `side` pixels wide, cached after the first call."""
    segments = _build_segments(side)
    lengths = np.hypot(*(segments[:, 1] - segments[:, 0]).T)
    weights = _compute_pixel_weights(segments, lengths, side)
    return BeamletDictionary(side, segments, lengths.astype(np.float32), weights)


def _build_segments(side: int) -> Segments:
    steps = np.linspace(0, side, min(side, MAX_MARKS_PER_SIDE), endpoint=False)
    near, far = np.zeros_like(steps), np.full_like(steps, side)
    x = np.concatenate([steps, far, side - steps, near])
    y = np.concatenate([near, steps, far, side - steps])
    marks = np.column_stack([x, y])
    first, second = (marks[index] for index in np.triu_indices(len(marks), 1))
    # A segment along the border runs between pixels, and would belong to two squares.
    along_border = ((first == second) & (first % side == 0)).any(axis=1)
    return np.stack([first, second], axis=1)[~along_border]


def _compute_pixel_weights(
    segments: Segments, lengths: NDArray[np.float64], side: int
) -> csc_array:
    """Return the exact length of each segment within each pixel, as a sparse matrix.

    Within one pixel step along its major axis, a segment meets at most two pixels.
    """
    is_steep = np.abs(np.diff(segments, axis=1))[:, 0].argmax(axis=1) == 1
    start, end = np.where(is_steep[:, None, None], segments[..., ::-1], segments).transpose(1, 2, 0)
    steps = np.abs(end[0] - start[0]).astype(np.int32)
    slope = (end[1] - start[1]) / (end[0] - start[0])
    major_start = np.minimum(start[0], end[0])
    minor_start = start[1] + slope * (major_start - start[0]) + np.minimum(slope, 0)

    beamlet = np.repeat(np.arange(len(segments)), steps)
    step = np.arange(len(beamlet)) - (np.cumsum(steps) - steps)[beamlet]
    lowest = minor_start[beamlet] + slope[beamlet] * step
    minor_index = np.floor(lowest + 1e-9)
    rise = np.maximum(np.abs(slope), 1e-9)[beamlet]
    fraction = np.minimum((minor_index + 1 - lowest) / rise, 1)
    fraction[fraction > 1 - 1e-6] = 1

    major_stride = np.where(is_steep, side, 1)[beamlet]
    minor_stride = side + 1 - major_stride
    pixel = (major_start[beamlet] + step) * major_stride + minor_index * minor_stride
    step_length = (lengths / steps)[beamlet]
    values = np.column_stack([fraction * step_length, (1 - fraction) * step_length]).astype(
        np.float32
    )
    pixels = np.column_stack([pixel, pixel + minor_stride * (fraction < 1)]).astype(np.int32)
    row_starts = np.append(0, np.cumsum(2 * steps)).astype(np.int32)
    weights = csr_array((values.ravel(), pixels.ravel(), row_starts), (len(segments), side * side))
    weights.eliminate_zeros()
    return weights.tocsc()  # which SciPy multiplies faster
