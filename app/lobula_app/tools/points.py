"""The points tool: move, add and delete the outline's handles."""

import numpy as np
from PySide6.QtCore import Qt

from lobula.geometry.handles import Handles, add_handle, delete_handle, move_handle, select_handles
from lobula.geometry.outline import OutlineError
from lobula.geometry.validation import repair_outline
from lobula_app.tools.base import (
    HIT_RADIUS_PX,
    Draft,
    OutlineDocument,
    Tool,
    ToolOverlay,
    is_on_border,
)
from lobula_app.tools.gestures import Pointer


class PointsTool(Tool):
    hint = "Drag a point to move it, click the border to add one, double-click one to delete it"

    def __init__(self, document: OutlineDocument) -> None:
        super().__init__(document)
        self._handles: Handles | None = None
        self._applied_draft: Draft | None = None
        self._hovered_index: int | None = None
        self._dragged_index: int | None = None

    def reset(self) -> None:
        super().reset()
        self._dragged_index = None
        self.on_outlines_changed()

    def on_outlines_changed(self) -> None:
        outline = self.document.outline
        if outline is None:
            self._handles = None
        elif self._applied_draft is None or not np.array_equal(
            outline.points, self._applied_draft.outline.points
        ):
            self._handles, self._applied_draft = select_handles(outline), Draft(outline)
        elif self._handles is None:
            self._handles = select_handles(outline)
        self._hovered_index = None
        self._show_handles(self._handles)

    def hover(self, pointer: Pointer) -> None:
        self._hovered_index = self._find_handle_at(pointer)
        self._show_handles(self._handles)

    def click(self, pointer: Pointer) -> None:
        if self._find_or_add_handle(pointer) is None:
            super().click(pointer)
        self.hover(pointer)

    def double_click(self, pointer: Pointer) -> None:
        self._hovered_index = self._find_handle_at(pointer)
        if self._hovered_index is not None:
            self.remove_point()

    def begin_drag(self, pointer: Pointer) -> None:
        self._dragged_index = self._find_or_add_handle(pointer)
        if self._handles is not None and self._dragged_index is not None:
            self._offset = self._handles.points[self._dragged_index] - pointer.position

    def drag(self, pointer: Pointer) -> None:
        if (moved_handles := self._move_dragged_handle(pointer)) is not None:
            self.document.preview_draft(Draft(repair_outline(moved_handles.outline)))
            self._show_handles(moved_handles)

    def end_drag(self, pointer: Pointer) -> None:
        if (moved_handles := self._move_dragged_handle(pointer)) is not None:
            self._dragged_index = None
            self._apply_handles(moved_handles, "Move point")

    def remove_point(self) -> bool:
        if self._handles is None:
            return False
        if self._hovered_index is None:
            raise OutlineError("Aim at a point to delete it. To delete the lesion, press O first.")
        self._apply_handles(delete_handle(self._handles, self._hovered_index), "Delete point")
        return True

    def _find_or_add_handle(self, pointer: Pointer) -> int | None:
        """Return the index of the handle at `pointer`, adding one if it is on the border."""
        handle_index = self._find_handle_at(pointer)
        if handle_index is None and self._handles and is_on_border(self._handles.outline, pointer):
            self._handles, handle_index = add_handle(self._handles, pointer.position)
        return handle_index

    def _find_handle_at(self, pointer: Pointer) -> int | None:
        if self._handles is None:
            return None
        distances = pointer.compute_screen_distance(self._handles.points)
        return int(distances.argmin()) if distances.min() <= HIT_RADIUS_PX else None

    def _move_dragged_handle(self, pointer: Pointer) -> Handles | None:
        if self._handles is None or self._dragged_index is None:
            return None
        return move_handle(self._handles, self._dragged_index, pointer.position + self._offset)

    def _apply_handles(self, handles: Handles, description: str) -> None:
        outline = repair_outline(handles.outline)
        self._handles = handles if outline is handles.outline else select_handles(outline)
        self._applied_draft = Draft(outline)
        self.document.apply_draft(self._applied_draft, description)

    def _show_handles(self, handles: Handles | None) -> None:
        if handles is None:
            self.overlay_changed.emit(
                ToolOverlay("Draw an outline first; its points then appear here")
            )
            return
        shape = Qt.CursorShape
        cursor = shape.CrossCursor if self._hovered_index is None else shape.OpenHandCursor
        self.overlay_changed.emit(ToolOverlay(self.hint, cursor, handles=handles.points))
