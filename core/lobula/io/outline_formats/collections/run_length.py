"""Decoding the run-length masks of COCO and CVAT."""

from collections.abc import Sequence

import numpy as np

from lobula.geometry.outline import MAX_POINTS
from lobula.geometry.raster import Mask
from lobula.io.image import check_image_size
from lobula.io.outline_formats.outline_collector import OutlineCollector

# Each run ends at a boundary edge, and `trace_mask` refuses more edges than this.
_MAX_RUNS = 4 * MAX_POINTS
_MAX_CHARACTERS_PER_RUN = 7


def decode_runs(
    collector: OutlineCollector, counts: Sequence[int], line_count: int, line_length: int
) -> tuple[Mask, int]:
    """Decode alternating runs of background and foreground, which continue across lines.

    Returns
    -------
    mask : ndarray of bool
        The lines from the first to the last that has foreground, of shape (n, `line_length`).
    first_line : int
        The index of the first of those lines.
    """
    check_image_size(collector.path, line_count, line_length)
    _check_run_count(collector, len(counts))
    pixel_count = line_count * line_length
    if min(line_count, line_length) < 1 or min(counts, default=0) < 0 or sum(counts) != pixel_count:
        raise ValueError(f"a mask's runs cover {sum(counts):,} of its {pixel_count:,} pixels")
    runs = np.array([*counts, 0] if len(counts) % 2 == 0 else counts, np.int64)
    if len(runs) == 1:
        return np.zeros((0, line_length), bool), 0
    first_line = int(runs[0]) // line_length
    runs[[0, -1]] %= line_length
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(-1, line_length), first_line


def parse_compressed_counts(collector: OutlineCollector, text: str) -> list[int]:
    """Parse COCO's string form of the run lengths.

    Each character, less 48, holds five bits of a little-endian signed number, and a sixth bit if
    more follow. From the fourth run on, the number is the difference from the run before last.
    """
    _check_run_count(collector, len(text) // _MAX_CHARACTERS_PER_RUN)
    counts: list[int] = []
    value = shift = 0
    for character in text:
        code = ord(character) - 48
        if not 0 <= code < 64 or shift >= 5 * _MAX_CHARACTERS_PER_RUN:
            raise ValueError("a mask's run lengths are not in COCO's encoding")
        value |= (code & 31) << shift
        shift += 5
        if not code & 32:
            value -= bool(code & 16) << shift
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return counts


def _check_run_count(collector: OutlineCollector, run_count: int) -> None:
    if run_count > _MAX_RUNS:
        raise collector.create_error(f"a mask has more than the limit of {_MAX_RUNS:,} runs.")
