"""The training images as equal-sized tensors. Needs PyTorch."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage

from lobula.features.crops import FloatImage, Mask
from lobula.training.assist.examples import CANVAS_SIZE, Example
from lobula.training.assist.surrounds import (
    Grey,
    build_tissue_mosaic,
    embed_in_tissue,
    render_screen_text,
)

CLICK_COUNT = 64
_HULL_ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_HULL_DIRECTIONS = np.stack([np.cos(_HULL_ANGLES), np.sin(_HULL_ANGLES)])
_EMBEDDING_SCALES = (0.55, 1.0)
_MIN_CALIPER_CONTRAST = 55


@dataclass(frozen=True)
class ImageBank:
    """Each tensor but `screen_text` has one entry per image. Positions are x, y in pixels."""

    planes: torch.Tensor  # (n, 2, CANVAS_SIZE, CANVAS_SIZE) uint8: grey, mask
    sizes: torch.Tensor  # (n, 2): the width and height of the image in its canvas
    hulls: torch.Tensor  # (n, 32, 2): the mass's extreme points
    clicks: torch.Tensor  # (n, 2, CLICK_COUNT, 2): on other tissue, and in the mass
    is_mammogram: torch.Tensor
    folds: torch.Tensor
    screen_text: torch.Tensor  # (1, 1, rows, columns), from 0 to 1


def build_image_bank(examples: list[Example], seed: int) -> ImageBank:
    """Return `examples`, ultrasound also without calipers, and mammograms also in tissue."""
    rng = np.random.default_rng(seed)
    # One mosaic per fold keeps even a patient's background tissue out of the other folds.
    mammograms = [example for example in examples if example.is_mammogram]
    mosaics = {
        fold: build_tissue_mosaic([item[:2] for item in mammograms if item.fold == fold], rng)
        for fold in sorted({example.fold for example in mammograms})
    }

    def build_entries(example: Example, rng: np.random.Generator) -> list[tuple[NDArray, ...]]:
        if example.is_mammogram:
            mosaic = mosaics[example.fold]
            variants = [_embed_example(example, scale, mosaic, rng) for scale in _EMBEDDING_SCALES]
        else:
            variants = [example._replace(grey=_remove_calipers(example.grey, example.mask))]
        return [_build_entry(variant, rng) for variant in (example, *variants)]

    with ThreadPoolExecutor(torch.get_num_threads()) as executor:
        groups = executor.map(build_entries, examples, rng.spawn(len(examples)))
        columns = zip(*(entry for group in groups for entry in group), strict=True)
    screen_text = torch.tensor(render_screen_text((1024, 1024), 500, rng))[None, None] / 255
    planes, sizes, hulls, clicks, is_mammogram, folds = (
        torch.as_tensor(np.stack(column)) for column in columns
    )
    return ImageBank(planes, sizes, hulls, clicks, is_mammogram, folds, screen_text)


def _build_entry(example: Example, rng: np.random.Generator) -> tuple[NDArray, ...]:
    grey, mask, is_mammogram, fold = example
    planes = np.zeros((2, CANVAS_SIZE, CANVAS_SIZE), np.uint8)
    planes[:, : grey.shape[0], : grey.shape[1]] = grey, mask * np.uint8(255)
    coarse_mask = mask[1::3, 1::3]
    depths = ndimage.distance_transform_edt(coarse_mask)
    distances = ndimage.distance_transform_edt(~coarse_mask)
    clicks = [
        3 * rng.choice(np.argwhere(is_allowed), CLICK_COUNT)[:, ::-1] + 1.5
        for is_allowed in (
            distances >= min(0.5 * depths.max(), 0.8 * distances.max()),
            depths >= 0.2 * depths.max(),
        )
    ]
    border = np.argwhere(mask & ~ndimage.binary_erosion(mask))[:, ::-1] + 0.5
    hull = border[(border @ _HULL_DIRECTIONS).argmax(axis=0)]
    positions = (np.array(values, np.float32) for values in (grey.shape[::-1], hull, clicks))
    return planes, *positions, np.array(is_mammogram), np.array(fold)


def _embed_example(
    example: Example, scale: float, mosaic: FloatImage, rng: np.random.Generator
) -> Example:
    grey, crop_mask, *_ = example.resize(scale)
    canvas, (left, top) = embed_in_tissue(grey, crop_mask, mosaic, CANVAS_SIZE, rng)
    mask = np.zeros(canvas.shape, bool)
    mask[top : top + grey.shape[0], left : left + grey.shape[1]] = crop_mask
    return example._replace(grey=canvas, mask=mask)


def _remove_calipers(grey: Grey, mask: Mask) -> Grey:
    """Inpaint thin bright marks near the margin, which would otherwise reveal its position."""
    is_near_margin = ndimage.maximum_filter(mask, 25) & ~ndimage.minimum_filter(mask, 25)
    is_mark = is_near_margin & (ndimage.white_tophat(grey, 4) > _MIN_CALIPER_CONTRAST)
    weights = (~ndimage.maximum_filter(is_mark, 3)).astype(np.float32) + 1e-3
    background = ndimage.uniform_filter(grey * weights, 7) / ndimage.uniform_filter(weights, 7)
    return np.where(weights > 0.5, grey, background.clip(0, 255)).astype(np.uint8)
