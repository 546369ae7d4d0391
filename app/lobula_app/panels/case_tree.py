"""The tree of patients, examinations and thumbnails. It paints only the visible rows."""

from bisect import bisect_right
from itertools import accumulate

from PySide6.QtCore import QEvent, QPoint, QRect, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QCursor,
    QHelpEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QResizeEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QApplication, QToolTip

from lobula.utils.formatting import format_count
from lobula_app.panels.case_tree_layout import RowKind, TreeRow, iter_rows
from lobula_app.panels.thumbnails import THUMBNAIL_SIZE_PX, ThumbnailCache
from lobula_app.session.navigation.entries import CaseEntry
from lobula_app.session.navigation.worklist import DEFAULT_ORDER, FINISHED_STATUSES
from lobula_app.session.session import Session
from lobula_app.widgets import theme
from lobula_app.widgets.icons import load_icon
from lobula_app.widgets.messages import format_tooltip
from lobula_app.widgets.painting import draw_elided_text

_TILE_PITCH_PX = THUMBNAIL_SIZE_PX + 4
_MARK_SIZE_PX = 14
_LINE_HEIGHT_PX = 16


class CaseTree(QAbstractScrollArea):
    """A click opens an image. Dragging one reports global positions, for the viewports."""

    entry_dragged = Signal(QPoint)
    entry_dropped = Signal(CaseEntry, QPoint)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._worklist = worklist = session.worklist
        self.thumbnails = ThumbnailCache(self)
        self.rows: list[TreeRow] = []
        self._row_tops = [0]
        self._row_indices: dict[CaseEntry, int] = {}
        self._layout_key: tuple[str, int] = ("", 0)
        self._pressed: tuple[CaseEntry, QPoint] | None = None
        self._is_dragging = False
        self.setAccessibleName("Cases")
        self.setFrameShape(QAbstractScrollArea.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.viewport().setAutoFillBackground(False)
        self.verticalScrollBar().setSingleStep(20)
        self.thumbnails.thumbnail_loaded.connect(self.viewport().update)
        worklist.source_changed.connect(lambda: self.thumbnails.reset(worklist.source))
        worklist.entries_changed.connect(self._update_rows)
        worklist.current_entry_changed.connect(self._show_current_entry)
        worklist.status_changed.connect(self.viewport().update)

    def get_entry_rect(self, entry: CaseEntry) -> QRect:
        """Return the area of `entry` in the viewport; that of its patient if it is collapsed."""
        index = self._row_indices[entry]
        row, rect = self.rows[index], self._get_row_rect(index)
        if row.kind is RowKind.TILES:
            rect.setLeft(row.entries.index(entry) * _TILE_PITCH_PX)
            rect.setWidth(_TILE_PITCH_PX)
        return rect

    def get_row_lines(self, row: TreeRow) -> list[str]:
        """Return the text of `row`: its lines or, for tiles, their captions."""
        worklist, entry = self._worklist, row.entries[0]
        match row.kind:
            case RowKind.PATIENT:
                age = entry.case.age if entry.case else None
                count = format_count(len(row.entries), "image")
                return [
                    worklist.get_patient_name(entry),
                    f"{age:.0f} y · {count}" if age else count,
                ]
            case RowKind.HEADING:
                return [worklist.format_examination(entry) or "Other images"]
            case RowKind.TILES:
                return [self._format_caption(member) for member in row.entries]
        detail = " · ".join(filter(None, (worklist.get_patient_name(entry), entry.detail)))
        return [worklist.get_display_name(entry), detail]

    def _format_caption(self, entry: CaseEntry) -> str:
        view = entry.view or ("cine" if entry.frame_count > 1 else "")
        number = self._worklist.get_patient_entries(entry).index(entry) + 1
        return f"{entry.side[:1].upper()} {view or f'Image {number}'}".strip()

    def _get_layout_key(self) -> tuple[str, int]:
        current = self._worklist.current_entry
        expanded_key = current.patient_key if current and current.patient else ""
        # The scroll bar's width is always reserved, so that its appearance changes no row.
        width = self.width() - self.verticalScrollBar().sizeHint().width()
        return expanded_key, max(1, width // _TILE_PITCH_PX)

    def _update_rows(self) -> None:
        self._layout_key = self._get_layout_key()
        is_grouped = self._worklist.order == DEFAULT_ORDER
        self.rows = list(iter_rows(self._worklist.entries, *self._layout_key, is_grouped))
        self._row_tops = [0, *accumulate(row.kind.value for row in self.rows)]
        self._row_indices = {
            entry: index for index, row in enumerate(self.rows) for entry in row.entries
        }
        self._update_scroll_range()
        self._show_current_entry()

    def _update_scroll_range(self) -> None:
        self.verticalScrollBar().setRange(0, max(0, self._row_tops[-1] - self.viewport().height()))
        self.verticalScrollBar().setPageStep(self.viewport().height())

    def _show_current_entry(self) -> None:
        if self._layout_key != self._get_layout_key():
            self._update_rows()
        elif (entry := self._worklist.current_entry) and entry in self._row_indices:
            rect, bar = self.get_entry_rect(entry), self.verticalScrollBar()
            # Also reveal the headings above a patient's first thumbnails, and the next row.
            above = rect.top() - RowKind.PATIENT.value - RowKind.HEADING.value
            below = rect.bottom() + RowKind.PATIENT.value - self.viewport().height()
            bar.setValue(bar.value() + (above if above < 0 else max(below, 0)))
        self.viewport().update()

    def _get_row_rect(self, index: int) -> QRect:
        top = self._row_tops[index] - self.verticalScrollBar().value()
        return QRect(0, top, self.viewport().width(), self.rows[index].kind.value)

    def _find_row_index(self, y: int) -> int:
        return bisect_right(self._row_tops, y + self.verticalScrollBar().value()) - 1

    def _find_entry(self, position: QPoint) -> CaseEntry | None:
        if not 0 <= (index := self._find_row_index(position.y())) < len(self.rows):
            return None
        row = self.rows[index]
        column = position.x() // _TILE_PITCH_PX if row.kind is RowKind.TILES else 0
        return row.entries[column] if 0 <= column < len(row.entries) else None

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_scroll_range()
        self._show_current_entry()

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            worklist, entry = self._worklist, self._find_entry(event.pos())
            lines = entry and (
                worklist.get_patient_name(entry),
                worklist.format_examination(entry),
                worklist.get_display_name(entry),
                entry.detail,
                entry.code and f"Case code {entry.code}",
            )
            QToolTip.showText(
                event.globalPos(), format_tooltip("\n".join(filter(None, lines or ())))
            )
            return True
        return super().viewportEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        position = event.position().toPoint()
        if event.button() == Qt.MouseButton.LeftButton and (entry := self._find_entry(position)):
            self._pressed = entry, position

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pressed is None:
            return
        entry, origin = self._pressed
        distance = (event.position().toPoint() - origin).manhattanLength()
        if not self._is_dragging and distance > QApplication.startDragDistance():
            self._is_dragging = True
            self.viewport().setCursor(QCursor(self.thumbnails.get_pixmap(entry)))
        self.entry_dragged.emit(event.globalPosition().toPoint())

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        pressed, self._pressed, self._is_dragging = self._pressed, None, False
        self.viewport().unsetCursor()
        if pressed and pressed[0] in self._row_indices:
            if self._find_entry(event.position().toPoint()) is pressed[0] and self.rect().contains(
                event.position().toPoint()
            ):
                self._session.navigator.go_to_entry(pressed[0])
            else:
                self.entry_dropped.emit(pressed[0], event.globalPosition().toPoint())

    def paintEvent(self, event: QPaintEvent) -> None:
        first, last = (self._find_row_index(y) for y in (0, self.viewport().height()))
        with QPainter(self.viewport()) as painter:
            painter.setRenderHints(
                QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
            )
            for index in range(max(first, 0), min(last + 1, len(self.rows))):
                self._paint_row(painter, index)

    def _paint_row(self, painter: QPainter, index: int) -> None:
        row, rect = self.rows[index], self._get_row_rect(index)
        lines = self.get_row_lines(row)
        if row.kind is RowKind.HEADING:
            draw_elided_text(
                painter, rect.adjusted(2, 0, 0, 0), lines[0], theme.MUTED, theme.FONT_SMALL
            )
            return
        if row.kind is RowKind.TILES:
            for entry, caption in zip(row.entries, lines, strict=True):
                tile = self.get_entry_rect(entry)
                square = QRect(
                    tile.left() + 2, tile.top() + 2, THUMBNAIL_SIZE_PX, THUMBNAIL_SIZE_PX
                )
                self._paint_thumbnail(painter, square, entry)
                caption_rect = tile.adjusted(2, _TILE_PITCH_PX, 2, 0)
                draw_elided_text(painter, caption_rect, caption, theme.MUTED, theme.FONT_SMALL)
            return
        is_patient = row.kind is RowKind.PATIENT
        if is_patient:
            painter.fillRect(
                rect.left(), rect.top(), rect.width(), int(index > 0), QColor(theme.BUTTON)
            )
            if all(self._worklist.get_status(entry) in FINISHED_STATUSES for entry in row.entries):
                mark = QRect(
                    rect.right() - _MARK_SIZE_PX, rect.top() + 22, _MARK_SIZE_PX, _MARK_SIZE_PX
                )
                load_icon("check", theme.GREEN).paint(painter, mark)
            rect.setLeft(2)
        else:
            if row.entries[0] is self._worklist.current_entry:
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(QColor(theme.BUTTON))
                painter.drawRoundedRect(rect, 5, 5)
            size = rect.height() - 6
            self._paint_thumbnail(painter, QRect(3, rect.top() + 3, size, size), row.entries[0])
            rect.setLeft(rect.height() + 5)
        top = rect.center().y() + 2 - (_LINE_HEIGHT_PX if lines[1] else _LINE_HEIGHT_PX // 2)
        line = QRect(rect.left(), top, rect.width() - 2, _LINE_HEIGHT_PX)
        draw_elided_text(painter, line, lines[0], theme.TEXT, is_bold=is_patient, is_name=True)
        line.translate(0, _LINE_HEIGHT_PX)
        draw_elided_text(painter, line, lines[1], theme.MUTED, theme.FONT_SMALL)

    def _paint_thumbnail(self, painter: QPainter, square: QRect, entry: CaseEntry) -> None:
        painter.drawPixmap(square, self.thumbnails.get_pixmap(entry))
        if entry in self._session.hanging.entries:
            painter.setBrush(Qt.BrushStyle.NoBrush)
            is_current = entry is self._worklist.current_entry
            painter.setPen(
                QPen(QColor(theme.ACCENT if is_current else theme.PRIMARY), 1 + is_current)
            )
            painter.drawRoundedRect(QRectF(square).adjusted(-0.5, -0.5, 0.5, 0.5), 3, 3)
        if (status := self._worklist.get_status(entry)) == "unread":
            return
        mark = QRect(0, 0, _MARK_SIZE_PX, _MARK_SIZE_PX)
        mark.moveBottomRight(square.bottomRight() - QPoint(1, 1))
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(theme.FIELD))
        if status in FINISHED_STATUSES:
            painter.drawEllipse(mark)
            load_icon("check", theme.GREEN).paint(painter, mark.adjusted(1, 1, -1, -1))
        else:
            painter.drawEllipse(mark.adjusted(2, 2, -2, -2))
            painter.setBrush(QColor(theme.OUTLINE))
            painter.drawEllipse(mark.adjusted(4, 4, -4, -4))
