"""Mapping stored pixel values to display levels, in the order of DICOM PS3.3 C.11."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]  # (rows, columns) of any number type, or (rows, columns, 3) of uint8
Levels = NDArray[np.uint8]
Curve = Literal["linear", "linear_exact", "sigmoid"]


@dataclass(frozen=True, eq=False)
class LookupTable:
    """Maps `first` to `entries[0]`, and so on; values beyond either end take that end's entry."""

    first: int
    entries: NDArray[np.float32]

    def __call__(self, values: Pixels) -> NDArray[np.float32]:
        index = np.clip(np.rint(values) - self.first, 0, len(self.entries) - 1)
        return self.entries[index.astype(np.intp)]


@dataclass(frozen=True)
class Window:
    """The value range from black to white. `dataclasses.replace` adjusts it and keeps its curve.

    A VOI LUT is a `table` of brightness from 0 to 1, stretched over the window's width.
    """

    centre: float
    width: float
    curve: Curve = "linear"
    table: LookupTable | None = field(default=None, repr=False)

    @classmethod
    def from_range(cls, low: float, high: float, table: LookupTable | None = None) -> "Window":
        return cls((low + high) / 2, (high - low) or 1.0, "linear_exact", table)

    def compute_brightness(self, values: Pixels) -> Pixels:
        """Return the brightness of `values`, from 0 for black to 1 for white."""
        centre, width = self.centre, self.width
        if self.curve == "linear":
            centre, width = centre - 0.5, width - 1
        position = (values - centre) / max(width, 1e-30)
        if self.curve == "sigmoid":
            return 0.5 + 0.5 * np.tanh(2 * position)
        fraction = np.clip(position + 0.5, 0, 1)
        return (
            fraction if self.table is None else self.table(fraction * (len(self.table.entries) - 1))
        )


EIGHT_BIT_WINDOW = Window(128, 256)


@dataclass(frozen=True, eq=False)
class Presentation:
    """A frame's display parameters. The first of `windows` is the default."""

    windows: Mapping[str, Window] = field(default_factory=dict)
    slope: float = 1.0
    intercept: float = 0.0
    modality_table: LookupTable | None = None
    inverted: bool = False
    padding: tuple[float, float] | None = None  # inclusive range of stored values that are no image
    notes: Mapping[str, str] = field(default_factory=dict)  # title: how the view differs, and why

    def remove_padding(self, stored: Pixels) -> Pixels:
        """Return the values of `stored` that are not padding, or all if there are no others."""
        if self.padding is None:
            return stored
        image_values = stored[(stored < self.padding[0]) | (stored > self.padding[1])]
        return image_values if image_values.size else stored

    def rescale_values(self, stored: Pixels) -> Pixels:
        if self.modality_table is not None:
            return self.modality_table(stored)
        return stored.astype(np.float64) * self.slope + self.intercept

    def compute_full_range(self, stored: Pixels) -> Window:
        """Return a window over all 256 levels of an 8-bit frame, or else its value range."""
        if self.modality_table is not None:
            entries = self.modality_table.entries
            return Window.from_range(float(entries.min()), float(entries.max()))
        if stored.dtype == np.uint8 and (self.slope, self.intercept) == (1, 0):
            return EIGHT_BIT_WINDOW
        stored = self.remove_padding(stored)
        limits = (0, 255) if stored.dtype == np.uint8 else (stored.min(), stored.max())
        return Window.from_range(*sorted(self.rescale_values(np.array(limits)).tolist()))

    def render_levels(self, stored: Pixels, window: Window) -> Levels:
        if stored.dtype.kind == "f" or stored.dtype.itemsize > 2:
            return self.compute_levels(stored, window)
        table, is_identity = _build_level_table(self, window, stored.dtype)
        if is_identity:
            return np.ascontiguousarray(stored)
        return table[stored.view(f"u{stored.dtype.itemsize}")]

    def compute_levels(self, stored: Pixels, window: Window, dtype: type[Any] = np.uint8) -> Pixels:
        """Return grey levels that span the unsigned integer `dtype`. Padding is black."""
        white = np.iinfo(dtype).max
        levels: Pixels = np.rint(
            white * window.compute_brightness(self.rescale_values(stored))
        ).astype(dtype)
        if self.inverted:
            levels = ~levels
        if self.padding is not None:
            levels[(stored >= self.padding[0]) & (stored <= self.padding[1])] = 0
        return levels


@lru_cache(maxsize=8)
def _build_level_table(
    presentation: Presentation, window: Window, dtype: np.dtype[Any]
) -> tuple[Levels, bool]:
    """Return the level of every bit pattern of `dtype`, and whether that is the identity."""
    patterns = np.arange(256**dtype.itemsize, dtype=f"u{dtype.itemsize}")
    table = presentation.compute_levels(patterns.view(dtype), window)
    return table, dtype == np.uint8 and np.array_equal(table, patterns)


IDENTITY_PRESENTATION = Presentation()
