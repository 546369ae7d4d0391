"""A synthetic mass on a mammogram."""

import numpy as np
from scipy import ndimage

from lobula.geometry.outline import Outline

ANGLES = np.linspace(0, 2 * np.pi, 180, endpoint=False)


def make_mass(size=400, radius=60, is_spiculated=False, seed=0):
    """Return grey values from 0 to 1, with a bright mass at the centre, and the mass's outline."""
    rng = np.random.default_rng(seed)
    texture = sum(
        sigma**1.3 * ndimage.gaussian_filter(rng.standard_normal((size, size)), sigma)
        for sigma in (1, 2, 4, 8)
    )
    y, x = np.mgrid[:size, :size] + 0.5 - size / 2
    distance = np.hypot(x, 1.15 * y) / radius
    density = np.sqrt(np.clip(1 - distance**4, 0, 1))
    if is_spiculated:
        rays = ndimage.gaussian_filter1d(rng.standard_normal(len(ANGLES)), 1, mode="wrap")
        rays = np.interp(np.arctan2(y, x), ANGLES, rays, period=2 * np.pi)
        density = 1 / (1 + (distance / (0.8 + 0.25 * rays).clip(0.3)) ** 4)
    values = 0.35 + 0.035 * texture + 0.3 * ndimage.gaussian_filter(density, 1)
    points = size / 2 + radius * np.column_stack([np.cos(ANGLES), np.sin(ANGLES) / 1.15])
    return values.clip(0, 1), Outline(points)
