"""Train the network and its blend with the features on BUS-BRA, and print their figures.

This is the first stage of the bundled malignancy model; `ensemble` is the second.
"""

import argparse
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from lobula.io.manifests.public_datasets import BREAST, BUS_BRA
from lobula.models.archive import Model, save_model
from lobula.models.layers import Network
from lobula.training.malignancy.blend import fit_blend
from lobula.training.malignancy.card import build_model_card
from lobula.training.malignancy.checkpoints import load_or_train_network
from lobula.training.malignancy.evaluation import Evaluator, evaluate_conditions, evaluate_scanners
from lobula.training.malignancy.lesions import (
    Lesion,
    LesionMask,
    get_column,
    get_official_folds,
    group_by_scanner,
    load_lesions,
)
from lobula.training.malignancy.tables import CONDITIONS, PUBLISHED, Tables, measure_table


def main() -> None:
    arguments = _build_parser().parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    work_directory: Path = arguments.work
    work_directory.mkdir(parents=True, exist_ok=True)
    lesions = load_lesions(arguments.bus_bra)
    folds, scanners = get_official_folds(lesions), group_by_scanner(lesions)
    all_lesions = np.ones(len(lesions), bool)

    # Fit the blend on out-of-fold network outputs, so that it weights the network as on new
    # lesions.
    tables = _measure_tables(
        lesions, _get_held_out_networks(lesions, folds, work_directory), work_directory / "folds"
    )
    network = load_or_train_network("any", ~all_lesions, lesions, work_directory)
    blend = fit_blend(tables, get_column(lesions, "malignant"), all_lesions)

    splits = [(~fold, fold) for fold in folds.values()]
    reports = {BUS_BRA: evaluate_conditions(Evaluator(lesions), lesions, tables, tables, splits)}
    held_out_table = measure_table(
        lesions,
        _get_held_out_networks(lesions, scanners, work_directory),
        PUBLISHED,
        work_directory / "scanners",
    )
    reports["Scanner left out"] = evaluate_scanners(lesions, tables, held_out_table, scanners)
    if arguments.breast:
        external_lesions = load_lesions(arguments.breast)
        test_tables = _measure_tables(
            external_lesions, [network] * len(external_lesions), work_directory / BREAST
        )
        splits = [(all_lesions, np.ones(len(external_lesions), bool))]
        reports[BREAST] = evaluate_conditions(
            Evaluator(external_lesions), lesions, tables, test_tables, splits
        )

    save_model(
        arguments.out, Model(build_model_card(lesions, reports), blend.build_networks(network))
    )
    for name, report in reports.items():
        for condition, metrics in report.items():
            print(
                f"{name}, {condition}",
                *(f"  {title}: {text}" for title, text in metrics.items()),
                sep="\n",
            )


def _get_held_out_networks(
    lesions: Sequence[Lesion], groups: Mapping[str, LesionMask], work_directory: Path
) -> list[Network]:
    """Return, for each lesion, the network that was trained without its group."""
    networks = [
        load_or_train_network(name, group_mask, lesions, work_directory)
        for name, group_mask in groups.items()
    ]
    return [networks[group] for group in np.argmax(list(groups.values()), axis=0)]


def _measure_tables(
    lesions: Sequence[Lesion], networks: Sequence[Network], cache_directory: Path
) -> Tables:
    return {name: measure_table(lesions, networks, name, cache_directory) for name in CONDITIONS}


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m lobula.training.malignancy", description=__doc__)
    parser.add_argument("bus_bra", type=Path, help="the BUS-BRA folder, as downloaded")
    parser.add_argument("--breast", type=Path, help="the BrEaST folder: only ever scored")
    parser.add_argument(
        "--work",
        type=Path,
        required=True,
        help="where networks and measures are kept and reused; empty it after changing the recipe",
    )
    parser.add_argument("--out", type=Path, required=True, help="the model file to write")
    return parser


if __name__ == "__main__":
    main()
