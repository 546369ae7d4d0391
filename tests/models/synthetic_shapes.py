"""Synthetic outlines whose shape is known by construction. Each spans about -1 to 1."""

import numpy as np

from lobula.geometry.outline import Outline
from lobula.geometry.raster import rasterize, trace_mask

ANGLES = np.linspace(0, 2 * np.pi, 360, endpoint=False)


def make_ellipse(ratio=1.0):
    return np.cos(ANGLES) + 1j * np.sin(ANGLES) / ratio


def make_lobed_ring(lobe_count, depth, ratio=1.5, phase=0.0):
    return make_ellipse(ratio) * (1 + depth * np.cos(lobe_count * ANGLES + phase))


def make_equiangular_lobed_ring(lobe_count, depth, ratio=1.5, phase=0.0):
    """Return lobes at equal angles about the centre, which on an ellipse have unequal lengths."""
    radii = 1 / np.hypot(np.cos(ANGLES), ratio * np.sin(ANGLES))
    return radii * (1 + depth * np.cos(lobe_count * ANGLES + phase)) * np.exp(1j * ANGLES)


def make_scalloped_ring(lobe_count, depth, ratio=1.5, phase=0.0):
    """Return round lobes that meet in sharp notches."""
    return make_ellipse(ratio) * (
        1 - depth + 2 * depth * np.abs(np.cos((lobe_count * ANGLES + phase) / 2))
    )


def make_star(points, inner):
    corners = np.arange(2 * points)
    return np.where(corners % 2, inner, 1) * np.exp(1j * np.pi * corners / points)


def place_ring(ring, diameter=200, angle=0.0, as_mask=False):
    ring = ring * np.exp(1j * angle) * diameter / 2 + 0.7 * diameter * (1 + 1j)
    outline = Outline(np.column_stack([ring.real, ring.imag]))
    if as_mask:
        return trace_mask(rasterize(outline, (round(1.4 * diameter),) * 2)).outlines[0]
    return outline
