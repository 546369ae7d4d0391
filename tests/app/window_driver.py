"""Drives the main window with input events that follow the same path as real ones."""

import time

import numpy as np
import PIL.Image
from PySide6.QtCore import QEvent, QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeySequence, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from lobula.datasets.examples import generate_synthetic_lesion
from lobula.study.study import Study
from lobula_app.commands.opening import open_initial_source
from lobula_app.widgets.tasks import ProgressTask
from lobula_app.window.main_window import MainWindow

LEFT, RIGHT, MIDDLE = (
    Qt.MouseButton.LeftButton,
    Qt.MouseButton.RightButton,
    Qt.MouseButton.MiddleButton,
)
NO_MODIFIER = Qt.KeyboardModifier.NoModifier


def write_synthetic_image(path, shape="irregular", seed=1):
    """Write a synthetic ultrasound image to `path`, and return its lesion's outline."""
    example = generate_synthetic_lesion(shape, seed)
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(example.pixels).save(path, compress_level=1)
    return example.outline


def make_circle(x, y, radius, revolutions=1.0, point_count=40):
    angles = np.linspace(0, 2 * np.pi * revolutions, point_count)
    return np.column_stack([x + radius * np.cos(angles), y + radius * np.sin(angles)])


class WindowDriver:
    def __init__(self, size=(1366, 768)):
        self.is_open, self.target_viewport = True, None
        self.window = MainWindow()
        self.window.resize(*size)
        self.window.show()
        self.activate_window()
        self.session = self.window.session
        self.document, self.live_analysis = (
            self.window.session.document,
            self.window.session.live_analysis,
        )
        self.side_panel, self.image_area = self.window.side_panel, self.window.image_area
        self.card = self.side_panel.card

    @property
    def canvas(self):
        """The viewport that image coordinates refer to: `target_viewport`, or the active one."""
        if self.target_viewport is None:
            return self.image_area.canvas
        return self.image_area.viewports[self.target_viewport]

    def activate_window(self):
        self.window.activateWindow()
        self.wait_until(self.window.isActiveWindow)

    def close(self):
        assert self.window.close()
        self.is_open = False
        self.window.deleteLater()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def wait_until(self, condition, timeout_seconds=60):
        deadline = time.monotonic() + timeout_seconds
        while True:
            QApplication.processEvents()
            QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
            if condition():
                return
            assert time.monotonic() < deadline, (
                f"Timed out. {self.window.session.notifications.text}"
            )
            time.sleep(0.001)

    def wait_until_idle(self):
        window = self.window
        self.wait_until(
            lambda: (
                not window.findChildren(ProgressTask) and not window.session.navigator.is_loading
            )
        )
        if not QApplication.activeModalWidget():
            self.activate_window()

    def wait_for_geometry(self):
        self.wait_until(lambda: self.live_analysis.geometry or self.live_analysis.geometry_error)

    def wait_for_result(self):
        self.wait_until(lambda: self.live_analysis.is_current)
        return self.live_analysis.result

    def open_path(self, path=None, outline=None, modality=None):
        open_initial_source(self.window.context, path, outline)
        self.wait_until_idle()
        if modality:
            self.click_widget(self.side_panel.modality_selector.buttons[modality])
        return self

    def drop_files(self, *paths):
        mime_data = QMimeData()
        mime_data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        position, event_arguments = (
            QPoint(600, 300),
            (Qt.DropAction.CopyAction, mime_data, LEFT, NO_MODIFIER),
        )
        for event in (
            QDragEnterEvent(position, *event_arguments),
            QDropEvent(QPointF(position), *event_arguments),
        ):
            QApplication.sendEvent(self.window, event)
        self.wait_until_idle()

    def map_to_window(self, point):
        x, y = self.canvas.view.to_screen(np.asarray(point, float))
        return self.canvas.viewport().mapTo(self.window, QPoint(round(x), round(y)))

    def move_mouse(self, point):
        QTest.mouseMove(self.window.windowHandle(), self.map_to_window(point))

    def press_mouse(self, point, button=LEFT, modifier=NO_MODIFIER):
        self.move_mouse(point)
        QTest.mousePress(self.window.windowHandle(), button, modifier, self.map_to_window(point))

    def release_mouse(self, point, button=LEFT):
        QTest.mouseRelease(
            self.window.windowHandle(), button, NO_MODIFIER, self.map_to_window(point)
        )

    def drag_mouse(self, path, button=LEFT, modifier=NO_MODIFIER):
        # Map the whole path first, because the view may move during the drag.
        handle, (first, *positions) = self.window.windowHandle(), map(self.map_to_window, path)
        QTest.mouseMove(handle, first)
        QTest.mousePress(handle, button, modifier, first)
        for position in positions:
            QTest.mouseMove(handle, position)
        QTest.mouseRelease(handle, button, NO_MODIFIER, positions[-1])

    def click_point(self, point):
        self.press_mouse(point)
        self.release_mouse(point)

    def double_click_point(self, point):
        self.move_mouse(point)
        QTest.mouseDClick(self.window.windowHandle(), LEFT, NO_MODIFIER, self.map_to_window(point))

    def scroll_wheel(self, point, notches):
        position = self.canvas.viewport().mapFrom(self.window, QPointF(self.map_to_window(point)))
        angle_delta, phase = QPoint(0, 120 * notches), Qt.ScrollPhase.NoScrollPhase
        event = QWheelEvent(
            position,
            position,
            QPoint(),
            angle_delta,
            Qt.MouseButton.NoButton,
            NO_MODIFIER,
            phase,
            False,
        )
        QApplication.sendEvent(self.canvas.viewport(), event)

    def hover_widget(self, widget, position=None):
        QApplication.processEvents()
        assert widget.isVisible()
        position = widget.mapTo(self.window, position or widget.rect().center())
        QTest.mouseMove(self.window.windowHandle(), position)
        return position

    def click_widget(self, widget, position=None):
        QTest.mouseClick(
            self.window.windowHandle(), LEFT, NO_MODIFIER, self.hover_widget(widget, position)
        )
        QApplication.processEvents()

    def press_keys(self, *shortcuts):
        for shortcut in shortcuts:
            keys = QKeySequence(shortcut)[0]
            QTest.keyClick(self.window.windowHandle(), keys.key(), keys.keyboardModifiers())

    def type_text(self, text):
        for character in text:
            QTest.keyClick(self.window.windowHandle(), character)

    def click_in_popup(self, widget, position):
        popup = QApplication.activePopupWidget()
        position = widget.mapTo(popup, position)
        QTest.mouseMove(popup.windowHandle(), position)
        QTest.mouseClick(popup.windowHandle(), LEFT, NO_MODIFIER, position)
        self.activate_window()

    def type_in_popup(self, text):
        handle = QApplication.activePopupWidget().windowHandle()
        for character in text:
            QTest.keyClick(handle, character)
        self.activate_window()

    def choose_from_menu(self, chip, value):
        self.click_widget(chip)
        action = next(action for action in chip.menu.actions() if action.data() == value)
        self.click_in_popup(chip.menu, chip.menu.actionGeometry(action).center())

    def press_key_and_wait(self, shortcut):
        self.press_keys(shortcut)
        self.wait_until_idle()

    def set_scale(self, length_mm, for_directory=False):
        """Calibrate from the selected caliper, through the dialog."""
        self.press_keys("K")
        dialog = QApplication.activeModalWidget()
        dialog.length_box.setValue(length_mm)
        dialog.directory_box.setChecked(for_directory)
        dialog.accept()
        self.activate_window()

    def get_list_text(self):
        tree = self.window.case_list.tree
        return " ".join(line for row in tree.rows for line in tree.get_row_lines(row))

    def get_entry_position(self, entry):
        tree = self.window.case_list.tree
        return tree.viewport().mapTo(self.window, tree.get_entry_rect(entry).center())

    def click_entry(self, entry):
        QTest.mouseClick(
            self.window.windowHandle(), LEFT, NO_MODIFIER, self.get_entry_position(entry)
        )
        self.wait_until_idle()

    def drag_to_viewport(self, start, index):
        """Drag from `start`, in window coordinates, to the centre of viewport `index`."""
        handle, viewport = self.window.windowHandle(), self.image_area.viewports[index]
        end = viewport.mapTo(self.window, viewport.rect().center())
        QTest.mouseMove(handle, start)
        QTest.mousePress(handle, LEFT, NO_MODIFIER, start)
        for position in ((start + end) / 2, end):
            QTest.mouseMove(handle, position)
        QTest.mouseRelease(handle, LEFT, NO_MODIFIER, end)
        self.wait_until_idle()

    def load_saved_reading(self):
        """Flush the save queue, and load the open case's reading through a new `Study`."""
        assert self.window.session.save_controller.queue.flush(30)
        opened_case = self.document.opened_case
        return Study(opened_case.study.directory).load_reading(
            opened_case.case, self.window.session.navigator.reader
        )
