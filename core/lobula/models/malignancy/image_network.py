"""The convolutional network's input, and the pooling of its output map into scores."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from lobula.features.crops import FloatImage
from lobula.features.patch import TISSUE_MEDIAN, GreyImage, LesionBox, extract_patch
from lobula.models.layers import Network

INPUT_SIZE = 96
IMAGE_OUTPUTS = ("picture_malignancy", "picture_category", "picture_irregularity")
_INPUT_SCALE = 0.25

# Pooling regions of the network's 6 x 6 map; they may overlap. A feature's meaning depends on its
# position: a dark area inside is a cyst's fluid, and a dark area below is a shadow.
_REGIONS = {
    "above": (slice(0, 2), [1, 2, 3, 4]),
    "inside": (slice(2, 4), [2, 3]),
    "beside": (slice(1, 5), [0, 1, 4, 5]),
    "below": (slice(4, 6), [2, 3]),
}
REGION_COUNT = len(_REGIONS)


def run_image_network(network: Network, grey: GreyImage, box: LesionBox) -> NDArray[np.float64]:
    """Return the outputs of `network` for the lesion in `box`, summed over the regions."""
    return compute_output_maps(network, grey, box).sum(axis=(0, 1))


def compute_output_maps(network: Network, grey: GreyImage, box: LesionBox) -> NDArray[np.float64]:
    """Return each cell's contribution to each output, shape (rows, columns, outputs).

    The network's channels hold each region's outputs in turn.
    """
    values = extract_patch(grey, box, INPUT_SIZE).values
    # Average with the mirror image, because the probe's left-right orientation is arbitrary.
    direct, mirrored = network(scale_patch_values(np.stack([values, values[:, ::-1]]))[..., None])
    weights = get_region_weights()
    maps = ((direct + mirrored[:, ::-1]) / 2).reshape(*weights.shape, -1)
    return np.einsum("hwro,hwr->hwo", maps, weights).astype(np.float64)


def scale_patch_values(values: FloatImage) -> FloatImage:
    """Centre and scale a patch's `values` for the network's input."""
    return (values - TISSUE_MEDIAN) / _INPUT_SCALE


@cache
def get_region_weights() -> FloatImage:
    """Return the pooling weights, shape (rows, columns, regions); each region sums to 1."""
    weights = np.zeros((6, 6, REGION_COUNT), np.float32)
    for index, (rows, columns) in enumerate(_REGIONS.values()):
        weights[rows, columns, index] = 1
    return weights / weights.sum(axis=(0, 1))
