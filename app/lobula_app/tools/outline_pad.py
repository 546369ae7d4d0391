"""A canvas with its own tools and undo stack, for drawing or adjusting a single outline."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QActionGroup, QKeySequence, QUndoStack
from PySide6.QtWidgets import QToolBar, QVBoxLayout, QWidget

from lobula.geometry.outline import Outline
from lobula.io.image import Image
from lobula_app.tools.base import Draft
from lobula_app.tools.canvas import Canvas
from lobula_app.tools.registry import TOOLS
from lobula_app.widgets import theme
from lobula_app.widgets.curves import get_path_segments
from lobula_app.widgets.messages import ElidedLabel
from lobula_app.widgets.undo import ReplaceValueCommand

_TOOL_NAMES = ("outline", "redraw", "brush", "points")


class OutlinePad(QWidget):
    """Implements `OutlineDocument`. A new outline replaces the existing one."""

    outline_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.image: Image | None = None
        self.outline: Outline | None = None
        self._undo_stack = QUndoStack(self)
        tools = {name: TOOLS[name].tool_class(self) for name in _TOOL_NAMES}
        self.canvas = Canvas(tools["outline"])
        self._outline_curve = self.canvas.add_curve(theme.OUTLINE, 2, z_level=10)

        self._toolbar, tool_actions = QToolBar(), QActionGroup(self)
        self._toolbar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextOnly)
        for name, tool in tools.items():
            action = tool_actions.addAction(TOOLS[name].title)
            action.setShortcut(TOOLS[name].key)
            action.setCheckable(True)
            action.setChecked(tool is self.canvas.tool)
            action.triggered.connect(lambda _=False, tool=tool: self.canvas.set_tool(tool))
        undo = self._undo_stack.createUndoAction(self)
        redo = self._undo_stack.createRedoAction(self)
        undo.setShortcuts(QKeySequence.StandardKey.Undo)
        redo.setShortcuts(QKeySequence.StandardKey.Redo)
        self._toolbar.addActions([*tool_actions.actions(), undo, redo])
        self._select_outline_tool = tool_actions.actions()[0].trigger

        hint = ElidedLabel("muted")
        self.canvas.hint_changed.connect(hint.setText)
        self.canvas.edit_rejected.connect(hint.setText)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (self._toolbar, self.canvas, hint):
            layout.addWidget(widget, stretch=int(widget is self.canvas))

    def open_image(self, image: Image, outline: Outline | None, lock_reason: str = "") -> None:
        """Show `image` with an empty undo stack. A `lock_reason` blocks edits."""
        self.canvas.cancel_edit()
        self.image = image
        self._undo_stack.clear()
        self.canvas.set_image(image)
        self._select_outline_tool()
        self._restore_outline(outline)
        self.canvas.set_lock_reason(lock_reason)
        self._toolbar.setEnabled(not lock_reason)

    @property
    def outlines(self) -> list[Outline]:
        return [self.outline] if self.outline else []

    def select_outline(self, outline: Outline) -> None:
        """Do nothing, because the only outline is always selected."""

    def preview_draft(self, draft: Draft | None) -> None:
        if draft and not draft.is_closed:
            self._outline_curve.set_segments(get_path_segments(draft.outline.points))
        else:
            outlines = [draft.outline] if draft else self.outlines
            self._outline_curve.set_rings([outline.points for outline in outlines])

    def apply_draft(self, draft: Draft, description: str) -> None:
        edited = self.outline.with_points(draft.outline.points) if self.outline else draft.outline
        self._undo_stack.push(
            ReplaceValueCommand(description, self.outline, edited, self._restore_outline)
        )

    def _restore_outline(self, outline: Outline | None) -> None:
        self.outline = outline
        self.preview_draft(None)
        self.canvas.tool.on_outlines_changed()
        self.outline_changed.emit()
