"""The redraw tool: replaces a section of the border with a traced stroke."""

import numpy as np

from lobula.geometry.editing import retrace_border
from lobula.geometry.outline import Outline, OutlineError
from lobula_app.tools.base import Draft, Tool, ToolOverlay, compute_border_distance
from lobula_app.tools.gestures import Pointer
from lobula_app.widgets.curves import get_path_segments


class RedrawTool(Tool):
    hint = "Trace over any stretch of the border: start on the outline and come back to it"

    def begin_drag(self, pointer: Pointer) -> None:
        if not self.document.outlines:
            raise OutlineError("Draw an outline first; then trace over any stretch of it.")
        self._original_outline: Outline = min(
            self.document.outlines,
            key=lambda candidate: compute_border_distance(candidate, pointer),
        )
        self.document.select_outline(self._original_outline)
        self._stroke = [self.clip_to_image(pointer)]

    def drag(self, pointer: Pointer) -> None:
        self.document.preview_draft(self._extend_stroke(pointer))
        lines = get_path_segments(np.array(self._stroke))
        self.overlay_changed.emit(ToolOverlay("Release on the outline; Esc cancels", lines=lines))

    def end_drag(self, pointer: Pointer) -> None:
        self.document.apply_draft(self._extend_stroke(pointer), "Redraw stretch")
        self.reset()

    def _extend_stroke(self, pointer: Pointer) -> Draft:
        self._stroke.append(self.clip_to_image(pointer))
        return Draft(retrace_border(self._original_outline, np.array(self._stroke)))
