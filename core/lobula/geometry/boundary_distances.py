"""Distances between the boundaries of outlines, in the unit of a pixel's (width, height)."""

from collections.abc import Sequence
from math import log2
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from lobula.geometry.outline import Outline, OutlineError, Points
from lobula.geometry.regions import FloatArray
from lobula.geometry.rings import (
    ComplexPoints,
    compute_perimeter,
    subdivide_ring,
    view_as_complex,
    view_as_points,
)

Scale = tuple[float, float]
PIXEL_SCALE: Scale = (1.0, 1.0)

# Boundary samples are evenly spaced, so that vertex density does not weight the result.
BOUNDARY_SAMPLE_COUNT = 400
# Subsamples per interval between two samples, used to refine the maximum distance.
_SUBSAMPLE_COUNT = 10
_CLUSTER_SIZE = 128
_MIN_CLUSTERED_BOUNDARIES, _MAX_CLUSTERED_VERTICES = 5, 4000


def compute_hd95(a: Outline, b: Outline, scale: Scale = PIXEL_SCALE) -> float:
    return float(compute_distance_matrices([a, b], scale)[1, 0, 1])


def compute_surface_dice(a: Outline, b: Outline, scale: Scale, tolerance: float) -> float:
    """Return the fraction of both boundaries' length that is within `tolerance` of the other.

    Unlike Dice, it does not fall with the lesion's size for one error in units of `scale`.
    """
    first, second = _Boundary(a.points * scale), _Boundary(b.points * scale)
    matched_length = 0.0
    for source, target in ((first, second), (second, first)):
        samples = source.dense_samples[:, 0]
        distances = target.compute_distances(samples, target.query_nearest_vertices(samples))
        matched_length += source.length * float(np.mean(distances <= tolerance))
    return matched_length / (first.length + second.length)


def compute_distance_matrices(
    outlines: Sequence[Outline], scale: Scale = PIXEL_SCALE
) -> FloatArray:
    """Return the Hausdorff, HD95 and mean distance of each pair, with shape (3, n, n)."""
    boundaries = [_Boundary(outline.points * scale) for outline in outlines]
    dense_samples = np.stack([boundary.dense_samples for boundary in boundaries])
    samples = dense_samples[:, :, 0].ravel()
    perimeters = np.array([boundary.length for boundary in boundaries])
    nearest = _find_nearest_vertices(samples, boundaries)
    # Axes: target, source, sample.
    shape = len(boundaries), len(boundaries), BOUNDARY_SAMPLE_COUNT
    distances = np.reshape(
        [b.compute_distances(samples, row) for b, row in zip(boundaries, nearest, strict=True)],
        shape,
    )
    distances[np.diag_indices(len(boundaries))] = 0
    largest = distances.max(axis=2)
    largest = np.maximum(largest, largest.T)
    steps = perimeters / BOUNDARY_SAMPLE_COUNT
    for target, boundary in enumerate(boundaries):
        # Between two samples, the distance can exceed their mean by half a step.
        bounds = (distances[target] + np.roll(distances[target], -1, axis=1) + steps[:, None]) / 2
        bounds[target] = 0
        sources, indices = np.nonzero(bounds > largest[target, :, None])
        subsamples, vertices = dense_samples[sources, indices], nearest[target].reshape(shape[1:])
        # It also cannot exceed the distance to the first sample's nearest vertex.
        vertex_distances = np.abs(subsamples - boundary.vertices[vertices[sources, indices], None])
        rows, columns = np.nonzero(vertex_distances > largest[target, sources, None])
        points = subsamples[rows, columns]
        refined = boundary.compute_distances(points, boundary.query_nearest_vertices(points))
        np.maximum.at(largest[target], sources[rows], refined)
    # Hazen's 95th percentile of 400 values is the mean of the 380th and the 381st.
    rank = BOUNDARY_SAMPLE_COUNT * 19 // 20
    percentiles = np.sort(distances, axis=2)[..., rank - 1 : rank + 1].mean(axis=2)
    sums = distances.mean(axis=2) * perimeters
    means = (sums + sums.T) / (perimeters[:, None] + perimeters)
    return np.stack([np.maximum(largest, largest.T), np.maximum(percentiles, percentiles.T), means])


