"""A perceptual hash, which recognises an image after resizing, recompression or redaction.

The image is averaged over a grid, and each bit says whether a cell is brighter than its left and
right neighbours. Tissue planes and the fall of brightness with depth are common to all scans, and
cancel in that comparison.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image as PILImage

_GRID_SIZE = 24
HASH_BYTE_COUNT = _GRID_SIZE**2 // 8
_SAMPLES_PER_CELL = 8  # Along each axis.
_MAX_REDACTED_LEVEL = 1
_MIN_CONTRAST = 1.0  # In grey levels. Compression can flip the bit of a smaller contrast.
_MIN_RELIABLE_BIT_COUNT = 64
_MAX_MISMATCH_FRACTION = 0.08
_BIT_COUNTS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).sum(axis=1)

PackedBits = NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class PerceptualHash:
    """`bits` is the hash. `reliable_mask` excludes its flat and its possibly redacted cells."""

    bits: PackedBits
    reliable_mask: PackedBits

    @property
    def text(self) -> str:
        """The hash in hexadecimal, as model cards store it."""
        return self.bits.tobytes().hex()

    def compute_distance(self, hash_table: PackedBits) -> float:
        """Return the least fraction of reliable bits that differ from a row of `hash_table`.

        It is 1 if the table is empty or too few bits are reliable.
        """
        reliable_count = _BIT_COUNTS[self.reliable_mask].sum()
        if reliable_count < _MIN_RELIABLE_BIT_COUNT or not len(hash_table):
            return 1.0
        mismatch_counts = _BIT_COUNTS[(hash_table ^ self.bits) & self.reliable_mask].sum(axis=1)
        return float(mismatch_counts.min() / reliable_count)

    def has_match_in(self, hash_table: PackedBits) -> bool:
        return self.compute_distance(hash_table) <= _MAX_MISMATCH_FRACTION


def compute_perceptual_hash(grey: NDArray[np.uint8]) -> PerceptualHash:
    row_count, column_count = _GRID_SIZE, _GRID_SIZE + 2
    size = (column_count * _SAMPLES_PER_CELL, row_count * _SAMPLES_PER_CELL)
    samples = np.asarray(PILImage.fromarray(grey).resize(size, PILImage.Resampling.BILINEAR))
    cells = samples.reshape(row_count, _SAMPLES_PER_CELL, column_count, _SAMPLES_PER_CELL)
    means, is_visible = cells.mean(axis=(1, 3)), cells.min(axis=(1, 3)) > _MAX_REDACTED_LEVEL
    contrast = means[:, 1:-1] - (means[:, :-2] + means[:, 2:]) / 2
    is_reliable = is_visible[:, :-2] & is_visible[:, 1:-1] & is_visible[:, 2:]
    is_reliable &= np.abs(contrast) >= _MIN_CONTRAST
    return PerceptualHash(np.packbits(contrast > 0), np.packbits(is_reliable))


def build_hash_table(hash_texts: Iterable[str]) -> PackedBits:
    """Parse `PerceptualHash.text` values into rows; raise ValueError if one is malformed."""
    rows = [bytes.fromhex(text) for text in hash_texts]
    if any(len(row) != HASH_BYTE_COUNT for row in rows):
        raise ValueError(f"a perceptual hash must have {HASH_BYTE_COUNT} bytes")
    return np.frombuffer(b"".join(rows), np.uint8).reshape(-1, HASH_BYTE_COUNT)
