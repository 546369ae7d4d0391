"""The pyqtgraph item that paints a curve's lines in one call."""

import pyqtgraph as pg
from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QGraphicsItem

from lobula.geometry.outline import MAX_COORDINATE

_MAX_BOUNDING_RECT = QRectF(
    -MAX_COORDINATE, -MAX_COORDINATE, 2 * MAX_COORDINATE, 2 * MAX_COORDINATE
)


class CurveItem(pg.PlotCurveItem):
    def __init__(self, layer: QGraphicsItem, colour: str, width: float, z_value: float) -> None:
        super().__init__(connect="pairs", antialias=True, skipFiniteCheck=True)
        self.setSegmentedLineMode("on")
        self._pixel_ratio = 1.0
        self.set_style(colour, width, z_value)
        self.setParentItem(layer)

    def set_style(self, colour: str, width: float, z_value: float) -> None:
        self._style = colour, width, z_value
        self.setPen(pg.mkPen(colour, width=width * self._pixel_ratio))
        self.setZValue(z_value)

    def paint(self, painter: QPainter, *args: object) -> None:
        # The pen width is in device pixels, which are half the size on HiDPI screens.
        if (ratio := painter.device().devicePixelRatioF()) != self._pixel_ratio:
            self._pixel_ratio = ratio
            self.set_style(*self._style)
        super().paint(painter, *args)

    def boundingRect(self) -> QRectF:
        # The view always repaints in full, so exact bounds are not computed on mouse moves.
        return _MAX_BOUNDING_RECT

    def getViewBox(self) -> None:
        """Return None: the image view applies the zoom, so there is no plot range to track."""
