"""The numpy layers that every model is built from.

Arrays are batches: (n, features) for tables, (n, rows, columns, channels) for images. With the
channels last, a convolution is one copy and one matrix product. No layer modifies its input.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

_Float = TypeVar("_Float", bound=np.floating[Any])
Array = NDArray[np.floating[Any]]


class Layer:
    def __call__(self, x: Array) -> Array:
        raise NotImplementedError

    def infer_output_width(self, width: int | None) -> int | None:
        """Return the number of output features or channels (None: any) for an input `width`.

        Raises ValueError if `width` or the layer's weights have incompatible shapes.
        """
        return width


@dataclass(frozen=True, eq=False)
class Network(Layer):
    """Layers applied in turn. Computes in the precision of its weights, or of a wider input."""

    layers: tuple[Layer, ...] = ()

    def __call__(self, x: ArrayLike) -> Array:
        values = np.asarray(x)
        for layer in self.layers:
            values = layer(values)
        return values

    def infer_output_width(self, width: int | None) -> int | None:
        for layer in self.layers:
            width = layer.infer_output_width(width)
        return width


@dataclass(frozen=True, eq=False)
class Standardise(Layer):
    """(x - mean) / scale, feature by feature."""

    mean: Array
    scale: Array

    def __call__(self, x: Array) -> Array:
        return (x - self.mean) / self.scale

    def infer_output_width(self, width: int | None) -> int:
        _require_valid_shape(self.mean.ndim == 1 and self.mean.shape == self.scale.shape, self)
        _require_valid_shape(width in (None, len(self.mean)) and bool(self.scale.all()), self)
        return len(self.mean)


@dataclass(frozen=True, eq=False)
class Dense(Layer):
    weight: Array  # (inputs, outputs)
    bias: Array

    def __call__(self, x: Array) -> Array:
        return x @ self.weight + self.bias

    def infer_output_width(self, width: int | None) -> int:
        _require_valid_shape(
            self.weight.ndim == 2 and self.bias.shape == self.weight.shape[1:], self
        )
        _require_valid_shape(width in (None, len(self.weight)), self)
        return len(self.bias)


@dataclass(frozen=True, eq=False)
class Convolution(Layer):
    """Cross-correlation with an odd, square kernel, padded with zeros by half its size."""

    weight: Array  # (size, size, inputs, outputs)
    bias: Array
    stride: int = 1

    def __call__(self, x: Array) -> Array:
        size, _, _, outputs = self.weight.shape
        padded = _pad_images(x.astype(self.weight.dtype, copy=False), size // 2, 0.0)
        windows = sliding_window_view(padded, (size, size), axis=(1, 2))
        patches = windows[:, :: self.stride, :: self.stride].transpose(0, 1, 2, 4, 5, 3)
        kernel = self.weight.reshape(-1, outputs)
        result = patches.reshape(-1, len(kernel)) @ kernel
        result += self.bias
        return result.reshape(*patches.shape[:3], outputs)

    def infer_output_width(self, width: int | None) -> int:
        shape = self.weight.shape
        _require_valid_shape(len(shape) == 4 and shape[0] == shape[1] and shape[0] % 2 == 1, self)
        _require_valid_shape(self.bias.shape == shape[3:] and self.stride >= 1, self)
        _require_valid_shape(width in (None, shape[2]), self)
        return len(self.bias)


@dataclass(frozen=True, eq=False)
class QuantisedConvolution(Layer):
    """A `Convolution` whose weight is `levels` times each output channel's `scale`."""

    levels: NDArray[np.int8]  # (size, size, inputs, outputs)
    scale: Array
    bias: Array
    stride: int = 1

    @classmethod
    def from_convolution(cls, layer: Convolution) -> "QuantisedConvolution":
        scale = np.maximum(np.abs(layer.weight).max(axis=(0, 1, 2)), 1e-12) / 127
        return cls(np.round(layer.weight / scale).astype(np.int8), scale, layer.bias, layer.stride)

    @cached_property
    def _convolution(self) -> Convolution:
        return Convolution(self.levels * self.scale, self.bias, self.stride)

    def __call__(self, x: Array) -> Array:
        return self._convolution(x)

    def infer_output_width(self, width: int | None) -> int:
        _require_valid_shape(self.scale.shape == self.levels.shape[3:], self)
        return self._convolution.infer_output_width(width)


@dataclass(frozen=True)
class Relu(Layer):
    def __call__(self, x: Array) -> Array:
        return np.maximum(x, 0)


@dataclass(frozen=True)
class Sigmoid(Layer):
    def __call__(self, x: Array) -> Array:
        return sigmoid(x)


@dataclass(frozen=True)
class Tanh(Layer):
    def __call__(self, x: Array) -> Array:
        return np.tanh(x)


@dataclass(frozen=True)
class Softmax(Layer):
    def __call__(self, x: Array) -> Array:
        return softmax(x)


@dataclass(frozen=True)
class MaxPool(Layer):
    """The maximum of each 3 x 3 neighbourhood, at every second pixel."""

    def __call__(self, x: Array) -> Array:
        x = _pad_images(x, 1, -np.inf)
        x = np.maximum(np.maximum(x[:, :-2:2], x[:, 1:-1:2]), x[:, 2::2])
        return np.maximum(np.maximum(x[:, :, :-2:2], x[:, :, 1:-1:2]), x[:, :, 2::2])


@dataclass(frozen=True)
class GlobalAverage(Layer):
    """The mean of each channel, from (n, rows, columns, channels) to (n, channels)."""

    def __call__(self, x: Array) -> Array:
        return x.mean(axis=(1, 2))


@dataclass(frozen=True)
class Upsample(Layer):
    """Nearest-neighbour upsampling by a factor of 2."""

    def __call__(self, x: Array) -> Array:
        return x.repeat(2, axis=2).repeat(2, axis=1)


@dataclass(frozen=True, eq=False)
class Residual(Layer):
    """main(x) + shortcut(x): a ResNet block, or one level of a U-Net."""

    main: Network
    shortcut: Network

    def __call__(self, x: Array) -> Array:
        return self.main(x) + self.shortcut(x)

    def infer_output_width(self, width: int | None) -> int | None:
        widths = {self.main.infer_output_width(width), self.shortcut.infer_output_width(width)} - {
            None
        }
        _require_valid_shape(len(widths) <= 1, self)
        return widths.pop() if widths else None


# The names that model files use. They are part of the format and never change.
LAYER_KINDS: dict[str, type[Layer]] = {
    "network": Network,
    "standardise": Standardise,
    "dense": Dense,
    "convolution": Convolution,
    "quantised_convolution": QuantisedConvolution,
    "relu": Relu,
    "sigmoid": Sigmoid,
    "tanh": Tanh,
    "softmax": Softmax,
    "max_pool": MaxPool,
    "global_average": GlobalAverage,
    "upsample": Upsample,
    "residual": Residual,
}


def sigmoid(x: NDArray[_Float]) -> NDArray[_Float]:
    return np.exp(-np.logaddexp(0, -x))


def softmax(x: Array) -> Array:
    weights = np.exp(x - x.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def _pad_images(x: Array, margin: int, value: float) -> Array:
    # Several times faster than np.pad at these sizes.
    if not margin:
        return x
    count, rows, columns, channels = x.shape
    padded = np.full((count, rows + 2 * margin, columns + 2 * margin, channels), value, x.dtype)
    padded[:, margin:-margin, margin:-margin] = x
    return padded


def _require_valid_shape(condition: bool, layer: Layer) -> None:
    if not condition:
        raise ValueError(f"the weights of a {type(layer).__name__} layer do not fit")
