"""Train the bundled input validation model without BrEaST, and print its figures.

python -m lobula.training.input_validation.recipe DATA_DIRECTORY --work DIRECTORY
"""

import argparse
import json
import logging
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from lobula.datasets.loading import load_dataset
from lobula.features.rotation import rotate_lesion
from lobula.geometry.measure import measure
from lobula.geometry.outline import OutlineError
from lobula.io.manifests.rows import Row
from lobula.models.applicability import SkipReason
from lobula.models.archive import Model, load_model, save_model
from lobula.models.card import ModelCard
from lobula.models.encoder import ENCODER_FILE
from lobula.models.layers import Dense, Network
from lobula.models.malignancy import input_classifier as classes
from lobula.models.malignancy.input_classifier import (
    MASS,
    REJECTIONS,
    ClassifierInputs,
    InputClassifier,
    measure_inputs,
)
from lobula.training.evaluation.metrics import (
    compute_weighted_mean,
    estimate_metric,
    format_estimate,
)
from lobula.training.input_validation import samples
from lobula.training.input_validation.samples import Sample, generate_samples
from lobula.training.malignancy.lesions import Lesion, group_by_scanner, load_lesions
from lobula.training.token_cache import TokenCache

log = logging.getLogger(__name__)

# Each kind of sample is made from every n-th training lesion.
_TRAINING_STRIDES = {
    MASS: 1,
    samples.VARIED: samples.VARIED_STRIDE,
    samples.CROPPED: 9,
    classes.NORMAL_TISSUE: 1,
    classes.UPSIDE_DOWN: 2,
    classes.SIDEWAYS: 6,
    classes.INVERTED: 10,
}
_TEST_STRIDES = dict.fromkeys(_TRAINING_STRIDES, 1) | {samples.VARIED: 3, samples.CROPPED: 3}
_INVERSE_PENALTY = 0.003
# A class's threshold is this quantile of valid inputs' scores, with their scanner left out...
_VALID_QUANTILE = 0.999
# ...plus this many log odds, because masses at other hospitals vary more than one hospital's.
_THRESHOLD_MARGIN = 1.0
# If this quantile of the class's own scores is higher still, the threshold lies midway.
_INVALID_QUANTILE = 0.05
_CREDIT = (
    "Trained on BUS-BRA (doi:10.1002/mp.16812), CBIS-DDSM (doi:10.7937/K9/TCIA.2016.7O02S9CY, "
    "CC BY 3.0), TOMPEI-CMMD (doi:10.7937/WEZW-BH22, CC BY 4.0), and the sample photographs of "
    "scikit-image and scikit-learn. Tested on BrEaST (doi:10.7937/9WKK-Q141, CC BY 4.0)."
)


@dataclass(frozen=True, eq=False)
class SampleTable:
    kinds: np.ndarray
    groups: np.ndarray
    embeddings: np.ndarray
    profiles: np.ndarray
    polarities: np.ndarray

    @property
    def inputs(self) -> ClassifierInputs:
        return ClassifierInputs(self.embeddings, self.profiles, self.polarities)

    @property
    def labels(self) -> np.ndarray:
        return np.where(np.isin(self.kinds, list(REJECTIONS)), self.kinds, MASS)

    def select_rows(self, mask: np.ndarray) -> "SampleTable":
        return SampleTable(*(column[mask] for column in vars(self).values()))


def measure_samples(inputs: Iterable[Sample], work_directory: Path, name: str) -> SampleTable:
    """Return the table of `inputs`, which is cached under `name`."""
    path, encode = work_directory / f"inputs {name}.npz", TokenCache(work_directory / "tokens")
    if not path.exists():
        log.info("measuring %s", name)
        rows = []
        for sample in inputs:
            with suppress(OutlineError):
                measured = measure_inputs(sample.image, measure(sample.outline), encode)
                rows.append((sample.kind, sample.group, *measured))
        np.savez(path, *map(np.array, zip(*rows, strict=True)))
    with np.load(path) as columns:
        return SampleTable(*columns.values())


def fit_classifier(table: SampleTable) -> Model:
    means, scales = table.embeddings.mean(axis=0), table.embeddings.std(axis=0)
    kind = LogisticRegression(C=_INVERSE_PENALTY, max_iter=300, tol=1e-3)
    kind.fit((table.embeddings - means) / scales, table.labels)
    weights = (kind.coef_ / scales).T.astype(np.float32)
    scans = table.select_rows(np.isin(table.kinds, (MASS, samples.VARIED, samples.CROPPED)))
    networks = {
        classes.KIND_NETWORK: Network((Dense(weights, kind.intercept_ - means @ weights),)),
        classes.ORIENTATION_NETWORK: _fit_sign_network(scans.profiles),
        classes.POLARITY_NETWORK: _fit_sign_network(scans.polarities),
    }
    card = ModelCard("Lobula input validation", "1", classes.TASK, "ultrasound")
    return Model(replace(card, classes=tuple(kind.classes_.tolist())), networks)


def _fit_sign_network(rows: np.ndarray) -> Network:
    """Return the log odds that a row is one of `rows`, and not the negative of one."""
    fitted = LogisticRegression(fit_intercept=False)
    fitted.fit(np.vstack([rows, -rows]), np.repeat([1, 0], len(rows)))
    return Network((Dense(fitted.coef_.T, np.zeros(1)),))


