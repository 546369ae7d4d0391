"""A positive control: synthetic masses whose shape is known, written as a data set.

    python -m lobula.training.sampat.synthetic OUTPUT_DIRECTORY

If the reconstruction cannot classify these, a failure on real masses says nothing about the paper.
"""

import csv
import sys
from pathlib import Path

import numpy as np
import PIL.Image
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from lobula.geometry.outline import Outline
from lobula.geometry.raster import rasterize
from lobula.lexicon import SHAPES

IMAGE_SIZE = 192
MASSES_PER_SHAPE = 100
_RADIUS_PX = 40
# In grey levels: the mass's contrast, and the standard deviations of texture and pixel noise.
_CONTRAST, _TEXTURE, _NOISE = 60, 8, 6


def generate_outline(shape: str, rng: np.random.Generator) -> Outline:
    """Return a randomly rotated textbook example of `shape`."""
    angles = np.linspace(0, 2 * np.pi, 240, endpoint=False)
    radii = np.ones_like(angles)
    if shape == "lobulated":
        radii += rng.uniform(0.14, 0.22) * np.cos(rng.integers(3, 6) * angles)
    if shape == "irregular":
        for harmonic in range(2, 10):
            radii += rng.uniform(0.04, 0.14) * np.cos(harmonic * angles + rng.uniform(0, 2 * np.pi))
    axis_ratio = rng.uniform(1.4, 1.9) if shape == "oval" else rng.uniform(1.0, 1.1)
    ring = radii * (
        np.sqrt(axis_ratio) * np.cos(angles) + 1j * np.sin(angles) / np.sqrt(axis_ratio)
    )
    ring *= _RADIUS_PX * rng.uniform(0.8, 1.1) * np.exp(1j * rng.uniform(0, 2 * np.pi))
    return Outline(np.column_stack([ring.real, ring.imag]) + IMAGE_SIZE / 2)


def render_mass(mask: NDArray[np.bool_], rng: np.random.Generator) -> NDArray[np.uint8]:
    """Return a bright mass with a blurred margin on a textured, noisy background."""
    texture = gaussian_filter(rng.standard_normal(mask.shape), 4)
    pixels = 90 + _CONTRAST * gaussian_filter(mask.astype(float), 2)
    pixels += _TEXTURE * texture / texture.std() + rng.normal(0, _NOISE, mask.shape)
    return np.clip(pixels, 0, 255).astype(np.uint8)


def write_dataset(output_directory: Path, masses_per_shape: int = MASSES_PER_SHAPE) -> None:
    """Write the images, their masks and `manifest.csv` into a new `output_directory`."""
    output_directory.mkdir(parents=True)
    rng = np.random.default_rng(0)
    with (output_directory / "manifest.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["image", "outline", "modality", "patient", "shape"])
        for index, shape in enumerate(SHAPES * masses_per_shape):
            name = f"synthetic-{index:03}"
            mask = rasterize(generate_outline(shape, rng), (IMAGE_SIZE, IMAGE_SIZE))
            PIL.Image.fromarray(render_mass(mask, rng)).save(output_directory / f"{name}.png")
            PIL.Image.fromarray(mask).save(output_directory / f"{name}-mask.png")
            writer.writerow([f"{name}.png", f"{name}-mask.png", "mammography", name, shape])


if __name__ == "__main__":
    write_dataset(Path(sys.argv[1]))
