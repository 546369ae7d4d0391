"""The brush: pushes the border outwards from inside, and inwards from outside."""

import numpy as np

from lobula.geometry.editing import contains_point, push_border
from lobula.geometry.outline import Outline, OutlineError
from lobula_app.tools.base import Draft, Tool, ToolOverlay, compute_border_distance
from lobula_app.tools.gestures import Pointer
from lobula_app.widgets.curves import build_markers, build_regular_polygon

_RADIUS_PX = 16.0
# A long stroke is applied in chunks of this many points, so that the cost per move is constant.
_MAX_PENDING_POINT_COUNT = 30
_CURSOR_CIRCLE = build_regular_polygon(40)


class BrushTool(Tool):
    hint = "Drag from inside to push the border out, from outside to push it in; [ and ] resize"

    def hover(self, pointer: Pointer) -> None:
        cursor_lines = build_markers(
            pointer.position[None], _CURSOR_CIRCLE, self.size_factor * _RADIUS_PX / pointer.zoom
        )
        self.overlay_changed.emit(ToolOverlay(self.hint, lines=cursor_lines))

    def click(self, pointer: Pointer) -> None:
        self.begin_drag(pointer)
        self.end_drag(pointer)

    def begin_drag(self, pointer: Pointer) -> None:
        nearest = min(
            self.document.outlines,
            key=lambda candidate: compute_border_distance(candidate, pointer),
            default=None,
        )
        if nearest is None:
            raise OutlineError("Draw an outline first; the brush then pushes its border.")
        self._base_outline: Outline = self.find_outline_at(pointer) or nearest
        self.document.select_outline(self._base_outline)
        self._is_outward = contains_point(self._base_outline, pointer.position)
        self._path = [pointer.position]

    def drag(self, pointer: Pointer) -> None:
        self.document.preview_draft(self._extend_stroke(pointer))
        self.hover(pointer)

    def end_drag(self, pointer: Pointer) -> None:
        self.document.apply_draft(self._extend_stroke(pointer), "Brush")
        self.hover(pointer)

    def _extend_stroke(self, pointer: Pointer) -> Draft:
        self._path.append(pointer.position)
        # The brush is round on screen, also where pixels are not square.
        isotropic_scale = pointer.zoom / pointer.zoom[0]
        isotropic_outline = self._base_outline.with_points(
            self._base_outline.points * isotropic_scale
        )
        radius = self.size_factor * _RADIUS_PX / pointer.zoom[0]
        pushed_outline = push_border(
            isotropic_outline, np.array(self._path) * isotropic_scale, radius, self._is_outward
        )
        outline = (
            self._base_outline
            if pushed_outline is isotropic_outline
            else pushed_outline.with_points(pushed_outline.points / isotropic_scale)
        )
        if len(self._path) > _MAX_PENDING_POINT_COUNT:
            self._base_outline, self._path = outline, [pointer.position]
        return Draft(outline)