def compute_thresholds(table: SampleTable, lesions: Sequence[Lesion]) -> dict[str, float]:
    """Return each class's threshold, from scores with each scanner left out in turn."""
    scanner_masks = list(group_by_scanner(lesions).values())
    scanners = zip(lesions, np.argmax(scanner_masks, axis=0), strict=True)
    patient_folds = {lesion.row.patient: fold for lesion, fold in scanners}
    folds = np.array(
        [patient_folds.get(g, zlib.crc32(g.encode()) % len(scanner_masks)) for g in table.groups]
    )
    scores = {name: np.zeros(len(folds)) for name in REJECTIONS}
    for fold in range(len(scanner_masks)):
        log.info("leaving out scanner group %d", fold)
        classifier = InputClassifier(fit_classifier(table.select_rows(folds != fold)))
        fold_scores = classifier.compute_scores(table.select_rows(folds == fold).inputs)
        for name, values in fold_scores.items():
            scores[name][folds == fold] = values
    thresholds = {}
    for name, values in scores.items():
        valid = np.quantile(values[table.labels == MASS], _VALID_QUANTILE)
        invalid = np.quantile(values[table.labels == name], _INVALID_QUANTILE)
        thresholds[name] = round(float(max(valid + _THRESHOLD_MARGIN, (valid + invalid) / 2)), 2)
    return thresholds


def evaluate_classifier(classifier: InputClassifier, table: SampleTable) -> dict[str, object]:
    """Return, for each kind of sample, the fraction that is declined and the causes named."""
    rows = map(ClassifierInputs, *table.inputs)
    predicted = np.array([classifier.select_class(row) for row in rows])
    report: dict[str, object] = {}
    for kind in dict.fromkeys(table.kinds.tolist()):
        mask = table.kinds == kind
        declined = estimate_metric(
            compute_weighted_mean, table.groups[mask], predicted[mask] != MASS
        )
        report[kind] = {"declined": format_estimate(declined), **Counter(predicted[mask].tolist())}
    return report


def count_correct_rotations(classifier: InputClassifier, lesions: Sequence[Lesion]) -> str:
    """Return how many scans, rotated by 90 degrees, are offered the rotation that restores them."""
    correct_count = sum(
        classifier.find_rotation(
            *rotate_lesion(lesion.image, lesion.geometry, 90), SkipReason.SIDEWAYS
        )
        == 270
        for lesion in lesions
    )
    return f"{correct_count} of {len(lesions)}"


def _iter_scan_samples(lesions: Sequence[Lesion], strides: dict[str, int]) -> Iterable[Sample]:
    return chain.from_iterable(generate_samples(lesions, *item) for item in strides.items())


def _iter_mammogram_samples(rows: Sequence[Row]) -> Iterable[Sample]:
    lesions = [Lesion(row, image, outlines[0]) for row in rows for image, outlines in [row.load()]]
    yield from generate_samples(lesions, classes.MAMMOGRAM)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="holds BUSBRA, BrEaST, CBIS-DDSM-masses and CMMD-masses"
    )
    parser.add_argument(
        "--work", type=Path, required=True, help="the cache; empty it after changing the recipe"
    )
    parser.add_argument("--out", type=Path, default=classes.INPUT_CLASSIFIER_FILE)
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    lesions, test_lesions = (load_lesions(arguments.data / name) for name in ("BUSBRA", "BrEaST"))
    film, digital = (
        load_dataset(arguments.data / name).rows for name in ("CBIS-DDSM-masses", "CMMD-masses")
    )
    training_samples = chain(
        _iter_scan_samples(lesions, _TRAINING_STRIDES),
        _iter_mammogram_samples([row for row in film if row.split == "train"][::10] + digital[::6]),
        samples.generate_photograph_samples(samples.TRAINING_PHOTOGRAPHS),
        samples.generate_phantom_samples(200),
    )
    table = measure_samples(training_samples, arguments.work, "training")
    model = fit_classifier(table)
    card = replace(model.card, settings={classes.THRESHOLDS: compute_thresholds(table, lesions)})
    classifier = InputClassifier(replace(model, card=card))
    test_samples = chain(
        _iter_scan_samples(test_lesions, _TEST_STRIDES),
        _iter_mammogram_samples([row for row in film if row.split == "test"][::6]),
        samples.generate_photograph_samples(samples.TEST_PHOTOGRAPHS),
    )
    report = evaluate_classifier(classifier, measure_samples(test_samples, arguments.work, "test"))
    report["Sideways scans offered the right rotation"] = count_correct_rotations(
        classifier, test_lesions
    )
    card = replace(
        card,
        summary="Detects inputs that the ultrasound models cannot score, and names the cause.",
        data=f"{len(table.kinds):,} samples: BUS-BRA's masses, its normal tissue, rotated and "
        "inverted copies, mammograms, photographs and synthetic masses.",
        credit=(_CREDIT, *load_model(ENCODER_FILE).card.credit),
        figures=report,
    )
    save_model(arguments.out, replace(model, card=card))
    print(json.dumps({**card.settings, **report}, indent=1))


if __name__ == "__main__":
    main()
