"""Synthetic surroundings for real masses: a scanner's screen, and tissue around a tight crop."""

import string
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from PIL import Image as PILImage
from PIL import ImageDraw, ImageFont
from scipy import ndimage

from lobula.features.crops import FloatImage, Mask

Grey = NDArray[np.uint8]

_MOSAIC_SIZE = 1024
_MOSAIC_TILE_COUNT = 900
_MIN_TILE_RADIUS = 14
_CHARACTERS = list(string.ascii_letters + string.digits * 3 + "  +:./-")


def render_screen_text(shape: tuple[int, int], line_count: int, rng: np.random.Generator) -> Grey:
    """Return random text, caliper marks and grey bars on black, with `shape` (rows, columns)."""
    screen = PILImage.new("L", shape[::-1])
    draw = ImageDraw.Draw(screen)
    fonts = [ImageFont.load_default(size) for size in (10, 13, 16, 20)]
    for index in range(line_count):
        x, y = rng.uniform(0, shape[::-1]).tolist()
        level = int(rng.integers(120, 256))
        if index % 12 == 0:
            draw.rectangle((x, y, x + rng.uniform(1, 14), y + rng.uniform(5, 120)), level // 2)
        else:
            text = "+" if index % 3 == 0 else "".join(rng.choice(_CHARACTERS, rng.integers(2, 14)))
            draw.text((x, y), text, level, fonts[rng.integers(len(fonts))])
    return np.asarray(screen)


def build_tissue_mosaic(crops: Iterable[tuple[Grey, Mask]], rng: np.random.Generator) -> FloatImage:
    """Blend each crop's largest mass-free square into a texture of about unit variance."""
    tiles = []
    for grey, mask in crops:
        is_tissue = np.pad(~mask & (grey > 10), 1)
        radii = ndimage.distance_transform_cdt(is_tissue)[1:-1, 1:-1]
        row, column = divmod(int(radii.argmax()), radii.shape[1])
        radius = radii[row, column] - 1
        if radius >= _MIN_TILE_RADIUS:
            tile = grey[row - radius : row + radius, column - radius : column + radius]
            tiles.append(((tile - tile.mean()) / (tile.std() + 1)).astype(np.float32))
    total, squared_weights = np.zeros((2, _MOSAIC_SIZE, _MOSAIC_SIZE), np.float32)
    for _ in range(_MOSAIC_TILE_COUNT):
        tile = np.rot90(tiles[rng.integers(len(tiles))], int(rng.integers(4)))
        size = round(len(tile) * rng.uniform(1, 2.2))
        weights = np.outer(*[np.hanning(size + 2)[1:-1]] * 2)
        region = np.ix_(*(rng.integers(_MOSAIC_SIZE, size=(2, 1)) + np.arange(size)) % _MOSAIC_SIZE)
        total[region] += weights * np.asarray(PILImage.fromarray(tile).resize((size, size)))
        squared_weights[region] += weights**2
    return total / np.sqrt(squared_weights + 1e-3)


def embed_in_tissue(
    grey: Grey, mask: Mask, mosaic: FloatImage, size: int, rng: np.random.Generator
) -> tuple[Grey, tuple[int, int]]:
    """Blend a tight mammogram crop into `mosaic`, so that its border does not reveal the extent.

    Returns the `size` x `size` image, and the (x, y) of the crop's top-left corner in it.
    """
    rows, columns = grey.shape
    top, left = (round((size - length) * rng.uniform(0.25, 0.75)) for length in grey.shape)
    margins = ((top, size - rows - top), (left, size - columns - left))
    mass_distances = ndimage.distance_transform_edt(~mask)
    row_depths, column_depths = (np.minimum(np.arange(n), np.arange(n)[::-1]) for n in grey.shape)
    border_distances = np.minimum.outer(row_depths, column_depths)
    feather = np.minimum(border_distances + mass_distances, 0.15 * max(grey.shape))
    opacity = np.pad(
        np.maximum(border_distances / np.maximum(feather, 1), mask).clip(0, 1), margins
    )

    # The level of the crop's background continues across its border, then tends to its mean.
    weights = ~mask + 0.02
    sigma = max(grey.shape) / 14
    local_level = ndimage.gaussian_filter(grey * weights, sigma) / ndimage.gaussian_filter(
        weights, sigma
    )
    mean_level = np.average(grey, weights=weights)
    deviation = np.sqrt(np.average((grey - mean_level) ** 2, weights=weights))
    decay = np.pad(np.ones(grey.shape), margins, "linear_ramp") ** 4
    level = mean_level + decay * (np.pad(local_level, margins, "edge") - mean_level)

    texture_size = min(_MOSAIC_SIZE, size * 130 / max(grey.shape) * rng.uniform(0.7, 1.4))
    x, y = rng.uniform(0, _MOSAIC_SIZE - texture_size, 2).tolist()
    texture = PILImage.fromarray(mosaic).resize(
        (size, size), box=(x, y, x + texture_size, y + texture_size)
    )
    amplitude = deviation * rng.uniform(0.5, 1.1) * (1 - 0.4 * decay) * np.sqrt(1 - opacity**2)
    blended = opacity * np.pad(grey, margins) + (1 - opacity) * level + amplitude * texture
    return blended.clip(0, 255).round().astype(np.uint8), (left, top)
