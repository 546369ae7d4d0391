"""The encoder's tokens for a lesion on ultrasound, which all ultrasound heads share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from lobula.features.crops import FloatImage
from lobula.features.patch import LesionBox, extract_patch
from lobula.geometry.measure import Geometry
from lobula.io.image import Image
from lobula.models.encoder import CROP_SIZE, Float32Array, load_encoder
from lobula.models.token_pooling import compute_region_weights, pool_tokens

# Maps one crop to its tokens. Recipes pass one that caches on disk.
EncodeCrop = Callable[[FloatImage], Float32Array]


@dataclass(frozen=True, eq=False)
class LesionTokens:
    tokens: Float32Array  # (blocks, rows, columns, channels)
    weights: Float32Array  # Each token's weight in each region: (regions, rows, columns).
    embedding: Float32Array  # The region means as one vector, ordered (block, region, channel).


def encode_crop(crop: FloatImage) -> Float32Array:
    return load_encoder().encode_cached(crop)


@lru_cache(maxsize=1)  # Input validation, the probability and the descriptors call it in turn.
def encode_lesion(image: Image, geometry: Geometry, encode: EncodeCrop) -> LesionTokens:
    """Encode the patch around the lesion.

    The probe's left-right orientation is arbitrary. The crop is therefore encoded with its brighter
    side on the right, which makes the tokens equivariant to mirroring without a second pass.
    """
    patch = extract_patch(image.grey, LesionBox.from_geometry(geometry), CROP_SIZE)
    horizontal_moment = patch.values.mean(axis=0) @ np.linspace(-1, 1, CROP_SIZE)
    step = 1 if horizontal_moment >= 0 else -1
    tokens = encode(patch.values[:, ::step])[:, :, ::step]
    weights = compute_region_weights(geometry.outline.points, patch.bounds, tokens.shape[1])
    return LesionTokens(tokens, weights, pool_tokens(tokens, weights).ravel())
