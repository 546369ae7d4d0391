"""One viewport: a canvas with corner text, marks and a loupe."""

from PySide6.QtCore import QEvent, QPoint, QPointF, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPen, QPixmap
from PySide6.QtWidgets import QSizePolicy

from lobula.annotations.readings import Caliper, Link
from lobula.geometry.outline import Points
from lobula_app.session.navigation.hanging import HungImage
from lobula_app.session.session import Session
from lobula_app.tools.base import Tool
from lobula_app.tools.canvas import Canvas
from lobula_app.tools.gestures import GesturePhase
from lobula_app.viewports.corner_text import CornerText, build_corner_text, draw_corner_text
from lobula_app.viewports.loupe import draw_loupe
from lobula_app.viewports.marks import draw_caliper, draw_caliper_line, draw_lesion_label
from lobula_app.viewports.overlays import OUTLINE_WIDTH_PX, UNSELECTED_COLOUR
from lobula_app.widgets import theme
from lobula_app.widgets.curves import CurveLayer
from lobula_app.widgets.painting import draw_layer
from lobula_app.widgets.viewport import Viewport


class ViewportCanvas(Canvas):
    """Shows one hung image. Only the active viewport has the selected tool and the overlays."""

    activation_requested = Signal()
    dragged = Signal(QPoint)  # by its corner text, in global coordinates
    dropped = Signal(QPoint)

    def __init__(self, session: Session, active_layer: CurveLayer) -> None:
        self.inactive_tool = Tool(session.document)
        super().__init__(self.inactive_tool)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self._session, self._active_layer = session, active_layer
        self.hung: HungImage | None = None
        self.corner_text = CornerText()
        self.is_loupe_enabled = False
        self.has_siblings = False
        self.is_drop_target = False
        self.selected_curve = self.add_curve(theme.OUTLINE, OUTLINE_WIDTH_PX, z_level=10)
        self._unselected_curve = self.add_curve(UNSELECTED_COLOUR)
        self._labels: dict[str, tuple[str, bool]] = {}  # text and selection, by delineation id
        self._text_areas = QRectF(), QRectF()  # top left, which is the drag handle, and top right
        self._hover_position: QPointF | None = None
        self._is_activating_press = self._is_handle_pressed = self._is_handle_hovered = False

    @property
    def is_active(self) -> bool:
        return self.hung is not None and self.hung is self._session.hanging.active

    def refresh(self) -> None:
        """Update the corner text, the lesions' numbers and, unless active, the outlines."""
        session, hung = self._session, self.hung
        corner_text = build_corner_text(session, hung) if hung else CornerText()
        if corner_text != self.corner_text:
            self.corner_text = corner_text
            self.redraw()
        self._labels = {}
        rings: dict[bool, list[Points]] = {False: [], True: []}  # by selection
        if hung and self.image:
            for item in session.hanging.get_reading(hung).get_frame_lesions(self.image.frame):
                label = session.lesions.get_label(Link(hung.opened_case.case.id, item.id))
                self._labels[item.id] = label
                if not self.is_active:
                    rings[label[1]].append(item.outline.points)
        self._unselected_curve.set_rings(rings[False])
        self.selected_curve.set_rings(rings[True])
        self.viewport().update()

    def grab_without_identity(self) -> QPixmap:
        """Return the viewport's contents without the patient, age and date."""
        text = self.corner_text
        self.corner_text = CornerText((), text.side, text.view, text.is_prior)
        self.redraw()
        pixmap = self.viewport().grab()
        self.corner_text = text
        self.redraw()
        return pixmap

    def draw_annotations(self, painter: QPainter) -> None:
        super().draw_annotations(painter)
        self._text_areas = draw_corner_text(painter, self, self.corner_text)

    def _get_overlay_layer(self) -> CurveLayer | None:
        return self._active_layer if self.is_active and self.has_visible_layers else None

    def drawBackground(self, painter: QPainter, exposed: QRectF | QRect) -> None:
        super().drawBackground(painter, exposed)
        if layer := self._get_overlay_layer():
            draw_layer(painter, layer, self.view)

    def drawForeground(self, painter: QPainter, exposed: QRectF | QRect) -> None:
        super().drawForeground(painter, exposed)
        if self.hung is None or self.image is None:
            painter.setPen(QColor(theme.MUTED))
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, "Drag an image here")
        else:
            if self.has_visible_layers:
                self._draw_marks(painter, self.hung)
            if self.is_loupe_enabled and self._hover_position and not self.is_navigating:
                draw_loupe(painter, self, self._hover_position, self._draw_in_loupe)
        if self.is_drop_target or (self.is_active and self.has_siblings):
            width = 3 if self.is_drop_target else 1
            painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
            painter.setPen(QPen(QColor(theme.ACCENT), 2 * width))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRect(self.viewport().rect())

    def _draw_in_loupe(self, painter: QPainter, view: Viewport) -> None:
        if layer := self._get_overlay_layer():
            draw_layer(painter, layer, view)
            if caliper := self._session.document.caliper:
                draw_caliper_line(painter, view, caliper, theme.ACCENT)

    def _draw_marks(self, painter: QPainter, hung: HungImage) -> None:
        assert self.image
        document, reading = self._session.document, self._session.hanging.get_reading(hung)
        calipers: tuple[Caliper, ...] = reading.get_frame_calipers(self.image.frame)
        selected = document.caliper if self.is_active else None
        if selected:  # It may be a draft.
            calipers = (*(item for item in calipers if item.id != selected.id), selected)
        occupied_areas = list(self._text_areas)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(theme.create_font(bold=True))
        for item in reading.get_frame_lesions(self.image.frame):
            text, is_selected = self._labels.get(item.id, ("", False))
            if text and not (is_selected and self.is_active and document.draft):
                colour = theme.OUTLINE if is_selected else UNSELECTED_COLOUR
                draw_lesion_label(painter, self.view, item.outline, text, colour, occupied_areas)
        painter.setFont(theme.create_font())
        for caliper in calipers:
            draw_caliper(
                painter, self.view, self.image, caliper, caliper is selected, occupied_areas
            )

    def _is_on_handle(self, event: QMouseEvent) -> bool:
        is_idle = not (self.is_busy or self.is_navigating)
        return self.has_siblings and is_idle and self._text_areas[0].contains(event.position())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.hung is None:
            return
        self._is_activating_press = not self.is_active
        if self._is_activating_press:
            self.activation_requested.emit()
        if event.button() == Qt.MouseButton.LeftButton and self._is_on_handle(event):
            self._is_handle_pressed = True
        else:
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._hover_position = event.position()
        if self.is_loupe_enabled:
            self.viewport().update()
        was_on_handle, self._is_handle_hovered = self._is_handle_hovered, self._is_on_handle(event)
        if was_on_handle and not self._is_handle_hovered:
            self._set_tool_overlay(self._tool_overlay)  # Restores the tool's cursor and hint.
        if self._is_handle_pressed:
            self.dragged.emit(event.globalPosition().toPoint())
        elif self._is_handle_hovered:
            self.viewport().setCursor(Qt.CursorShape.OpenHandCursor)
            self.hint_changed.emit("Drag to another viewport to swap the images")
        elif self.is_active or self.is_navigating:
            super().mouseMoveEvent(event)
        else:
            self.viewport().setCursor(Qt.CursorShape.CrossCursor)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._is_handle_pressed:
            self._is_handle_pressed = False
            self.dropped.emit(event.globalPosition().toPoint())
            return
        is_click = self._gestures.phase is GesturePhase.PRESSED
        if self._is_activating_press and is_click and not self.tool.acts_on_activating_click:
            self._gestures.cancel_gesture()
            Tool.click(self.tool, self._create_pointer(event))  # Only select.
        super().mouseReleaseEvent(event)

    def leaveEvent(self, event: QEvent) -> None:
        self._hover_position = None
        self.viewport().update()
