"""Conversion of trained PyTorch modules to numpy networks. Needs PyTorch."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import nn

from lobula.models import layers
from lobula.models.layers import Array, Convolution, Dense, Layer, Network
from lobula.training.networks.backbone import Residual

__all__ = ["from_torch"]


def from_torch(module: nn.Module) -> Network:
    """Convert a trained PyTorch module to a numpy network.

    Batch normalisation is folded into the preceding layer, and dropout is removed.

    Parameters
    ----------
    module : torch.nn.Module
        A possibly nested `Sequential` of the layers in docs/reference/model-format.md.

    Returns
    -------
    Network
        Equivalent to `module` in evaluation mode, taking (n, rows, columns, channels).

    Raises
    ------
    TypeError
        If a submodule has no numpy equivalent, or batch normalisation does not follow a convolution
        or a linear layer.
    """
    converted: list[Layer] = []
    for part in _flatten_modules(module):
        if isinstance(part, nn.BatchNorm1d | nn.BatchNorm2d):
            converted.append(_fold_batch_norm(converted.pop(), part))
        else:
            converted.append(_convert_module(part))
    return Network(tuple(converted))


def _flatten_modules(module: nn.Module) -> Iterator[nn.Module]:
    if isinstance(module, nn.Sequential):
        for part in module:
            yield from _flatten_modules(part)
    elif not isinstance(module, nn.Dropout | nn.Dropout2d | nn.Flatten | nn.Identity):
        yield module


def _convert_module(module: nn.Module) -> Layer:
    match module:
        case Residual():
            return layers.Residual(from_torch(module.main), from_torch(module.shortcut))
        case nn.Conv2d(groups=1, dilation=(1, 1), padding_mode="zeros") if _has_same_padding(
            module
        ):
            weight = _to_array(module.weight.permute(2, 3, 1, 0))
            return Convolution(weight, _get_bias(module), module.stride[0])
        case nn.Linear():
            return Dense(_to_array(module.weight.T), _get_bias(module))
        case nn.ReLU():
            return layers.Relu()
        case nn.Sigmoid():
            return layers.Sigmoid()
        case nn.Tanh():
            return layers.Tanh()
        case nn.Softmax(dim=1):
            return layers.Softmax()
        case nn.MaxPool2d(kernel_size=3, stride=2, padding=1):
            return layers.MaxPool()
        case nn.AdaptiveAvgPool2d(output_size=1):
            return layers.GlobalAverage()
        case nn.Upsample(scale_factor=2, mode="nearest"):
            return layers.Upsample()
    raise TypeError(f"Unsupported module: {module}.")


def _has_same_padding(module: nn.Conv2d) -> bool:
    size, stride = module.kernel_size[0], module.stride[0]
    expected = ((size, size), (size // 2, size // 2), (stride, stride))
    return size % 2 == 1 and (module.kernel_size, module.padding, module.stride) == expected


def _fold_batch_norm(layer: Layer, norm: nn.Module) -> Layer:
    if not isinstance(layer, Convolution | Dense):
        raise TypeError("Batch normalisation must follow a convolution or a linear layer.")
    gain = _to_array(norm.weight / torch.sqrt(norm.running_var + norm.eps))
    bias = (layer.bias - _to_array(norm.running_mean)) * gain + _to_array(norm.bias)
    return replace(layer, weight=layer.weight * gain, bias=bias)


def _get_bias(module: nn.Module) -> Array:
    return _to_array(torch.zeros(len(module.weight)) if module.bias is None else module.bias)


def _to_array(tensor: torch.Tensor) -> Array:
    return np.array(tensor.detach().float().numpy(), order="C")
