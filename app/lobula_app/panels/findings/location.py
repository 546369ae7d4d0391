"""A lesion's side, clock position and distance from the nipple, recorded on two clock faces."""

import math
from functools import partial
from typing import Any

from PySide6.QtCore import QEvent, QObject, QPoint, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QFrame, QGridLayout, QHBoxLayout, QPushButton, QWidget

from lobula.annotations.readings import Findings
from lobula.reports.findings_text import format_clock_position, format_nipple_distance
from lobula_app.panels.findings.chips import Chip
from lobula_app.panels.findings.fields import ClockEdit, NumberEdit
from lobula_app.session.findings_editor import FindingsEditor
from lobula_app.widgets import theme
from lobula_app.widgets.messages import create_label

LOCATION_FIELDS = ("side", "clock", "nipple_distance_mm")
_MAX_DISTANCE_CM = 10
_PX_PER_CM = 9
_FACE_RADIUS_PX = _MAX_DISTANCE_CM * _PX_PER_CM
_NUMERAL_RADIUS_PX = _FACE_RADIUS_PX + 14
_HINT = (
    "Click the position, or a numeral for the hour alone. Or type: L or R, hour, Tab, cm, Enter."
)


def format_short_location(findings: Findings) -> str:
    """Format the location as "Left, 2:00, 4 cm", omitting what is not recorded."""
    parts = [(findings.side or "").capitalize()]
    if findings.clock is not None:
        parts.append(format_clock_position(findings.clock))
    if findings.nipple_distance_mm is not None:
        parts.append(format_nipple_distance(findings.nipple_distance_mm))
    return ", ".join(filter(None, parts))


def get_clock_offset(clock: float, radius: float) -> QPointF:
    angle = clock * math.pi / 6
    return QPointF(radius * math.sin(angle), -radius * math.cos(angle))


class ClockFace(QWidget):
    """One breast as seen from the front, with a ring for every 2 cm from the nipple."""

    location_hovered = Signal(object)  # the values of `LOCATION_FIELDS`, or None
    location_clicked = Signal(object)

    def __init__(self, side: str) -> None:
        super().__init__()
        self._side = side
        self._recorded = Findings()
        self._hovered: Findings | None = None
        self.setFixedSize(2 * _NUMERAL_RADIUS_PX + 20, 2 * _NUMERAL_RADIUS_PX + 20)
        self.setMouseTracking(True)
        self.setAccessibleName(f"Clock face of the {side} breast")

    def set_findings(self, findings: Findings) -> None:
        self._recorded = findings
        self.update()

    def get_position(self, clock: float | None, distance_mm: float | None) -> QPointF:
        """Return the point of a location; on the rim if `distance_mm` is unknown or beyond it."""
        distance_cm = _MAX_DISTANCE_CM if distance_mm is None else distance_mm / 10
        radius = min(distance_cm, _MAX_DISTANCE_CM) * _PX_PER_CM
        return QRectF(self.rect()).center() + get_clock_offset(clock or 0, radius)

    def _get_location(self, position: QPointF) -> dict[str, Any]:
        """Return the nearest whole hour and whole centimetre. The nipple itself has no hour."""
        offset = position - QRectF(self.rect()).center()
        distance_cm = round(math.hypot(offset.x(), offset.y()) / _PX_PER_CM)
        hour = round(math.atan2(offset.x(), -offset.y()) * 6 / math.pi) % 12 or 12
        return {
            "side": self._side,
            "clock": float(hour) if distance_cm else None,
            "nipple_distance_mm": 10.0 * distance_cm if distance_cm <= _MAX_DISTANCE_CM else None,
        }

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._set_hovered(Findings(**self._get_location(event.position())))

    def leaveEvent(self, event: QEvent) -> None:
        self._set_hovered(None)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        event.accept()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self.rect().contains(event.position().toPoint()):
            self._set_hovered(None)
            self.location_clicked.emit(self._get_location(event.position()))

    def _set_hovered(self, location: Findings | None) -> None:
        self._hovered = location
        self.location_hovered.emit(location)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        centre = QRectF(self.rect()).center()
        is_other_side = self._recorded.side not in (None, self._side)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setOpacity(0.45 if is_other_side and not self._hovered else 1)
            painter.setPen(QColor(theme.BORDER))
            painter.setBrush(QColor(theme.FIELD))
            for distance_cm in range(_MAX_DISTANCE_CM, 0, -2):
                painter.drawEllipse(centre, distance_cm * _PX_PER_CM, distance_cm * _PX_PER_CM)
            for hour in range(1, 13):
                painter.drawLine(self.get_position(hour, 20), self.get_position(hour, None))
            painter.setPen(QColor(theme.TEXT))
            for hour in range(1, 13):
                _draw_centred_text(
                    painter, centre + get_clock_offset(hour, _NUMERAL_RADIUS_PX), hour
                )
            painter.setPen(QColor(theme.MUTED))
            painter.setFont(theme.create_font(theme.FONT_SMALL))
            for distance_cm in range(2, _MAX_DISTANCE_CM, 2):
                _draw_centred_text(painter, self.get_position(5.5, 10 * distance_cm), distance_cm)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(theme.MUTED))
            painter.drawEllipse(centre, 3, 3)
            for location, colour in (
                (self._hovered, theme.ACCENT),
                (self._recorded, theme.OUTLINE),
            ):
                if location and location.side == self._side and _has_position(location):
                    painter.setBrush(QColor(colour))
                    position = self.get_position(location.clock, location.nipple_distance_mm)
                    painter.drawEllipse(position, 5, 5)


