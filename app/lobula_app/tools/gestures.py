"""Classification of mouse and pen input into hovers, clicks and drags, for all tools."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

from lobula.geometry.outline import Points
from lobula.geometry.rings import compute_norms

# A pen tip slides further than a mouse when it taps.
_MOUSE_DRAG_THRESHOLD_PX = 3.0
_PEN_DRAG_THRESHOLD_PX = 6.0


@dataclass(frozen=True, eq=False)
class Pointer:
    position: Points  # x, y in the image
    zoom: Points  # screen pixels per image pixel, along x and y
    is_shift_pressed: bool = False
    is_pen: bool = False

    def compute_screen_distance(self, points: Points) -> Points:
        return compute_norms((points - self.position) * self.zoom)


class GestureHandler(Protocol):
    def hover(self, pointer: Pointer) -> None: ...
    def click(self, pointer: Pointer) -> None: ...
    def double_click(self, pointer: Pointer) -> None: ...
    def begin_drag(self, pointer: Pointer) -> None: ...
    def drag(self, pointer: Pointer) -> None: ...
    def end_drag(self, pointer: Pointer) -> None: ...


class GesturePhase(Enum):
    IDLE = auto()
    PRESSED = auto()
    DRAGGING = auto()


class GestureRecogniser:
    def __init__(self, handler: GestureHandler) -> None:
        self._handler = handler
        self.phase = GesturePhase.IDLE
        self._press_pointer: Pointer
        self._is_double_click = False

    def press(self, pointer: Pointer, is_double_click: bool = False) -> None:
        self.phase, self._press_pointer, self._is_double_click = (
            GesturePhase.PRESSED,
            pointer,
            is_double_click,
        )

    def move(self, pointer: Pointer) -> None:
        if self.phase is GesturePhase.IDLE:
            self._handler.hover(pointer)
            return
        if self.phase is GesturePhase.PRESSED:
            threshold_px = _PEN_DRAG_THRESHOLD_PX if pointer.is_pen else _MOUSE_DRAG_THRESHOLD_PX
            if pointer.compute_screen_distance(self._press_pointer.position) <= threshold_px:
                return
            self.phase = GesturePhase.DRAGGING
            self._handler.begin_drag(self._press_pointer)
        self._handler.drag(pointer)

    def release(self, pointer: Pointer) -> None:
        phase, self.phase = self.phase, GesturePhase.IDLE
        if phase is GesturePhase.DRAGGING:
            self._handler.end_drag(pointer)
        elif phase is GesturePhase.PRESSED and self._is_double_click:
            self._handler.double_click(self._press_pointer)
        elif phase is GesturePhase.PRESSED:
            self._handler.click(self._press_pointer)

    def cancel_gesture(self) -> None:
        """Ignore the rest of the current press."""
        self.phase = GesturePhase.IDLE
