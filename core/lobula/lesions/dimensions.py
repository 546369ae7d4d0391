"""A lesion's three dimensions and volume, and their change since its prior."""

import math
from dataclasses import dataclass

from lobula.io.views import View
from lobula.lesions.grouping import Lesion
from lobula.lesions.planes import may_be_orthogonal
from lobula.utils.formatting import format_count

_DAYS_PER_MONTH = 365.25 / 12


@dataclass(frozen=True)
class Dimensions:
    """A lesion's size in millimetres. `width_mm` is None without an orthogonal view."""

    length_mm: float  # the longest diameter in any view
    height_mm: float  # the perpendicular in that view
    width_mm: float | None  # the longest diameter in the orthogonal view

    @property
    def volume_mm3(self) -> float | None:
        """The volume of the ellipsoid with these diameters."""
        return self.width_mm and math.pi / 6 * self.length_mm * self.width_mm * self.height_mm

    @property
    def text(self) -> str:
        """Length × width × height, such as "14.2 × 11.0 × 9.8 mm"."""
        values = filter(None, (self.length_mm, self.width_mm, self.height_mm))
        return f"{' × '.join(f'{value:.1f}' for value in values)} mm"

    @property
    def volume_text(self) -> str:
        """The volume, such as "0.80 cm³"; empty without a width."""
        if not (volume := self.volume_mm3):
            return ""
        return f"{volume:.0f} mm³" if volume < 100 else f"{volume / 1000:.2f} cm³"


@dataclass(frozen=True)
class Change:
    """A comparison with the prior. Each value is None if a date or a scale is missing."""

    interval_days: int | None
    current: Dimensions | None
    prior: Dimensions | None

    @property
    def length_change_mm(self) -> float | None:
        return (
            self.current.length_mm - self.prior.length_mm if self.current and self.prior else None
        )

    @property
    def length_change_percent(self) -> float | None:
        if not (self.current and self.prior):
            return None
        return 100 * (self.current.length_mm / self.prior.length_mm - 1)

    @property
    def volume_change_percent(self) -> float | None:
        current, prior = (item and item.volume_mm3 for item in (self.current, self.prior))
        return 100 * (current / prior - 1) if current and prior else None

    @property
    def interval_text(self) -> str:
        if (days := self.interval_days) is None:
            return ""
        if days < 60:
            return format_count(days, "day")
        return format_count(round(days / _DAYS_PER_MONTH), "month")

    @property
    def text(self) -> str:
        """Such as "Length +2.1 mm (+17%), volume +40% in 6 months"."""
        if self.length_change_mm is None or self.length_change_percent is None:
            interval = f" {self.interval_text} earlier" if self.interval_text else ""
            return f"Prior{interval}; comparing sizes needs a scale in both examinations"
        text = f"Length {self.length_change_mm:+z.1f} mm ({self.length_change_percent:+z.0f}%)"
        if self.volume_change_percent is not None:
            text += f", volume {self.volume_change_percent:+z.0f}%"
        interval = f"in {self.interval_text}" if self.interval_text else "since the prior"
        return f"{text} {interval}".replace("-", "−")


def measure_lesion(lesion: Lesion) -> Dimensions | None:
    """Measure `lesion` on its calibrated views. Return None if it has none."""
    sizes = {view: view.size for view in lesion.views if view.size and view.size.mm_per_pixel}
    if not sizes:
        return None
    main_view = max(sizes, key=lambda view: sizes[view].longest)
    widths = [size.longest for view, size in sizes.items() if _are_orthogonal(main_view, view)]
    size = sizes[main_view]
    return Dimensions(size.longest, size.perpendicular, max(widths, default=None))


def compare_with_prior(lesion: Lesion) -> Change | None:
    """Return the interval and the change in size, or None if `lesion` has no prior."""
    if (prior := lesion.prior) is None:
        return None
    days = (
        (lesion.exam_date - prior.exam_date).days if lesion.exam_date and prior.exam_date else None
    )
    return Change(days, measure_lesion(lesion), measure_lesion(prior))


def _are_orthogonal(first: View, second: View) -> bool:
    return first.case.id != second.case.id and may_be_orthogonal(first.case.view, second.case.view)
