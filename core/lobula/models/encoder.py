"""The shared image encoder: the first eight blocks of DINOv2-small, in numpy, with int8 weights.

It turns a square grey crop into a grid of tokens. Heads read averages of those over regions of the
lesion (`token_pooling`), so scoring another outline on the same crop needs no second pass.

Oquab M et al. DINOv2: learning robust visual features without supervision. arXiv:2304.07193
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lobula.models.archive import MODEL_SUFFIX, load_model
from lobula_resources import MODELS

ENCODER_TASK = "encoder"
ENCODER_FILE = MODELS / f"encoder{MODEL_SUFFIX}"

CROP_SIZE = 126
SUPPORTED_CROP_SIZES = (126, 168, 224)
TOKEN_STRIDE = 14  # Crop pixels per token.
TOKEN_WIDTH = 384
HEAD_COUNT = 6
BLOCK_COUNT = 8
OUTPUT_BLOCKS = (4, 6, 8)  # Counted from 1.
LAYER_NORM_EPSILON = 1e-6
_CACHED_CROP_COUNT = 8

Float32Array = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Encoder:
    """`arrays` holds the parameters under the names that `training.encoder` writes.

    A linear layer NAME has `NAME.weight` (int8; inputs, outputs), `NAME.scale` and `NAME.bias`. If
    `NAME.down` and `NAME.up` exist, their product is added to the scaled weight.
    """

    arrays: Mapping[str, NDArray[Any]]

    def with_adapters(self, adapters: Mapping[str, NDArray[Any]]) -> "Encoder":
        """Return a fine-tuned encoder that shares this one's int8 weights."""
        return Encoder({**self.arrays, **adapters})

    def encode(self, crops: ArrayLike, block_count: int = BLOCK_COUNT) -> Float32Array:
        """Compute the layer-normalised tokens of a batch of crops.

        Parameters
        ----------
        crops : array of shape (crop_count, size, size)
            Grey values, about 0 for black and 1 for white. `size` is in `SUPPORTED_CROP_SIZES`.
        block_count : int
            The last block to run, one of `OUTPUT_BLOCKS`.

        Returns
        -------
        array of shape (crop_count, output_block_count, size / 14, size / 14, 384)
            The tokens after each of `OUTPUT_BLOCKS` up to `block_count`, without the class token.
        """
        pixels = np.asarray(crops, np.float32)
        if pixels.shape[1:] not in [(size, size) for size in SUPPORTED_CROP_SIZES]:
            raise ValueError(
                f"crops must have shape (crop_count, size, size) with size in "
                f"{SUPPORTED_CROP_SIZES}; got {pixels.shape}."
            )
        if block_count not in OUTPUT_BLOCKS:
            raise ValueError(f"block_count must be one of {OUTPUT_BLOCKS}; got {block_count}.")
        grid_size = pixels.shape[1] // TOKEN_STRIDE
        tokens = self._embed_patches(pixels, grid_size)
        # Dequantising one matrix at a time keeps 14 MB resident in place of 57 MB, and reusing
        # one buffer avoids page faults that would take a third of the time.
        buffer = np.empty(self.arrays["block0.fc1.weight"].size, np.float32)
        outputs = []
        for index in range(block_count):
            tokens += self._apply_attention(f"block{index}", tokens, buffer)
            tokens += self._apply_perceptron(f"block{index}", tokens, buffer)
            if index + 1 in OUTPUT_BLOCKS:
                outputs.append(_normalize_tokens(tokens[:, 1:]))
        return np.stack(outputs, axis=1).reshape(len(pixels), -1, grid_size, grid_size, TOKEN_WIDTH)

    def encode_cached(self, crop: ArrayLike) -> Float32Array:
        """Return `encode([crop])[0]`, read-only. The most recent crops are cached by content."""
        pixels = np.asarray(crop, np.float32)
        return _encode_buffer(self, pixels.tobytes(), pixels.shape)

    def _embed_patches(self, pixels: Float32Array, grid_size: int) -> Float32Array:
        patches = pixels.reshape(-1, grid_size, TOKEN_STRIDE, grid_size, TOKEN_STRIDE)
        patches = patches.swapaxes(2, 3).reshape(len(pixels), grid_size**2, -1)
        # Row 0 is the class token. The other rows include the projection's bias.
        tokens = np.tile(self.arrays[f"position{grid_size}"], (len(pixels), 1, 1))
        tokens[:, 1:] += patches @ self.arrays["projection"]
        return tokens

    def _apply_attention(
        self, block: str, tokens: Float32Array, buffer: Float32Array
    ) -> Float32Array:
        normalized = self._apply_norm(f"{block}.norm1", tokens)
        packed = self._apply_linear(f"{block}.qkv", normalized, buffer)
        head_width = TOKEN_WIDTH // HEAD_COUNT
        packed = packed.reshape(*tokens.shape[:2], 3, HEAD_COUNT, head_width)
        queries, keys, values = packed.transpose(2, 0, 3, 1, 4)
        weights = (queries / math.sqrt(head_width)) @ keys.swapaxes(-1, -2)
        weights -= weights.max(axis=-1, keepdims=True)
        # The lower bound avoids subnormal numbers, which slow the matrix product.
        np.exp(np.maximum(weights, -50, out=weights), out=weights)
        mixed = weights @ values / weights.sum(axis=-1, keepdims=True)
        mixed = mixed.swapaxes(1, 2).reshape(tokens.shape)
        return self._apply_linear(f"{block}.output", mixed, buffer)

    def _apply_perceptron(
        self, block: str, tokens: Float32Array, buffer: Float32Array
    ) -> Float32Array:
        normalized = self._apply_norm(f"{block}.norm2", tokens)
        hidden = self._apply_linear(f"{block}.fc1", normalized, buffer)
        return self._apply_linear(f"{block}.fc2", _apply_gelu(hidden), buffer)

    def _apply_norm(self, name: str, tokens: Float32Array) -> Float32Array:
        return (
            _normalize_tokens(tokens) * self.arrays[f"{name}.scale"] + self.arrays[f"{name}.bias"]
        )

    def _apply_linear(self, name: str, tokens: Float32Array, buffer: Float32Array) -> Float32Array:
        rows = tokens.reshape(-1, tokens.shape[-1])
        quantized = self.arrays[f"{name}.weight"]
        weight = buffer[: quantized.size].reshape(quantized.shape)
        weight[:] = quantized
        result = rows @ weight
        result *= self.arrays[f"{name}.scale"]
        result += self.arrays[f"{name}.bias"]
        if f"{name}.down" in self.arrays:
            result += rows @ self.arrays[f"{name}.down"] @ self.arrays[f"{name}.up"]
        return result.reshape(*tokens.shape[:-1], -1)


@cache
def load_encoder() -> Encoder:
    """Return the bundled encoder, which is read once."""
    return Encoder(load_model(ENCODER_FILE, ENCODER_TASK).arrays)


@lru_cache(maxsize=_CACHED_CROP_COUNT)
def _encode_buffer(encoder: Encoder, buffer: bytes, shape: tuple[int, ...]) -> Float32Array:
    tokens = encoder.encode(np.frombuffer(buffer, np.float32).reshape(1, *shape))[0]
    tokens.flags.writeable = False
    return tokens


def _normalize_tokens(tokens: Float32Array) -> Float32Array:
    centered = tokens - tokens.mean(axis=-1, keepdims=True)
    variance = np.einsum("...i,...i->...", centered, centered)[..., None] / TOKEN_WIDTH
    centered /= np.sqrt(variance + LAYER_NORM_EPSILON)
    return centered


def _apply_gelu(values: Float32Array) -> Float32Array:
    """The tanh approximation, which is within 0.0005 of the exact function and much faster."""
    result = values * values
    result *= 0.044715 * math.sqrt(2 / math.pi)
    result += math.sqrt(2 / math.pi)
    result *= values
    np.tanh(result, out=result)
    result += 1
    result *= values
    result *= 0.5
    return result
