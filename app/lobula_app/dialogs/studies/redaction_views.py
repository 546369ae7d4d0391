"""Views for redacting a study's images: a box editor, and a grid of redacted previews."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import (
    QAbstractListModel,
    QModelIndex,
    QPersistentModelIndex,
    QPointF,
    QRect,
    QRectF,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QIcon, QMouseEvent, QPainter, QPen, QPixmap
from PySide6.QtWidgets import QListView, QWidget

from lobula.geometry.outline import Points
from lobula.io.cases import Case
from lobula.io.directories.thumbnails import downscale_image
from lobula.io.image import Image
from lobula.io.windowing import Levels
from lobula.study.blanking import Blanking, Box, redact_pixels
from lobula.study.blinding import get_case_codes
from lobula.study.cases import Reference
from lobula.study.exchange.handout_images import compute_max_projection
from lobula.study.study import Study
from lobula.utils.progress import Progress
from lobula_app.widgets import theme
from lobula_app.widgets.image_view import ImageView, convert_point_to_array
from lobula_app.widgets.messages import format_tooltip
from lobula_app.widgets.painting import convert_to_qimage
from lobula_app.widgets.tasks import LatestWorker

_MIN_DRAG_PX = 3

PREVIEW_PX = 200

Index = QModelIndex | QPersistentModelIndex


class RedactionView(ImageView):
    """An image view in which the organiser drags the boxes to redact."""

    box_drawn = Signal(float, float, float, float)

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self._boxes: list[Box] = []
        self._drag_corners: list[Points] = []  # its two corners, in the image

    def show_boxes(self, boxes: list[Box]) -> None:
        self._boxes = boxes
        self.viewport().update()

    def drawForeground(self, painter: QPainter, exposed: QRectF | QRect) -> None:
        painter.setPen(QPen(QColor(theme.ORANGE), 1))
        painter.setBrush(QColor("black"))
        for box in self._boxes:
            painter.drawRect(self._to_screen_rect(np.reshape(box, (2, 2))))
        if self._drag_corners:
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRect(self._to_screen_rect(np.array(self._drag_corners)))

    def _to_screen_rect(self, corners: Points) -> QRectF:
        return QRectF(*(QPointF(*corner) for corner in self.view.to_screen(corners))).normalized()

    def _get_image_position(self, event: QMouseEvent) -> Points:
        return self.view.to_image(convert_point_to_array(event.position())).clip(
            0, self.view.image_size
        )

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.image and event.button() == Qt.MouseButton.LeftButton and not self.is_navigating:
            self._drag_corners = [self._get_image_position(event)] * 2
        else:
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._drag_corners:
            self._drag_corners[1] = self._get_image_position(event)
            self.viewport().update()
        else:
            super().mouseMoveEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        if self._drag_corners:
            low, high = np.sort([self._drag_corners[0], self._get_image_position(event)], axis=0)
            self._drag_corners = []
            self.viewport().update()
            if ((high - low) * self.view.zoom >= _MIN_DRAG_PX).all():
                self.box_drawn.emit(*low, *high)


def load_review_image(study: Study, case: Case, progress: Progress) -> Image:
    """Return the image of `case` to review; for a cine, the maximum over all frames."""
    image = study.open_image_for_organiser(case)
    return Image(compute_max_projection(image, progress), pixel_aspect=image.pixel_aspect)


class PreviewListModel(QAbstractListModel):
    """The redacted previews of a study, loaded sequentially in the background."""

    def __init__(self, parent: QWidget, study: Study, progress: Progress) -> None:
        super().__init__(parent)
        self._study, self._progress = study, progress
        self._codes = get_case_codes(study)
        # Sorting by size groups the images of each scanner.
        self.cases = sorted(study.cases, key=lambda case: (case.shape, self._codes[case.id]))
        self._redaction = Blanking()
        self._previews: list[tuple[Levels, Reference]] = []
        self._icons: dict[int, QIcon] = {}
        self._worker = LatestWorker(self)

    @property
    def loaded_count(self) -> int:
        return len(self._previews)

    def get_code(self, case: Case) -> str:
        return self._codes[case.id]

    def is_lesion_covered(self, row: int) -> bool:
        return row < self.loaded_count and self._redaction.covers_lesion(
            self.cases[row], self._previews[row][1]
        )

    def load_next_preview(self, on_error: Callable[[str], None]) -> None:
        if self.loaded_count < len(self.cases):
            task = partial(self._load_preview, self.cases[self.loaded_count])
            self._worker.submit(task, partial(self._on_preview_loaded, on_error), on_error)

    def stop(self) -> None:
        self._worker.close()

    def set_redaction(self, redaction: Blanking) -> None:
        self._redaction, self._icons = redaction, {}
        self.dataChanged.emit(self.index(0), self.index(len(self.cases) - 1))

    def _load_preview(self, case: Case) -> tuple[Levels, Reference]:
        image = load_review_image(self._study, case, self._progress)
        return downscale_image(image, PREVIEW_PX), self._study.load_reference(case)

    def _on_preview_loaded(
        self, on_error: Callable[[str], None], preview: tuple[Levels, Reference]
    ) -> None:
        self._previews.append(preview)
        self.dataChanged.emit(self.index(self.loaded_count - 1), self.index(self.loaded_count - 1))
        self.load_next_preview(on_error)

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.cases)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        row = index.row()
        case = self.cases[row]
        match role:
            case Qt.ItemDataRole.DisplayRole:
                frames_text = f" · {case.frames} frames" if case.frames > 1 else ""
                covered_text = " · lesion covered" if self.is_lesion_covered(row) else ""
                return self.get_code(case) + frames_text + covered_text
            case Qt.ItemDataRole.ForegroundRole if self.is_lesion_covered(row):
                return QColor(theme.WARNING)
            case Qt.ItemDataRole.DecorationRole if row < self.loaded_count:
                if row not in self._icons:
                    self._icons[row] = self._create_icon(case, self._previews[row][0])
                return self._icons[row]
            case Qt.ItemDataRole.ToolTipRole:
                return format_tooltip(f"{case.shape[1]} × {case.shape[0]} pixels")
            case Qt.ItemDataRole.SizeHintRole:
                return QSize(PREVIEW_PX + 6, PREVIEW_PX + 24)
        return None

    def _create_icon(self, case: Case, preview: Levels) -> QIcon:
        scale_y, scale_x = np.divide(preview.shape[:2], case.shape)
        boxes = [
            (x0 * scale_x, y0 * scale_y, x1 * scale_x, y1 * scale_y)
            for x0, y0, x1, y1 in self._redaction.get_boxes(case)
        ]
        pixmap = QPixmap(PREVIEW_PX, PREVIEW_PX)  # square, so that the captions line up
        pixmap.fill(Qt.GlobalColor.transparent)
        left, top = (PREVIEW_PX - preview.shape[1]) // 2, PREVIEW_PX - preview.shape[0]
        with QPainter(pixmap) as painter:
            painter.drawImage(left, top, convert_to_qimage(redact_pixels(preview, boxes)))
        icon = QIcon(pixmap)
        icon.addPixmap(pixmap, QIcon.Mode.Selected)  # or Qt would tint it
        return icon


class PreviewGrid(QListView):
    def __init__(self, model: PreviewListModel) -> None:
        super().__init__()
        self.setViewMode(QListView.ViewMode.IconMode)
        self.setMovement(QListView.Movement.Static)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setIconSize(QSize(PREVIEW_PX, PREVIEW_PX))
        self.setUniformItemSizes(True)
        self.setSpacing(2)
        self.setModel(model)
