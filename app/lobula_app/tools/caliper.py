"""The caliper tool: draw, select, adjust and delete saved distances."""

from dataclasses import replace
from typing import Protocol, cast

import numpy as np
from PySide6.QtCore import Qt, Signal

from lobula.annotations.readings import Caliper
from lobula.geometry.outline import Points
from lobula.geometry.rings import project_onto_ring
from lobula.lesions.calipers import get_next_label
from lobula_app.tools.base import HIT_RADIUS_PX, OutlineDocument, Tool, ToolOverlay
from lobula_app.tools.gestures import Pointer

_EDIT_HINT = "Drag to adjust, double-click to label, Del to delete; K sets the scale from it"


class CaliperDocument(OutlineDocument, Protocol):
    """The calipers on the image that is being edited. `caliper` is the selected one."""

    @property
    def caliper(self) -> Caliper | None: ...
    @property
    def calipers(self) -> tuple[Caliper, ...]: ...
    def select_caliper(self, caliper_id: str) -> None: ...
    def preview_caliper(self, caliper: Caliper | None) -> None: ...
    def apply_caliper(self, caliper: Caliper, description: str) -> None: ...
    def delete_caliper(self, caliper: Caliper) -> None: ...


class CaliperTool(Tool):
    hint = "Drag between two points to measure; Shift-drag starts on an existing caliper"
    is_editing_tool = False  # In a locked reading it measures without saving.
    acts_on_activating_click = True
    label_requested = Signal()

    def __init__(self, document: OutlineDocument) -> None:
        super().__init__(document)
        self._document = cast(CaliperDocument, document)

    def reset(self) -> None:
        self._document.preview_caliper(None)
        super().reset()

    def hover(self, pointer: Pointer) -> None:
        is_hit = self._find_caliper_at(pointer) is not None
        self.overlay_changed.emit(
            ToolOverlay(_EDIT_HINT, Qt.CursorShape.OpenHandCursor)
            if is_hit
            else ToolOverlay(self.hint)
        )

    def click(self, pointer: Pointer) -> None:
        hit = self._find_caliper_at(pointer)
        self._document.select_caliper(hit[0].id if hit else "")

    def double_click(self, pointer: Pointer) -> None:
        self.click(pointer)
        if self._document.caliper:
            self.label_requested.emit()

    def begin_drag(self, pointer: Pointer) -> None:
        assert self._document.image
        self._drag_origin = self.clip_to_image(pointer)
        if hit := self._find_caliper_at(pointer):
            self._caliper, self._moving_ends = hit
            self._description = "Move caliper"
        else:
            point, label = _to_point(self._drag_origin), get_next_label(self._document.calipers)
            self._caliper = Caliper(point, point, label, frame=self._document.image.frame)
            self._moving_ends, self._description = np.array([False, True]), "Add caliper"

    def drag(self, pointer: Pointer) -> None:
        self._document.preview_caliper(self._build_caliper(pointer))

    def end_drag(self, pointer: Pointer) -> None:
        caliper = self._build_caliper(pointer)
        if caliper.start == caliper.end:
            self.reset()
        else:
            self._document.apply_caliper(caliper, self._description)
            self.hover(pointer)

    def remove_point(self) -> bool:
        """Delete the selected caliper. With this tool, Del never deletes a lesion."""
        if caliper := self._document.caliper:
            self._document.delete_caliper(caliper)
        return True

    def _build_caliper(self, pointer: Pointer) -> Caliper:
        assert self._document.image
        ends = np.array([self._caliper.start, self._caliper.end], float)
        moving = ends[self._moving_ends]
        ends[self._moving_ends] += (pointer.position - self._drag_origin).clip(
            -moving.min(axis=0), self._document.image.shape[::-1] - moving.max(axis=0)
        )
        return replace(self._caliper, start=_to_point(ends[0]), end=_to_point(ends[1]))

    def _find_caliper_at(self, pointer: Pointer) -> tuple[Caliper, np.ndarray] | None:
        """Return the caliper at `pointer`, and a mask of the ends that a drag would move."""
        calipers = () if pointer.is_shift_pressed else self._document.calipers[::-1]
        ends = np.array([(caliper.start, caliper.end) for caliper in calipers], float)
        for caliper, points in zip(calipers, ends, strict=True):
            if (distances := pointer.compute_screen_distance(points)).min() <= HIT_RADIUS_PX:
                return caliper, np.arange(2) == distances.argmin()
        for caliper, points in zip(calipers, ends, strict=True):
            distance = project_onto_ring(points * pointer.zoom, pointer.position * pointer.zoom)[0]
            if distance <= HIT_RADIUS_PX / 2:
                return caliper, np.array([True, True])
        return None


def _to_point(point: Points) -> tuple[float, float]:
    return round(float(point[0]), 2), round(float(point[1]), 2)
