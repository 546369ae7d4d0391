"""An image view with zoom, pan and window/level."""

from dataclasses import dataclass, replace

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRect, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFocusEvent,
    QKeyEvent,
    QMouseEvent,
    QNativeGestureEvent,
    QPainter,
    QPixmap,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QGraphicsItem, QGraphicsView, QWidget

from lobula.geometry.outline import Points
from lobula.io.image import Image
from lobula.io.windowing import Window
from lobula_app.widgets import theme
from lobula_app.widgets.curves import Curve, CurveLayer
from lobula_app.widgets.painting import create_transform, draw_scale_bar, render_background
from lobula_app.widgets.viewport import Viewport

ZOOM_STEP = 1.25
_WHEEL_NOTCH = 120
# Dragging this far changes the window's width by a factor of e, or its level by one width.
_WINDOWING_DRAG_PX = 400


def convert_point_to_array(point: QPointF) -> Points:
    return np.array([point.x(), point.y()])


@dataclass(frozen=True)
class DisplayState:
    """How one image is displayed, for `ImageView.restore_display`."""

    view: Viewport
    is_fitted: bool
    window_level: Window | None
    is_inverted: bool


class ImageView(QGraphicsView):
    """Image view: the wheel zooms at the cursor, and the right button sets window/level.

    Dragging with Space or the middle button pans.
    """

    view_changed = Signal()
    layers_visibility_changed = Signal(bool)

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self._layer = CurveLayer(self)
        self.setScene(self._layer.scene)
        self.setBackgroundBrush(QColor(theme.CANVAS))
        self.setFrameShape(QGraphicsView.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignTop)
        self.setMouseTracking(True)
        self.setViewportUpdateMode(QGraphicsView.ViewportUpdateMode.FullViewportUpdate)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        self.setAcceptDrops(False)
        self.image: Image | None = None
        self.window_level: Window | None = None
        self.view = Viewport.fit_to_screen(np.ones(2), np.ones(2), 1.0)
        self.is_inverted = False
        self._is_fitted = True
        self._zoom_target: tuple[tuple[float, float, float, float], float] | None = None
        self._background: QPixmap | None = None
        self._space_held = False
        self._navigation_button: Qt.MouseButton | None = None
        self._last_position = np.zeros(2)

    def set_image(self, image: Image | None, keep_view: bool = False) -> None:
        """Display `image`. `keep_view` preserves the zoom and window/level, as for cine frames."""
        has_default_window = self.image is None or self.window_level == self.image.window
        self.image = image
        if not keep_view or has_default_window:
            self.window_level = image.window if image else None
        if keep_view and image and image.pixel_aspect == self.view.pixel_aspect:
            self.redraw()
            return
        if not keep_view:
            self.view, self.is_inverted = replace(self.view, is_flipped=False), False
        self.fit_image()

    @property
    def display_state(self) -> DisplayState:
        return DisplayState(self.view, self._is_fitted, self.window_level, self.is_inverted)

    def restore_display(self, state: DisplayState) -> None:
        """Apply a `state` that was taken with the current image, possibly in another view."""
        self.window_level, self.is_inverted = state.window_level, state.is_inverted
        view = replace(
            state.view, screen_size=self.view.screen_size, pixel_aspect=self.view.pixel_aspect
        )
        self._set_view(view)
        if state.is_fitted:
            self.fit_image()

    def redraw(self) -> None:
        """Discard the cached background, which holds the image and its annotations."""
        self._background = None
        self.viewport().update()

    def add_curve(self, colour: str, width: float = 1.0, z_level: int = 0) -> Curve:
        return self._layer.add_curve(colour, width, z_level)

    def add_item(self, item: QGraphicsItem) -> None:
        """Add an item that is positioned in image coordinates."""
        self._layer.add_item(item)

    @property
    def has_visible_layers(self) -> bool:
        return self._layer.item.isVisible()

    def set_layers_visible(self, visible: bool) -> None:
        if visible != self.has_visible_layers:
            self._layer.item.setVisible(visible)
            self.viewport().update()
            self.layers_visibility_changed.emit(visible)

    def set_window_level(self, window: Window) -> None:
        self.window_level = window
        self.redraw()

    def toggle_inversion(self) -> None:
        self.is_inverted = not self.is_inverted
        self.redraw()

    def toggle_flip(self) -> None:
        self._set_view(replace(self.view, is_flipped=not self.view.is_flipped), self._is_fitted)

    def fit_image(self) -> None:
        size = np.array(self.image.shape[::-1] if self.image else (1, 1), float)
        aspect = self.image.pixel_aspect if self.image else 1.0
        view = Viewport.fit_to_screen(self._get_screen_size(), size, aspect)
        self._set_view(replace(view, is_flipped=self.view.is_flipped), is_fitted=True)

    def set_magnification(self, magnification: float) -> None:
        """Set the screen pixels per image pixel, keeping the centre."""
        self._set_view(replace(self.view, magnification=magnification))

    def show_actual_pixels(self) -> None:
        """Show one image pixel on each physical pixel of the screen."""
        self.set_magnification(1 / self.devicePixelRatioF())

    def zoom_by(self, factor: float) -> None:
        self._set_view(self.view.zoom_by(factor, self.view.screen_size / 2))

    def zoom_to(self, bounds: tuple[float, float, float, float], margin: float = 0.5) -> None:
        self._set_view(self.view.zoom_to_bounds(bounds, margin))
        self._zoom_target = bounds, margin

    def _set_view(self, view: Viewport, is_fitted: bool = False) -> None:
        self.view, self._is_fitted, self._background = view, is_fitted, None
        self._zoom_target = None
        self._layer.item.setTransform(create_transform(view))
        self.viewport().update()
        self.view_changed.emit()

    def _get_screen_size(self) -> Points:
        return np.maximum([self.width(), self.height()], 1.0)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.setSceneRect(QRectF(self.viewport().rect()))
        if self._is_fitted:
            self.fit_image()
            return
        zoom_target = self._zoom_target
        self._set_view(replace(self.view, screen_size=self._get_screen_size()))
        if zoom_target is not None:
            self.zoom_to(*zoom_target)

    def drawBackground(self, painter: QPainter, exposed: QRectF | QRect) -> None:
        if self.image is None or self.window_level is None:
            super().drawBackground(painter, exposed)
            return
        ratio = self.devicePixelRatioF()
        if self._background is None or self._background.devicePixelRatio() != ratio:
            self._background = render_background(
                self.image, self.window_level, self.view, ratio, self.is_inverted
            )
            with QPainter(self._background) as background_painter:
                self.draw_annotations(background_painter)
        painter.drawPixmap(0, 0, self._background)

    def draw_annotations(self, painter: QPainter) -> None:
        """Draw what is cached with the image, in screen coordinates."""
        # No single mm scale bar is valid for an image whose regions differ in calibration.
        spacing = self.image.mm_per_pixel if self.image else None
        draw_scale_bar(painter, self.view, spacing[0] if spacing else None)

    def wheelEvent(self, event: QWheelEvent) -> None:
        is_zooming = event.modifiers() & Qt.KeyboardModifier.ControlModifier
        if event.phase() != Qt.ScrollPhase.NoScrollPhase and not is_zooming:  # trackpad scroll
            self._set_view(self.view.pan_by(convert_point_to_array(QPointF(event.pixelDelta()))))
        else:
            factor = ZOOM_STEP ** (event.angleDelta().y() / _WHEEL_NOTCH)
            self._set_view(self.view.zoom_by(factor, convert_point_to_array(event.position())))

    def viewportEvent(self, event: QEvent) -> bool:
        pinch = Qt.NativeGestureType.ZoomNativeGesture
        if isinstance(event, QNativeGestureEvent) and event.gestureType() == pinch:
            self._set_view(
                self.view.zoom_by(1 + event.value(), convert_point_to_array(event.position()))
            )
            return True
        return bool(super().viewportEvent(event))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        self.handle_held_key(event, True)

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        self.handle_held_key(event, False)

    def handle_held_key(self, event: QKeyEvent, is_pressed: bool) -> None:
        """Handle a key that acts while it is held: Space pans and H hides the overlays."""
        if event.key() not in (Qt.Key.Key_Space, Qt.Key.Key_H):
            event.ignore()
        elif event.isAutoRepeat():
            return
        elif event.key() == Qt.Key.Key_H:
            self.set_layers_visible(not is_pressed)
        else:
            self._space_held = is_pressed
            self.viewport().setCursor(
                Qt.CursorShape.OpenHandCursor if is_pressed else self.cursor()
            )

    def focusOutEvent(self, event: QFocusEvent) -> None:
        # The release event of a held key goes to the widget that gains the focus.
        self._space_held = False
        self.set_layers_visible(True)
        super().focusOutEvent(event)

    @property
    def is_navigating(self) -> bool:
        return self._navigation_button is not None or self._space_held

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._navigation_button, self._last_position = (
            event.button(),
            convert_point_to_array(event.position()),
        )

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        offset, self._last_position = (
            convert_point_to_array(event.position()) - self._last_position,
            convert_point_to_array(event.position()),
        )
        if self._navigation_button == Qt.MouseButton.RightButton:
            self._adjust_window_level(offset / _WINDOWING_DRAG_PX)
        elif self._navigation_button is not None:
            self._set_view(self.view.pan_by(offset))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._navigation_button = None

    def _adjust_window_level(self, drag_offset: Points) -> None:
        """Apply a drag: right widens the window and down darkens, as on most workstations."""
        if self.image is None or (window := self.window_level) is None:
            return
        default_width = self.image.window.width
        width = float(
            np.clip(window.width * np.exp(drag_offset[0]), default_width / 50, default_width * 10)
        )
        self.set_window_level(
            replace(window, centre=window.centre + drag_offset[1] * width, width=width)
        )