class _Boundary:
    """A ring's samples and vertices, as complex numbers."""

    def __init__(self, ring: Points) -> None:
        self.length = compute_perimeter(ring)
        if self.length == 0:
            raise OutlineError("The outline is a single point.")
        vertices = subdivide_ring(ring, self.length / BOUNDARY_SAMPLE_COUNT)
        self._tree = scipy.spatial.KDTree(vertices, 64, compact_nodes=False, balanced_tree=False)
        self.vertices = view_as_complex(vertices)
        path = np.append(self.vertices, self.vertices[0])
        edges = path[1:] - path[:-1]
        # Of the edge from each vertex to the next: its length, and its rotation onto the x axis.
        self._lengths = np.abs(edges)
        self._rotations = np.where(edges, edges.conj(), 1) / np.where(edges, self._lengths, 1)
        positions = np.arange(BOUNDARY_SAMPLE_COUNT * _SUBSAMPLE_COUNT) / _SUBSAMPLE_COUNT
        self.dense_samples: NDArray[Any] = np.interp(
            positions * (self.length / BOUNDARY_SAMPLE_COUNT),
            np.append(0, self._lengths.cumsum()),
            path,
        ).reshape(BOUNDARY_SAMPLE_COUNT, _SUBSAMPLE_COUNT)

    def query_nearest_vertices(self, points: ComplexPoints) -> NDArray[np.intp]:
        nearest: NDArray[np.intp] = self._tree.query(view_as_points(points))[1]
        return nearest

    def compute_distances(self, points: ComplexPoints, nearest: NDArray[np.intp]) -> FloatArray:
        """Return each point's distance to the two edges at its `nearest` vertex."""
        offsets, squares = points - self.vertices[nearest], []
        for indices, sign in ((nearest, 1), (nearest - 1, -1)):
            rotated = offsets * self._rotations[indices]
            along = sign * rotated.real
            overshoot = along - np.minimum(np.maximum(along, 0), self._lengths[indices])
            squares.append(overshoot**2 + rotated.imag**2)
        return np.sqrt(np.minimum(*squares))


def _find_nearest_vertices(points: ComplexPoints, boundaries: list[_Boundary]) -> NDArray[np.intp]:
    """Return the index of each boundary's nearest vertex to each point: (boundaries, points).

    With many boundaries, one matrix product for each cluster of points is faster than the trees.
    """
    vertex_count = max(len(boundary.vertices) for boundary in boundaries)
    if len(boundaries) < _MIN_CLUSTERED_BOUNDARIES or vertex_count > _MAX_CLUSTERED_VERTICES:
        return np.stack([boundary.query_nearest_vertices(points) for boundary in boundaries])
    origin, shape = points.mean(), (len(boundaries), vertex_count)
    # Shorter rings are padded by repeating their vertices.
    vertices = np.concatenate([np.resize(b.vertices - origin, vertex_count) for b in boundaries])
    x, y = vertices.real.astype(np.float32), vertices.imag.astype(np.float32)
    clusters = _split_into_clusters(points)
    members = points[clusters] - origin
    centres = members.mean(axis=1).astype(np.complex64)
    diameters = 2.001 * np.abs(members - centres[:, None]).max(axis=1).astype(np.float32)
    # A point's and a vertex's factors multiply to their squared distance, less a constant.
    point_factors = np.stack([members.real, members.imag, np.ones(members.shape)], -1, dtype="f4")
    vertex_factors = np.column_stack([-2 * x, -2 * y, x * x + y * y])
    nearest = np.empty((len(points), len(boundaries)), np.intp)
    rows = np.arange(len(boundaries))
    row_edges = np.arange(len(boundaries) + 1) * vertex_count
    for cluster, centre, diameter, factors in zip(
        clusters, centres, diameters, point_factors, strict=True
    ):
        # By the triangle inequality, no other vertex can be nearest to a point of the cluster.
        squares = (np.square(x - centre.real) + np.square(y - centre.imag)).reshape(shape)
        limits = np.square(np.sqrt(squares.min(axis=1, keepdims=True)) + diameter)
        candidates = np.flatnonzero(squares <= limits)
        edges = candidates.searchsorted(row_edges)[:, None]
        offsets = np.arange((edges[1:] - edges[:-1]).max())
        candidates = candidates[np.minimum(edges[:-1] + offsets, edges[1:] - 1)]
        products = factors @ vertex_factors.take(candidates.ravel(), axis=0).T
        nearest[cluster] = candidates[rows, products.reshape(-1, *candidates.shape).argmin(axis=2)]
    sizes = [[len(boundary.vertices)] for boundary in boundaries]
    return np.ascontiguousarray((nearest.T - row_edges[:-1, None]) % sizes)


def _split_into_clusters(points: ComplexPoints) -> NDArray[np.intp]:
    """Return the indices of compact clusters of equal size, by median splits. A few may repeat."""
    level_count = max(round(log2(len(points) / _CLUSTER_SIZE)), 0)
    size = -(-len(points) // 2**level_count) * 2**level_count
    clusters = (np.arange(size) % len(points))[None]
    for _ in range(level_count):
        x, y = points.real[clusters], points.imag[clusters]
        is_wide = np.ptp(x, axis=1, keepdims=True) > np.ptp(y, axis=1, keepdims=True)
        order = np.argpartition(np.where(is_wide, x, y), clusters.shape[1] // 2, axis=1)
        clusters = np.take_along_axis(clusters, order, axis=1).reshape(2 * len(clusters), -1)
    return clusters
