import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel, QMessageBox

from lobula.geometry.rings import resample_ring, smooth_ring
from lobula_app.dialogs.lesson.lesson_dialog import LessonDialog

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def lesson(driver):
    driver.session.request_command("lesson")
    driver.wait_until(lambda: driver.window.findChild(LessonDialog))
    dialog = driver.window.findChild(LessonDialog)
    driver.wait_until(lambda: dialog.cases and not dialog.has_running_task)
    return dialog


def trace_ring(dialog, ring):
    canvas = dialog.pad.canvas
    first, *positions = (
        canvas.viewport().mapTo(dialog, QPoint(*canvas.view.to_screen(point).round().astype(int)))
        for point in np.vstack([ring, ring[:1]])
    )
    QTest.mouseMove(dialog.windowHandle(), first)
    QTest.mousePress(dialog.windowHandle(), LEFT, pos=first)
    for position in positions:
        QTest.mouseMove(dialog.windowHandle(), position)
    QTest.mouseRelease(dialog.windowHandle(), LEFT, pos=positions[-1])


def click_next(driver, dialog):
    QTest.mouseClick(dialog.next_button, LEFT)
    driver.wait_until(lambda: not dialog.has_running_task)


def get_page_text(dialog):
    return " ".join(label.text() for label in dialog.text_area.widget().findChildren(QLabel))


def test_student_completes_the_lesson_with_the_mouse(driver, lesson):
    click_next(driver, lesson)
    for smoothing, expected_text in ((0.5, "You overlap the simulated"), (5, "Your two outlines")):
        for case in lesson.cases:
            assert lesson.pad.outline is None
            trace_ring(lesson, smooth_ring(resample_ring(case.reference.points, 90), smoothing))
            click_next(driver, lesson)
            assert expected_text in get_page_text(lesson)
            click_next(driver, lesson)
    assert lesson.title_label.text() == "Summary"
    assert "least on a spiculated mass" in get_page_text(lesson)


def test_lesson_needs_an_outline_and_asks_before_discarding_it(driver, lesson):
    click_next(driver, lesson)
    click_next(driver, lesson)
    assert lesson.title_label.text() == "Outline mass 1 of 4"
    trace_ring(lesson, resample_ring(lesson.cases[0].reference.points, 40))
    click_next(driver, lesson)
    QTest.mouseClick(lesson.back_button, LEFT)
    assert lesson.pad.outline is lesson.first_outlines[0]
    lesson.reject()
    assert lesson.isVisible()
    assert "not saved" in lesson.findChild(QMessageBox).text()
