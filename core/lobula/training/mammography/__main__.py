"""Build the bundled mammogram model and print its report. Needs PyTorch, but no GPU.

python -m lobula.training.mammography CBIS-DDSM-masses CMMD-masses BUSBRA --work DIRECTORY
"""

import argparse
import json
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from lobula.datasets.loading import load_dataset
from lobula.features.body import BODY_FEATURES, compute_body_features
from lobula.features.perturbations import PERTURBATIONS as SIMULATED_READERS
from lobula.geometry.measure import Geometry
from lobula.io.manifests.rows import Row
from lobula.models.archive import MODEL_SUFFIX, Model, load_model, save_model
from lobula.models.card import ModelCard
from lobula.models.layers import Network
from lobula.models.malignancy.model import OBSERVED_RATES, RANGE_MARGIN
from lobula.models.mammography.descriptors import MARGIN, SHAPE
from lobula.models.mammography.model import FILM_NETWORK, MAMMOGRAM_FILE
from lobula.training.evaluation.label_metrics import round_for_json
from lobula.training.evaluation.observed_rates import count_observed_rates
from lobula.training.layer_export import quantize_network
from lobula.training.mammography import evaluation
from lobula.training.mammography.card import add_card
from lobula.training.mammography.encoding import compute_film_outputs, encode_view
from lobula.training.mammography.film_training import train_film_network
from lobula.training.mammography.fitting import TrainingData, compute_log_odds, fit_model
from lobula.training.mammography.preparation import (
    PERTURBATIONS,
    build_samples,
    load_mass,
    perturb_geometry,
)
from lobula.training.mammography.samples import PUBLISHED, Sample, load_samples, save_samples

log = logging.getLogger(__name__)

AUGMENTATION_SEEDS = (1, 2, 3, 4, 5)
# The costly measurements use every n-th digital mass, and every benign one for redrawings.
_REDRAWING_STRIDE, _IMAGE_STRIDE = 3, 10


