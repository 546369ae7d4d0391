"""An image's scale in millimetres per pixel, and its source."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from lobula.annotations.readings import PositiveFloat
from lobula.errors import InputError
from lobula.geometry.outline import Outline
from lobula.geometry.spacing import MAX_MM_PER_PIXEL, MIN_MM_PER_PIXEL, is_plausible_spacing

Spacing = tuple[PositiveFloat, PositiveFloat]  # mm per pixel along x and y


@dataclass(frozen=True)
class Region:
    """A rectangular region of an ultrasound image with its own scale."""

    bounds: tuple[float, float, float, float]
    mm_per_pixel: Spacing


@dataclass(frozen=True)
class Calibration:
    """An image's scale and its origin.

    Attributes
    ----------
    source : str
        A description of where the scale comes from, or of why there is none.
    mm_per_pixel : (float, float) or None
        A pixel's width and height in mm; None if unknown or if the regions' scales differ.
    regions : tuple of Region
        The calibrated regions of an ultrasound image.
    by_frame : tuple of (float, float)
        The scale of each frame, where it varies, as in tomosynthesis.
    """

    source: str
    mm_per_pixel: Spacing | None = None
    regions: tuple[Region, ...] = ()
    by_frame: tuple[Spacing, ...] = field(default=(), repr=False)  # As in tomosynthesis.

    @classmethod
    def from_spacing(
        cls, mm_per_pixel: float | Spacing, source: str, aspect: float = 1
    ) -> "Calibration":
        """Create a calibration. A scalar is the pixel width; `aspect` then gives the height."""
        sizes = np.asarray(mm_per_pixel, dtype=float)
        if sizes.shape not in ((), (2,)):
            raise InputError(f"mm_per_pixel must be one number or (x, y); got {mm_per_pixel}.")
        x, y = (sizes * (1, aspect) if sizes.ndim == 0 else sizes).tolist()
        check_spacing((x, y))
        return cls(source, (x, y))

    def __str__(self) -> str:
        return self.source

    def at_frame(self, frame: int) -> "Calibration":
        if not 0 <= frame < len(self.by_frame):
            return self
        return replace(self, mm_per_pixel=self.by_frame[frame])

    def get_mm_per_pixel(self, points: ArrayLike) -> Spacing | None:
        """Return the scale at (x, y) `points`: None outside the regions or across two scales."""
        if not self.regions:
            return self.mm_per_pixel
        xy = np.asarray(points, dtype=float).reshape(-1, 2)
        low, high = xy.min(axis=0), xy.max(axis=0)
        middle = (low + high) / 2
        touched = [r for r in self.regions if all(low < r.bounds[2:]) and all(high > r.bounds[:2])]
        if any(all(r.bounds[:2] <= middle) and all(middle <= r.bounds[2:]) for r in touched):
            return find_common_spacing([region.mm_per_pixel for region in touched])
        return None

    def get_common_spacing(self, outlines: Sequence[Outline]) -> Spacing | None:
        """Return the scale under all `outlines`, or None if it differs by frame or region."""
        if not outlines:
            return self.mm_per_pixel
        if self.by_frame:
            spacings = [self.at_frame(outline.frame or 0).mm_per_pixel for outline in outlines]
            return find_common_spacing([spacing for spacing in spacings if spacing])
        return self.get_mm_per_pixel(np.concatenate([outline.points for outline in outlines]))


def check_spacing(spacing: Spacing) -> None:
    """Raise InputError unless `spacing` is plausible."""
    if not is_plausible_spacing(spacing):
        sizes = " × ".join(dict.fromkeys(f"{size:.4g}" for size in spacing))
        raise InputError(
            f"The scale must be from {MIN_MM_PER_PIXEL:g} to {MAX_MM_PER_PIXEL:g} mm per pixel; "
            f"got {sizes}. Check the unit: 80 µm is 0.08 mm."
        )


def find_common_spacing(spacings: list[Spacing]) -> Spacing | None:
    """Return the spacing that all `spacings` share within 0.1%, or None."""
    return spacings[0] if np.allclose(spacings, spacings[0], rtol=1e-3, atol=0) else None


DEFAULT_SPACING = Calibration("the header's pixel spacing of exactly 1 mm is a converter's default")
NO_SCALE = Calibration("a picture file holds no scale")
