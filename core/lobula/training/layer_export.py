"""Conversion of fitted scikit-learn estimators to numpy networks, and their quantisation."""

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from lobula.models.layers import (
    Convolution,
    Dense,
    Layer,
    Network,
    QuantisedConvolution,
    Relu,
    Residual,
    Sigmoid,
    Softmax,
    Standardise,
    Tanh,
)

__all__ = ["from_sklearn"]

_ACTIVATIONS: dict[str, list[Layer]] = {
    "identity": [],
    "logistic": [Sigmoid()],
    "relu": [Relu()],
    "softmax": [Softmax()],
    "tanh": [Tanh()],
}


def from_sklearn(estimator: Any, logits: bool = False) -> Network:
    """Convert a fitted scikit-learn estimator to a numpy network.

    Parameters
    ----------
    estimator : object
        A `StandardScaler`, `LogisticRegression`, `MLPClassifier`, or a `Pipeline` of those.
    logits : bool
        Omit the final sigmoid or softmax.

    Returns
    -------
    Network
        Computes `predict_proba`; for two classes, only the second class's column.

    Raises
    ------
    TypeError
        If `estimator` or one of its steps has another type.
    """
    layers = _convert_estimator(estimator)
    return Network(tuple(layers[:-1] if logits else layers))


def quantize_network(network: Network) -> Network:
    """Return `network` with int8 weights in every convolution."""

    def quantize_layer(layer: Layer) -> Layer:
        if isinstance(layer, Residual):
            return Residual(quantize_network(layer.main), quantize_network(layer.shortcut))
        if isinstance(layer, Convolution):
            return QuantisedConvolution.from_convolution(layer)
        return layer

    return Network(tuple(map(quantize_layer, network.layers)))


def _convert_estimator(estimator: Any) -> list[Layer]:
    if isinstance(estimator, Pipeline):
        return [layer for _, step in estimator.steps for layer in _convert_estimator(step)]
    if isinstance(estimator, StandardScaler):
        width = estimator.n_features_in_
        mean = estimator.mean_ if estimator.with_mean else np.zeros(width)
        return [Standardise(mean, estimator.scale_ if estimator.with_std else np.ones(width))]
    if isinstance(estimator, LogisticRegression):
        output = Sigmoid() if len(estimator.classes_) == 2 else Softmax()
        return [Dense(estimator.coef_.T.copy(), estimator.intercept_), output]
    if isinstance(estimator, MLPClassifier):
        names = [estimator.activation] * (len(estimator.coefs_) - 1) + [estimator.out_activation_]
        steps = zip(estimator.coefs_, estimator.intercepts_, names, strict=True)
        return [
            layer
            for weight, bias, name in steps
            for layer in [Dense(weight, bias), *_ACTIVATIONS[name]]
        ]
    raise TypeError(f"Unsupported estimator type: {type(estimator).__name__}.")
