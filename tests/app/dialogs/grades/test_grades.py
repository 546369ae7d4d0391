from dataclasses import replace

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from lobula.study.grading import load_comments, load_grading
from lobula.study.organising import release_answers
from lobula.study.readers import get_pseudonyms
from lobula_app.dialogs.grades.gradebook_page import GradebookPage
from lobula_app.dialogs.grades.scheme_dialog import SchemeDialog
from tests.agreement.grading.test_gradebook import KEY, commit_answer, study  # noqa: F401
from tests.app.dialogs.lesson.test_lesson_dialog import LEFT, trace_ring
from tests.app.window_driver import make_circle
from tests.study.factories import ANN, BEN, make_box


@pytest.fixture
def read_study(study):  # noqa: F811
    for case in study.cases:
        commit_answer(study, case, ANN, replace(KEY, category="2"))
        commit_answer(study, case, BEN, outline=make_box(x0=25))
    return study


def test_teacher_comments_sets_weights_and_hides_names(qtbot, read_study):
    page = GradebookPage(read_study)
    qtbot.addWidget(page)
    page.resize(1000, 400)
    page.show()
    page.refresh()
    qtbot.waitUntil(lambda: page.gradebook is not None, timeout=60_000)
    table, last_column = page.table, page.table.columnCount() - 1
    QTest.mouseClick(
        table.viewport(), LEFT, pos=table.visualItemRect(table.item(0, last_column)).center()
    )
    assert page.details.text().startswith("You called a cancer BI-RADS 2")
    QTest.keyClicks(page.comment, "See me")
    QTest.keyClick(table, Qt.Key.Key_Down)
    assert load_comments(read_study, ANN, 1) == {list(page.gradebook.codes)[-1]: "See me"}
    assert not page.comment.toPlainText()

    QTest.mouseClick(page.scheme_button, LEFT)
    dialog = page.findChild(SchemeDialog)
    dialog.weights["category"].setValue(0)
    dialog.accept()
    qtbot.waitUntil(lambda: table.item(0, 0).text() == "100%", timeout=60_000)
    assert load_grading(read_study).weights["category"] == 0
    page.set_names_hidden(True)
    assert [table.verticalHeaderItem(row).text() for row in (0, 1)] == get_pseudonyms([ANN, BEN])


def test_student_sees_the_class_tries_again_and_reads_the_summary(driver, read_study):
    release_answers(read_study)
    driver.open_path(read_study.directory)
    reader_dialog = QApplication.activeModalWidget()
    reader_dialog.reader_selected.emit(ANN)
    reader_dialog.close()
    driver.wait_until_idle()
    if instructions := QApplication.activeModalWidget():
        instructions.accept()
    page = driver.side_panel.feedback
    driver.side_panel.tabs.setCurrentIndex(driver.side_panel.tabs.count() - 1)
    driver.wait_until(lambda: page.class_section.comparison and "n=" in page.running_score.text())
    assert page.score.text() == "You called a cancer BI-RADS 2"
    assert "Outline 100% (n=4)" in page.running_score.text()
    assert not page.class_section.curve.is_empty
    page.class_section.map_toggle.click()
    assert not page.class_section.map_item.pixmap().isNull()

    committed_reading = driver.document.reading
    driver.session.request_command("try again")
    retry = QApplication.activeModalWidget()
    QTest.qWaitForWindowExposed(retry)
    trace_ring(retry, make_circle(30, 25, 10)[:-1])
    assert retry.reference_curve.is_empty
    QTest.mouseClick(retry.check_button, LEFT)
    assert retry.headline.text() in ("Overlap 87%", "Overlap 88%")  # 2 x 314 / 714
    retry.close()
    assert driver.document.reading == committed_reading

    driver.session.request_command("results")
    driver.wait_until(lambda: hasattr(QApplication.activeModalWidget(), "title_label"))
    assert (
        QApplication.activeModalWidget().title_label.text() == "4 of 4 cases read, 4 cancers missed"
    )
    QApplication.activeModalWidget().close()
