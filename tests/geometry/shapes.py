"""Analytic shapes and random lesion-like outlines."""

import numpy as np
from hypothesis import strategies as st

from lobula.geometry.outline import Outline
from lobula.geometry.raster import rasterize, trace_mask

SIZES = [30, 60, 200, 600, 1500]


def place_ring(ring, diameter, angle=0.0):
    """Scale the complex `ring` to a width of `diameter`, rotate it and move it onto an image."""
    ring = ring * diameter / np.ptp(ring.real) * np.exp(1j * angle)
    points = np.column_stack([ring.real, ring.imag])
    return Outline(points - points.min(axis=0) + 10.3)


def make_ellipse(diameter, ratio=2.0, angle=0.0):
    angles = np.linspace(0, 2 * np.pi, 720, endpoint=False)
    return place_ring(ratio * np.cos(angles) + 1j * np.sin(angles), diameter, angle)


def make_star(diameter, points=5, angle=0.3):
    corners = np.arange(2 * points)
    return place_ring(
        np.where(corners % 2, 0.4, 1) * np.exp(1j * np.pi * corners / points), diameter, angle
    )


def make_rectangle(width, height):
    return Outline(np.array([(0, 0), (width, 0), (width, height), (0, height)]) + 10)


def round_trip_mask(outline):
    x1, y1 = outline.bounds[2:]
    return trace_mask(rasterize(outline, (int(y1) + 5, int(x1) + 5))).outlines[0]


def make_blob(seed, diameter=200):
    rng = np.random.default_rng(seed)
    angles = np.linspace(0, 2 * np.pi, 150, endpoint=False)
    harmonics = np.arange(2, 10)[:, None]
    components = (
        rng.uniform(0, 0.3, harmonics.shape)
        / harmonics**0.7
        * np.cos(harmonics * angles + rng.uniform(0, 7, harmonics.shape))
    )
    return place_ring(np.exp(components.sum(axis=0) + 1j * angles), diameter, rng.uniform(0, 7))


blobs = st.builds(make_blob, st.integers(0, 10**6), st.floats(30, 900))
