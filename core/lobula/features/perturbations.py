"""Outline perturbations that simulate another reader's outline of the same lesion.

Each takes an outline and a random generator, and returns a simple ring.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from lobula.geometry.outline import Outline, Points
from lobula.geometry.rings import (
    compute_cross_product,
    compute_norms,
    compute_outward_normals,
    compute_perimeter,
    interpolate_ring,
    interpolate_spline,
    resample_ring,
    smooth_ring,
)
from lobula.geometry.validation import repair_outline

SAMPLE_COUNT = 256


def simplify_to_polygon(
    outline: Outline, rng: np.random.Generator, vertex_count: int = 14
) -> Outline:
    """Return a polygon of `vertex_count` vertices, each added at the largest deviation."""
    ring = resample_ring(outline.points, SAMPLE_COUNT)
    ring = np.roll(ring, -rng.integers(SAMPLE_COUNT), axis=0)
    first = int(compute_norms(ring - ring[0]).argmax())
    ring = np.roll(ring, -first, axis=0)
    selected = np.array([0, compute_norms(ring - ring[0]).argmax()])
    while len(selected) < vertex_count:
        edge = np.searchsorted(selected, np.arange(SAMPLE_COUNT), side="right") - 1
        start, end = ring[selected[edge]], ring[np.roll(selected, -1)[edge]]
        deviations = np.abs(compute_cross_product(end - start, ring - start)) / np.maximum(
            compute_norms(end - start), 1e-9
        )
        deviations[selected] = -1
        selected = np.sort(np.append(selected, deviations.argmax()))
    return _replace_and_repair(outline, ring[selected])


def approximate_with_spline(
    outline: Outline, rng: np.random.Generator, knot_count: int = 10
) -> Outline:
    """Return a closed spline through `knot_count` roughly evenly spaced border points."""
    positions = (
        np.arange(knot_count) + rng.random() + rng.uniform(-0.25, 0.25, knot_count)
    ) / knot_count
    knot_points = interpolate_ring(outline.points, positions * compute_perimeter(outline.points))
    return _replace_and_repair(outline, interpolate_spline(knot_points, is_closed=True))


def add_vertex_noise(outline: Outline, rng: np.random.Generator, amplitude: float = 1.2) -> Outline:
    """Add noise with an RMS of `amplitude` px in x and in y, correlated over 4 px."""
    length = compute_perimeter(outline.points)
    count = min(max(round(length), 32), 8192)
    noise = _generate_noise(rng, count, 4 * count / length)
    return _replace_and_repair(outline, resample_ring(outline.points, count) + amplitude * noise)


def round_corners(outline: Outline, rng: np.random.Generator, sigma: float = 5.0) -> Outline:
    """Smooth the outline with a Gaussian of `sigma` samples out of 256."""
    return _replace_and_repair(
        outline, smooth_ring(resample_ring(outline.points, SAMPLE_COUNT), sigma)
    )


def add_radial_offset(
    outline: Outline, rng: np.random.Generator, bias: float | None = None
) -> Outline:
    """Offset the border outwards by `bias` radii, plus smooth noise with an RMS of 0.04 radii."""
    ring = resample_ring(outline.points, SAMPLE_COUNT)
    mean_offset = rng.uniform(-0.06, 0.08) if bias is None else bias
    offsets = mean_offset + 0.04 * _generate_noise(rng, SAMPLE_COUNT, 10)[:, :1]
    radius = math.sqrt(outline.area / math.pi)
    return _replace_and_repair(outline, ring + compute_outward_normals(ring) * offsets * radius)


def _generate_noise(rng: np.random.Generator, count: int, sigma: float) -> NDArray[np.float64]:
    noise = smooth_ring(rng.standard_normal((count, 2)), sigma)
    return noise / np.sqrt((noise**2).mean(axis=0))


def _replace_and_repair(outline: Outline, ring: Points) -> Outline:
    return repair_outline(outline.with_points(ring))


Perturbation = Callable[[Outline, np.random.Generator], Outline]

PERTURBATIONS: dict[str, Perturbation] = {
    "clicks": simplify_to_polygon,
    "shaky": add_vertex_noise,
    "smooth": round_corners,
    "spline": approximate_with_spline,
    "wandering": add_radial_offset,
}
