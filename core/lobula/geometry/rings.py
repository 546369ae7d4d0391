"""Operations on closed rings of points, whose last point joins the first, and splines."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lobula.geometry.outline import Points, compute_signed_area

ComplexPoints = NDArray[np.complex128]

_SPLINE_STEPS = 16


def compute_norms(vectors: Points) -> NDArray[np.float64]:
    return np.hypot(vectors[..., 0], vectors[..., 1])


def compute_cross_product(first: Points, second: Points) -> NDArray[np.float64]:
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]


def close_ring(ring: Points) -> Points:
    """Return `ring` with its first point appended."""
    return np.concatenate([ring, ring[:1]])


def view_as_complex(points: Points) -> ComplexPoints:
    """Return x + iy. numpy is several times as fast on one axis as on rows of two."""
    return np.ascontiguousarray(points, np.float64).view(np.complex128)[..., 0]


def view_as_points(values: ComplexPoints) -> Points:
    return np.asarray(values, order="C")[..., None].view(np.float64)


def compute_arc_lengths(path: Points) -> NDArray[np.float64]:
    """Return the arc length from the start of the open `path` to each of its points."""
    values, arc_lengths = view_as_complex(path), np.zeros(max(len(path), 1))
    np.abs(values[1:] - values[:-1]).cumsum(out=arc_lengths[1:])
    return arc_lengths


def compute_perimeter(ring: Points) -> float:
    values = view_as_complex(ring)
    return float(np.abs(values[1:] - values[:-1]).sum() + abs(values[0] - values[-1]))


def interpolate_ring(ring: Points, positions: NDArray[np.float64]) -> Points:
    """Return the points at the arc lengths `positions` from the first point of `ring`."""
    path = close_ring(ring)
    arc_lengths = compute_arc_lengths(path)
    wrapped = positions % arc_lengths[-1]
    return view_as_points(np.interp(wrapped, arc_lengths, view_as_complex(path)))


def resample_ring(ring: Points, point_count: int) -> Points:
    """Return `point_count` evenly spaced points along `ring`, starting at its first point."""
    path = close_ring(ring)
    arc_lengths = compute_arc_lengths(path)
    positions = np.arange(point_count, dtype=np.float64) * (arc_lengths[-1] / point_count)
    return view_as_points(np.interp(positions, arc_lengths, view_as_complex(path)))


def smooth_periodic(values: NDArray[Any], sigma: float) -> ComplexPoints:
    """Smooth a real or complex sequence with a periodic Gaussian; `sigma` is in samples."""
    gain = np.exp(-2 * (np.pi * sigma * np.fft.fftfreq(len(values))) ** 2)
    return np.fft.ifft(np.fft.fft(values) * gain)


def smooth_ring(ring: Points, sigma: float) -> Points:
    return view_as_points(smooth_periodic(view_as_complex(ring), sigma))


def compute_outward_normals(ring: Points) -> Points:
    """Return unit normals of an evenly sampled `ring`, smoothed over 8 samples."""
    smoothed = smooth_ring(ring, 8)
    tangents = np.roll(smoothed, -1, axis=0) - np.roll(smoothed, 1, axis=0)
    normals = tangents[:, ::-1] * (1, -1) / np.maximum(compute_norms(tangents), 1e-9)[:, None]
    return normals * np.sign(compute_signed_area(ring))


def expand_runs(counts: NDArray[np.intp]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """For consecutive runs of length `counts`, return each item's run and its index in it."""
    run = np.repeat(np.arange(len(counts)), counts)
    return run, np.arange(len(run)) - (np.cumsum(counts) - counts)[run]


def subdivide_ring(ring: Points, step: float) -> Points:
    """Return the same polygon with vertices inserted so that no edge is longer than `step`."""
    edges = np.diff(close_ring(ring), axis=0)
    pieces = np.ceil(compute_norms(edges) / step).astype(int)
    edge, piece = expand_runs(pieces)
    return ring[edge] + edges[edge] * (piece / pieces[edge])[:, None]


def project_onto_ring(ring: Points, point: Points) -> tuple[float, float]:
    """Return the distance from `point` to `ring`, and the arc length of the nearest point."""
    offsets = view_as_complex(close_ring(ring)) - complex(*point)
    edges = offsets[1:] - offsets[:-1]
    edge_lengths = np.abs(edges)
    fractions = (-(offsets[:-1] * edges.conj()).real / np.maximum(edge_lengths**2, 1e-18)).clip(
        0, 1
    )
    distances = np.abs(offsets[:-1] + edges * fractions)
    edge = int(distances.argmin())
    position = edge_lengths[:edge].sum() + fractions[edge] * edge_lengths[edge]
    return float(distances[edge]), float(position)


def interpolate_spline(knots: Points, is_closed: bool) -> Points:
    """Return a centripetal Catmull-Rom spline through `knots`; such a spline forms no cusps."""
    knots = knots[np.concatenate([[True], compute_norms(np.diff(knots, axis=0)) > 0])]
    if len(knots) < 3:
        return knots
    if is_closed:
        return interpolate_spline_segments(np.concatenate([knots[-1:], knots, knots[:2]]))
    before, after = 2 * knots[:1] - knots[1], 2 * knots[-1:] - knots[-2]
    return np.concatenate(
        [interpolate_spline_segments(np.concatenate([before, knots, after])), knots[-1:]]
    )


def interpolate_spline_segments(knots: Points) -> Points:
    """Sample the spline from `knots[1]` to just before `knots[-2]`; the ends only set tangents."""
    chords = np.diff(knots, axis=0)
    times = np.sqrt(np.maximum(compute_norms(chords), 1e-9))[:, None]
    velocities = chords / times
    tangents = (velocities[:-1] * times[1:] + velocities[1:] * times[:-1]) / (
        times[:-1] + times[1:]
    )
    t = np.linspace(0, 1, _SPLINE_STEPS, endpoint=False)[:, None, None]
    tangent_terms = t * (1 - t) * ((1 - t) * tangents[:-1] - t * tangents[1:]) * times[1:-1]
    curve = knots[1:-2] + t**2 * (3 - 2 * t) * chords[1:-1] + tangent_terms
    return curve.transpose(1, 0, 2).reshape(-1, 2)
