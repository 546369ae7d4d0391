"""The evidence in a scan's pixels, from a convolutional network and a head on the encoder."""

import math

import numpy as np

from lobula.features.patch import BOTTOM_MARGIN, SIDE_MARGIN, TOP_MARGIN, LesionBox
from lobula.geometry.measure import Geometry
from lobula.io.image import Image
from lobula.models.archive import Model
from lobula.models.lesion_tokens import LesionTokens, encode_crop, encode_lesion
from lobula.models.malignancy.evidence import ImageEvidence
from lobula.models.malignancy.image_network import compute_output_maps

IMAGE_NETWORK = "picture"
# The names of a model file's arrays. The first is the network's mean map less its own mean.
IMAGE_BASELINE, TOKEN_WEIGHTS, TOKEN_MEANS = "picture_baseline", "token_weights", "token_means"


def compute_ultrasound_evidence(
    model: Model, image: Image, geometry: Geometry
) -> ImageEvidence | None:
    """Return the evidence from the image parts of `model`, or None if it has none."""
    box, maps, embedding = LesionBox.from_geometry(geometry), [], np.zeros(0, np.float32)
    if network := model.networks.get(IMAGE_NETWORK):
        network_map = compute_output_maps(network, image.grey, box).squeeze(axis=2)
        maps.append(network_map - model.arrays.get(IMAGE_BASELINE, 0))
    if TOKEN_WEIGHTS in model.arrays:
        tokens = encode_lesion(image, geometry, encode_crop)
        maps.append(_compute_token_map(model, tokens))
        embedding = tokens.embedding
    if not maps:
        return None
    grid_size = math.lcm(*map(len, maps))
    contributions = np.sum([_subdivide_cells(cells, grid_size) for cells in maps], axis=0)
    return ImageEvidence(
        contributions, box.expand(SIDE_MARGIN, TOP_MARGIN, BOTTOM_MARGIN), embedding
    )


def _compute_token_map(model: Model, tokens: LesionTokens) -> np.ndarray:
    """Return each token's log odds. Both arrays have shape (blocks, regions, channels)."""
    weights, means = model.arrays[TOKEN_WEIGHTS], model.arrays[TOKEN_MEANS]
    scores = np.einsum("bhwc,brc->rhw", tokens.tokens, weights)
    scores -= np.einsum("brc,brc->r", means, weights)[:, None, None]
    return (scores * tokens.weights).sum(axis=0, dtype=np.float64)


def _subdivide_cells(cells: np.ndarray, grid_size: int) -> np.ndarray:
    """Return `cells` on a finer grid, with the same sum."""
    factor = grid_size // len(cells)
    return cells.repeat(factor, axis=0).repeat(factor, axis=1) / factor**2
