"""The base class of the tools, and the document protocol that they edit."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np
from PySide6.QtCore import QObject, Qt, Signal

from lobula.geometry.editing import contains_point
from lobula.geometry.outline import Outline, Points
from lobula.geometry.rings import project_onto_ring
from lobula.io.image import Image
from lobula_app.tools.gestures import Pointer
from lobula_app.widgets.curves import NO_SEGMENTS, Segments

HIT_RADIUS_PX = 8.0


@dataclass(frozen=True)
class Draft:
    """An outline proposed by a tool. It replaces the selected outline unless `is_new`."""

    outline: Outline
    is_new: bool = False
    is_closed: bool = True  # False while the outline is still being traced
    origin: Literal["drawn", "assisted"] = "drawn"


class OutlineDocument(Protocol):
    """The outlines on the image that is being edited."""

    @property
    def image(self) -> Image | None: ...
    @property
    def outline(self) -> Outline | None: ...
    @property
    def outlines(self) -> Sequence[Outline]: ...
    def select_outline(self, outline: Outline) -> None: ...
    def preview_draft(self, draft: Draft | None) -> None: ...
    def apply_draft(self, draft: Draft, description: str) -> None: ...


@dataclass(frozen=True, eq=False)
class ToolOverlay:
    """A tool's feedback: status hint, cursor, helper lines, handles and caption."""

    hint: str
    cursor: Qt.CursorShape = Qt.CursorShape.CrossCursor
    lines: Segments = field(default_factory=lambda: NO_SEGMENTS)
    handles: Points = field(default_factory=lambda: np.empty((0, 2)))
    caption: tuple[str, Points] | None = None


class Tool(QObject):
    """Base class of the mouse tools. Gestures that a subclass does not handle are ignored."""

    overlay_changed = Signal(ToolOverlay)
    edit_rejected = Signal(str)  # For an edit that fails after its gesture has returned.
    hint = ""
    is_editing_tool = True
    # Whether the click that activates a viewport reaches `click`. Otherwise it only selects.
    acts_on_activating_click = False

    def __init__(self, document: OutlineDocument) -> None:
        super().__init__()
        self.document = document
        self.size_factor = 1.0  # of the brush or the pull, as a multiple of the default

    @property
    def is_in_progress(self) -> bool:
        """Whether an outline drawn over several gestures is still unfinished."""
        return False

    def hover(self, pointer: Pointer) -> None: ...

    def click(self, pointer: Pointer) -> None:
        if (outline := self.find_outline_at(pointer)) is not None:
            self.document.select_outline(outline)

    def double_click(self, pointer: Pointer) -> None:
        self.click(pointer)

    def begin_drag(self, pointer: Pointer) -> None: ...
    def drag(self, pointer: Pointer) -> None: ...
    def end_drag(self, pointer: Pointer) -> None: ...

    def finish_outline(self) -> None:
        """Close the unfinished outline; called when Enter is pressed."""

    def finish_pending_edit(self) -> None:
        """Finish the outline in progress before the case, frame or tool changes."""

    def cancel_drag(self) -> None:
        self.reset()

    def remove_point(self) -> bool:
        """Remove the last or the hovered point, and return whether a point was removed."""
        return False

    def reset(self) -> None:
        """Discard any unfinished edit."""
        self.document.preview_draft(None)
        self.overlay_changed.emit(ToolOverlay(self.hint))

    def on_outlines_changed(self) -> None:
        """Handle a document change made by this tool, an undo or a new selection."""

    def close(self) -> None: ...

    def find_border_at(self, pointer: Pointer) -> Outline | None:
        """Return the outline whose border is within the hit radius, preferring the selected."""
        return next(
            (
                candidate
                for candidate in self._get_outlines_selected_first()
                if is_on_border(candidate, pointer)
            ),
            None,
        )

    def find_outline_at(self, pointer: Pointer) -> Outline | None:
        """Return the outline whose border is hit, or else the smallest around `pointer`."""
        enclosing_outlines = [
            outline
            for outline in self.document.outlines
            if contains_point(outline, pointer.position)
        ]
        return self.find_border_at(pointer) or min(
            enclosing_outlines, key=lambda candidate: candidate.area, default=None
        )

    def clip_to_image(self, pointer: Pointer) -> Points:
        image = self.document.image
        return pointer.position if image is None else pointer.position.clip(0, image.shape[::-1])

    def _get_outlines_selected_first(self) -> list[Outline]:
        return sorted(
            self.document.outlines, key=lambda outline: outline is not self.document.outline
        )


def is_on_border(outline: Outline, pointer: Pointer) -> bool:
    return compute_border_distance(outline, pointer) <= HIT_RADIUS_PX


def compute_border_distance(outline: Outline, pointer: Pointer) -> float:
    """Return the distance from `pointer` to the border of `outline`, in screen pixels."""
    return project_onto_ring(outline.points * pointer.zoom, pointer.position * pointer.zoom)[0]
