"""The effect of an assisted outline, in place of the published one, on the other models."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from lobula.analysis import analyze
from lobula.errors import InputError
from lobula.io.manifests.rows import Row
from lobula.models.assist.outliner import Outliner
from lobula.training.assist.evaluation import create_rng, jitter_box
from lobula.training.evaluation.label_metrics import round_for_json
from lobula.training.evaluation.metrics import (
    compute_auc_loss,
    compute_weighted_mean,
    estimate_metric,
)


def evaluate_downstream_effects(outliner: Outliner, rows: Iterable[Row]) -> dict[str, Any]:
    """Compare results for an outline from a 10% box with those for the published outline.

    The age is withheld, as it would dilute the effect. Declined masses are omitted.
    """
    records = []
    for row in rows:
        image, (reference, *_) = row.load()
        image, box = (
            replace(image, age=None),
            jitter_box(reference, 0.1, create_rng(row.name, "box")),
        )
        with suppress(InputError):
            before, after = (
                analyze(image, reference),
                analyze(image, outliner.outline_box(image, box)),
            )
            if before.malignancy and after.malignancy and before.shape and after.shape:
                probabilities = before.malignancy.probability, after.malignancy.probability
                is_same_shape = before.shape.label == after.shape.label
                records.append((row.patient, row.malignant, *probabilities, is_same_shape))
    patients, malignant, published, assisted, is_same = map(np.array, zip(*records, strict=True))
    estimates = {
        "auc_lost": estimate_metric(compute_auc_loss, patients, malignant, published, assisted),
        "mean_change": estimate_metric(compute_weighted_mean, patients, abs(assisted - published)),
        "same_shape_fraction": estimate_metric(compute_weighted_mean, patients, is_same),
    }
    return {"count": len(records)} | {name: round_for_json(e) for name, e in estimates.items()}
