"""The loupe: a magnified circle of the image and its outlines around the pointer."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen

from lobula_app.widgets import theme
from lobula_app.widgets.image_view import ImageView, convert_point_to_array
from lobula_app.widgets.painting import render_background
from lobula_app.widgets.viewport import Viewport

MAGNIFICATION = 3
_RADIUS_PX = 95


def draw_loupe(
    painter: QPainter,
    view: ImageView,
    centre: QPointF,
    draw_overlays: Callable[[QPainter, Viewport], None],
) -> None:
    """Magnify about `centre`. `draw_overlays` receives the loupe's own transform."""
    assert view.image and view.window_level
    # It is rendered from the image's pixels, which the screen may show subsampled.
    magnified_view = replace(
        view.view,
        screen_size=np.full(2, 2.0 * _RADIUS_PX),
        centre=view.view.to_image(convert_point_to_array(centre)),
        magnification=view.view.magnification * MAGNIFICATION,
    )
    pixmap = render_background(
        view.image, view.window_level, magnified_view, view.devicePixelRatioF(), view.is_inverted
    )
    target = _create_square(centre, _RADIUS_PX)
    circle = QPainterPath()
    circle.addEllipse(target)
    painter.save()
    painter.setClipPath(circle)
    painter.drawPixmap(target.topLeft(), pixmap)
    view.scene().render(painter, target, _create_square(centre, _RADIUS_PX / MAGNIFICATION))
    painter.translate(target.topLeft())
    draw_overlays(painter, magnified_view)
    painter.translate(-target.topLeft())
    painter.setClipping(False)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(QColor(theme.TEXT), 1.5))
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.drawPath(circle)
    painter.restore()


def _create_square(centre: QPointF, radius: float) -> QRectF:
    return QRectF(centre.x() - radius, centre.y() - radius, 2 * radius, 2 * radius)
