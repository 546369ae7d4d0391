"""Calipers and lesion numbers, drawn in screen coordinates so that text is never mirrored."""

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from lobula.annotations.readings import Caliper
from lobula.geometry.outline import Outline
from lobula.io.image import Image
from lobula.lesions.calipers import format_caliper
from lobula_app.widgets import theme
from lobula_app.widgets.painting import draw_caption
from lobula_app.widgets.viewport import Viewport

_CROSS_RADIUS_PX = 4
_GAP_PX = 11


def draw_caliper_line(
    painter: QPainter, view: Viewport, caliper: Caliper, colour: str
) -> tuple[QPointF, QPointF]:
    """Draw the line and its two crosses, and return their positions on screen."""
    start, end = (
        QPointF(*point) for point in view.to_screen(np.array([caliper.start, caliper.end]))
    )
    crosses = [
        QLineF(point - offset, point + offset)
        for point in (start, end)
        for offset in (QPointF(_CROSS_RADIUS_PX, 0), QPointF(0, _CROSS_RADIUS_PX))
    ]
    painter.setPen(QPen(QColor(0, 0, 0, 110), 3))
    painter.drawLines(crosses)
    painter.setPen(QPen(QColor(colour), 1.2))
    painter.drawLines(crosses)
    painter.setPen(QPen(QColor(colour), 1, Qt.PenStyle.DashLine))
    painter.drawLine(start, end)
    return start, end


def draw_caliper(
    painter: QPainter,
    view: Viewport,
    image: Image,
    caliper: Caliper,
    is_selected: bool,
    occupied_areas: list[QRectF],
) -> None:
    """Draw `caliper`, with its caption clear of `occupied_areas`, and add the caption to those."""
    colour = theme.ACCENT if is_selected else theme.WHITE
    start, end = draw_caliper_line(painter, view, caliper, colour)
    if not QRectF(0, 0, *view.screen_size).intersects(
        QRectF(start, end).normalized().adjusted(-1, -1, 1, 1)
    ):
        return
    length = format_caliper(caliper, image.calibration, image.pixel_aspect)
    text = f"{caliper.label}  {length}".strip()
    # Place the caption beyond an end, so that it does not cover what is measured.
    if caliper.kind == "depth":
        anchor = QLineF(start, end).center() + QPointF(_GAP_PX, 4)
    elif abs(start.x() - end.x()) >= abs(start.y() - end.y()):
        anchor = max(start, end, key=QPointF.x) + QPointF(_GAP_PX, 4)
    else:
        anchor = max(start, end, key=QPointF.y) + QPointF(-_GAP_PX, 2 * _GAP_PX)
    _draw_label(painter, view, anchor, text, colour, occupied_areas)


def draw_lesion_label(
    painter: QPainter,
    view: Viewport,
    outline: Outline,
    text: str,
    colour: str,
    occupied_areas: list[QRectF],
) -> None:
    corners = view.to_screen(np.reshape(outline.bounds, (2, 2)))
    bounds = QRectF(QPointF(*corners[0]), QPointF(*corners[1])).normalized()
    if bounds.intersects(QRectF(0, 0, *view.screen_size)):
        _draw_label(painter, view, bounds.topRight() + QPointF(4, 2), text, colour, occupied_areas)


def _draw_label(
    painter: QPainter,
    view: Viewport,
    anchor: QPointF,
    text: str,
    colour: str,
    occupied_areas: list[QRectF],
) -> None:
    metrics = painter.fontMetrics()
    width, height = metrics.horizontalAdvance(text), metrics.height()
    x = max(4.0, min(anchor.x(), view.screen_size[0] - width - 6))
    y = max(height, min(anchor.y(), view.screen_size[1] - 2 * height))
    area = QRectF(x, y - metrics.ascent(), width, height)
    while any(area.intersects(other) for other in occupied_areas):
        area.translate(0, height / 2)
    baseline = QPointF(x, area.top() + metrics.ascent())
    occupied_areas.append(draw_caption(painter, baseline, text, colour))
