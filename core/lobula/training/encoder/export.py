"""Export the bundled encoder from the published DINOv2-small weights. Needs PyTorch.

python -m lobula.training.encoder.export
"""

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file

from lobula.models.archive import Model, save_model
from lobula.models.card import ModelCard
from lobula.models.encoder import (
    BLOCK_COUNT,
    ENCODER_FILE,
    ENCODER_TASK,
    SUPPORTED_CROP_SIZES,
    TOKEN_STRIDE,
    TOKEN_WIDTH,
    Float32Array,
)

SOURCE_REPOSITORY = "facebook/dinov2-small"
# The published network takes RGB values that are standardised with ImageNet's statistics.
RGB_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
RGB_STD = np.array([0.229, 0.224, 0.225], np.float32)
CARD = ModelCard(
    name="Lobula image encoder",
    version="1",
    task=ENCODER_TASK,
    modality="other",
    summary="The first eight blocks of DINOv2-small, for grey crops, with int8 weights.",
    data="LVD-142M, a collection of photographs, by self-supervision. No breast images were added.",
    credit=(
        "Encoder: DINOv2-small by Meta AI (Apache 2.0), truncated and quantised. Oquab M et al. "
        "DINOv2: learning robust visual features without supervision. arXiv:2304.07193",
    ),
)

Arrays = dict[str, NDArray[Any]]


def quantize_weight(weight: Float32Array) -> tuple[NDArray[np.int8], Float32Array]:
    """Quantise an (outputs, inputs) matrix symmetrically, with one scale for each output."""
    scale = np.maximum(np.abs(weight).max(axis=1), 1e-12) / 127
    return np.round(weight / scale[:, None]).astype(np.int8), scale


def convert_weights(source: Mapping[str, Float32Array]) -> Arrays:
    """Convert the published state dictionary to the arrays that `Encoder` reads."""
    arrays = _convert_embeddings(source)
    for index in range(BLOCK_COUNT):
        prefix = f"encoder.layer.{index}."
        block = {key.removeprefix(prefix): source[key] for key in source if key.startswith(prefix)}
        arrays |= {f"block{index}.{key}": value for key, value in _convert_block(block).items()}
    return arrays


def _convert_embeddings(source: Mapping[str, Float32Array]) -> Arrays:
    # Grey is equal in all three channels, so standardisation and the channel sum fold into one map.
    kernel = source["embeddings.patch_embeddings.projection.weight"] / RGB_STD[:, None, None]
    bias = source["embeddings.patch_embeddings.projection.bias"] - kernel.sum((2, 3)) @ RGB_MEAN
    arrays = {"projection": np.ascontiguousarray(kernel.sum(axis=1).reshape(TOKEN_WIDTH, -1).T)}
    positions = source["embeddings.position_embeddings"][0]
    class_token = source["embeddings.cls_token"][0] + positions[:1]
    source_size = round((len(positions) - 1) ** 0.5)
    table = torch.tensor(positions[1:].T).reshape(1, TOKEN_WIDTH, source_size, source_size)
    for crop_size in SUPPORTED_CROP_SIZES:
        grid_size = crop_size // TOKEN_STRIDE
        resized = torch.nn.functional.interpolate(table, grid_size, mode="bicubic")
        rows = resized.reshape(TOKEN_WIDTH, -1).T.numpy() + bias
        arrays[f"position{grid_size}"] = np.ascontiguousarray(np.vstack([class_token, rows]))
    return arrays


def _convert_block(block: Mapping[str, Float32Array]) -> Arrays:
    arrays: Arrays = {}
    for name in ("norm1", "norm2"):
        arrays |= {f"{name}.scale": block[f"{name}.weight"], f"{name}.bias": block[f"{name}.bias"]}
    # The layers that are concatenated, and the LayerScale factor that follows them.
    linear_layers: dict[str, tuple[list[str], Any]] = {
        "qkv": ([f"attention.attention.{part}" for part in ("query", "key", "value")], 1),
        "output": (["attention.output.dense"], block["layer_scale1.lambda1"]),
        "fc1": (["mlp.fc1"], 1),
        "fc2": (["mlp.fc2"], block["layer_scale2.lambda1"]),
    }
    for name, (parts, factor) in linear_layers.items():
        weight, scale = quantize_weight(np.vstack([block[f"{part}.weight"] for part in parts]))
        arrays[f"{name}.weight"] = np.ascontiguousarray(weight.T)
        arrays[f"{name}.scale"] = scale * factor
        arrays[f"{name}.bias"] = np.hstack([block[f"{part}.bias"] for part in parts]) * factor
    return arrays


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ENCODER_FILE)
    arguments = parser.parse_args()
    source = load_file(hf_hub_download(SOURCE_REPOSITORY, "model.safetensors"))
    save_model(arguments.out, Model(CARD, arrays=convert_weights(source)))


if __name__ == "__main__":
    main()
