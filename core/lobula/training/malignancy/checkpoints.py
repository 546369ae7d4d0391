"""Checkpoints of the recipe's nine networks, so that an interrupted run can resume."""

import logging
import zlib
from collections.abc import Sequence
from itertools import compress
from pathlib import Path

from lobula.models.archive import MODEL_SUFFIX, Model, load_model, save_model
from lobula.models.card import ModelCard
from lobula.models.layers import Network
from lobula.models.malignancy.ultrasound_evidence import IMAGE_NETWORK
from lobula.training import malignancy
from lobula.training.malignancy.lesions import Lesion, LesionMask

log = logging.getLogger(__name__)


def load_or_train_network(
    name: str, excluded_mask: LesionMask, lesions: Sequence[Lesion], work_directory: Path
) -> Network:
    """Return the network trained without the lesions in `excluded_mask`, seeded from `name`."""
    path = work_directory / f"without {name}{MODEL_SUFFIX}"
    if not path.exists():
        log.info("training a network without %s", name)
        network = malignancy.network.train_network(
            list(compress(lesions, ~excluded_mask)), zlib.crc32(name.encode())
        )
        card = ModelCard(f"without {name}", "0", "checkpoint", "ultrasound")
        save_model(path, Model(card, {IMAGE_NETWORK: network}))
    # Read back even when just trained: saving rounds the weights to those that will be shipped.
    return load_model(path).networks[IMAGE_NETWORK]
