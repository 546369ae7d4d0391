"""Random input to whatever controls a window or dialog currently shows."""

import random

from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QApplication,
    QComboBox,
    QFileDialog,
    QGraphicsView,
    QHeaderView,
    QLineEdit,
    QSpinBox,
    QTabBar,
    QWidget,
)

LEFT = Qt.MouseButton.LeftButton
TEXTS = ("", " ", "Ann", "a/b", "<b>1", "0")
KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageDown, Qt.Key.Key_Home, Qt.Key.Key_End)


class WidgetFuzzer:
    """`qtbot` fails the test on any exception that the input causes."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.handlers = {
            QAbstractButton: self.click_button,
            QComboBox: self.press_key,
            QSpinBox: self.press_key,
            QLineEdit: self.type_text,
            QTabBar: self.click_tab,
            QHeaderView: self.click_header,
            QAbstractItemView: self.click_row,
            QGraphicsView: self.drag_mouse,
        }

    def send_input(self, root):
        """Operate one control of the active modal dialog or, without one, of `root`."""
        window = QApplication.activeModalWidget() or root
        if isinstance(window, QFileDialog):
            window.reject()
            return
        controls = [
            (widget, handler)
            for widget in window.findChildren(QWidget)
            if widget.isVisible() and widget.isEnabled() and widget.window() is window
            if (handler := self.find_handler(widget))
        ]
        # A dialog that runs its own event loop would block the test.
        timer = QTimer(interval=20)
        timer.timeout.connect(lambda: self.close_nested_dialog(window))
        timer.start()
        try:
            if controls:
                widget, handler = self.random.choice(controls)
                handler(widget)
        finally:
            timer.stop()  # Qt crashes if a worker thread garbage-collects a running timer.
        QTest.qWait(self.random.choice((0, 0, 10, 40)))

    def find_handler(self, widget):
        return next((run for kind, run in self.handlers.items() if isinstance(widget, kind)), None)

    def close_nested_dialog(self, window):
        if (dialog := QApplication.activeModalWidget()) not in (None, window):
            dialog.done(0 if isinstance(dialog, QFileDialog) else self.random.randint(0, 1))

    def click_button(self, button):
        if menu := getattr(button, "menu", lambda: None)():
            self.random.choice(menu.actions()).trigger()
        else:
            button.click()

    def press_key(self, widget):
        QTest.keyClick(widget, self.random.choice(KEYS))

    def type_text(self, line_edit):
        line_edit.selectAll()
        QTest.keyClick(line_edit, Qt.Key.Key_Delete)
        QTest.keyClicks(line_edit, self.random.choice(TEXTS))

    def click_tab(self, bar):
        QTest.mouseClick(bar, LEFT, pos=bar.tabRect(self.random.randrange(bar.count())).center())

    def click_header(self, header):
        QTest.mouseClick(header.viewport(), LEFT, pos=self.choose_point(header))

    def click_row(self, view):
        if row_count := view.model().rowCount():
            index = view.model().index(self.random.randrange(row_count), 0)
            view.scrollTo(index)
            QTest.mouseClick(view.viewport(), LEFT, pos=view.visualRect(index).center())

    def drag_mouse(self, view):
        QTest.mousePress(view.viewport(), LEFT, pos=self.choose_point(view))
        QTest.mouseRelease(view.viewport(), LEFT, pos=self.choose_point(view))

    def choose_point(self, view):
        size = view.viewport().size()
        return QPoint(self.random.randint(0, size.width()), self.random.randint(0, size.height()))
