"""An outline's diameters and area under a calibration."""

from dataclasses import dataclass

from lobula.geometry.hull import measure_diameters
from lobula.geometry.outline import Outline, Points
from lobula.geometry.validation import is_self_intersecting
from lobula.io.calibration import Calibration

__all__ = ["LesionSize"]


@dataclass(frozen=True, eq=False)
class LesionSize:
    """The size of one lesion.

    Attributes
    ----------
    longest, perpendicular : float
        The longest diameter and the widest section at right angles to it, in `unit`.
    area : float
        In `unit` squared.
    unit : {"mm", "px"}
        "px" where the image has no scale at the lesion.
    source : str
        The origin of the scale, or the reason that there is none.
    mm_per_pixel : tuple of float or None
        The (x, y) pixel spacing used.
    longest_ends, perpendicular_ends : ndarray, shape (2, 2)
        The diameters' end points, in pixels.
    """

    longest: float
    perpendicular: float
    area: float
    unit: str
    source: str
    mm_per_pixel: tuple[float, float] | None
    longest_ends: Points
    perpendicular_ends: Points

    @property
    def diameters_text(self) -> str:
        """The two diameters as text, such as "14.2 × 9.8 mm"."""
        digits = 1 if self.mm_per_pixel else 0
        return f"{self.longest:.{digits}f} × {self.perpendicular:.{digits}f} {self.unit}"

    @property
    def area_text(self) -> str:
        return f"{self.area:,.{1 if self.mm_per_pixel else 0}f} {self.unit}²"


def measure_outline_size(
    outline: Outline, calibration: Calibration, pixel_aspect: float
) -> LesionSize | None:
    """Measure `outline` with its frame's `calibration`; None unless it is one simple ring."""
    if outline.area == 0 or is_self_intersecting(outline):
        return None
    scale = calibration.get_mm_per_pixel(outline.points)
    source = calibration.source
    if scale is None and calibration.regions:
        source = "the outline does not lie within one of the scanner's scales"
    x, y = scale or (1, 1)
    pixel_diameters = measure_diameters(outline, y / x if scale else pixel_aspect)
    return LesionSize(
        pixel_diameters.longest * x,
        pixel_diameters.perpendicular * x,
        outline.area * x * y,
        "mm" if scale else "px",
        source,
        scale,
        pixel_diameters.longest_ends,
        pixel_diameters.perpendicular_ends,
    )
