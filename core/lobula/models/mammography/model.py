"""The bundled mammogram model file, and what its heads read from one mass.

The file is a malignancy model whose log odds come from the image and the age alone. It also holds
the classifiers of shape, margin and input validation, which read the same encoder pass.
"""

from dataclasses import dataclass
from functools import cache
from weakref import WeakKeyDictionary

import numpy as np

from lobula.features.crops import Box
from lobula.geometry.measure import Geometry
from lobula.io.image import Image
from lobula.models.archive import MODEL_SUFFIX, Model, load_model
from lobula.models.encoder import Float32Array, load_encoder
from lobula.models.layers import Network
from lobula.models.malignancy.evidence import ImageEvidence
from lobula.models.mammography.crop import compute_crop_bounds, extract_crop
from lobula.models.mammography.film_network import FILM_OUTPUT_NAMES, compute_film_maps
from lobula.models.mammography.network import (
    OUTPUT_NAMES,
    build_shading_kernel,
    build_zone_weights,
    normalize_crops,
    select_blocks,
)
from lobula.models.token_pooling import pool_tokens
from lobula_resources import MODELS

MAMMOGRAM_FILE = MODELS / f"malignancy-mammography{MODEL_SUFFIX}"

FILM_NETWORK = "resnet"
HEAD_NETWORK = "head"  # From the embedding to `OUTPUT_NAMES`.
# Arrays of the embedding's size. The image's log odds are (embedding - mean) @ weight.
EVIDENCE_WEIGHT, EVIDENCE_MEAN = "mammogram_weight", "mammogram_mean"


@dataclass(frozen=True, eq=False)
class EncodedMass:
    tokens: Float32Array  # (block_count, rows, columns, 384)
    film_maps: Float32Array  # (rows, columns, outputs), from the ResNet
    bounds: Box

    @property
    def embedding(self) -> Float32Array:
        """The zones' mean tokens, ordered (block, zone, channel), then the ResNet's outputs."""
        zone_means = pool_tokens(self.tokens, build_zone_weights())
        return np.append(zone_means, self.film_maps.sum(axis=(0, 1)))


# Input validation, the probability and the descriptors each ask for the same mass in turn. An
# adapted model has its own copy of the ResNet, so there is one entry for each network.
_LAST_MASSES: WeakKeyDictionary[Image, dict[Network, EncodedMass]] = WeakKeyDictionary()


@cache
def load_mammogram_model() -> Model:
    return load_model(MAMMOGRAM_FILE)


def encode_mass(film_network: Network, image: Image, geometry: Geometry) -> EncodedMass:
    bounds = compute_crop_bounds(geometry)
    masses = _LAST_MASSES.get(image, {})
    mass = masses.get(film_network)
    if mass is None or mass.bounds != bounds:
        crop, is_valid = extract_crop(image, bounds)
        values = normalize_crops(crop, is_valid.astype(np.float32), build_shading_kernel())
        tokens = select_blocks(load_encoder().encode_cached(values))
        mass = EncodedMass(tokens, compute_film_maps(film_network, crop, is_valid), bounds)
        _LAST_MASSES.clear()
        _LAST_MASSES[image] = masses | {film_network: mass}
    return mass


def compute_head_outputs(model: Model, image: Image, geometry: Geometry) -> dict[str, float]:
    return apply_head(model, encode_mass(model.networks[FILM_NETWORK], image, geometry).embedding)


def apply_head(model: Model, embedding: Float32Array) -> dict[str, float]:
    return dict(zip(OUTPUT_NAMES, model.networks[HEAD_NETWORK](embedding).tolist(), strict=True))


def compute_mammogram_evidence(model: Model, image: Image, geometry: Geometry) -> ImageEvidence:
    """Return each token's contribution to the log odds, relative to an average training mass."""
    mass = encode_mass(model.networks[FILM_NETWORK], image, geometry)
    zone_weights, split = build_zone_weights(), [-len(FILM_OUTPUT_NAMES)]
    weight, film_weight = np.split(model.arrays[EVIDENCE_WEIGHT], split)
    mean, film_mean = np.split(model.arrays[EVIDENCE_MEAN], split)
    shape = (len(mass.tokens), len(zone_weights), -1)
    scores = np.einsum("bhwc,bzc->zhw", mass.tokens, weight.reshape(shape))
    scores -= (mean * weight).reshape(shape).sum(axis=(0, 2))[:, None, None]
    film_scores = mass.film_maps @ film_weight
    film_scores -= film_mean @ film_weight / film_scores.size
    contributions = (scores * zone_weights).sum(axis=0) + film_scores
    return ImageEvidence(contributions, mass.bounds, mass.embedding)
