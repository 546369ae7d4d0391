"""Control-point editing: a subset of an outline's vertices serve as handles for the rest."""

from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from lobula.geometry.editing import compute_falloff, simplify_dense_outline
from lobula.geometry.outline import Outline, OutlineError, Points
from lobula.geometry.rings import (
    close_ring,
    compute_arc_lengths,
    interpolate_ring,
    interpolate_spline_segments,
    project_onto_ring,
)

# An outline with no more vertices than this is a plain polygon: each one is a handle.
_MAX_POLYGON_VERTICES = 48


@dataclass(frozen=True, eq=False)
class Handles:
    outline: Outline
    vertices: NDArray[np.intp]  # increasing

    @property
    def points(self) -> Points:
        return self.outline.points[self.vertices]


def select_handles(outline: Outline) -> Handles:
    """Select the vertices that define the shape as handles, preserving the detail between them."""
    outline = simplify_dense_outline(outline)
    ring = outline.points
    if len(ring) <= _MAX_POLYGON_VERTICES:
        return Handles(outline, np.arange(len(ring)))
    # `simplify` preserves the z coordinate, which here holds each vertex's index.
    indexed_line = shapely.linestrings(close_ring(np.column_stack([ring, np.arange(len(ring))])))
    tolerance = max(0.012 * np.ptp(ring, axis=0).max(), 1.0)
    indices = shapely.get_coordinates(indexed_line.simplify(tolerance), include_z=True)[:, 2]
    return Handles(outline, np.unique(indices.astype(np.intp)))


def move_handle(handles: Handles, handle_index: int, target: Points) -> Handles:
    """Move a handle to `target`; the displacement falls to zero at the neighbouring handles."""
    ring = handles.outline.points
    arc_lengths = compute_arc_lengths(close_ring(ring))
    vertex = handles.vertices[handle_index]
    before, after = handles.vertices.take([handle_index - 1, handle_index + 1], mode="wrap")
    ahead = (arc_lengths[:-1] - arc_lengths[vertex]) % arc_lengths[-1]
    behind = (arc_lengths[vertex] - arc_lengths[:-1]) % arc_lengths[-1]
    fraction = np.minimum(ahead / max(ahead[after], 1e-9), behind / max(behind[before], 1e-9))
    moved = ring + compute_falloff(fraction)[:, None] * (target - ring[vertex])
    return Handles(handles.outline.with_points(moved), handles.vertices)


def add_handle(handles: Handles, point: Points) -> tuple[Handles, int]:
    """Add a handle on the border nearest `point`, keeping the shape; also return its index."""
    ring = handles.outline.points
    _, position = project_onto_ring(ring, point)
    vertex = int(np.searchsorted(compute_arc_lengths(ring), position, side="right"))
    extended_ring = np.insert(ring, vertex, interpolate_ring(ring, np.array([position])), axis=0)
    handle_index = int(np.searchsorted(handles.vertices, vertex))
    vertices = np.insert(handles.vertices + (handles.vertices >= vertex), handle_index, vertex)
    outline = handles.outline.with_points(extended_ring)
    if len(outline.points) == len(ring):  # the new point coincides with the first vertex
        return handles, 0
    return Handles(outline, vertices), handle_index


def delete_handle(handles: Handles, handle_index: int) -> Handles:
    """Delete a handle, joining its neighbours by a line in a plain polygon, else by a spline."""
    ring, handle_count = handles.outline.points, len(handles.vertices)
    if handle_count <= 3:
        raise OutlineError("An outline needs at least three points.")
    if handle_count == len(ring):
        shorter = handles.outline.with_points(np.delete(ring, handle_index, axis=0))
        return Handles(shorter, np.arange(len(shorter.points)))
    others = np.roll(handles.vertices, -handle_index)[1:]
    vertices = (others - others[0]) % len(ring)
    remaining_ring = np.roll(ring, -others[0], axis=0)[: vertices[-1]]
    bridge = interpolate_spline_segments(ring[others[[-2, -1, 0, 1]]])
    return Handles(handles.outline.with_points(np.concatenate([remaining_ring, bridge])), vertices)
