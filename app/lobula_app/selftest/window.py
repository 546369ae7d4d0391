"""Checks that a lesion traced in the real window is scored, saved and restored on reopening."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QApplication

from lobula.geometry.editing import compute_iou
from lobula.geometry.outline import Outline
from lobula.geometry.rings import close_ring
from lobula_app.application import get_qt_application
from lobula_app.commands.opening import open_initial_source
from lobula_app.linux_requirements import describe_missing_requirements
from lobula_app.selftest.context import CheckContext, CheckError, require_condition
from lobula_app.selftest.samples import load_sample_lesion, write_dicom
from lobula_app.window.main_window import MainWindow

_TIMEOUT_SECONDS = 120


def check_window(context: CheckContext) -> str:
    if sys.platform == "linux":
        error_message = describe_missing_requirements(needs_display=context.on_screen)
        require_condition(not error_message, str(error_message))
    image, expected_outline = load_sample_lesion("irregular")
    path = write_dicom(context.directory / "Synthetic mass.dcm", image.grey)
    application = _create_application(context.on_screen)
    with _open_window(path) as window:
        _trace_outline(window, expected_outline)
        _wait_until(
            window, "a probability and its range", lambda: window.session.live_analysis.explanation
        )
        drawn_outline, probability_text = (
            window.session.document.outline,
            window.side_panel.card.probability.text(),
        )
        require_condition(
            drawn_outline and compute_iou(drawn_outline, expected_outline) > 0.9,
            "The outline is not where it was traced.",
        )
        require_condition(
            "%" in probability_text, f"The panel shows {probability_text!r} for the probability."
        )
        if context.screenshot_path:
            saved = window.grab().save(str(context.screenshot_path))
            require_condition(saved, f"{context.screenshot_path} cannot be written.")
    with _open_window(path) as window:
        _wait_until(
            window, "the saved outline's result", lambda: window.session.live_analysis.is_current
        )
        restored_outline, restored_text = (
            window.session.document.outline,
            window.side_panel.card.probability.text(),
        )
        require_condition(
            restored_outline
            and drawn_outline
            and compute_iou(restored_outline, drawn_outline) > 0.999,
            "The saved outline has changed.",
        )
        require_condition(
            restored_text == probability_text,
            f"The probability was {probability_text}, and is {restored_text} after reopening.",
        )
    return f"traced, scored, saved and reopened a lesion ({application.platformName()})"


def _create_application(on_screen: bool) -> QApplication:
    if not on_screen:
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    return get_qt_application()


@contextmanager
def _open_window(path: Path) -> Iterator[MainWindow]:
    with _reraise_unhandled_exceptions():
        window = MainWindow()
        try:
            window.show()
            open_initial_source(window.context, path)
            _wait_until(window, "the image", lambda: window.session.document.image)
            yield window
        finally:
            window.close()
            window.deleteLater()
            QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


@contextmanager
def _reraise_unhandled_exceptions() -> Iterator[None]:
    """Raise on exit the first exception that Qt or a thread would otherwise only print."""
    errors: list[BaseException | None] = []
    previous_hooks = sys.excepthook, threading.excepthook
    sys.excepthook = lambda error_type, error, trace: errors.append(error)
    threading.excepthook = lambda failure: errors.append(failure.exc_value)
    try:
        yield
    finally:
        sys.excepthook, threading.excepthook = previous_hooks
        if failure := next(filter(None, errors), None):
            raise failure


def _trace_outline(window: MainWindow, expected_outline: Outline) -> None:
    canvas, left, no_button = (
        window.image_area.canvas,
        Qt.MouseButton.LeftButton,
        Qt.MouseButton.NoButton,
    )
    path = close_ring(expected_outline.points[::2])
    steps = [
        (QEvent.Type.MouseButtonPress, path[0], left, left),
        *((QEvent.Type.MouseMove, point, no_button, left) for point in path[1:]),
        (QEvent.Type.MouseButtonRelease, path[-1], left, no_button),
    ]
    for event_type, point, button, buttons in steps:
        position = QPointF(*canvas.view.to_screen(point))
        global_position = canvas.viewport().mapToGlobal(position)
        event = QMouseEvent(
            event_type, position, global_position, button, buttons, Qt.KeyboardModifier.NoModifier
        )
        QApplication.sendEvent(canvas.viewport(), event)


def _wait_until(window: MainWindow, description: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while True:
        is_met = condition()
        QApplication.processEvents()  # Also after success, to update the layout.
        if is_met:
            return
        skip_reason = (
            window.session.live_analysis.result and window.session.live_analysis.result.declined
        )
        if skip_reason or time.monotonic() > deadline:
            reason = skip_reason or window.session.notifications.text
            raise CheckError(f"The window did not show {description}. {reason}")
        time.sleep(0.01)