def _has_position(findings: Findings) -> bool:
    return findings.clock is not None or findings.nipple_distance_mm == 0


def _draw_centred_text(painter: QPainter, centre: QPointF, number: int) -> None:
    area = QRectF(centre.x() - 12, centre.y() - 10, 24, 20)
    painter.drawText(area, Qt.AlignmentFlag.AlignCenter, str(number))


class LocationPopup(QFrame):
    """Both breasts as the reader faces them, with fields for typing the same values."""

    def __init__(self, editor: FindingsEditor, parent: QWidget) -> None:
        super().__init__(parent, Qt.WindowType.Popup)
        self._editor = editor
        theme.set_role(self, "popup")
        self.faces = {side: ClockFace(side) for side in ("right", "left")}
        self.side_chips = {side: Chip(f"{side.capitalize()} breast") for side in self.faces}
        self.edits = {
            "clock": ClockEdit(),
            "nipple_distance_mm": NumberEdit(
                "Distance from the nipple in cm", r"[0-9]{0,2}([.,][0-9]?)?", display_factor=0.1
            ),
        }
        self.readout = create_label(role="accent", wrap=False)
        self.clear_button = QPushButton("Clear")
        self.clear_button.clicked.connect(self._on_clear_clicked)
        grid = QGridLayout(self)
        for index, (side, face) in enumerate(self.faces.items()):
            self.side_chips[side].setFocusPolicy(Qt.FocusPolicy.NoFocus)
            self.side_chips[side].clicked.connect(partial(self._on_side_clicked, side))
            face.location_hovered.connect(self._show_readout)
            face.location_clicked.connect(self._on_location_clicked)
            grid.addWidget(self.side_chips[side], 0, index)
            grid.addWidget(face, 1, index)
        line = QHBoxLayout()
        for (field, edit), unit in zip(
            self.edits.items(), ("o'clock", "cm from nipple"), strict=True
        ):
            edit.setFixedWidth(48)
            edit.installEventFilter(self)
            edit.value_edited.connect(partial(self._on_value_edited, field))
            line.addWidget(edit)
            line.addWidget(create_label(unit, "muted", wrap=False))
        line.addStretch()
        line.addWidget(self.readout)
        line.addWidget(self.clear_button)
        grid.addLayout(line, 2, 0, 1, 2)
        grid.addWidget(create_label(_HINT, "small", wrap=False), 3, 0, 1, 2)
        editor.changed.connect(self._refresh)

    def show_below(self, anchor: QWidget) -> None:
        """Open the popup under `anchor`, or as near as fits on the screen."""
        self._refresh()
        self.adjustSize()
        corner = anchor.mapToGlobal(anchor.rect().bottomRight())
        screen = anchor.screen().availableGeometry()
        x = max(screen.left(), min(corner.x(), screen.right()) - self.width())
        self.move(
            QPoint(x, max(screen.top(), min(corner.y() + 4, screen.bottom() - self.height())))
        )
        self.show()
        self.edits["clock"].setFocus()
        self.edits["clock"].selectAll()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Take L and R for the side, and Enter to close, from either field."""
        if event.type() != QEvent.Type.KeyPress or not isinstance(event, QKeyEvent):
            return False
        if side := {"l": "left", "r": "right"}.get(event.text().lower()):
            self._editor.set_fields(side=side)
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.close()
        else:
            return False
        return True

    def _refresh(self) -> None:
        editor, findings = self._editor, self._editor.findings
        if not editor.is_editable:
            self.close()
        for side, face in self.faces.items():
            face.set_findings(findings)
            self.side_chips[side].set_state(side == findings.side)
            self.side_chips[side].setEnabled(not editor.is_hidden("side"))
        for field, edit in self.edits.items():
            edit.set_value(getattr(findings, field))
            edit.setEnabled(not editor.is_hidden(field))

    def _show_readout(self, location: Findings | None) -> None:
        self.readout.setText(format_short_location(location) if location else "")

    def _on_location_clicked(self, location: dict[str, Any]) -> None:
        if location["nipple_distance_mm"] is None:
            del location["nipple_distance_mm"]  # A click on a numeral keeps a typed distance.
        self._editor.set_fields(**location)
        self.close()

    def _on_side_clicked(self, side: str, _: bool = False) -> None:
        self._editor.set_fields(side=None if side == self._editor.findings.side else side)

    def _on_value_edited(self, field: str, value: float | None) -> None:
        self._editor.set_fields(field, **{field: value})

    def _on_clear_clicked(self, _: bool = False) -> None:
        self._editor.set_fields(clock=None, nipple_distance_mm=None)
