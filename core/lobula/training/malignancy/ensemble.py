"""Build the bundled malignancy model from the network's model, and print its figures.

This second stage adds a head on the shared encoder, a cyst head, the age term and the calibrated
range. It learns from BUS-BRA alone, and needs no PyTorch.
"""

import argparse
import json
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from lobula.features.patch import LesionBox
from lobula.models.archive import Model, load_model, save_model
from lobula.models.encoder import OUTPUT_BLOCKS, TOKEN_WIDTH
from lobula.models.layers import Convolution, Dense, Network
from lobula.models.malignancy import model as malignancy
from lobula.models.malignancy import ultrasound_evidence
from lobula.models.malignancy.image_network import compute_output_maps
from lobula.models.malignancy.model import MalignancyModel
from lobula.training.malignancy import ensemble_evaluation, token_heads
from lobula.training.malignancy.card import build_ensemble_card
from lobula.training.malignancy.lesions import Lesion, load_lesions
from lobula.training.token_cache import TokenCache

# The two members' log odds are averaged. They do about equally well with a scanner left out.
MEMBER_WEIGHT = 0.5
# BUS-BRA has no ages. The slope, in log odds per year, is from CMMD's mammographic masses, given
# their image score. The centre, at which the term is 0, is a chosen constant.
AGE_TERM = {"slope": 0.055, "centre": 50}
_BASELINE_STRIDE = 6


def build_ensemble(base: Model, heads: token_heads.TokenHeads, lesions: Sequence[Lesion]) -> Model:
    """Return the mean of `base` and the encoder's head, with the cyst and age terms."""
    scaling, dense = base.networks[malignancy.FEATURES_NETWORK].layers
    *body, last = base.networks[ultrasound_evidence.IMAGE_NETWORK].layers
    assert isinstance(dense, Dense) and isinstance(last, Convolution)
    token_weights, token_bias = heads.malignancy
    features = Dense(MEMBER_WEIGHT * dense.weight, MEMBER_WEIGHT * (dense.bias + token_bias))
    last = replace(last, weight=MEMBER_WEIGHT * last.weight, bias=MEMBER_WEIGHT * last.bias)
    image_network = Network((*body, last))
    maps = [
        compute_output_maps(
            image_network, lesion.image.grey, LesionBox.from_geometry(lesion.geometry)
        )[..., 0]
        for lesion in lesions[::_BASELINE_STRIDE]
    ]
    cyst_weights, cyst_bias = heads.cyst
    cyst = Dense(cyst_weights[:, None], np.array([cyst_bias - heads.means @ cyst_weights]))
    token_shape = (len(OUTPUT_BLOCKS), -1, TOKEN_WIDTH)
    return Model(
        replace(base.card, settings={malignancy.AGE: AGE_TERM}),
        {
            malignancy.FEATURES_NETWORK: Network((scaling, features)),
            ultrasound_evidence.IMAGE_NETWORK: image_network,
            malignancy.CYST_NETWORK: Network((cyst,)),
        },
        {
            ultrasound_evidence.IMAGE_BASELINE: np.mean(maps, axis=0) - np.mean(maps),
            ultrasound_evidence.TOKEN_WEIGHTS: MEMBER_WEIGHT * token_weights.reshape(token_shape),
            ultrasound_evidence.TOKEN_MEANS: heads.means.reshape(token_shape),
        },
        format_version=2,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bus_bra", type=Path, help="the BUS-BRA directory, as downloaded")
    parser.add_argument("--breast", type=Path, required=True, help="BrEaST: only ever scored")
    parser.add_argument("--base", type=Path, required=True, help="the first stage's model file")
    parser.add_argument(
        "--work", type=Path, required=True, help="the cache; empty it after changing the recipe"
    )
    parser.add_argument("--out", type=Path, default=malignancy.MALIGNANCY_FILE)
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    base, lesions = load_model(arguments.base, malignancy.TASK), load_lesions(arguments.bus_bra)
    if base.format_version != 1:
        parser.error("--base must be the output of python -m lobula.training.malignancy")
    table = token_heads.measure_token_table(lesions, TokenCache(arguments.work / "tokens"))
    model = build_ensemble(base, token_heads.fit_token_heads(table), lesions)
    evaluation = ensemble_evaluation.evaluate_ensemble(
        MalignancyModel(model),
        MalignancyModel(base),
        lesions,
        load_lesions(arguments.breast),
        arguments.work,
    )
    report = token_heads.cross_validate_heads(table, lesions) | evaluation.report
    settings = {
        **model.card.settings,
        malignancy.RANGE_MARGIN: evaluation.range_margin,
        malignancy.OBSERVED_RATES: [vars(rate) for rate in evaluation.observed_rates],
    }
    card = build_ensemble_card(base.card, lesions, settings, report)
    save_model(arguments.out, replace(model, card=card))
    print(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
