"""Synthetic lesions in simulated ultrasound, used as example cases. No patient data."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

from lobula.geometry.outline import Outline
from lobula.geometry.raster import rasterize
from lobula.lexicon import SHAPES

ROWS, COLUMNS = 440, 560
MM_PER_PIXEL = 0.07
_VIEW_CROP_PX = 110


@dataclass(frozen=True, eq=False)
class Example:
    name: str
    pixels: NDArray[np.uint8]
    outline: Outline


@dataclass(frozen=True)
class Appearance:
    """Optional features that make a synthetic lesion's border hard to see."""

    # The direction in which the margin fades into the tissue: 0 is right, and 90 is deep.
    indistinct_degrees: float | None = None
    # The change in echo strength behind the lesion; negative for a shadow. None follows the shape.
    posterior_decibels: float | None = None


DEFAULT_APPEARANCE = Appearance()


def generate_synthetic_examples() -> list[Example]:
    """Return one lesion of each shape, irregular first because it exercises the most overlays."""
    return [generate_synthetic_lesion(shape, seed=1) for shape in reversed(SHAPES)]


def generate_synthetic_lesion(
    shape: str, seed: int, appearance: Appearance = DEFAULT_APPEARANCE
) -> Example:
    """Return the example of `shape` (one of `SHAPES`) for `seed`."""
    rng = np.random.default_rng([seed, SHAPES.index(shape)])
    outline = _generate_outline(shape, rng)
    pixels = _draw_synthetic_label(
        _simulate_ultrasound(
            outline, is_infiltrating=shape == "irregular", rng=rng, appearance=appearance
        )
    )
    return Example(f"Synthetic {shape} mass", pixels, outline)


def generate_synthetic_view(shape: str, seed: int, scale: tuple[float, float]) -> Example:
    """Return a view of the lesion for `shape` and `seed`, stretched by `scale` along x and y.

    Each `scale` has its own tissue and speckle, so it can stand for another plane or date.
    """
    points = _generate_outline(shape, np.random.default_rng([seed, SHAPES.index(shape)])).points
    centre = points.mean(axis=0)
    outline = Outline((points - centre) * scale + centre)
    rng = np.random.default_rng([seed, *(round(100 * abs(factor)) for factor in scale)])
    pixels = _simulate_ultrasound(outline, is_infiltrating=shape == "irregular", rng=rng)
    # The scan is narrowed, so that two of them fill a screen side by side.
    pixels = _draw_synthetic_label(pixels[:, _VIEW_CROP_PX:-_VIEW_CROP_PX].copy())
    return Example(f"Synthetic {shape} mass", pixels, Outline(outline.points - (_VIEW_CROP_PX, 0)))


def _generate_outline(shape: str, rng: np.random.Generator) -> Outline:
    angles = np.linspace(0, 2 * np.pi, 240, endpoint=False)
    radius = 1 + 0.012 * np.cos(3 * angles + rng.uniform(0, 6))
    if shape == "lobulated":
        radius *= 0.76 + 0.3 * np.hypot(np.sin(1.5 * angles + rng.uniform(0.4, 1.2)), 0.15)
    if shape == "irregular":
        radius *= 0.8
        for direction in (np.arange(8) + rng.uniform(-0.3, 0.3, 8)) * np.pi / 4:
            angular_distance = np.abs(np.angle(np.exp(1j * (angles - direction))))
            radius += rng.uniform(0.2, 0.55) * np.exp(
                -((angular_distance / rng.uniform(0.1, 0.2)) ** 1.5)
            )
    width, depth = {"round": (62, 60), "oval": (98, 50), "lobulated": (90, 60)}.get(shape, (72, 82))
    ring = radius * (width * np.cos(angles) + 1j * depth * np.sin(angles))
    ring *= rng.uniform(0.85, 1.1) * np.exp(1j * rng.uniform(-0.15, 0.15))
    centre = np.array([COLUMNS / 2, ROWS * 0.42]) + rng.uniform(-20, 20, 2)
    return Outline(np.column_stack([ring.real, ring.imag]) + centre)


def _simulate_ultrasound(
    outline: Outline,
    is_infiltrating: bool,
    rng: np.random.Generator,
    appearance: Appearance = DEFAULT_APPEARANCE,
) -> NDArray[np.uint8]:
    """Simulate echo strength in decibels, add speckle, and map it to logarithmic grey levels."""

    def generate_noise(sigma: tuple[float, float]) -> NDArray[np.float32]:
        field = gaussian_filter(rng.standard_normal((ROWS, COLUMNS), np.float32), sigma)
        return field / field.std()

    depth = np.linspace(0, 1, ROWS)[:, None]
    layers = np.interp(
        depth, [0, 0.04, 0.07, 0.18, 0.3, 0.7, 0.8, 1], [6, 6, -7, -6, 0, -1, -8, -13]
    )
    tissue = layers + 2.6 * generate_noise((2, 18)) + 1.8 * generate_noise((9, 25))
    mask = rasterize(outline, (ROWS, COLUMNS)).astype(np.float32)
    inside = gaussian_filter(mask, 3.5 if is_infiltrating else 1.2)
    if appearance.indistinct_degrees is not None:
        y, x = np.indices(mask.shape) - outline.points.mean(axis=0)[::-1, None, None]
        alignment = np.cos(np.arctan2(y, x) - np.radians(appearance.indistinct_degrees))
        blur_weight = np.clip(1.6 * alignment + 0.5, 0, 1)
        inside = (1 - blur_weight) * inside + blur_weight * gaussian_filter(mask, 26)
    posterior_decibels = appearance.posterior_decibels or (-8 if is_infiltrating else 5)
    lesion = -19 + generate_noise((4, 6)) * (2.2 if is_infiltrating else 0.8)
    traversed_fraction = gaussian_filter(np.cumsum(mask, axis=0), 5) / mask.sum(axis=0).max()
    decibels = tissue * (1 - inside) + lesion * inside + traversed_fraction * posterior_decibels
    if is_infiltrating:
        decibels += 12 * gaussian_filter(mask, 12) * (1 - inside)
    speckle = np.hypot(generate_noise((0.6, 1.6)), generate_noise((0.6, 1.6)))
    decibels += gaussian_filter(14 * np.log10(speckle + 0.1), 0.7)
    return np.clip((decibels + 30) * 4.3, 0, 255).astype(np.uint8)


def _draw_synthetic_label(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    image = Image.fromarray(pixels)
    ImageDraw.Draw(image).text((10, ROWS - 26), "SYNTHETIC", fill=220, font_size=15)
    return np.asarray(image)
