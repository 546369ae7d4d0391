"""The image view that sends left-button gestures to the active tool."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QEnterEvent, QInputDevice, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QAbstractSpinBox,
    QApplication,
    QCheckBox,
    QComboBox,
    QLineEdit,
    QPlainTextEdit,
    QWidget,
)

from lobula.errors import USER_ERRORS
from lobula_app.tools.base import Tool, ToolOverlay
from lobula_app.tools.gestures import GesturePhase, GestureRecogniser, Pointer
from lobula_app.widgets import theme
from lobula_app.widgets.curves import build_markers, build_regular_polygon
from lobula_app.widgets.image_view import ImageView, convert_point_to_array
from lobula_app.widgets.painting import draw_caption

_HANDLE_SHAPE = build_regular_polygon(4, np.pi / 4)
_HANDLE_RADIUS_PX = 3.5
_SIZE_STEP = 1.25
_INPUT_WIDGET_TYPES = QLineEdit, QAbstractSpinBox, QPlainTextEdit, QComboBox, QCheckBox


class Canvas(ImageView):
    hint_changed = Signal(str)
    edit_rejected = Signal(str)
    pressed = Signal()
    painted = Signal()

    def __init__(self, tool: Tool, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.tool = tool
        self._gestures = GestureRecogniser(tool)
        self._tool_overlay = ToolOverlay(tool.hint)
        self._pointer: Pointer | None = None
        self._lock_reason = ""
        self._tool_overlay_curve = self.add_curve(theme.WHITE, z_level=100)
        self.view_changed.connect(self._draw_tool_overlay)
        tool.overlay_changed.connect(self._set_tool_overlay)
        tool.edit_rejected.connect(self.edit_rejected)

    @property
    def is_busy(self) -> bool:
        """Whether a gesture or a new outline is in progress."""
        return self.is_pressed or self.tool.is_in_progress

    @property
    def is_pressed(self) -> bool:
        return self._gestures.phase is not GesturePhase.IDLE

    def set_tool(self, tool: Tool) -> None:
        self.finish_pending_edit()
        self.tool.overlay_changed.disconnect(self._set_tool_overlay)
        self.tool.edit_rejected.disconnect(self.edit_rejected)
        self.tool, self._gestures = tool, GestureRecogniser(tool)
        tool.overlay_changed.connect(self._set_tool_overlay)
        tool.edit_rejected.connect(self.edit_rejected)
        tool.reset()
        self._repeat_hover()

    def set_lock_reason(self, reason: str) -> None:
        """Block edits and show `reason` as the hint; an empty `reason` allows edits."""
        self._lock_reason = reason
        self._set_tool_overlay(self._tool_overlay)

    def cancel_edit(self) -> None:
        self._gestures.cancel_gesture()
        self.tool.reset()

    def cancel_gesture(self) -> None:
        """Cancel the press in progress or, if there is none, the unfinished edit."""
        if self.is_pressed:
            self._gestures.cancel_gesture()
            self.tool.cancel_drag()
        else:
            self.cancel_edit()

    def finish_pending_edit(self) -> None:
        """Close and keep an unfinished outline, then reset the tool."""
        if self.tool.is_in_progress:
            self.run_guarded(self.tool.finish_pending_edit)
        self.cancel_edit()

    def resize_tool(self, steps: int) -> None:
        self.tool.size_factor = float(np.clip(self.tool.size_factor * _SIZE_STEP**steps, 0.2, 5))
        self._repeat_hover()

    def run_guarded(self, function: Callable[[], object]) -> None:
        """Call `function`; on a user error, cancel the edit and emit `edit_rejected`."""
        try:
            function()
        except USER_ERRORS as error:
            self.cancel_edit()
            self.edit_rejected.emit(str(error))

    @property
    def _is_locked(self) -> bool:
        return bool(self._lock_reason) and self.tool.is_editing_tool

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.LeftButton or self.is_navigating:
            super().mousePressEvent(event)
        elif self._is_locked:
            Tool.click(self.tool, self._create_pointer(event))
        elif self.image is not None:
            is_double_click = event.type() == QEvent.Type.MouseButtonDblClick
            self._gestures.press(self._create_pointer(event), is_double_click)
            self.pressed.emit()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.is_navigating:
            super().mouseMoveEvent(event)
        elif self.image is not None and not self._is_locked:
            self._pointer = pointer = self._create_pointer(event)
            if (
                event.buttons() & Qt.MouseButton.LeftButton
                or self._gestures.phase is GesturePhase.IDLE
            ):
                self.run_guarded(lambda: self._gestures.move(pointer))
            else:  # Another widget, such as a dialog, received the release event.
                self.run_guarded(lambda: self._gestures.release(pointer))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        if event.button() == Qt.MouseButton.LeftButton:
            self.run_guarded(lambda: self._gestures.release(self._create_pointer(event)))

    def enterEvent(self, event: QEnterEvent) -> None:
        # Space and H must work without a click first, but typing must not be interrupted.
        if not isinstance(QApplication.focusWidget(), _INPUT_WIDGET_TYPES):
            self.setFocus()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        self.painted.emit()

    def drawForeground(self, painter: QPainter, exposed: QRectF | QRect) -> None:
        if self._tool_overlay.caption is not None and self.has_visible_layers:
            text, anchor = self._tool_overlay.caption
            x, y = self.view.to_screen(anchor)
            x = min(x + 10, self.width() - painter.fontMetrics().horizontalAdvance(text) - 4)
            draw_caption(painter, QPointF(x, max(y - 8, 14)), text, theme.WHITE)

    def _create_pointer(self, event: QMouseEvent) -> Pointer:
        return Pointer(
            self.view.to_image(convert_point_to_array(event.position())),
            self.view.zoom,
            is_shift_pressed=bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier),
            is_pen=event.deviceType() == QInputDevice.DeviceType.Stylus,
        )

    def _repeat_hover(self) -> None:
        pointer = self._pointer
        if pointer and self.underMouse() and not (self.is_busy or self._is_locked):
            self.tool.hover(Pointer(pointer.position, self.view.zoom))

    def _set_tool_overlay(self, overlay: ToolOverlay) -> None:
        self._tool_overlay = overlay
        cursor = Qt.CursorShape.ArrowCursor if self._is_locked else overlay.cursor
        if cursor != self.viewport().cursor().shape():
            self.setCursor(cursor)
            self.viewport().setCursor(cursor)
        self._draw_tool_overlay()
        self.hint_changed.emit(self._lock_reason if self._is_locked else overlay.hint)

    def _draw_tool_overlay(self) -> None:
        handles = build_markers(
            self._tool_overlay.handles, _HANDLE_SHAPE, _HANDLE_RADIUS_PX / self.view.zoom
        )
        self._tool_overlay_curve.set_segments(np.concatenate([self._tool_overlay.lines, handles]))
