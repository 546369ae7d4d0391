"""Make the bundled outlining model from BUS-BRA and CMMD, and print its metrics. Needs PyTorch.

python -m lobula.training.assist.recipe BUSBRA CMMD --work DIRECTORY --test BREAST
"""

import argparse
import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch

from lobula.datasets.loading import load_dataset
from lobula.geometry.raster import rasterize
from lobula.io.manifests.rows import Row
from lobula.models.archive import Model, save_model
from lobula.models.assist.outliner import ASSIST_FILE, TASK, Outliner
from lobula.models.card import ModelCard
from lobula.training.assist import evaluation, network
from lobula.training.assist.downstream import evaluate_downstream_effects
from lobula.training.assist.evaluation import Scores, create_rng
from lobula.training.assist.examples import VALIDATION_FOLD, Example, downscale_example
from lobula.training.assist.surrounds import build_tissue_mosaic
from lobula.training.evaluation.label_metrics import format_interval
from lobula.training.layer_export import quantize_network
from lobula.training.layer_export_torch import from_torch
from lobula.training.networks.backbone import TIMM_WEIGHTS, WEIGHTS_CREDIT
from lobula.training.networks.fitting import enable_epoch_logging

CARD = ModelCard(
    name="Lobula assist",
    version="2",
    task=TASK,
    modality="ultrasound and mammography",
    summary=(
        "Outlines the mass at a click or in a rough box, and follows clicks inside and outside it. "
        "Its outlines are smoother than a radiologist's."
    ),
    credit=(
        "Gómez-Flores W, Gregorio-Calas MJ, Pereira WCA. BUS-BRA: a breast ultrasound dataset for "
        "assessing computer-aided diagnosis systems. Med Phys 2024;51:3110. "
        "Data: doi:10.5281/zenodo.8231412",
        "Kashiwada Y et al. TOMPEI-CMMD, version 1. TCIA 2025. doi:10.7937/WEZW-BH22; "
        "Cui C et al. CMMD. TCIA 2021. doi:10.7937/tcia.eqde-4b16 (both CC BY 4.0)",
        WEIGHTS_CREDIT[TIMM_WEIGHTS],
    ),
)
PRETRAINING = network.Stage(2000, mammogram_fraction=0, decays=False)
FINE_TUNING = network.Stage(2400, mammogram_fraction=0.35, decays=True)
# For the four networks that only cross-validate on CMMD.
SHORT_FINE_TUNING = network.Stage(600, mammogram_fraction=0.8, decays=True)
# Every fifth scan is also scored on a synthetic screen, and with a click on other tissue.
_EXTRA_CONDITION_STRIDE = 5


def pretrain_network(ultrasound_rows: list[Row], work_directory: Path) -> Path:
    """Train on ultrasound alone, so that every fold of CMMD can start from the result."""
    path = work_directory / "pretrained.pt"
    if not path.exists():
        work_directory.mkdir(parents=True, exist_ok=True)
        torch.manual_seed(network.SEED)
        _train_checkpoint(network.build_network(TIMM_WEIGHTS), ultrasound_rows, PRETRAINING, path)
    return path


def fine_tune_network(pretrained_path: Path, rows: list[Row], held_out_fold: int) -> Path:
    """Train on the ultrasound of `rows`, and on its mammograms outside `held_out_fold`."""
    path = pretrained_path.with_name(f"fold-{held_out_fold}.pt")
    if not path.exists():
        stage = FINE_TUNING if held_out_fold == VALIDATION_FOLD else SHORT_FINE_TUNING
        training_rows = select_training_rows(rows, held_out_fold)
        _train_checkpoint(network.load_checkpoint(pretrained_path), training_rows, stage, path)
    return path


def select_training_rows(rows: list[Row], held_out_fold: int) -> list[Row]:
    return [
        row
        for row in rows
        if row.fold != (held_out_fold if row.modality == "mammography" else VALIDATION_FOLD)
    ]


def _train_checkpoint(
    module: torch.nn.Module, rows: list[Row], stage: network.Stage, path: Path
) -> None:
    examples = [downscale_example(_load_example(row)) for row in rows]
    network.train_network(module, examples, stage)
    network.save_checkpoint(module, path)


def export_checkpoint(path: Path) -> Outliner:
    """Return the network at `path` as it will run: in numpy, with int8 weights."""
    quantized = quantize_network(from_torch(network.load_checkpoint(path)))
    return Outliner(Model(CARD, {"outliner": quantized}))


