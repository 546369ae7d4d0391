"""The probability gauge, and the bar of a reason's weight."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QLinearGradient, QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractButton, QSizePolicy, QWidget

import lobula
from lobula_app.widgets import theme
from lobula_app.widgets.messages import format_tooltip

if TYPE_CHECKING:
    from lobula.models.results import Reason

STALE_OPACITY = 0.4
LOWER_COLOUR, HIGHER_COLOUR = theme.SKY_BLUE, "#f0a04b"
REASON_HEIGHT_PX = 17
_BAR_WIDTH_PX = 84
# The weight, in log odds, that fills half of a bar. It is fixed so that lesions are comparable.
_FULL_WEIGHT = 2.0


class Gauge(QWidget):
    """A scale from 0 to 100% with a marker at the probability and a band over its range."""

    def __init__(self) -> None:
        super().__init__()
        self.probability: float | None = None
        self.probability_range: tuple[float, float] | None = None
        self.setFixedHeight(14)

    def set_values(
        self, probability: float | None, probability_range: tuple[float, float] | None
    ) -> None:
        if (probability, probability_range) != (self.probability, self.probability_range):
            self.probability, self.probability_range = probability, probability_range
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.probability is None:
            return
        gradient = QLinearGradient(0, 0, self.width(), 0)
        for position, colour in ((0, "#4a8fc4"), (0.5, "#8f9199"), (1, HIGHER_COLOUR)):
            gradient.setColorAt(position, QColor(colour))
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setOpacity(1 if self.isEnabled() else STALE_OPACITY)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(gradient)
            painter.drawRoundedRect(QRectF(0, 4, self.width(), 6), 3, 3)
            if self.probability_range:
                low, high = (self.width() * limit for limit in self.probability_range)
                painter.setBrush(QColor(255, 255, 255, 70))
                painter.drawRoundedRect(QRectF(low, 0, high - low, 14), 3, 3)
            # The marker is no more exact than the number, which stops at "under 5%".
            limit = lobula.models.results.MIN_DISPLAYED_PERCENT / 100
            position = min(max(self.probability, limit), 1 - limit)
            if position != self.probability:
                position = limit / 2 if position < 0.5 else 1 - limit / 2
            painter.setBrush(QColor(theme.WHITE))
            painter.drawRoundedRect(QRectF(self.width() * position - 1.5, 0, 3, 14), 1, 1)


class ReasonBar(QAbstractButton):
    """A reason, with a bar to the right if it raises the probability and else to the left."""

    def __init__(self) -> None:
        super().__init__()
        self.reason: Reason | None = None
        self.setFixedHeight(REASON_HEIGHT_PX)
        self.setFont(theme.create_font(12))
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def set_reason(self, reason: "Reason | None") -> None:
        if reason == self.reason:
            return
        self.reason = reason
        self.setText((reason.label or reason.text) if reason else "")
        tip = ""
        if reason:
            effect = "raises" if reason.raises_probability else "lowers"
            tip = f"{reason.text}. This {effect} the probability."
            tip += " Click to keep it on the image." if reason.overlay else ""
        self.setAccessibleDescription(tip)
        self.setToolTip(format_tooltip(tip))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.reason is None:
            return
        track = QRectF(self.width() - _BAR_WIDTH_PX, self.height() / 2 - 3, _BAR_WIDTH_PX, 6)
        length = max(-1, min(self.reason.weight / _FULL_WEIGHT, 1)) * _BAR_WIDTH_PX / 2
        text_area = QRectF(0, 0, track.left() - 6, self.height())
        text = self.fontMetrics().elidedText(
            self.text(), Qt.TextElideMode.ElideRight, int(text_area.width())
        )
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setOpacity(1 if self.isEnabled() else STALE_OPACITY)
            painter.setPen(QColor(theme.TEXT))
            painter.drawText(text_area, Qt.AlignmentFlag.AlignVCenter, text)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(theme.FIELD))
            painter.drawRoundedRect(track, 3, 3)
            painter.setBrush(QColor(HIGHER_COLOUR if length > 0 else LOWER_COLOUR))
            bar = QRectF(track.center().x(), track.top(), length, track.height())
            painter.drawRoundedRect(bar.normalized(), 2, 2)
            centre_line = QRectF(track.center().x() - 0.5, track.top() - 2, 1, track.height() + 4)
            painter.fillRect(centre_line, QColor(theme.DISABLED))
