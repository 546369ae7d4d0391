"""A small ResNet, trained on film, that reads the same crop as the encoder.

It names shapes on film better than heads on the frozen encoder do, and its errors differ from
theirs.
"""

import numpy as np
from scipy import ndimage

from lobula.features.crops import FloatImage, Mask, crop_box, scale_box, standardise_crops
from lobula.lexicon import SHAPES
from lobula.models.encoder import CROP_SIZE, TOKEN_STRIDE, Float32Array
from lobula.models.layers import Network

INPUT_SIZE = 64
# The network's first outputs. The others are auxiliary training targets.
FILM_OUTPUT_NAMES = (*(f"resnet:{shape}" for shape in SHAPES), "resnet:malignancy")
_ZOOMS = (1.0, 0.92, 0.84, 0.76)  # Each view is also rotated by another quarter turn.
_GRID_SIZE = CROP_SIZE // TOKEN_STRIDE


def compute_film_maps(network: Network, crop: FloatImage, is_valid: Mask) -> Float32Array:
    """Return (rows, columns, outputs) on the encoder's grid. The cells sum to the mean output."""
    planes = np.rint([crop, 255 * is_valid]).astype(np.uint8)
    views = []
    for quarter_turns, zoom in enumerate(_ZOOMS):
        bounds = scale_box((0, 0, CROP_SIZE, CROP_SIZE), zoom)
        grey, coverage = (crop_box(plane, bounds, INPUT_SIZE)[0] for plane in planes)
        views.append(np.rot90(build_film_input(grey, coverage > 127), quarter_turns))
    *backbone, _, dense = network.layers  # The omitted layer is the global average.
    maps = dense(Network(tuple(backbone))(np.stack(views)[..., None]))
    total = np.zeros((_GRID_SIZE, _GRID_SIZE, len(FILM_OUTPUT_NAMES)), np.float32)
    for quarter_turns, (zoom, cells) in enumerate(zip(_ZOOMS, maps, strict=True)):
        overlaps = _compute_overlaps(len(cells), zoom)
        upright = np.rot90(cells[..., : len(FILM_OUTPUT_NAMES)], -quarter_turns)
        total += np.einsum("ri,cj,ijo->rco", overlaps, overlaps, upright)
    total /= len(_ZOOMS)
    return total


def build_film_input(crops: FloatImage, valid_mask: Mask) -> FloatImage:
    """Normalise the brightness and contrast of `crops`, and remove most low-frequency shading."""
    shading = crops
    for _ in range(2):
        shading = ndimage.uniform_filter(shading, INPUT_SIZE // 3, axes=(-2, -1))
    # Amplify first, because `standardise_crops` treats one grey level of variance as noise.
    detail = standardise_crops(8 * (crops - 0.85 * shading), valid_mask)
    # Compress outliers, so that a calcification or the skin line does not dominate the mass.
    return 2 * np.tanh(detail / 2)


def _compute_overlaps(cell_count: int, zoom: float) -> Float32Array:
    """Return the fraction of a view's side that each of its cells has in each token's span."""
    token_edges = np.linspace(-0.5, 0.5, _GRID_SIZE + 1)[:, None] / zoom
    cell_edges = np.linspace(-0.5, 0.5, cell_count + 1)
    return np.diff(np.clip(token_edges, cell_edges[:-1], cell_edges[1:]), axis=0).astype(np.float32)
