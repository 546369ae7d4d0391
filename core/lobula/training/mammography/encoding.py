"""Stage 2: run the frozen encoder on plain, redrawn and augmented views. Needs PyTorch."""

from collections.abc import Sequence

import numpy as np
import torch

from lobula.features.crops import crop_box
from lobula.models.encoder import CROP_SIZE, Float32Array, load_encoder
from lobula.models.layers import Network
from lobula.models.mammography.film_network import compute_film_maps
from lobula.models.mammography.network import (
    build_shading_kernel,
    build_zone_weights,
    normalize_crops,
    select_blocks,
)
from lobula.models.token_pooling import pool_tokens
from lobula.training.mammography.augmentation import build_canvases, sample_views, stretch_contrast
from lobula.training.mammography.samples import Sample

_BATCH_SIZE = 4


def encode_view(samples: Sequence[Sample], view: str | int) -> Float32Array:
    """Return one embedding for each sample.

    `view` is a key of `Sample.crop_bounds`, or the seed of a random augmentation.
    """
    torch.manual_seed(view if isinstance(view, int) else 0)
    batches = []
    for start in range(0, len(samples), _BATCH_SIZE):
        crops, is_valid = _extract_crops(samples[start : start + _BATCH_SIZE], view)
        tokens = load_encoder().encode(normalize_crops(crops, is_valid, build_shading_kernel()))
        batches.append(pool_tokens(select_blocks(tokens), build_zone_weights()))
    return np.concatenate(batches).reshape(len(samples), -1)


def compute_film_outputs(network: Network, samples: Sequence[Sample], view: str) -> Float32Array:
    """Return the ResNet's outputs for each sample's crop bounds `view`."""
    crops = (_extract_crops([sample], view)[:, 0] for sample in samples)
    maps = [compute_film_maps(network, crop, is_valid > 0) for crop, is_valid in crops]
    return np.sum(maps, axis=(1, 2))


def _extract_crops(samples: Sequence[Sample], view: str | int) -> Float32Array:
    """Return the grey crops and their on-image masks, stacked."""
    if isinstance(view, int):
        return torch.stack(sample_views(build_canvases(samples))).numpy()
    crops = [
        crop_box(stretch_contrast(sample.pixels), sample.get_bounds(view), CROP_SIZE)
        for sample in samples
    ]
    return np.array(crops, np.float32).swapaxes(0, 1)
