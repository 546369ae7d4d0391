"""Chen's classifier and its comparators: two-stage feature selection, fitting and thresholds."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from lobula.models.layers import Dense, Network, Sigmoid
from lobula.statistics.bootstrap import FloatArray
from lobula.training.chen.comparators import AUTOCORRELATION_FEATURES, GIGER_FEATURES
from lobula.training.chen.logistic import compute_held_out_logits
from lobula.training.evaluation.folds import Folds
from lobula.training.layer_export import from_sklearn

# In tie-breaking order, with the paper's most frequent choice first.
NSPD_CANDIDATES = ("nspd_40", "nspd_50", "nspd_30", "nspd_60", "nspd_20")
SCALE_FREE_FEATURES = ("li", "enc", "ens", "ls_ratio", "dw_ratio")
OTHER_FEATURES = (*SCALE_FREE_FEATURES, "area_px")

FeatureTable = Mapping[str, FloatArray]  # a column for each feature

# The paper names neither. Both were fixed in advance, alike for all three networks.
_WEIGHT_DECAY = 0.1
_MAX_ITERATIONS = 150


def select_features(
    table: Mapping[str, FloatArray],
    y_true: NDArray[np.bool_],
    folds: Folds,
    nspd_candidates: Sequence[str],
    other_features: Sequence[str],
) -> tuple[str, ...]:
    """Select the best NSPD, then add features greedily while cross-validated accuracy rises."""

    def count_correct(*names: str) -> int:
        features = np.column_stack([table[name] for name in names])
        logits = compute_held_out_logits(features, y_true, folds, signs_only=True)
        return int(np.count_nonzero((logits > 0) == y_true))

    candidates = [max(nspd_candidates, key=count_correct), *other_features]
    selected: list[str] = []
    best_count = -1
    while candidates:
        counts = [count_correct(*selected, name) for name in candidates]
        if max(counts) <= best_count:
            break
        best_count = max(counts)
        selected.append(candidates.pop(counts.index(best_count)))
    return tuple(selected)


@dataclass(frozen=True)
class Method:
    """A classifier's configuration.

    With `nspd_candidates`, the inputs are selected from the best of those and `features`.
    """

    name: str
    features: tuple[str, ...]
    hidden_units: int | None  # None: linear discriminant analysis
    nspd_candidates: tuple[str, ...] = ()


def get_standard_size_names(names: Iterable[str]) -> tuple[str, ...]:
    """Return the column names of the features `names` when measured at the standard size."""
    return tuple(f"standard_{name}" for name in names)


PROPOSED = Method("Chen", OTHER_FEATURES, 2, NSPD_CANDIDATES)
WITHOUT_SELECTION = Method("Chen, no selection", ("nspd_40", *OTHER_FEATURES), 2)
GIGER_LDA = Method("Giger, LDA", GIGER_FEATURES, None)
GIGER_NETWORK = Method("Giger, network", GIGER_FEATURES, 10)
AUTOCORRELATION_NETWORK = Method("Autocorrelation", AUTOCORRELATION_FEATURES, 10)
# Our variant, and the one that model files hold: no constant is in the image's own pixels.
STANDARD_SIZE = Method(
    "Chen, standard size",
    get_standard_size_names(SCALE_FREE_FEATURES),
    2,
    get_standard_size_names(NSPD_CANDIDATES),
)


@dataclass(frozen=True, eq=False)
class Classifier:
    features: tuple[str, ...]
    network: Network
    threshold: float

    def predict_scores(self, table: FeatureTable) -> FloatArray:
        return np.asarray(self.network(_to_matrix(table, self.features))[:, 0], float)


def fit_classifier(
    method: Method,
    table: FeatureTable,
    y_true: NDArray[np.bool_],
    inner_folds: Folds,
    seed: int = 0,
) -> Classifier:
    """Select features, scale, fit and set the threshold, using only the cases in `table`."""
    names = method.features
    if method.nspd_candidates:
        names = select_features(table, y_true, inner_folds, method.nspd_candidates, names)
    features = _to_matrix(table, names)
    scaler = StandardScaler().fit(features)
    layers = _fit_layers(scaler.transform(features), y_true, method.hidden_units, seed).layers
    network = Network((*from_sklearn(scaler).layers, *layers))
    return Classifier(names, network, find_most_accurate_threshold(network(features)[:, 0], y_true))


def find_most_accurate_threshold(scores: NDArray[np.floating], y_true: NDArray[np.bool_]) -> float:
    """Return the most accurate midpoint between two scores; ties go to the most sensitive."""
    levels, level_indices = np.unique(scores, return_inverse=True)
    # Passing a benign case gains one correct prediction; passing a malignant case loses one.
    gains = np.append(0, np.bincount(level_indices, np.where(y_true, -1, 1)).cumsum())
    bounds = np.concatenate([[0], levels, [1]])
    best = gains.argmax()
    return float(bounds[best] + bounds[best + 1]) / 2


def to_feature_table(records: Sequence[Mapping[str, float]]) -> FeatureTable:
    return {name: np.array([record[name] for record in records], float) for name in records[0]}


def select_rows(
    table: FeatureTable, selection: NDArray[np.bool_] | NDArray[np.intp]
) -> FeatureTable:
    return {name: column[selection] for name, column in table.items()}


def _fit_layers(
    scaled: FloatArray, y_true: NDArray[np.bool_], hidden_units: int | None, seed: int
) -> Network:
    if hidden_units is None:
        discriminant = LinearDiscriminantAnalysis(solver="lsqr").fit(scaled, y_true)
        return Network((Dense(discriminant.coef_.T, discriminant.intercept_), Sigmoid()))
    perceptron = MLPClassifier(
        (hidden_units,),
        activation="logistic",
        solver="lbfgs",
        alpha=_WEIGHT_DECAY,
        max_iter=_MAX_ITERATIONS,
        random_state=seed,
    )
    with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
        return from_sklearn(perceptron.fit(scaled, y_true))


def _to_matrix(table: FeatureTable, names: tuple[str, ...]) -> FloatArray:
    return np.column_stack([table[name] for name in names])
