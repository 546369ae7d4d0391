"""Print how the adapted model compares with the bundled one, by the number of training patients.

python -m lobula.training.user.learning_curve DATA
"""

import argparse
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lobula.datasets.loading import load_dataset
from lobula.geometry.measure import measure
from lobula.geometry.outline import Outline
from lobula.io.image import Image
from lobula.models.layers import sigmoid
from lobula.statistics.bootstrap import FloatArray
from lobula.statistics.roc import compute_auc
from lobula.training.evaluation import metrics
from lobula.training.evaluation.cases import StringArray, measure_cases
from lobula.training.evaluation.folds import assign_patient_folds
from lobula.training.user.adaptation import fit_adaptation, measure_terms
from lobula.training.user.methods import FOLD_COUNT

PATIENT_COUNTS = (25, 50, 100, 200)
REPEAT_COUNT = 10
_STATISTICS: Mapping[str, Callable[..., FloatArray]] = {
    "AUC": compute_auc,
    "Brier score": metrics.compute_brier_score,
    "Calibration slope": metrics.compute_calibration_slope,
    "Calibration intercept": metrics.compute_calibration_intercept,
}


def predict_held_out(
    values: FloatArray,
    y_true: NDArray[np.bool_],
    patients: StringArray,
    patient_count: int,
    seed: int,
) -> FloatArray:
    """Return probabilities for each fold from `patient_count` random patients of the others."""
    folds, rng = (
        assign_patient_folds(patients, y_true, FOLD_COUNT, seed),
        np.random.default_rng(seed),
    )
    probabilities = np.zeros(len(y_true))
    for fold in range(FOLD_COUNT):
        sample = rng.permutation(np.unique(patients[folds != fold]))[:patient_count]
        mask = np.isin(patients, sample)
        adaptation = fit_adaptation(values[mask], y_true[mask], patients[mask])
        probabilities[folds == fold] = adaptation.predict_probabilities(values[folds == fold])
    return probabilities


def format_learning_curve(
    values: FloatArray, y_true: NDArray[np.bool_], patients: StringArray
) -> Iterator[str]:
    """Yield each metric's mean over the repeats, and its paired change from the bundled model."""
    bundled = sigmoid(values[:, :2].sum(axis=1).astype(float))
    for title, statistic in _STATISTICS.items():
        estimate = metrics.estimate_metric(statistic, patients, y_true, bundled)
        yield f"Bundled, {title}: {metrics.format_estimate(estimate)}"
    for count in PATIENT_COUNTS:
        repeats = [
            predict_held_out(values, y_true, patients, count, seed) for seed in range(REPEAT_COUNT)
        ]
        for title, statistic in _STATISTICS.items():
            mean = np.mean([statistic(y_true, repeat, None) for repeat in repeats])
            line = f"{count} patients, {title}: {mean:.3f}"
            if not title.startswith("Calibration"):
                compute_change = partial(_compute_mean_change, statistic, repeats)
                change = metrics.estimate_metric(compute_change, patients, y_true, bundled)
                line += f", change {metrics.format_estimate(change)}"
            yield line


def _compute_mean_change(
    statistic: Callable[..., FloatArray],
    repeats: list[FloatArray],
    y_true: FloatArray,
    bundled: FloatArray,
    weights: FloatArray | None,
) -> FloatArray:
    adapted = np.mean([statistic(y_true, repeat, weights) for repeat in repeats], axis=0)
    return adapted - statistic(y_true, bundled, weights)


def _measure_lesion(image: Image, outline: Outline) -> FloatArray:
    return measure_terms(image, measure(outline, image.pixel_aspect))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="lesions that the bundled model has not seen")
    cases = measure_cases(
        load_dataset(parser.parse_args().data), "pathology", _measure_lesion, jobs=1
    )
    print(*format_learning_curve(np.array(cases.values), cases.y_true, cases.patients), sep="\n")


if __name__ == "__main__":
    main()
