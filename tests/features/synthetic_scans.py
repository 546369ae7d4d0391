"""Synthetic scans with known grey levels."""

import numpy as np

from lobula.geometry.measure import measure
from lobula.geometry.outline import Outline
from lobula.io.image import Image

ANGLES = np.linspace(0, 2 * np.pi, 200, endpoint=False)


def make_oval(x=200, y=150, width=60, depth=40, spikes=0.0):
    radii = 1 + spikes * np.cos(7 * ANGLES)
    return Outline(
        np.column_stack([x + width * radii * np.cos(ANGLES), y + depth * radii * np.sin(ANGLES)])
    )


def make_scan(posterior_offset=0, edge=0.02, inside=30):
    """Return horizontal layers around a dark `make_oval()`, plus `posterior_offset` below it."""
    y, x = np.mgrid[:360, :400] + 0.5
    tissue = 110 + 25 * np.sin(y / 2.3) + np.random.default_rng(0).normal(0, 4, x.shape)
    tissue += posterior_offset * ((abs(x - 200) < 55) & (y > 150))
    outside = 0.5 + 0.5 * np.tanh((np.hypot((x - 200) / 60, (y - 150) / 40) - 1) / edge)
    return (inside + (tissue - inside) * outside).round().astype(np.uint8)


def make_lesion(pixels=None, outline=None):
    return Image.from_array(make_scan() if pixels is None else pixels, "ultrasound"), measure(
        outline or make_oval()
    )
