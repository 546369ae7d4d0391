"""A new outline on its way round: placed points and traced stretches, in any mixture."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
from PySide6.QtCore import Qt

from lobula.geometry import editing
from lobula.geometry.outline import Outline, OutlineError, Points
from lobula.geometry.rings import (
    close_ring,
    compute_arc_lengths,
    compute_norms,
    compute_perimeter,
    interpolate_spline,
)
from lobula.geometry.validation import close_stroke, repair_outline
from lobula_app.tools.base import HIT_RADIUS_PX, Draft, OutlineDocument, Tool, ToolOverlay
from lobula_app.tools.gestures import Pointer
from lobula_app.widgets.curves import get_path_segments

_PULL_RADIUS_PX = 70.0
_MAX_PULL_FRACTION = 1 / 7  # of the perimeter, to either side
# A stroke closes if its end-to-start gap is below this fraction of its length.
_CLOSING_GAP_FRACTION = 0.3
_MAX_RING_GAP_FRACTION = 0.5  # Below this, the sketch is most of a ring.
_SKETCH_HINT = "Click or drag to go on; Enter or the first point closes; Backspace takes one back"


@dataclass(frozen=True, eq=False)
class Sketch:
    """An unfinished outline. Each piece is a placed point, shape (1, 2), or a traced stroke."""

    pieces: tuple[Points, ...] = ()

    def with_piece(self, piece: Points) -> "Sketch":
        return Sketch((*self.pieces, piece.reshape(-1, 2)))

    @property
    def piece_endpoints(self) -> Points:
        return np.array([end for piece in self.pieces for end in piece[[0, -1]]]).reshape(-1, 2)

    @property
    def has_only_placed_points(self) -> bool:
        return all(len(piece) == 1 for piece in self.pieces)

    def build_path(self) -> Points:
        """Return the open path: placed points joined by a spline, and strokes as drawn."""
        parts: list[Points] = []
        knots: list[Points] = []
        for piece in self.pieces:
            knots.append(piece[0])
            if len(piece) > 1:
                parts += [interpolate_spline(np.array(knots), is_closed=False)[:-1], piece[:-1]]
                knots = [piece[-1]]
        return np.concatenate([*parts, interpolate_spline(np.array(knots), is_closed=False)])

    def compute_gap_fraction(self) -> float:
        """Return the distance from the path's end to its start, divided by its length."""
        path = self.build_path()
        path_length = compute_arc_lengths(path)[-1]
        return float(compute_norms(path[-1] - path[0]) / path_length) if path_length else 1.0

    def to_outline(self) -> Outline:
        if self.has_only_placed_points:
            return repair_outline(
                Outline(interpolate_spline(np.concatenate(self.pieces), is_closed=True))
            )
        return close_stroke(self.build_path())


