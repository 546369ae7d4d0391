"""The transform between image and screen coordinates."""

from dataclasses import dataclass, replace

import numpy as np

from lobula.geometry.outline import Points

_MAX_MAGNIFICATION = 48.0
_MIN_FRACTION_OF_FIT = 0.25


@dataclass(frozen=True, eq=False)
class Viewport:
    """An immutable pan and zoom state.

    Sizes and points are (x, y). Screen pixels are logical pixels, which do not depend on the
    display's scale factor.
    """

    screen_size: Points
    image_size: Points
    pixel_aspect: float
    centre: Points  # the image point in the middle of the screen
    magnification: float  # screen pixels per pixel width
    is_flipped: bool = False  # left to right

    @classmethod
    def fit_to_screen(
        cls, screen_size: Points, image_size: Points, pixel_aspect: float
    ) -> "Viewport":
        fit_magnification = (screen_size / (image_size * (1, pixel_aspect))).min()
        return cls(screen_size, image_size, pixel_aspect, image_size / 2, float(fit_magnification))

    @property
    def zoom(self) -> Points:
        return self.magnification * np.array([1, self.pixel_aspect])

    @property
    def signed_zoom(self) -> Points:
        """`zoom`, with a negative x if the view is flipped."""
        return self.zoom * (-1, 1) if self.is_flipped else self.zoom

    def to_image(self, screen_points: Points) -> Points:
        return (screen_points - self.screen_size / 2) / self.signed_zoom + self.centre

    def to_screen(self, image_points: Points) -> Points:
        return (image_points - self.centre) * self.signed_zoom + self.screen_size / 2

    def pan_by(self, offset: Points) -> "Viewport":
        """Return a viewport moved by `offset` screen pixels, keeping its centre on the image."""
        return replace(
            self, centre=(self.centre - offset / self.signed_zoom).clip(0, self.image_size)
        )

    def zoom_by(self, factor: float, anchor: Points) -> "Viewport":
        """Return a viewport zoomed by `factor` about the fixed screen point `anchor`."""
        fit_magnification = self.fit_to_screen(
            self.screen_size, self.image_size, self.pixel_aspect
        ).magnification
        limits = (
            fit_magnification * _MIN_FRACTION_OF_FIT,
            max(_MAX_MAGNIFICATION, fit_magnification),
        )
        zoomed_view = replace(
            self, magnification=float(np.clip(self.magnification * factor, *limits))
        )
        return zoomed_view.pan_by(anchor - zoomed_view.to_screen(self.to_image(anchor)))

    def zoom_to_bounds(
        self, bounds: tuple[float, float, float, float], margin: float
    ) -> "Viewport":
        """Return a viewport centred on `bounds`, padded by `margin` times its size per side."""
        low, high = np.reshape(bounds, (2, 2))
        factor = (
            self.screen_size / (np.maximum(high - low, 1) * (1 + 2 * margin) * self.zoom)
        ).min()
        return replace(self, centre=(low + high) / 2).zoom_by(float(factor), self.screen_size / 2)
