"""Conversion between outlines and masks. A pixel is inside an outline when its centre is."""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

from lobula.geometry.outline import MAX_POINTS, Outline, OutlineError, Points, compute_signed_area
from lobula.geometry.rings import close_ring, expand_runs

Mask = NDArray[np.bool_]

# East, south, west, north: each is a right turn from the one before, on screen.
_HEADINGS = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])
# By a corner's pattern of pixels: whether a boundary leaves it along each heading.
_NW, _NE, _SW, _SE = np.arange(16) & np.array([[1], [2], [4], [8]]) > 0
_OUTGOING_EDGES = np.stack([_SE & ~_NE, _SW & ~_SE, _NW & ~_SW, _NE & ~_NW], axis=-1)
# Where two pixels meet only at a corner, the ring passes this far to each side of it.
_PINCH_GAP_PX = 0.01


@dataclass(frozen=True)
class MaskTrace:
    outlines: list[Outline]  # one for each separate part, largest first
    filled_hole_count: int


def rasterize(outline: Outline, shape: tuple[int, int]) -> Mask:
    """Return the mask of `outline` on an image of `shape` (rows, columns)."""
    mask = np.zeros(shape, bool)
    path = close_ring(outline.points) - 0.5
    (x0, y0), (x1, y1) = path[:-1].T, path[1:].T
    first, last = (np.clip(np.ceil(y), 0, shape[0]).astype(int) for y in np.sort([y0, y1], axis=0))
    edge, step = expand_runs(last - first)
    if len(edge) == 0:
        return mask
    rows = first[edge] + step
    crossings = x0[edge] + (rows - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]
    columns = np.clip(np.ceil(crossings), 0, shape[1]).astype(int)
    top, bottom, left, right = rows.min(), rows.max() + 1, columns.min(), columns.max()
    # Each row has an even number of crossings, so runs alternate between outside and inside.
    width = right - left
    ends = np.sort(np.append((rows - top) * width + columns - left, (0, (bottom - top) * width)))
    is_inside = np.arange(len(ends) - 1) % 2 == 1
    runs = np.repeat(is_inside, ends[1:] - ends[:-1])
    mask[top:bottom, left:right] = runs.reshape(bottom - top, width)
    return mask


def trace_mask(mask: Mask) -> MaskTrace:
    """Trace `mask` along pixel edges, so that the outlines rasterize to the same pixels.

    Components are 8-connected. Holes are filled, including any islands inside them.
    """
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    if len(rows) == 0:
        return MaskTrace([], 0)
    crop = mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].astype(bool)
    rings = _trace_boundary_rings(crop)
    hole_count = sum(compute_signed_area(ring) < 0 for ring in rings)
    if hole_count:
        rings = _trace_boundary_rings(scipy.ndimage.binary_fill_holes(crop))
    outlines = [Outline(ring + np.array([columns[0], rows[0]])) for ring in rings]
    return MaskTrace(sorted(outlines, key=lambda outline: -outline.area), hole_count)


def _trace_boundary_rings(mask: Mask) -> list[Points]:
    """Trace every boundary with the interior on the right, so that holes have negative area."""
    padded = np.zeros((mask.shape[0] + 2, mask.shape[1] + 2), np.uint8)
    padded[1:-1, 1:-1] = mask
    # The four pixels around each corner, as bits: north-west, north-east, south-west, south-east.
    pairs = padded[:, :-1] + 2 * padded[:, 1:]
    patterns = (pairs[:-1] + 4 * pairs[1:]).ravel()
    is_on_border = (patterns != 0) & (patterns != 15)
    if np.count_nonzero(is_on_border) > 4 * MAX_POINTS:
        raise OutlineError("The mask is too ragged to trace: it looks like a picture or noise.")
    border = np.flatnonzero(is_on_border)
    border_indices, heading = np.nonzero(_OUTGOING_EDGES[patterns[border]])
    starts, width = border[border_indices], pairs.shape[1]
    ends = starts + (_HEADINGS @ (1, width))[heading]
    exits = _OUTGOING_EDGES[patterns[ends]]
    is_pinch = exits[:, 0] & exits[:, 2] | exits[:, 1] & exits[:, 3]
    # Turning left at a pinch keeps the two touching pixels in one ring.
    next_heading = np.where(is_pinch, (heading - 1) % 4, exits.argmax(axis=1))
    successors = np.searchsorted(4 * starts + heading, 4 * ends + next_heading).tolist()
    turns = _HEADINGS[next_heading] - _HEADINGS[heading]
    corners = (
        np.column_stack(divmod(ends, width)[::-1]) + turns * (is_pinch * _PINCH_GAP_PX)[:, None]
    )
    is_corner = next_heading != heading

    rings = []
    for start, successor in enumerate(successors):
        if successor < 0:
            continue
        walk, step = [], start
        while successors[step] >= 0:
            walk.append(step)
            successors[step], step = -1, successors[step]
        steps = np.array(walk)
        rings.append(corners[steps[is_corner[steps]]])
    return rings
