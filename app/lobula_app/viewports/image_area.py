"""The centre of the window: one, two or four viewports with their tools and cine controls."""

from collections.abc import Hashable, Mapping
from functools import partial

from PySide6.QtCore import QPoint, Qt, QTimer, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QGridLayout, QStackedWidget, QVBoxLayout, QWidget

from lobula_app.session.navigation.entries import CaseEntry
from lobula_app.session.navigation.hanging import MAX_VIEWPORT_COUNT, HungImage
from lobula_app.session.session import Session
from lobula_app.tools.caliper import CaliperTool
from lobula_app.tools.registry import TOOLS
from lobula_app.viewports.cine_bar import CineBar
from lobula_app.viewports.join_button import JoinButton
from lobula_app.viewports.overlays import Overlays
from lobula_app.viewports.viewport_canvas import ViewportCanvas
from lobula_app.widgets.curves import CurveLayer
from lobula_app.widgets.image_view import DisplayState

_LINKED_ZOOM_KEY = "linked-zoom"
# During a drag, new overlays wait this long to share the next mouse move's repaint.
_REPAINT_DELAY_MS = 20


class ImageArea(QWidget):
    """Shows the session's hanging, or `placeholder` while no case is open."""

    hint_changed = Signal(str)
    pressed = Signal()

    def __init__(
        self, session: Session, actions: Mapping[str, QAction], placeholder: QWidget
    ) -> None:
        super().__init__()
        self._session, self._hanging = session, session.hanging
        self._document = document = session.document
        self.tools = {name: entry.tool_class(document) for name, entry in TOOLS.items()}
        self.is_zoom_linked: bool = session.preferences.get(_LINKED_ZOOM_KEY, False)
        self._is_linking_suspended = False
        # By reading, so that a blinded study's next round does not reveal a case by its zoom.
        self._display_states: dict[Hashable, DisplayState] = {}
        grid_widget = QWidget()
        self._grid = QGridLayout(grid_widget)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(2)
        self.active_layer = CurveLayer(self)  # drawn by the active viewport
        self.active_layer.scene.changed.connect(self._on_overlays_changed)
        self._repaint_timer = QTimer(self, singleShot=True, interval=_REPAINT_DELAY_MS)
        self._repaint_timer.timeout.connect(self._repaint_canvas)
        self.viewports = [self._create_viewport(index) for index in range(MAX_VIEWPORT_COUNT)]
        self.canvas = self.viewports[0]  # the active viewport
        self.canvas.set_tool(self.tools["outline"])
        self.overlays = Overlays(session, self.active_layer, self)
        self.join_button = JoinButton(session, actions)
        self.join_button.attach_to(self.canvas)
        self.cine_bar = CineBar(session)
        self._stack = QStackedWidget()
        self._stack.addWidget(placeholder)
        self._stack.addWidget(grid_widget)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addWidget(self._stack, stretch=1)
        column.addWidget(self.cine_bar)
        session.study_monitor.is_edit_in_progress = lambda: self.canvas.is_busy
        document.about_to_leave.connect(lambda: self.canvas.finish_pending_edit())
        document.opened.connect(self._show_hanging)
        document.image_changed.connect(self._show_images)
        document.changed.connect(self._apply_permissions)
        document.changing.connect(self._repaint_canvas)
        session.lesions.changed.connect(self._refresh_viewports)
        session.privacy.changed.connect(self._refresh_viewports)
        caliper_tool = self.tools["measure"]
        assert isinstance(caliper_tool, CaliperTool)
        caliper_tool.label_requested.connect(actions["label caliper"].trigger)
        self.pressed.connect(self.cine_bar.pause)
        self._apply_permissions()

    def _create_viewport(self, index: int) -> ViewportCanvas:
        viewport = ViewportCanvas(self._session, self.active_layer)
        self._grid.addWidget(viewport, *divmod(index, 2))
        viewport.activation_requested.connect(partial(self._session.navigator.activate, index))
        viewport.hint_changed.connect(self.hint_changed)
        viewport.pressed.connect(self.pressed)
        viewport.edit_rejected.connect(self._session.status_message)
        viewport.painted.connect(
            self._session.live_analysis.on_frame_painted, Qt.ConnectionType.QueuedConnection
        )
        viewport.painted.connect(self._repaint_timer.stop)
        viewport.view_changed.connect(partial(self._link_zoom, viewport))
        viewport.layers_visibility_changed.connect(self._set_layers_visible)
        viewport.dragged.connect(self.show_drop_target)
        viewport.dropped.connect(partial(self._swap_viewports, index))
        return viewport

    def select_tool(self, name: str) -> None:
        self.canvas.set_tool(self.tools[name])
        if name != "measure":
            self._document.select_caliper("")

    def toggle_loupe(self) -> None:
        is_enabled = not self.canvas.is_loupe_enabled
        for viewport in self.viewports:
            viewport.is_loupe_enabled = is_enabled
            viewport.viewport().update()

    def toggle_linked_zoom(self) -> None:
        self.is_zoom_linked = not self.is_zoom_linked
        self._session.preferences.set(_LINKED_ZOOM_KEY, self.is_zoom_linked)
        self._link_zoom(self.canvas)
        if self.is_zoom_linked and any(
            viewport.image and not viewport.image.mm_per_pixel for viewport in self.viewports
        ):
            self._session.show_status("An image without a scale keeps its own zoom.")

    def show_drop_target(self, global_position: QPoint | None) -> None:
        index = self._find_viewport_index(global_position)
        for viewport_index, viewport in enumerate(self.viewports):
            if viewport.is_drop_target != (viewport_index == index):
                viewport.is_drop_target = viewport_index == index
                viewport.viewport().update()

    def drop_entry(self, entry: CaseEntry, global_position: QPoint) -> None:
        self.show_drop_target(None)
        if (index := self._find_viewport_index(global_position)) is not None:
            self._session.navigator.hang_entry(entry, index)

    def stop(self) -> None:
        self.cine_bar.stop()
        for tool in self.tools.values():
            tool.close()

    def _swap_viewports(self, index: int, global_position: QPoint) -> None:
        if hung := self.viewports[index].hung:
            self.drop_entry(hung.entry, global_position)

    def _find_viewport_index(self, global_position: QPoint | None) -> int | None:
        for index, viewport in enumerate(self.viewports if global_position else ()):
            assert global_position
            position = viewport.mapFromGlobal(global_position)
            if viewport.isVisible() and viewport.rect().contains(position):
                return index
        return None

    def _on_overlays_changed(self) -> None:
        if self._document.draft is None:
            self._repaint_canvas()
        elif not self._repaint_timer.isActive():
            self._repaint_timer.start()

    def _repaint_canvas(self) -> None:
        self.canvas.viewport().update()

    def _set_layers_visible(self, visible: bool) -> None:
        for viewport in self.viewports:
            viewport.set_layers_visible(visible)

    def _link_zoom(self, source: ViewportCanvas) -> None:
        """Give the other calibrated viewports the millimetres per screen pixel of `source`."""
        spacing = source.image and source.image.mm_per_pixel
        if not self.is_zoom_linked or self._is_linking_suspended or not spacing:
            return
        self._is_linking_suspended = True
        for viewport in self.viewports:
            if viewport is not source and viewport.image and viewport.image.mm_per_pixel:
                ratio = viewport.image.mm_per_pixel[0] / spacing[0]
                viewport.set_magnification(source.view.magnification * ratio)
        self._is_linking_suspended = False

    def _show_hanging(self) -> None:
        images = self._hanging.images
        slots: list[HungImage | None] = [*images, *[None] * (MAX_VIEWPORT_COUNT - len(images))]
        self._stack.setCurrentIndex(int(self._hanging.active is not None))
        self._is_linking_suspended = True
        for viewport in self.viewports:
            if viewport.hung:
                self._display_states[viewport.hung.key] = viewport.display_state
        for index, viewport in enumerate(self.viewports):
            viewport.setVisible(index < max(len(images), 1))
            viewport.has_siblings = len(images) > 1
        self._grid.activate()
        for viewport, hung in zip(self.viewports, slots, strict=True):
            if hung is not viewport.hung:
                viewport.hung = hung
                viewport.set_image(self._hanging.get_image(hung) if hung else None)
                if hung and (state := self._display_states.get(hung.key)):
                    viewport.restore_display(state)
        self._activate_viewport(self.viewports[self._hanging.active_index])
        self._is_linking_suspended = False
        self._show_images()

    def _activate_viewport(self, viewport: ViewportCanvas) -> None:
        previous, self.canvas = self.canvas, viewport
        previous.cancel_edit()
        if viewport is not previous:
            tool = previous.tool
            previous.set_tool(previous.inactive_tool)
            viewport.set_tool(tool)
            self.join_button.attach_to(viewport)
        if viewport.hung:
            viewport.setFocus()

    def _show_images(self) -> None:
        """Show each viewport's frame with its current scale, modality and age."""
        for viewport in self.viewports:
            if (
                viewport.hung
                and (image := self._hanging.get_image(viewport.hung)) is not viewport.image
            ):
                viewport.set_image(image, keep_view=True)
        self._link_zoom(self.canvas)

    def _refresh_viewports(self) -> None:
        for viewport in self.viewports:
            viewport.refresh()

    def _apply_permissions(self) -> None:
        permissions, reading = self._document.permissions, self._document.reading
        if self.canvas.tool is self.tools["assist"] and not permissions.assist:
            self.select_tool("outline")
        reason = (
            "This reading is committed" if reading and reading.committed else "This study is closed"
        )
        reason = "Your unaided reading is locked" if permissions.decide else reason
        self.canvas.set_lock_reason(
            "" if permissions.edit else f"{reason}; PgDn goes to the next case" if reading else " "
        )
        self.canvas.tool.on_outlines_changed()
