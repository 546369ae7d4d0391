"""Simulated readers who agree where a border is sharp, and differ where the image hides it."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter, map_coordinates

from lobula.features import perturbations
from lobula.geometry.outline import Outline, Points
from lobula.geometry.rings import compute_outward_normals, resample_ring, smooth_periodic
from lobula.geometry.validation import repair_outline
from lobula.io.image import Image

FloatArray = NDArray[np.float64]

_SAMPLE_COUNT = 256
# Lengths are in radii of the circle that has the lesion's area.
_PROBE_DISTANCE = 0.12
_SHARP_BORDER_OFFSET = 0.015
_HIDDEN_BORDER_OFFSET = 0.22
# A border is fully visible if its step reaches this fraction of the lesion's strongest steps.
_VISIBLE_STEP_FRACTION = 0.7


class SimulatedReader(NamedTuple):
    style: str
    perturbation: perturbations.Perturbation
    generosity: float  # from -1, who leaves doubtful tissue out, to 1, who includes it


SIMULATED_READERS = (
    SimulatedReader("careful", partial(perturbations.round_corners, sigma=1), 0.0),
    SimulatedReader("clicks", perturbations.simplify_to_polygon, -0.5),
    SimulatedReader("generous", partial(perturbations.round_corners, sigma=2), 1.0),
    SimulatedReader("shaky", perturbations.add_vertex_noise, 0.5),
    SimulatedReader("sweeping", partial(perturbations.round_corners, sigma=6), -0.9),
)


def measure_border_ambiguity(image: Image, ring: Points, radius: float) -> FloatArray:
    """Return, for each point of `ring`, 0 at a sharp step in grey level and 1 at no step."""
    probes = compute_outward_normals(ring) * _PROBE_DISTANCE * radius
    grey = gaussian_filter(image.grey.astype(np.float32), max(1.0, 0.04 * radius))
    outside, inside = (
        map_coordinates(grey, (points - 0.5).T[::-1], order=1, mode="nearest")
        for points in (ring + probes, ring - probes)
    )
    steps = np.abs(smooth_periodic(outside - inside, 7))
    visible_step = max(_VISIBLE_STEP_FRACTION * float(np.quantile(steps, 0.85)), 1.0)
    return np.clip(1 - steps / visible_step, 0, 1)


def simulate_outline(
    reader: SimulatedReader, image: Image, reference: Outline, rng: np.random.Generator
) -> Outline:
    """Return `reference` as `reader` would trace it on `image`."""
    ring, radius = (
        resample_ring(reference.points, _SAMPLE_COUNT),
        math.sqrt(reference.area / math.pi),
    )
    noise = smooth_periodic(rng.standard_normal(_SAMPLE_COUNT), 12).real
    amplitudes = _SHARP_BORDER_OFFSET + _HIDDEN_BORDER_OFFSET * measure_border_ambiguity(
        image, ring, radius
    )
    offsets = radius * amplitudes * (reader.generosity + 0.35 * noise / noise.std())
    displaced_ring = ring + compute_outward_normals(ring) * offsets[:, None]
    return reader.perturbation(repair_outline(reference.with_points(displaced_ring)), rng)
