"""The translucent map of where readers' outlines disagree."""

from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtGui import QColor, QImage, QPixmap, QTransform
from PySide6.QtWidgets import QGraphicsPixmapItem

from lobula.reports import colours

if TYPE_CHECKING:
    from lobula.agreement.consensus import Votes


class DisagreementItem(QGraphicsPixmapItem):
    """Draws the disagreement of `Votes` in image coordinates, under the outlines."""

    def __init__(self) -> None:
        super().__init__()
        self.setShapeMode(QGraphicsPixmapItem.ShapeMode.BoundingRectShape)
        self.setZValue(-10)

    def set_votes(self, votes: "Votes | None") -> None:
        if votes is None:
            self.setPixmap(QPixmap())
            return
        height, width = votes.vote_counts.shape
        pixels = np.full((height, width, 4), QColor(colours.DISAGREEMENT).toTuple(), np.uint8)
        pixels[..., 3] = votes.disagreement * 255 * colours.MAX_DISAGREEMENT_OPACITY
        image = QImage(pixels.data, width, height, 4 * width, QImage.Format.Format_RGBA8888)
        self.setPixmap(QPixmap.fromImage(image.copy()))
        self.setTransform(QTransform(votes.cell_size, 0, 0, votes.cell_size, *votes.origin))
