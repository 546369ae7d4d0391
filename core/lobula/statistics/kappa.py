"""Agreement on classes beyond chance. Classes are coded 0, 1, ...; NaN means undefined.

`weights` (of the subjects) and `reader_weights` are one row, or one row for each resample.
"""

import numpy as np
from numpy.typing import ArrayLike

from lobula.statistics.bootstrap import FloatArray, divide_or_nan, get_weights_or_ones


def compute_confusion_matrix(
    first: ArrayLike, second: ArrayLike, class_count: int, weights: FloatArray | None = None
) -> FloatArray:
    """Return the weighted counts of each pair of classes, with `first` down the rows."""
    cells = np.asarray(first, int) * class_count + np.asarray(second, int)
    counts = get_weights_or_ones(weights, len(cells)) @ np.eye(class_count**2)[cells]
    return counts.reshape(*counts.shape[:-1], class_count, class_count)


def compute_cohen_kappa(confusion: ArrayLike, ordinal: bool = False) -> FloatArray:
    """Return Cohen's kappa of a confusion matrix or a stack; linearly weighted if `ordinal`."""
    counts = np.asarray(confusion, float)
    cost = _build_disagreement_weights(counts.shape[-1], ordinal)
    rows, columns = counts.sum(axis=-1), counts.sum(axis=-2)
    observed = (counts * cost).sum(axis=(-2, -1))
    return 1 - divide_or_nan(observed * rows.sum(axis=-1), (rows @ cost * columns).sum(axis=-1))


def compute_gwet_ac1(confusion: ArrayLike, ordinal: bool = False) -> FloatArray:
    """Return Gwet's (2008) AC1 of a confusion matrix or a stack; the linear AC2 if `ordinal`.

    Its chance term depends on the number of classes, so `confusion` must include unused ones.
    """
    counts = np.asarray(confusion, float)
    cost = _build_disagreement_weights(counts.shape[-1], ordinal)
    observed = divide_or_nan((counts * cost).sum(axis=(-2, -1)), counts.sum(axis=(-2, -1)))
    return _correct_for_gwet_chance(observed, counts.sum(axis=-1) + counts.sum(axis=-2), cost)


def compute_pooled_agreement(
    ratings: FloatArray,
    class_count: int,
    ordinal: bool = False,
    same_readers: bool = True,
    weights: FloatArray | None = None,
    reader_weights: FloatArray | None = None,
) -> FloatArray:
    """Return the multi-reader kappa and AC1 of `ratings`, stacked along the last axis.

    `ratings` has shape (subjects, readers), with NaN where one is missing. The kappa is Conger's
    (1980), which equals Cohen's for two readers, if `same_readers`; otherwise Fleiss' (1971). Each
    pair of ratings of a subject counts once. A reader drawn twice is not paired with their copy.
    """
    w = get_weights_or_ones(weights, ratings.shape[0])
    v = get_weights_or_ones(reader_weights, ratings.shape[1])
    one_hot = np.stack([ratings == code for code in range(class_count)]).astype(float)
    cost = _build_disagreement_weights(class_count, ordinal)

    def sum_cost(counts: FloatArray) -> FloatArray:
        return (np.tensordot(cost, counts, 1) * counts).sum(axis=0)

    by_subject = np.stack([v @ layer.T for layer in one_hot])
    by_reader = np.stack([w @ layer * v for layer in one_hot])
    pairs = by_subject.sum(axis=0) ** 2 - v**2 @ one_hot.sum(axis=0).T
    observed = divide_or_nan((w * sum_cost(by_subject)).sum(axis=-1), (w * pairs).sum(axis=-1))

    totals = by_reader.sum(axis=-1)
    chance_cost, chance_pairs = sum_cost(totals), totals.sum(axis=0) ** 2
    if same_readers:
        chance_cost = chance_cost - sum_cost(by_reader).sum(axis=-1)
        chance_pairs = chance_pairs - (by_reader.sum(axis=0) ** 2).sum(axis=-1)
    kappa = 1 - divide_or_nan(observed, divide_or_nan(chance_cost, chance_pairs))
    ac1 = _correct_for_gwet_chance(observed, np.moveaxis(totals, 0, -1), cost)
    return np.stack([kappa, ac1], axis=-1)


def _correct_for_gwet_chance(
    observed_cost: FloatArray, class_totals: FloatArray, cost: FloatArray
) -> FloatArray:
    class_count = len(cost)
    prevalences = divide_or_nan(class_totals, class_totals.sum(axis=-1, keepdims=True))
    credit = (1 - cost / cost.max()).sum() / (class_count * (class_count - 1))
    chance = credit * (prevalences * (1 - prevalences)).sum(axis=-1)
    return 1 - divide_or_nan(observed_cost / cost.max(), 1 - chance)


def _build_disagreement_weights(class_count: int, ordinal: bool) -> FloatArray:
    steps = np.abs(np.subtract.outer(np.arange(class_count), np.arange(class_count)))
    return (steps if ordinal else steps > 0).astype(float)
