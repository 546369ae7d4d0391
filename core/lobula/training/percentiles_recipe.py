"""The recipe for the bundled feature percentiles. It is deterministic.

python -m lobula.training.percentiles_recipe --ultrasound BUSBRA --mammography CMMD-masses
"""

import argparse
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from lobula.beamlets.outline import partition_outline
from lobula.datasets.loading import load_dataset
from lobula.features.catalogue import FEATURES
from lobula.features.percentiles import (
    PATHOLOGIES,
    PERCENTILES_FILE,
    QUANTILE_LEVELS,
    ReferencePopulation,
    round_significant,
)
from lobula.geometry.measure import measure
from lobula.io.manifests.rows import Row

_DATASET_NAMES = {"ultrasound": "BUS-BRA", "mammography": "TOMPEI-CMMD"}
# An area in pixels depends on the scanner's zoom, and a mammogram has no depth axis.
_EXCLUDED_FEATURES = {"ultrasound": {"area_px"}, "mammography": {"area_px", "dw_ratio"}}


def build_population(
    name: str, features: Mapping[str, Sequence[Mapping[str, float]]], feature_names: Sequence[str]
) -> ReferencePopulation:
    """Summarise `features`, which holds each outline's features by pathology."""

    def compute_quantiles(pathology: str, feature: str) -> list[float]:
        values = [outline_features[feature] for outline_features in features[pathology]]
        quantiles = np.quantile(values, QUANTILE_LEVELS, method="inverted_cdf")
        return [round_significant(quantile) for quantile in quantiles]

    return ReferencePopulation(
        name,
        {pathology: len(features[pathology]) for pathology in PATHOLOGIES},
        {
            feature: {pathology: compute_quantiles(pathology, feature) for pathology in PATHOLOGIES}
            for feature in feature_names
        },
    )


def _measure_row(row: Row) -> dict[str, float]:
    image, outlines = row.load()
    geometry = measure(outlines[0], image.pixel_aspect)
    return {**geometry.features, **partition_outline(geometry).features}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for modality, name in _DATASET_NAMES.items():
        parser.add_argument(f"--{modality}", required=True, help=f"the directory of {name}")
    parser.add_argument("--out", type=Path, default=PERCENTILES_FILE)
    arguments = parser.parse_args()
    records = {}
    for modality, name in _DATASET_NAMES.items():
        rows = load_dataset(getattr(arguments, modality)).rows
        features = {
            pathology: [
                _measure_row(row) for row in rows if row.malignant == (pathology == "malignant")
            ]
            for pathology in PATHOLOGIES
        }
        names = [feature for feature in FEATURES if feature not in _EXCLUDED_FEATURES[modality]]
        records[modality] = asdict(build_population(name, features, names))
    arguments.out.write_text(json.dumps(records, separators=(",", ":")) + "\n", "utf-8")


if __name__ == "__main__":
    main()
