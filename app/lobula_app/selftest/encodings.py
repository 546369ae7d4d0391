"""Checks the decoding of a known pattern that other programs stored in each DICOM encoding."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import lobula
from lobula_app.selftest.context import CheckContext, require_condition
from lobula_app.selftest.samples import SAMPLES


class Encoding(NamedTuple):
    bits: int
    is_colour: bool = False
    tolerance: int = 0  # in stored levels


ENCODINGS = {
    "implicit-little-endian": Encoding(8),
    "explicit-little-endian": Encoding(12),
    "explicit-big-endian": Encoding(12),
    "deflated": Encoding(12),
    "rle": Encoding(8, is_colour=True),
    "jpeg-baseline": Encoding(8, is_colour=True, tolerance=6),
    "jpeg-extended": Encoding(12, tolerance=6),
    "jpeg-lossless": Encoding(16),
    "jpeg-lossless-first-order": Encoding(8, is_colour=True),
    "jpeg-ls": Encoding(12),
    "jpeg-ls-near-lossless": Encoding(8, tolerance=2),
    "jpeg-2000-lossless": Encoding(12),
    "jpeg-2000": Encoding(8, is_colour=True, tolerance=6),
}


def generate_test_pattern(encoding: Encoding) -> NDArray[np.unsignedinteger]:
    """Return asymmetric gradients, which expose swapped axes, bytes or channels."""
    y, x = np.mgrid[:24, :32]
    gradients = [5 * x + 4 * y, 250 - 3 * x - 2 * y, 20 + x + 7 * y]
    levels = np.dstack(gradients) if encoding.is_colour else gradients[0]
    scaled = levels * (2**encoding.bits - 1) // 250
    return scaled.astype(np.uint8 if encoding.bits == 8 else np.uint16)


def check_encodings(context: CheckContext) -> str:
    for name, encoding in ENCODINGS.items():
        decoded, expected = (
            lobula.open_image(SAMPLES / f"{name}.dcm").pixels,
            generate_test_pattern(encoding),
        )
        require_condition(decoded.shape == expected.shape, f"{name} has the shape {decoded.shape}.")
        error = np.abs(decoded.astype(int) - expected).max()
        require_condition(error <= encoding.tolerance, f"{name} is wrong by up to {error} levels.")
    return f"decoded {len(ENCODINGS)} encodings"
