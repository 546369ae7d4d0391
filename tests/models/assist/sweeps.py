"""A synthetic sweep through an ellipsoidal mass, with new tissue and speckle on every frame."""

from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter

from lobula.geometry.outline import Outline
from lobula.geometry.raster import rasterize
from tests.io.factories import make_dicom, save_dicom

FRAME_COUNT, LARGEST_FRAME, SHAPE = 13, 6, (240, 300)
_ANGLES = np.linspace(0, 2 * np.pi, 120, endpoint=False)


def get_section(frame):
    """Return the mass's outline on `frame`, or None if the frame misses it."""
    squared_scale = 1 - ((frame - LARGEST_FRAME) / 3.6) ** 2
    if squared_scale <= 0:
        return None
    ring = np.column_stack([55 * np.cos(_ANGLES), 34 * np.sin(_ANGLES)]) * squared_scale**0.5
    return Outline(ring + np.array([120 + 4 * frame, 100]), frame=frame)


@cache
def generate_frames(seed=0):
    rng = np.random.default_rng(seed)

    def generate_noise(*sigma):
        noise = gaussian_filter(rng.standard_normal(SHAPE), sigma)
        return noise / noise.std()

    frames = []
    for frame in range(FRAME_COUNT):
        grey = 125 + 13 * generate_noise(1.5, 12) + 7 * generate_noise(7, 20)
        if section := get_section(frame):
            grey += gaussian_filter(rasterize(section, SHAPE) * 1.0, 1.5) * (45 - grey)
        frames.append(grey + 12 * generate_noise(0.7, 1.5))
    return np.clip(frames, 0, 255).astype(np.uint8)


def save_sweep(path, seed=0):
    return save_dicom(path, make_dicom(generate_frames(seed), BodyPartExamined="BREAST"))


def save_nested_masses(path):
    """Save one frame whose mass has a darker core, so that its extent is ambiguous."""
    pixels, (y, x) = generate_frames()[LARGEST_FRAME], np.ogrid[: SHAPE[0], : SHAPE[1]]
    pixels = np.where(np.hypot((x - 144) / 1.5, y - 100) < 16, pixels * 0.1, pixels * 0.7 + 35)
    return save_dicom(path, make_dicom(pixels.astype(np.uint8), BodyPartExamined="BREAST"))