def load_checkpoint(path: Path, compute: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    if not path.exists():
        log.info("computing %s", path.name)
        np.save(path, compute())
    return np.load(path)


def compute_body_table(
    geometries: Mapping[int, Mapping[str, Geometry]], name: str, sample_count: int
) -> NDArray[np.float64]:
    table = np.full((sample_count, len(BODY_FEATURES)), np.nan)
    for index, redrawn in geometries.items():
        if name in redrawn:
            table[index] = list(compute_body_features(redrawn[name]).values())
    return table


def load_film_network(rows: Sequence[Row], work_directory: Path) -> Network:
    """Return the ResNet as it will run, with int8 weights."""
    if not (path := work_directory / f"resnet{MODEL_SUFFIX}").exists():
        networks = {FILM_NETWORK: train_film_network(rows, work_directory)}
        save_model(path, Model(ModelCard(FILM_NETWORK, "", "", ""), networks))
    return quantize_network(next(iter(load_model(path).networks.values())))


def load_training_data(
    film_network: Network,
    samples: Sequence[Sample],
    digital_rows: Mapping[int, Row],
    geometries: Mapping[int, Mapping[str, Geometry]],
    work_directory: Path,
) -> TrainingData:
    views = [
        load_checkpoint(
            work_directory / f"embeddings-{view}.npy", partial(encode_view, samples, view)
        )
        for view in (PUBLISHED, *AUGMENTATION_SEEDS)
    ]
    body_features = {
        name: load_checkpoint(
            work_directory / f"body-{name}.npy",
            partial(compute_body_table, geometries, name, len(samples)),
        )
        for name in (PUBLISHED, *SIMULATED_READERS)
    }
    ages = np.full(len(samples), np.nan)
    ages[list(digital_rows)] = np.array([row.age for row in digital_rows.values()], float)
    film_outputs = load_checkpoint(
        work_directory / f"resnet-{PUBLISHED}.npy",
        partial(compute_film_outputs, film_network, samples, PUBLISHED),
    )
    return TrainingData(samples, np.stack(views), film_outputs, body_features, ages)


def load_redrawings(
    film_network: Network,
    samples: Sequence[Sample],
    digital_rows: Mapping[int, Row],
    work_directory: Path,
) -> evaluation.Redrawings:
    indices = [
        index
        for index, row in digital_rows.items()
        if row.malignant is False or (row.malignant and index % _REDRAWING_STRIDE == 0)
    ]
    selected = [samples[index] for index in indices]
    embeddings = {
        name: np.hstack(
            [
                load_checkpoint(
                    work_directory / f"embeddings-{name}.npy", partial(encode_view, selected, name)
                ),
                load_checkpoint(
                    work_directory / f"resnet-{name}.npy",
                    partial(compute_film_outputs, film_network, selected, name),
                ),
            ]
        )
        for name in PERTURBATIONS
    }
    return evaluation.Redrawings(np.array(indices), embeddings)


def evaluate_image_perturbations(
    model: Model, rows: Sequence[Row], work_directory: Path
) -> evaluation.Report:
    """Return the mean change in probability under each change to the image."""

    def compute_probabilities(name: str | None) -> NDArray[np.float64]:
        path = work_directory / f"image-{name}.npy".replace("%", "")
        return expit(
            compute_log_odds(
                model,
                load_checkpoint(
                    path, partial(evaluation.encode_rows, model.networks[FILM_NETWORK], rows, name)
                ),
            )
        )

    unchanged = compute_probabilities(None)
    return {"count": len(rows)} | {
        name: round_for_json(np.abs(compute_probabilities(name) - unchanged).mean())
        for name in evaluation.IMAGE_PERTURBATIONS
    }


def build_model(cbis: Path, cmmd: Path, busbra: Path, work_directory: Path) -> Model:
    cbis_rows, cmmd_rows = load_dataset(cbis).rows, load_dataset(cmmd).rows
    film_rows, test_rows = (
        [row for row in cbis_rows if row.split == split] for split in ("train", "test")
    )
    if not (samples_file := work_directory / "samples.zip").exists():
        save_samples(samples_file, build_samples(film_rows, cmmd_rows, load_dataset(busbra).rows))
    samples = load_samples(samples_file)
    digital_rows = dict(enumerate(cmmd_rows, start=len(film_rows)))  # By sample index.
    geometries = {
        index: perturb_geometry(row, load_mass(row)[1]) for index, row in digital_rows.items()
    }
    geometries |= {
        index: {PUBLISHED: load_mass(row)[1]} for index, row in enumerate(film_rows) if row.shape
    }
    film_network = load_film_network(film_rows, work_directory)
    data = load_training_data(film_network, samples, digital_rows, geometries, work_directory)
    redrawings = load_redrawings(film_network, samples, digital_rows, work_directory)

    validation = evaluation.CrossValidation(data)
    range_margin, redrawing_report = validation.evaluate_redrawings(redrawings)
    model = fit_model(data, np.ones(len(samples), bool), list(SIMULATED_READERS))
    model.networks[FILM_NETWORK] = film_network
    test_embeddings = load_checkpoint(
        work_directory / "embeddings-test.npy",
        partial(evaluation.encode_rows, film_network, test_rows),
    )
    report = {
        "malignancy": validation.evaluate_malignancy(),
        "redrawn": redrawing_report,
        SHAPE: validation.evaluate_body_shape(geometries, redrawings),
        "film training set": {
            "count": len(film_rows),
            "cancer_count": sum(bool(row.malignant) for row in film_rows),
        },
        MARGIN: validation.evaluate_classifier(MARGIN, data.margins),
        "declined": validation.evaluate_input_validation(),
        "image changed": evaluate_image_perturbations(
            model, cmmd_rows[::_IMAGE_STRIDE], work_directory
        ),
        "test split": evaluation.evaluate_test_split(model, test_rows, test_embeddings),
    }
    observed_rates = count_observed_rates(
        np.array([row.malignant for row in test_rows], bool),
        expit(compute_log_odds(model, test_embeddings)),
        uses_age=False,
    )
    settings = {
        RANGE_MARGIN: range_margin,
        OBSERVED_RATES: [asdict(rate) | {"source": "In a test on film"} for rate in observed_rates],
    }
    return add_card(model, report, settings, [row.open_image() for row in (*film_rows, *cmmd_rows)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cbis", type=Path, help="CBIS-DDSM's masses, with their official split")
    parser.add_argument("cmmd", type=Path, help="TOMPEI-CMMD's masses, with ages and five folds")
    parser.add_argument("busbra", type=Path, help="ultrasound scans, as input to decline")
    parser.add_argument("--work", type=Path, required=True, help="the directory for checkpoints")
    parser.add_argument("--out", type=Path, default=MAMMOGRAM_FILE)
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    arguments.work.mkdir(parents=True, exist_ok=True)
    model = build_model(arguments.cbis, arguments.cmmd, arguments.busbra, arguments.work)
    save_model(arguments.out, model)
    print(json.dumps(model.card.figures["report"]))


if __name__ == "__main__":
    main()
