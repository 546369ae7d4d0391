"""The intersection areas of many simple rings at once, from the crossings of their edges.

By Green's theorem, the area is the shoelace integral along the parts of each ring that lie inside
the other, and those parts begin and end at crossings. No intersection polygon is built.
"""

from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import NDArray

from lobula.geometry.outline import Points
from lobula.geometry.rings import compute_cross_product, expand_runs

# Each ring is shifted by a different multiple of this fraction of their size, so that shared edges
# and vertices, as between traced masks, become ordinary crossings.
_SHIFT = 1e-10 * np.array([1, np.e / np.pi])
_RELATIVE_TOLERANCE = 1e-6
_MAX_EDGE_PAIRS = 4_000_000


def intersect_simple_rings(rings: Sequence[Points]) -> NDArray[np.float64] | None:
    """Return the pairwise intersection areas, with each ring's area on the diagonal.

    The result is None if the rings have too many edges for this method.
    """
    all_points = np.concatenate(rings)
    origin, shift = all_points.mean(axis=0), _SHIFT * np.ptp(all_points)
    polygons = shapely.orient_polygons(
        [shapely.polygons(ring - origin + index * shift) for index, ring in enumerate(rings)]
    )
    points, ring_indices = shapely.get_coordinates(polygons, return_index=True)
    is_edge = ring_indices[:-1] == ring_indices[1:]
    starts, ends, owners = points[:-1][is_edge], points[1:][is_edge], ring_indices[1:][is_edge]
    if (edge_pairs := _find_overlapping_edges(starts, ends)) is None:
        return None
    a, b = edge_pairs[:, owners[edge_pairs[0]] != owners[edge_pairs[1]]]
    a_start, a_end, b_start, b_end = starts[a], ends[a], starts[b], ends[b]
    # Positive on the inner side of the other edge.
    before, after = (compute_cross_product(b_end - b_start, p - b_start) for p in (a_start, a_end))
    b_sides = [compute_cross_product(a_end - a_start, p - a_start) > 0 for p in (b_start, b_end)]
    is_crossing = ((before > 0) != (after > 0)) & (b_sides[0] != b_sides[1])
    a, b, before, after = (values[is_crossing] for values in (a, b, before, after))
    crossings = starts[a] + (before / (before - after))[:, None] * (ends[a] - starts[a])

    terms = compute_cross_product(starts, ends) / 2
    areas, first_edges = np.bincount(owners, terms), owners.searchsorted(range(len(rings)))
    integrals = terms.cumsum() - terms
    integrals -= integrals[first_edges][owners]
    along_a, along_b = (
        integrals[edges] + compute_cross_product(starts[edges], crossings) / 2 for edges in (a, b)
    )
    # A ring that starts inside the other also ends there, with its whole integral.
    sums = shapely.contains_xy(polygons, *starts[first_edges].T[..., None]) * areas[:, None]
    np.add.at(sums, (owners[a], owners[b]), np.where(before > 0, 1, -1) * (along_a - along_b))
    intersections, limits = sums + sums.T, np.minimum.outer(areas, areas)
    np.fill_diagonal(intersections, areas)
    # Remove the shift's trace from rings that are equal, nested or only touch.
    intersections[intersections < _RELATIVE_TOLERANCE * limits] = 0
    return np.where(intersections > (1 - _RELATIVE_TOLERANCE) * limits, limits, intersections)


def _find_overlapping_edges(starts: Points, ends: Points) -> NDArray[np.intp] | None:
    """Return the (2, n) indices of edges whose bounding boxes overlap, by a sweep along x."""
    order = np.argsort(np.minimum(starts[:, 0], ends[:, 0]))
    (left, top), (right, bottom) = (
        np.ascontiguousarray(bound(starts, ends)[order].T) for bound in (np.minimum, np.maximum)
    )
    counts = left.searchsorted(right, "right") - np.arange(1, len(order) + 1)
    if counts.sum() > _MAX_EDGE_PAIRS:
        return None
    first, steps = expand_runs(counts)
    second = first + 1 + steps
    overlapping = np.flatnonzero((top[first] <= bottom[second]) & (top[second] <= bottom[first]))
    return order[np.stack([first[overlapping], second[overlapping]])]
