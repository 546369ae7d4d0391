"""The heat map of where the image raised and lowered the probability."""

from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QImage, QPixmap, QTransform
from PySide6.QtWidgets import QGraphicsPixmapItem

from lobula_app.widgets import theme

if TYPE_CHECKING:
    from lobula.models.results import EvidenceMap

RAISED_COLOUR, LOWERED_COLOUR = theme.VERMILION, theme.BLUE
_MAX_ALPHA = 130
# A cell has the full colour if a map of such cells would sum to this many log odds. The scale is
# fixed, so that weak evidence looks weak.
_FULL_SCALE_LOG_ODDS = 16.0


def render_evidence(evidence: "EvidenceMap") -> QImage:
    """Return an image with one translucent pixel for each cell of `evidence`."""
    strengths = np.clip(evidence.values * evidence.values.size / _FULL_SCALE_LOG_ODDS, -1, 1)
    raised, lowered = (
        np.array(QColor(colour).getRgb()) for colour in (RAISED_COLOUR, LOWERED_COLOUR)
    )
    pixels = np.ascontiguousarray(np.where(strengths[..., None] > 0, raised, lowered), np.uint8)
    pixels[..., 3] = _MAX_ALPHA * np.abs(strengths)
    rows, columns = strengths.shape
    return QImage(pixels.data, columns, rows, QImage.Format.Format_RGBA8888).copy()


class EvidenceItem(QGraphicsPixmapItem):
    """Draws an evidence map in image coordinates, under the outlines."""

    def __init__(self) -> None:
        super().__init__()
        self.setTransformationMode(Qt.TransformationMode.SmoothTransformation)
        self.setZValue(-10)
        self.hide()

    def set_evidence(self, evidence: "EvidenceMap | None") -> None:
        self.setVisible(evidence is not None)
        if evidence is None:
            return
        x0, y0, x1, y1 = evidence.bounds
        rows, columns = evidence.values.shape
        self.setPixmap(QPixmap.fromImage(render_evidence(evidence)))
        self.setTransform(QTransform((x1 - x0) / columns, 0, 0, (y1 - y0) / rows, x0, y0))
