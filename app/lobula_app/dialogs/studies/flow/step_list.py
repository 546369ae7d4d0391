"""The rows of the step list: a number, a title and a line of status."""

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QAbstractItemView, QStyledItemDelegate, QStyleOptionViewItem

from lobula_app.widgets import theme


class StepDelegate(QStyledItemDelegate):
    def __init__(self, view: QAbstractItemView) -> None:
        super().__init__(view)
        self._view = view

    def paint(
        self,
        painter: QPainter,
        option: QStyleOptionViewItem,
        index: QModelIndex | QPersistentModelIndex,
    ) -> None:
        row = self._view.visualRect(index).adjusted(0, 4, 0, 0)
        is_current = self._view.selectionModel().isSelected(index)
        badge = QRect(row.left() + 10, row.center().y() - 11, 24, 24)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(theme.SELECTED if is_current else theme.PANEL))
        painter.drawRoundedRect(row, 8, 8)
        painter.setBrush(QColor(theme.PRIMARY if is_current else theme.BUTTON))
        painter.drawEllipse(badge)
        painter.setPen(QColor(theme.TEXT))
        painter.setFont(theme.create_font(bold=True))
        painter.drawText(badge, Qt.AlignmentFlag.AlignCenter, str(index.row() + 1))
        text_rect = row.adjusted(44, 8, -4, -8)
        painter.drawText(text_rect, Qt.AlignmentFlag.AlignTop, index.data())
        painter.setPen(QColor(theme.TEXT if is_current else theme.MUTED))
        painter.setFont(theme.create_font(theme.FONT_SMALL))
        status = index.data(Qt.ItemDataRole.StatusTipRole) or ""
        painter.drawText(text_rect, Qt.AlignmentFlag.AlignBottom, status)
        painter.restore()
