"""Each lesion's features and network outputs, as published and under each perturbation."""

import logging
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from lobula.errors import InputError
from lobula.features.extraction import compute_feature_row
from lobula.features.grey import GREY_FEATURES
from lobula.features.patch import LesionBox
from lobula.features.perturbations import PERTURBATIONS
from lobula.features.shape import SHAPE_FEATURES
from lobula.geometry.editing import inscribe_ellipse
from lobula.io.image import Image
from lobula.models.assist.outliner import suggest_outline
from lobula.models.layers import Network
from lobula.models.malignancy.image_network import IMAGE_OUTPUTS, run_image_network
from lobula.statistics.bootstrap import FloatArray
from lobula.training.assist.evaluation import jitter_box
from lobula.training.malignancy.image_perturbations import MARKINGS, SETTINGS
from lobula.training.malignancy.lesions import Lesion

log = logging.getLogger(__name__)

FEATURES = (*SHAPE_FEATURES, *GREY_FEATURES)
COLUMNS = (*FEATURES, *IMAGE_OUTPUTS)
PUBLISHED, ASSISTED, ELLIPSE = "published", "assisted", "ellipse"
IMAGE_PERTURBATIONS = SETTINGS | MARKINGS
TRAINING_PERTURBATIONS = (*PERTURBATIONS, ASSISTED)
CONDITIONS = (PUBLISHED, *TRAINING_PERTURBATIONS, *IMAGE_PERTURBATIONS)
# Each image perturbation is applied to only a subset of lesions, which saves most of the time.
MAX_LESIONS_PER_IMAGE_PERTURBATION = 500

# By condition, a row of `COLUMNS` for each lesion. It is NaN where the lesion was not measured.
Tables = Mapping[str, FloatArray]


def measure_table(
    lesions: Sequence[Lesion], networks: Sequence[Network], condition: str, cache_directory: Path
) -> FloatArray:
    """Return the cached table of `condition`; `networks` holds one network per lesion."""
    path = cache_directory / f"{condition}.npy"
    if not path.exists():
        log.info("measuring %s: %s", cache_directory.name, condition)
        table = np.full((len(lesions), len(COLUMNS)), np.nan)
        seed = zlib.crc32(condition.encode())
        step = (
            -(-len(lesions) // MAX_LESIONS_PER_IMAGE_PERTURBATION)
            if condition in IMAGE_PERTURBATIONS
            else 1
        )
        for index in range(seed % step, len(lesions), step):
            rng = np.random.default_rng([seed, index])
            try:
                table[index] = _measure_row(
                    apply_condition(condition, lesions[index], rng), networks[index]
                )
            except InputError as error:
                log.warning("%s, %s: %s", lesions[index].row.name, condition, error)
        cache_directory.mkdir(parents=True, exist_ok=True)
        np.save(path, table)
    return np.load(path)


def apply_condition(condition: str, lesion: Lesion, rng: np.random.Generator) -> Lesion:
    row, image = lesion.row, lesion.image
    if condition == ASSISTED:
        return Lesion(row, image, suggest_outline(image, jitter_box(lesion.outline, 0.1, rng)))
    if condition == ELLIPSE:
        return Lesion(row, image, inscribe_ellipse(jitter_box(lesion.outline, 0.05, rng)))
    if condition in PERTURBATIONS:
        return Lesion(row, image, PERTURBATIONS[condition](lesion.outline, rng))
    if condition in IMAGE_PERTURBATIONS:
        grey, outline = IMAGE_PERTURBATIONS[condition](image.grey, lesion.outline, rng)
        return Lesion(row, Image.from_array(grey), outline)
    return lesion


def _measure_row(lesion: Lesion, network: Network) -> FloatArray:
    features = compute_feature_row(FEATURES, lesion.image, lesion.geometry)
    box = LesionBox.from_geometry(lesion.geometry)
    return np.concatenate([features, run_image_network(network, lesion.image.grey, box)])