def score_ultrasound(outliner: Outliner, rows: list[Row]) -> Iterator[tuple[str, Scores]]:
    for row_index, row in enumerate(row for row in rows if not row.is_normal):
        image, (reference, *_) = row.load()
        scores = evaluation.score_click(outliner, row.name, image, reference)
        scores |= evaluation.score_boxes(outliner, row.name, image, reference)
        if row_index % _EXTRA_CONDITION_STRIDE == 0:
            screen = evaluation.embed_in_screen(image, reference, create_rng(row.name, "screen"))
            on_screen = evaluation.score_click(outliner, row.name, *screen, correction_count=0)
            scores |= {"click, screen": on_screen["click"], "click, no screen": scores["click"]}
            scores |= evaluation.score_tissue_click(outliner, row.name, image, reference)
        yield row.patient, scores


def score_mammograms(outliner: Outliner, rows: list[Row]) -> Iterator[tuple[str, Scores]]:
    """Score in synthetic surrounding tissue, because a tight crop's border reveals the extent."""
    crops = (_load_example(row)[:2] for row in rows)
    mosaic = build_tissue_mosaic(crops, np.random.default_rng(network.SEED))
    for row in rows:
        crop, (outline, *_) = row.load()
        embedded = evaluation.embed_mammogram(crop, outline, mosaic, create_rng(row.name, "embed"))
        scores = {
            **evaluation.score_click(outliner, row.name, *embedded),
            **evaluation.score_boxes(outliner, row.name, crop, outline),
        }
        yield row.patient, scores


def build_card(rows: list[Row], metrics: dict[str, dict[str, Any]]) -> ModelCard:
    mammogram_count = sum(row.modality == "mammography" for row in rows)
    metric_texts = {
        f"Dice from {prompt}, {name}": format_interval(methods[method]["dice"], 3)
        for name, methods in metrics.items()
        for method, prompt in (("click", "one click"), ("10% box", "a box off by up to 10%"))
    }
    return replace(
        CARD,
        data=f"{len(rows) - mammogram_count:,} BUS-BRA images and {mammogram_count} CMMD masses.",
        figures=metrics | metric_texts,
        training_images=frozenset(row.open_image().fingerprint for row in rows),
    )


def _load_example(row: Row) -> Example:
    image, (outline, *_) = row.load()
    is_mammogram = image.modality == "mammography"
    return Example(image.grey, rasterize(outline, image.shape), is_mammogram, row.fold or 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bus_bra", type=Path)
    parser.add_argument("cmmd", type=Path)
    parser.add_argument("--work", type=Path, required=True, help="for checkpoints")
    parser.add_argument("--test", type=Path, nargs="*", default=[], help="ultrasound to score on")
    parser.add_argument("--out", type=Path, default=ASSIST_FILE)
    arguments = parser.parse_args()
    bus_bra, cmmd = load_dataset(arguments.bus_bra).rows, load_dataset(arguments.cmmd).rows
    enable_epoch_logging()
    rows, folds = bus_bra + cmmd, sorted({row.fold or 0 for row in cmmd})
    pretrained_path = pretrain_network(select_training_rows(bus_bra, 0), arguments.work)
    outliners = {
        fold: export_checkpoint(fine_tune_network(pretrained_path, rows, fold)) for fold in folds
    }
    fold_scores = {
        fold: list(score_mammograms(outliners[fold], [row for row in cmmd if row.fold == fold]))
        for fold in folds
    }
    outliner = outliners[VALIDATION_FOLD]
    scores: dict[str, Iterable[tuple[str, Scores]]] = {
        "CMMD, held-out fold": fold_scores[VALIDATION_FOLD],
        "CMMD, five folds": chain.from_iterable(fold_scores.values()),
    }
    datasets = list(map(load_dataset, arguments.test))
    scores |= {dataset.name: score_ultrasound(outliner, dataset.rows) for dataset in datasets}
    metrics = {name: evaluation.summarise_scores(pairs) for name, pairs in scores.items()}
    for dataset in datasets:
        masses = (row for row in dataset.rows if not row.is_normal)
        metrics[dataset.name]["10% box, downstream"] = evaluate_downstream_effects(outliner, masses)
    card = build_card(select_training_rows(rows, VALIDATION_FOLD), metrics)
    save_model(arguments.out, replace(outliner.model, card=card))
    for name, methods in metrics.items():
        for method, values in methods.items():
            print(name, method, json.dumps(values), sep=" | ")


if __name__ == "__main__":
    main()