class OutlineTool(Tool):
    hint = "Drag to trace, click to place points, Enter to close"

    def __init__(self, document: OutlineDocument) -> None:
        super().__init__(document)
        self._sketch = Sketch()
        self._stroke: list[Points] = []
        self._adjust_outline: partial[Outline] | None = None

    @property
    def is_in_progress(self) -> bool:
        return bool(self._sketch.pieces)

    def reset(self) -> None:
        self._sketch, self._stroke, self._adjust_outline = Sketch(), [], None
        super().reset()

    def hover(self, pointer: Pointer) -> None:
        if self.is_in_progress:
            is_closing = self._is_at_start(pointer)
            self._show_sketch(
                self._sketch if is_closing else self._sketch.with_piece(self.clip_to_image(pointer))
            )
        elif not pointer.is_shift_pressed and (outline := self.find_border_at(pointer)) is not None:
            ring, weights = editing.compute_pull_weights(
                outline, pointer.position, self._compute_pull_radius(outline, pointer)
            )
            hint = "Drag to pull the border; [ and ] change how much of it follows"
            affected_segments = get_path_segments(close_ring(ring))[weights > 0.02]
            self.overlay_changed.emit(
                ToolOverlay(hint, Qt.CursorShape.OpenHandCursor, affected_segments)
            )
        elif not pointer.is_shift_pressed and self.find_outline_at(pointer) is not None:
            hint = "Drag to move the whole outline; Shift-drag to trace a new one here"
            self.overlay_changed.emit(ToolOverlay(hint, Qt.CursorShape.SizeAllCursor))
        else:
            self.overlay_changed.emit(ToolOverlay(self.hint))

    def click(self, pointer: Pointer) -> None:
        if (
            not self.is_in_progress
            and not pointer.is_shift_pressed
            and self.find_outline_at(pointer) is not None
        ):
            super().click(pointer)
        elif self._is_at_start(pointer):
            self.finish_outline()
        elif self.is_in_progress or np.array_equal(self.clip_to_image(pointer), pointer.position):
            self._sketch = self._sketch.with_piece(self.clip_to_image(pointer))
            self._show_sketch(self._sketch)

    def double_click(self, pointer: Pointer) -> None:
        if len(self._sketch.pieces) >= 3:
            self.finish_outline()

    def begin_drag(self, pointer: Pointer) -> None:
        self._drag_origin = pointer.position
        outline = (
            None
            if self.is_in_progress or pointer.is_shift_pressed
            else self.find_outline_at(pointer)
        )
        if outline is None:
            self._stroke = [self.clip_to_image(pointer)]
            return
        self.document.select_outline(outline)
        if self.find_border_at(pointer) is None:
            self._adjust_outline, self._edit_description = (
                partial(editing.translate_outline, outline),
                "Move outline",
            )
        else:
            pull_radius = self._compute_pull_radius(outline, pointer)
            self._adjust_outline = partial(
                editing.pull_border, outline, pointer.position, radius=pull_radius
            )
            self._edit_description = "Pull border"
        self.overlay_changed.emit(ToolOverlay("Esc cancels", Qt.CursorShape.ClosedHandCursor))

    def drag(self, pointer: Pointer) -> None:
        if self._adjust_outline is not None:
            self.document.preview_draft(
                Draft(repair_outline(self._adjust_outline(pointer.position - self._drag_origin)))
            )
        else:
            self._stroke.append(self.clip_to_image(pointer))
            self._show_sketch(self._sketch.with_piece(np.array(self._stroke)))

    def end_drag(self, pointer: Pointer) -> None:
        if self._adjust_outline is not None:
            adjusted = repair_outline(self._adjust_outline(pointer.position - self._drag_origin))
            self.document.apply_draft(Draft(adjusted), self._edit_description)
            self.reset()
            return
        stroke, self._stroke = np.array([*self._stroke, self.clip_to_image(pointer)]), []
        is_first_stroke = not self.is_in_progress
        self._sketch = self._sketch.with_piece(stroke)
        # Strokes after the first must end closer to the start to close the outline.
        if self._sketch.compute_gap_fraction() < (
            _CLOSING_GAP_FRACTION if is_first_stroke else _CLOSING_GAP_FRACTION / 3
        ):
            self.finish_outline()
        else:
            self._show_sketch(self._sketch)

    def finish_outline(self) -> None:
        if self.is_in_progress:
            sketch = self._sketch
            self.reset()
            self.document.apply_draft(Draft(sketch.to_outline(), is_new=True), "Draw outline")

    def finish_pending_edit(self) -> None:
        """Close the sketch, or raise `OutlineError` if it is too open to be a lesion.

        This keeps an accidental stroke from being saved as a lesion unnoticed.
        """
        if self._sketch.compute_gap_fraction() >= _MAX_RING_GAP_FRACTION:
            raise OutlineError("A line that did not go round anything was dropped.")
        self.finish_outline()

    def cancel_drag(self) -> None:
        if self.is_in_progress:
            self._stroke = []
            self._show_sketch(self._sketch)
        else:
            self.reset()

    def remove_point(self) -> bool:
        if not self.is_in_progress:
            return False
        self._sketch = Sketch(self._sketch.pieces[:-1])
        if self.is_in_progress:
            self._show_sketch(self._sketch)
        else:
            self.reset()
        return True

    def _compute_pull_radius(self, outline: Outline, pointer: Pointer) -> float:
        radius_at_zoom = _PULL_RADIUS_PX / pointer.zoom[0]
        return self.size_factor * min(
            radius_at_zoom, _MAX_PULL_FRACTION * compute_perimeter(outline.points)
        )

    def _is_at_start(self, pointer: Pointer) -> bool:
        sketch = self._sketch
        if len(sketch.pieces) < (3 if sketch.has_only_placed_points else 1):
            return False
        # Closely spaced points must not close the outline before the path has left its start.
        has_left_start = (
            pointer.compute_screen_distance(sketch.build_path()).max() > 2.5 * HIT_RADIUS_PX
        )
        return bool(
            has_left_start and pointer.compute_screen_distance(sketch.pieces[0][0]) <= HIT_RADIUS_PX
        )

    def _show_sketch(self, sketch: Sketch) -> None:
        draft = None
        if sketch.compute_gap_fraction() < _MAX_RING_GAP_FRACTION:
            with suppress(OutlineError):
                draft = Draft(sketch.to_outline(), is_new=True, is_closed=False)
        self.document.preview_draft(draft)
        hint = "Release near the start to close; Esc cancels" if self._stroke else _SKETCH_HINT
        lines = get_path_segments(sketch.build_path())
        self.overlay_changed.emit(
            ToolOverlay(hint, lines=lines, handles=self._sketch.piece_endpoints)
        )
