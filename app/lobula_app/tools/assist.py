"""The assist tool: a model outlines the mass at a click or in a box, and clicks correct it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from lobula.geometry.editing import contains_point
from lobula.geometry.outline import Outline
from lobula.geometry.rings import project_onto_ring
from lobula.io.image import Image
from lobula.models import assist
from lobula_app.tools.base import HIT_RADIUS_PX, Draft, OutlineDocument, Tool, ToolOverlay
from lobula_app.tools.gestures import Pointer
from lobula_app.widgets.curves import CROSS, MINUS, build_markers, get_ring_segments
from lobula_app.widgets.tasks import LatestWorker

Point = tuple[float, float]

NEXT_CANDIDATE_KEY = "Shift+A"
# A click nearer to the selected outline than this fraction of its size corrects it.
_CORRECTION_DISTANCE_FRACTION = 0.6
_MARKER_RADIUS_PX = 4


@dataclass(frozen=True)
class _Suggestion:
    """An outline that this tool applied, with the clicks that it satisfies."""

    outline: Outline
    inside: tuple[Point, ...] = ()
    outside: tuple[Point, ...] = ()
    # True if the outline came from elsewhere, so that corrections keep the rest of its border.
    is_local: bool = False
    get_candidates: Callable[[], list[Outline]] | None = None
    candidate_index: int = 0
    caption: str = ""


class AssistTool(Tool):
    hint = "Click inside a mass, or drag a rough box around it"
    acts_on_activating_click = True

    def __init__(self, document: OutlineDocument) -> None:
        super().__init__(document)
        self._worker = LatestWorker(self)
        self._is_pending = False
        self._pointer: Pointer | None = None
        self._unanswered_click: Pointer | None = None  # The last click, unless it gave an outline.
        # Kept in full, so that corrections can continue after an undo.
        self._suggestions: list[_Suggestion] = []

    @property
    def is_in_progress(self) -> bool:
        return self._is_pending

    @property
    def has_candidates(self) -> bool:
        """Whether the selected outline came from one click, and has not changed since."""
        suggestion = self._find_selected_suggestion()
        return self._is_pending or bool(suggestion and suggestion.get_candidates)

    def reset(self) -> None:
        self._cancel_request()
        self._suggestions, self._unanswered_click = [], None
        super().reset()

    def close(self) -> None:
        self._worker.close()

    def finish_pending_edit(self) -> None:
        if self._is_pending:
            self._worker.deliver_pending_result()

    def remove_point(self) -> bool:
        """Cancel the pending prediction, so that Undo and Delete apply to the last click."""
        was_pending = self._is_pending
        self._cancel_request()
        self.document.preview_draft(None)
        return was_pending

    def hover(self, pointer: Pointer) -> None:
        self._pointer = pointer
        self._update_overlay()

    def begin_drag(self, pointer: Pointer) -> None:
        self.finish_pending_edit()
        self._corner = self.clip_to_image(pointer)

    def drag(self, pointer: Pointer) -> None:
        (x0, y0), (x1, y1) = self._corner, self.clip_to_image(pointer)
        box = get_ring_segments(np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)]))
        self.overlay_changed.emit(
            ToolOverlay("Release to take this outline; Esc cancels", lines=box)
        )
        image = self._image
        self._worker.submit(
            lambda: assist.outliner.suggest_outline(image, (x0, y0, x1, y1)),
            on_done=lambda outline: self.document.preview_draft(Draft(outline, is_new=True)),
            on_error=lambda _: self.document.preview_draft(None),
        )

    def end_drag(self, pointer: Pointer) -> None:
        self._pointer = pointer
        image, box = self._image, (*self._corner, *self.clip_to_image(pointer))
        self._submit(
            lambda: _Suggestion(assist.outliner.suggest_outline(image, box)),
            "Assisted outline",
            is_new=True,
        )

    def click(self, pointer: Pointer) -> None:
        self.finish_pending_edit()
        self._pointer = pointer
        image, (x, y) = self._image, self.clip_to_image(pointer)
        if self._is_selection(pointer):
            super().click(pointer)
            self._update_overlay()
        elif (outline := self._find_corrected_outline(pointer)) is not None:
            suggestion = self._find_selected_suggestion() or _Suggestion(outline, is_local=True)
            self._submit(lambda: _correct_outline(image, suggestion, (x, y)), "Correct outline")
        else:
            is_confirmed, self._unanswered_click = self._is_repeated(pointer), pointer
            predict = partial(_outline_point, image, (x, y), is_confirmed)
            self._submit(predict, "Assisted outline", is_new=True)

    def double_click(self, pointer: Pointer) -> None:
        """Ignore the second click, which would contradict the first at the same position."""

    def select_next_candidate(self) -> None:
        """Replace an outline from one click with the next candidate for that click."""
        self.finish_pending_edit()
        if (suggestion := self._find_selected_suggestion()) and suggestion.get_candidates:
            self._submit(lambda: _advance_candidate(suggestion), "Next candidate outline")

    @property
    def _image(self) -> Image:
        assert self.document.image is not None
        return self.document.image

    def _is_selection(self, pointer: Pointer) -> bool:
        """Return whether a click at `pointer` selects another outline."""
        outline = self.find_outline_at(pointer)
        return not pointer.is_shift_pressed and outline not in (None, self.document.outline)

    def _is_repeated(self, pointer: Pointer) -> bool:
        """Return whether `pointer` is at a click for which no mass was found."""
        last = self._unanswered_click
        return bool(last and pointer.compute_screen_distance(last.position) <= HIT_RADIUS_PX)

    def _find_corrected_outline(self, pointer: Pointer) -> Outline | None:
        """Return the selected outline if a click at `pointer` corrects it."""
        outline = self.document.outline
        if outline is None or pointer.is_shift_pressed:
            return None
        distance = project_onto_ring(outline.points, pointer.position)[0]
        return outline if distance < _CORRECTION_DISTANCE_FRACTION * outline.area**0.5 else None

    def _find_selected_suggestion(self) -> _Suggestion | None:
        outline = self.document.outline
        for suggestion in reversed(self._suggestions):
            if outline is not None and np.array_equal(outline.points, suggestion.outline.points):
                return suggestion
        return None

    def _submit(
        self, predict: Callable[[], _Suggestion], description: str, is_new: bool = False
    ) -> None:
        """Run `predict` on the worker, and apply its outline as one undo step."""
        self._cancel_request()
        self._is_pending = True
        selected_outline = self.document.outline

        def apply_suggestion(suggestion: _Suggestion) -> None:
            self._is_pending, self._unanswered_click = False, None
            # An undo or another selection during the prediction makes a correction obsolete.
            if is_new or self.document.outline == selected_outline:
                self._suggestions.append(suggestion)
                draft = Draft(suggestion.outline, is_new, origin="assisted")
                self.document.apply_draft(draft, description)
            self._update_overlay()

        def show_rejection(message: str) -> None:
            self._is_pending = False
            self.document.preview_draft(None)
            self._update_overlay()
            self.edit_rejected.emit(message)

        self._worker.submit(predict, apply_suggestion, show_rejection)

    def _cancel_request(self) -> None:
        self._worker.cancel_pending_requests()
        self._is_pending = False

    def _update_overlay(self) -> None:
        if (pointer := self._pointer) is None:
            return
        overlay = ToolOverlay(self._format_hint(pointer))
        if suggestion := self._find_selected_suggestion():
            markers = [
                build_markers(np.reshape(clicks, (-1, 2)), shape, _MARKER_RADIUS_PX / pointer.zoom)
                for clicks, shape in ((suggestion.inside, CROSS), (suggestion.outside, MINUS))
            ]
            overlay = replace(overlay, lines=np.concatenate(markers))
            if suggestion.caption:
                anchor = np.array(suggestion.outline.bounds[2:])
                overlay = replace(overlay, caption=(suggestion.caption, anchor))
        self.overlay_changed.emit(overlay)

    def _format_hint(self, pointer: Pointer) -> str:
        if self._is_selection(pointer):
            return "Click to select this outline"
        if (outline := self._find_corrected_outline(pointer)) is None:
            hint = self.hint
        elif contains_point(outline, pointer.position):
            hint = "Click to leave this out; Shift+click outlines a new mass"
        else:
            hint = "Click to take this in; Shift+click outlines a new mass"
        return f"{hint}; {NEXT_CANDIDATE_KEY} tries another extent" if self.has_candidates else hint


def _outline_point(image: Image, point: Point, is_confirmed: bool) -> _Suggestion:
    candidates = assist.outliner.load_bundled_outliner().iter_candidates(image, point, is_confirmed)
    first = next(candidates)
    return _Suggestion(first, (point,), get_candidates=cache(lambda: [first, *candidates]))


def _advance_candidate(suggestion: _Suggestion) -> _Suggestion:
    assert suggestion.get_candidates is not None
    candidates = suggestion.get_candidates()
    index = (suggestion.candidate_index + 1) % len(candidates)
    caption = f"{index + 1} of {len(candidates)}" if len(candidates) > 1 else "No other extent"
    return replace(suggestion, outline=candidates[index], candidate_index=index, caption=caption)


def _correct_outline(image: Image, suggestion: _Suggestion, click: Point) -> _Suggestion:
    inside, outside = suggestion.inside, suggestion.outside
    if contains_point(suggestion.outline, np.array(click)):
        outside = (*outside, click)
    else:
        inside = (*inside, click)
    outline = assist.outliner.load_bundled_outliner().correct(
        image, suggestion.outline, inside, outside, near=click if suggestion.is_local else None
    )
    return _Suggestion(outline, inside, outside, suggestion.is_local)
