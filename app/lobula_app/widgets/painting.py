"""Painting of an image view's cached background, scale bar and captions."""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QLineF, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen, QPixmap, QTransform

from lobula.io.image import Image
from lobula.io.windowing import Window
from lobula_app.widgets import theme
from lobula_app.widgets.curves import CurveLayer
from lobula_app.widgets.viewport import Viewport

_MAX_SCALE_BAR_PX = 110
MARGIN_PX = 10  # between the view's edge and its annotations
_HALO = QColor(0, 0, 0, 150)
_get_font = cache(theme.create_font)


def render_background(
    image: Image, window: Window, view: Viewport, pixel_ratio: float, is_inverted: bool = False
) -> QPixmap:
    """Return the part of `image` that is visible in `view`, windowed and scaled to the screen.

    The caller caches the pixmap, so that a repaint is only a copy.
    """
    pixmap = QPixmap(*np.ceil(view.screen_size * pixel_ratio).astype(int).tolist())
    pixmap.setDevicePixelRatio(pixel_ratio)
    pixmap.fill(QColor(theme.CANVAS))
    # Subsample to less than twice the screen resolution, so that mammograms render quickly.
    step = np.maximum(1 / (view.zoom * pixel_ratio), 1).astype(int)
    low, high = np.sort(view.to_image(np.array([(0, 0), view.screen_size])), axis=0)
    start = (low // step * step - step).clip(0, view.image_size).astype(int)
    stop = (high + 2 * step).clip(0, view.image_size).astype(int)
    columns, rows = map(slice, start, stop, step)
    levels = image.render(window, rows, columns)
    if levels.size:
        # Each sample is drawn centred on the pixel that it was taken from.
        corner = view.to_screen(start + (1 - step) / 2)
        size = np.array(levels.shape[1::-1]) * step * view.zoom
        with QPainter(pixmap) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.translate(*corner)
            painter.scale(-1 if view.is_flipped else 1, 1)
            painter.drawImage(
                QRectF(0, 0, *size), convert_to_qimage(~levels if is_inverted else levels)
            )
    return pixmap


def create_transform(view: Viewport) -> QTransform:
    """Return the transform from image to screen coordinates."""
    (zoom_x, zoom_y), (left, top) = view.signed_zoom, view.to_screen(np.zeros(2))
    return QTransform(zoom_x, 0, 0, zoom_y, left, top)


def draw_layer(painter: QPainter, layer: CurveLayer, view: Viewport) -> None:
    """Draw `layer`, which belongs to no view, through `view`.

    One layer can so appear in any view: moving pyqtgraph's items between scenes crashes PySide.
    """
    transform = create_transform(view)
    visible_area = transform.inverted()[0].mapRect(QRectF(0, 0, *view.screen_size))
    painter.save()
    painter.setTransform(transform, combine=True)
    layer.scene.render(painter, visible_area, visible_area)
    painter.restore()


def convert_to_qimage(levels: NDArray[np.uint8]) -> QImage:
    """Copy a greyscale or RGB array to a QImage in the format that Qt scales fastest."""
    levels = np.ascontiguousarray(levels)
    image_format = (
        QImage.Format.Format_Grayscale8 if levels.ndim == 2 else QImage.Format.Format_RGB888
    )
    shared_image = QImage(
        levels.data, levels.shape[1], levels.shape[0], levels.strides[0], image_format
    )
    return shared_image.convertToFormat(QImage.Format.Format_RGB32)


def round_length(max_length: float) -> float:
    """Return the largest 1, 2 or 5 times a power of ten that does not exceed `max_length`."""
    power = 10.0 ** math.floor(math.log10(max_length))
    return max(digit * power for digit in (1, 2, 5) if digit * power <= max_length * (1 + 1e-9))


def draw_scale_bar(painter: QPainter, view: Viewport, mm_per_pixel: float | None) -> None:
    units_per_screen_pixel = (mm_per_pixel or 1.0) / view.magnification
    length = round_length(_MAX_SCALE_BAR_PX * units_per_screen_pixel)
    text = f"{length:g} {'mm' if mm_per_pixel else 'px'}"
    x, y = view.screen_size - MARGIN_PX - (painter.fontMetrics().horizontalAdvance(text), 0)
    draw_caption(painter, QPointF(x, y), text, theme.TEXT)
    right, y = x - 6, y - 4
    left = right - length / units_per_screen_pixel
    lines = [QLineF(left, y, right, y), *(QLineF(x, y - 4, x, y + 4) for x in (left, right))]
    for width, colour in ((3, _HALO), (1, QColor(theme.TEXT))):
        painter.setPen(QPen(colour, width))
        painter.drawLines(lines)


def draw_caption(painter: QPainter, baseline: QPointF, text: str, colour: str) -> QRectF:
    """Draw `text` at `baseline` on a dark plate, legible on any tissue, and return the plate."""
    metrics = painter.fontMetrics()
    plate = QRectF(0, -metrics.ascent(), metrics.horizontalAdvance(text), metrics.height())
    plate = plate.translated(baseline).adjusted(-3, 0, 3, 0)
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(_HALO)
    painter.drawRoundedRect(plate, 3, 3)
    painter.setPen(QColor(colour))
    painter.drawText(baseline, text)
    painter.restore()
    return plate


def draw_elided_text(
    painter: QPainter,
    rect: QRect,
    text: str,
    colour: str,
    size_px: int = theme.FONT_BODY,
    is_bold: bool = False,
    is_name: bool = False,
) -> None:
    """Draw one line in `rect`. A name is elided in the middle, since names differ at their end."""
    painter.setFont(_get_font(size_px, is_bold))
    painter.setPen(QColor(colour))
    mode = Qt.TextElideMode.ElideMiddle if is_name else Qt.TextElideMode.ElideRight
    flags = Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine
    painter.drawText(rect, flags, painter.fontMetrics().elidedText(text, mode, rect.width()))
