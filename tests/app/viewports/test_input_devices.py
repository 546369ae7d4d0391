import os
import subprocess
import sys

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import (
    QInputDevice,
    QMouseEvent,
    QNativeGestureEvent,
    QPointingDevice,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication

from tests.app.window_driver import LEFT, NO_MODIFIER

NO_BUTTON = Qt.MouseButton.NoButton
EVENT_POSITION = QPointF(300, 300)


def test_trackpad_scroll_pans_and_pinch_zooms(ultrasound_driver):
    canvas = ultrasound_driver.canvas
    before = canvas.view
    scroll = QWheelEvent(
        EVENT_POSITION,
        EVENT_POSITION,
        QPoint(40, 0),
        QPoint(80, 0),
        NO_BUTTON,
        NO_MODIFIER,
        Qt.ScrollPhase.ScrollUpdate,
        False,
    )
    QApplication.sendEvent(canvas.viewport(), scroll)
    assert canvas.view.to_screen(before.centre) == pytest.approx(before.screen_size / 2 + (40, 0))
    zoom, trackpad = Qt.NativeGestureType.ZoomNativeGesture, QPointingDevice.primaryPointingDevice()
    pinch = QNativeGestureEvent(
        zoom, trackpad, 2, EVENT_POSITION, EVENT_POSITION, EVENT_POSITION, 0.5, QPointF()
    )
    QApplication.sendEvent(canvas.viewport(), pinch)
    assert canvas.view.magnification == pytest.approx(1.5 * before.magnification)


def test_pen_movement_below_drag_threshold_is_click(outlined_driver):
    device_type, pen_type = QInputDevice.DeviceType.Stylus, QPointingDevice.PointerType.Pen
    pen = QPointingDevice("pen", 7, device_type, pen_type, QInputDevice.Capability.Position, 1, 1)
    before = outlined_driver.document.outline
    border = QPointF(*outlined_driver.canvas.view.to_screen(np.array([340, 200])))
    for distance_px, expects_edit in ((5, False), (12, True)):
        end = border + QPointF(distance_px, 0)
        for event_type, position, button, buttons in (
            (QEvent.Type.MouseButtonPress, border, LEFT, LEFT),
            (QEvent.Type.MouseMove, end, NO_BUTTON, LEFT),
            (QEvent.Type.MouseButtonRelease, end, LEFT, NO_BUTTON),
        ):
            event = QMouseEvent(event_type, position, position, button, buttons, NO_MODIFIER, pen)
            QApplication.sendEvent(outlined_driver.canvas.viewport(), event)
        assert (outlined_driver.document.outline != before) == expects_edit


@pytest.mark.parametrize("factor", ["1.5", "2"])
def test_hit_radius_is_independent_of_scale_factor(factor):
    test_path = "tests/app/tools/test_drawing.py"
    command = [sys.executable, "-m", "pytest", "-q", "-n0", test_path, "-k", "eight_screen_pixels"]
    process = subprocess.run(
        command, env=os.environ | {"QT_SCALE_FACTOR": factor}, capture_output=True, text=True
    )
    assert "3 passed" in process.stdout, process.stdout
