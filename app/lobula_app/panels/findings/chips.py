"""Compact buttons that show a recorded or suggested term without changing size."""

import math
from collections.abc import Mapping, Sequence

from PySide6.QtCore import QEvent, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QEnterEvent, QFontMetrics, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import (
    QAbstractButton,
    QHBoxLayout,
    QMenu,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from lobula_app.widgets import theme

CHIP_HEIGHT_PX = 25
BADGE_OVERHANG_PX = 4  # above the chip's body; it is also the gap between rows
CHIP_SPACING_PX = 3
_FONT_PX, _BADGE_FONT_PX = 12, 9
_PADDING_PX = 6
_ARROW_WIDTH_PX = 10
# The width of a row's chips in the narrowest panel.
_LINE_WIDTH_PX = 262


class Chip(QAbstractButton):
    """A button that is filled if recorded, and dashed with a badge if suggested."""

    hovered = Signal(bool)

    def __init__(self, text: str = "", has_menu: bool = False) -> None:
        super().__init__()
        self._has_menu = has_menu
        self.badge: str | None = None  # None unless suggested
        self.setText(text)
        self.setCheckable(True)
        self.setFont(theme.create_font(_FONT_PX))
        self.setFixedHeight(CHIP_HEIGHT_PX)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def set_state(self, is_recorded: bool, badge: str | None = None) -> None:
        self.setChecked(is_recorded)
        if badge != self.badge:
            self.badge = badge
            self.setAccessibleDescription("" if badge is None else f"Suggested {badge}")
            self.update()

    def nextCheckState(self) -> None:
        """Leave the state to `set_state`, so that a rejected edit does not look recorded."""

    def sizeHint(self) -> QSize:
        width = self.fontMetrics().horizontalAdvance(self.text()) + _PADDING_PX
        return QSize(width + self._has_menu * (_ARROW_WIDTH_PX + _PADDING_PX), CHIP_HEIGHT_PX)

    def enterEvent(self, event: QEnterEvent) -> None:
        self.hovered.emit(True)
        super().enterEvent(event)

    def leaveEvent(self, event: QEvent) -> None:
        self.hovered.emit(False)
        super().leaveEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        body = QRectF(self.rect()).adjusted(0.5, BADGE_OVERHANG_PX + 0.5, -0.5, -0.5)
        is_suggested = self.badge is not None and not self.isChecked()
        fill, text_colour = self._get_colours(is_suggested)
        border = QPen(QColor(theme.WHITE if self.hasFocus() else fill))
        if is_suggested and not self.hasFocus():
            border = QPen(QColor(theme.ACCENT), 1, Qt.PenStyle.DashLine)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(border)
            painter.setBrush(QColor(fill))
            painter.drawRoundedRect(body, 5, 5)
            painter.setPen(QColor(text_colour))
            alignment = Qt.AlignmentFlag.AlignCenter
            if self._has_menu:
                x, y = body.right() - _PADDING_PX - 1, body.center().y()
                painter.drawPolyline(
                    [QPointF(x - 5, y - 1), QPointF(x - 2.5, y + 1.5), QPointF(x, y - 1)]
                )
                body.adjust(_PADDING_PX - 1, 0, -_ARROW_WIDTH_PX - 3, 0)
                alignment = Qt.AlignmentFlag.AlignVCenter
            text = self.fontMetrics().elidedText(
                self.text(), Qt.TextElideMode.ElideRight, round(body.width()) + 1
            )
            painter.drawText(body, alignment | Qt.TextFlag.TextDontClip, text)
            if is_suggested and self.badge:
                self._draw_badge(painter, self.badge)

    def _get_colours(self, is_suggested: bool) -> tuple[str, str]:
        """Return the colours of the fill and the text."""
        if self.isChecked():
            return theme.PRIMARY if self.isEnabled() else theme.SELECTED, theme.WHITE
        if not self.isEnabled():
            return theme.CARD, theme.TEXT if is_suggested else theme.DISABLED
        if is_suggested:
            return theme.SELECTED if self.underMouse() else theme.FIELD, theme.WHITE
        return theme.BORDER if self.underMouse() else theme.BUTTON, theme.TEXT

    def _draw_badge(self, painter: QPainter, badge: str) -> None:
        font = theme.create_font(_BADGE_FONT_PX, bold=True)
        width = QFontMetrics(font).horizontalAdvance(badge) + 6
        area = QRectF(self.width() - width - 2, 0, width, 9)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(theme.ACCENT))
        painter.drawRoundedRect(area, 4, 4)
        painter.setFont(font)
        painter.setPen(QColor(theme.FIELD))
        painter.drawText(area, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextDontClip, badge)


class MenuChip(Chip):
    """A chip that opens a menu of values."""

    value_clicked = Signal(str)

    def __init__(self, accessible_name: str) -> None:
        super().__init__(has_menu=True)
        self.setAccessibleName(accessible_name)
        self.menu = QMenu(self)
        self.menu.triggered.connect(lambda action: self.value_clicked.emit(action.data()))
        self._labels: Mapping[str, str] = {}
        self._recorded_values: Sequence[str] = ()
        self.clicked.connect(self._show_menu)

    def set_values(self, labels: Mapping[str, str], recorded_values: Sequence[str]) -> None:
        """Set the menu's `labels` by value, and the values that it shows as checked."""
        self._labels, self._recorded_values = labels, recorded_values

    def _show_menu(self) -> None:
        self.menu.clear()
        for value, label in self._labels.items():
            action = self.menu.addAction(label.replace("&", "&&"))
            action.setData(value)
            action.setCheckable(True)
            action.setChecked(value in self._recorded_values)
        self.menu.popup(self.mapToGlobal(self.rect().bottomLeft()))


class ChipGroup(QWidget):
    """Chips in as many full-width lines as they need."""

    def __init__(self) -> None:
        super().__init__()
        self._chips: Sequence[Chip] = ()
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(0, 0, 0, 0)
        self._column.setSpacing(0)

    def set_chips(self, widths: Mapping[Chip, int]) -> None:
        """Show only the chips in `widths`, each at least that wide and in proportion to it."""
        if list(widths) == self._chips:
            return
        while (item := self._column.takeAt(0)) and (old_line := item.layout()):
            old_line.deleteLater()
        for chip in self._chips:
            chip.setVisible(chip in widths)
        self._chips = list(widths)
        for chips in _split_into_lines(widths):
            line = QHBoxLayout()
            line.setSpacing(CHIP_SPACING_PX)
            self._column.addLayout(line)
            for chip in chips:
                line.addWidget(chip, stretch=widths[chip])
                chip.show()


def _split_into_lines(widths: Mapping[Chip, int]) -> list[list[Chip]]:
    """Return the fewest lines that fit, with equally many chips in all but the last."""
    chips, lines = list(widths), []
    for line_count in range(1, len(chips) + 1):
        size = math.ceil(len(chips) / line_count)
        lines = [chips[start : start + size] for start in range(0, len(chips), size)]
        line_widths = (sum(widths[chip] + CHIP_SPACING_PX for chip in line) for line in lines)
        if max(line_widths) - CHIP_SPACING_PX <= _LINE_WIDTH_PX:
            break
    return lines
