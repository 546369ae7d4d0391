"""Logistic heads on the pooled encoder tokens: one for malignancy and one for cysts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from lobula.geometry.measure import measure
from lobula.models.encoder import Float32Array
from lobula.models.layers import sigmoid
from lobula.models.lesion_tokens import EncodeCrop, encode_lesion
from lobula.models.malignancy.input_classifier import MASS
from lobula.training.input_validation.samples import VARIED, VARIED_STRIDE, generate_samples
from lobula.training.malignancy.evaluation import Evaluator, Report
from lobula.training.malignancy.lesions import (
    Lesion,
    LesionMask,
    get_official_folds,
    group_by_scanner,
)

# Selected on BUS-BRA, with each scanner left out in turn.
_MALIGNANCY_INVERSE_PENALTY, _CYST_INVERSE_PENALTY = 0.001, 0.002
# The target is the pathology, moved this far towards the cancer rate of the radiologist's category.
_CATEGORY_WEIGHT = 0.3
# Added to the log odds of a cyst. BUS-BRA holds only biopsied masses, among which cysts are rare.
_CYST_PRIOR_LOG_ODDS = 1.0

# The weights of the centred embedding, and the bias.
LinearHead = tuple[Float32Array, float]


@dataclass(frozen=True, eq=False)
class TokenTable:
    """A row for each lesion as published, in order, then rows for perturbed copies."""

    embeddings: Float32Array
    lesion_indices: NDArray[np.intp]
    is_malignant: LesionMask
    is_cyst: LesionMask
    categories: NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class TokenHeads:
    means: Float32Array
    malignancy: LinearHead
    cyst: LinearHead


def is_cyst(lesion: Lesion) -> bool:
    return lesion.row.extra["histology"] == "cyst"


def measure_token_table(lesions: Sequence[Lesion], encode: EncodeCrop) -> TokenTable:
    embeddings, indices = [], []
    for kind, stride in ((MASS, 1), (VARIED, VARIED_STRIDE)):
        for sample in generate_samples(lesions, kind, stride):
            tokens = encode_lesion(sample.image, measure(sample.outline), encode)
            embeddings.append(tokens.embedding)
            indices.append(sample.lesion_index)
    return TokenTable(
        np.array(embeddings),
        np.array(indices),
        np.array([lesions[index].row.malignant for index in indices]),
        np.array([is_cyst(lesions[index]) for index in indices]),
        np.array([int(lesions[index].row.category) for index in indices]),
    )


def fit_token_heads(table: TokenTable, row_mask: LesionMask | slice = slice(None)) -> TokenHeads:
    embeddings = table.embeddings[row_mask]
    means, scales = embeddings.mean(axis=0), embeddings.std(axis=0)
    standardised = (embeddings - means) / scales

    def fit_head(targets: NDArray, inverse_penalty: float, offset: float = 0.0) -> LinearHead:
        # Each row appears once for each class, weighted by its target, which may be fractional.
        fitted = LogisticRegression(C=inverse_penalty, max_iter=300, tol=1e-3).fit(
            np.vstack([standardised, standardised]),
            np.repeat([1, 0], len(targets)),
            np.concatenate([targets, 1 - targets]).astype(np.float32),
        )
        return (fitted.coef_[0] / scales).astype(np.float32), float(fitted.intercept_[0]) + offset

    y_true, categories = table.is_malignant[row_mask], table.categories[row_mask]
    category_rates = (
        np.bincount(categories, y_true)[categories] / np.bincount(categories)[categories]
    )
    targets = (1 - _CATEGORY_WEIGHT) * y_true + _CATEGORY_WEIGHT * category_rates
    return TokenHeads(
        means,
        fit_head(targets, _MALIGNANCY_INVERSE_PENALTY),
        fit_head(1.0 * table.is_cyst[row_mask], _CYST_INVERSE_PENALTY, _CYST_PRIOR_LOG_ODDS),
    )


def cross_validate_heads(table: TokenTable, lesions: Sequence[Lesion]) -> Report:
    """Return the metrics of the encoder's head alone, and with the cyst term."""
    report, evaluator = {}, Evaluator(lesions)
    splits = {"five folds": get_official_folds, "scanner left out": group_by_scanner}
    cyst_mask = table.is_cyst[: len(lesions)]
    for name, get_groups in splits.items():
        scores = np.zeros((2, len(lesions)))
        for mask in get_groups(lesions).values():
            heads = fit_token_heads(table, ~mask[table.lesion_indices])
            centred = table.embeddings[: len(lesions)][mask] - heads.means
            scores[:, mask] = [centred @ w + bias for w, bias in (heads.malignancy, heads.cyst)]
        for suffix, log_odds in (
            ("", scores[0]),
            (" with cyst term", scores[0] - np.logaddexp(0, scores[1])),
        ):
            probabilities = sigmoid(log_odds)
            report[f"Encoder head{suffix}, BUS-BRA, {name}"] = {
                **evaluator.evaluate_accuracy(probabilities),
                **evaluator.evaluate_cysts(cyst_mask, probabilities),
            }
    return report
