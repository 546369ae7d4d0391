"""A class from the answer key to the release, through the window. Each person has a home."""

from datetime import UTC, datetime

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QMessageBox

from lobula.agreement.grading.gradebook import compute_gradebook
from lobula.study.blinding import get_case_codes
from lobula.study.exchange.class_outlines import load_class_outlines
from lobula.study.exchange.receiving import import_archive
from lobula.study.exchange.submissions import write_submission
from lobula.study.grading import Grading, save_grading
from lobula.study.handing_out import write_handout
from lobula.study.readers import set_current_reader
from lobula.study.study import Study
from lobula_app.dialogs.studies import file_actions, handout_dialog
from lobula_app.dialogs.studies.flow import release_page
from tests.app.window_driver import LEFT, NO_MODIFIER, make_circle
from tests.study.factories import (
    ANN,
    BEN,
    TEACHER,
    commit_reading,
    make_study,
    save_identifying_manifest,
)

LESION = make_circle(280, 200, 60)


@pytest.fixture
def use_computer(launch_window, tmp_path, monkeypatch):
    """Return a function that closes the open window, and opens one on the named computer."""
    drivers = []

    def open_window(name):
        if drivers:
            drivers.pop().close()
        monkeypatch.setenv("LOBULA_HOME", str(tmp_path / "homes" / name))
        drivers.append(launch_window())
        return drivers[0]

    for module in (file_actions, handout_dialog, release_page):
        monkeypatch.setattr(module, "ask_save_path", lambda _, __, path: tmp_path / path.name)
    return open_window


def wait_for_dialog(driver, class_name):
    driver.wait_until(lambda: type(QApplication.activeModalWidget()).__name__ == class_name)
    return QApplication.activeModalWidget()


def click(button):
    QApplication.processEvents()
    assert button.isVisible() and button.isEnabled(), button.text()
    QTest.mouseClick(button, LEFT)


def click_row(view, row):
    position = view.visualRect(view.model().index(row, 0)).center()
    QTest.mouseClick(view.viewport(), LEFT, NO_MODIFIER, position)


def answer_message(driver, text):
    box = wait_for_dialog(driver, QMessageBox.__name__)
    click(next(button for button in box.buttons() if button.text().replace("&", "") == text))
    driver.wait_until_idle()


def get_rows(table, column_count=2):
    items = map(table.topLevelItem, range(table.topLevelItemCount()))
    return [tuple(map(item.text, range(column_count))) for item in items]


def open_study(driver, path, name=None, next_dialog="InstructionsDialog"):
    """Open `path` as the listed reader `name`, or else type it. Return the dialog that follows."""
    if path:
        driver.open_path(path)
    dialog = wait_for_dialog(driver, "ReaderDialog")
    if items := dialog.reader_list.findItems(name or "", Qt.MatchFlag.MatchExactly):
        click_row(dialog.reader_list, dialog.reader_list.row(items[0]))
    elif name:
        dialog.name.setText(name)
    dialog.accept()
    return next_dialog and wait_for_dialog(driver, next_dialog)


def read_case(driver):
    driver.wait_until_idle()
    driver.drag_mouse(LESION)
    driver.press_keys("5")
    driver.press_key_and_wait("Ctrl+Return")


def finish_and_submit(driver, case_count=2):
    for _ in range(case_count):
        read_case(driver)
    answer_message(driver, "Hand in…")
    answer_message(driver, "OK")


def drop_files(dialog, paths):
    mime_data = QMimeData()
    mime_data.setUrls([QUrl.fromLocalFile(path) for path in paths])
    dialog.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, mime_data, LEFT, NO_MODIFIER))


def test_class_goes_from_key_to_release(use_computer, synthetic_scans, tmp_path, monkeypatch):
    teacher = use_computer("teacher")
    teacher.press_keys("Ctrl+N")
    form = wait_for_dialog(teacher, "NewStudyDialog")
    form.set_parent_directory(tmp_path)
    form.set_source(synthetic_scans[0])
    teacher.wait_until(lambda: form.pick_button.isEnabled() and not form.has_running_task)
    form.title.setText("Week")
    form.modality.setCurrentText("Breast ultrasound")
    click(form.pick_button)
    picker = wait_for_dialog(teacher, "CasePickerDialog")
    for row in (0, 2):
        click_row(picker.grid, row)
    click(picker.accept_button)
    click(form.create_button)
    flow = open_study(teacher, None, "Dr T", "StudyFlowDialog")
    study = Study(tmp_path / "Week")
    assert [case.name for case in study.cases] == ["1.png", "3.png"]

    # The key: her outlines and categories, and a note.
    for row in range(2):
        click_row(flow.cases.grid, row)
        teacher.wait_until(flow.cases.card.outline_button.isEnabled)
        case_id = flow.cases.grid.get_selected_keys()[0]
        click(flow.cases.card.outline_button)
        teacher.wait_until(lambda: "your key" in teacher.session.notifications.text)
        teacher.wait_until_idle()
        assert teacher.document.opened_case.case.id == case_id
        teacher.drag_mouse(LESION)
        teacher.press_keys("5", "Ctrl+Shift+M")
        flow = wait_for_dialog(teacher, "StudyFlowDialog")
    teacher.wait_until(lambda: "2 cases" in flow.cases.key_button.text())
    click(flow.cases.key_button)
    teacher.wait_until(lambda: flow.cases.get_status() == "2 cases, 2 in the key")
    QTest.keyClicks(flow.cases.card.note, "Note the spicules.")
    click(flow.next_button)
    QTest.keyClicks(flow.readers.class_list, " ")
    flow.readers.class_list.insertPlainText("Zoë Müller\nBen Okafor\nLate Lee\nMia Novak")
    click(flow.next_button)
    click(flow.handout.location_button)
    flow.handout.required["category"].click()
    click(flow.handout.handout_button)
    dialog = wait_for_dialog(teacher, "HandoutDialog")
    teacher.wait_until(dialog.approval.isEnabled)
    dialog.approval.click()
    click(dialog.save_button)
    answer_message(teacher, "OK")
    flow.reject()
    teacher.wait_until_idle()
    handout = tmp_path / "Week.lobula-study"

    # Zoë mistypes her name, hands in, corrects it without accents, and hands in again.
    student = use_computer("zoe")
    open_study(student, handout, "Zoe Muler").accept()
    student.wait_until_idle()
    assert student.session.findings.is_hidden("clock")
    student.drag_mouse(LESION)
    student.press_key_and_wait("Ctrl+Return")
    assert not student.load_saved_reading().committed, "the category is required"
    student.press_keys("5")
    student.press_key_and_wait("Ctrl+Return")
    finish_and_submit(student, 1)
    student.press_keys("Ctrl+U")
    wait_for_dialog(student, "ReaderDialog").name.setText("Zoe Muller")
    QApplication.activeModalWidget().rename_box.click()
    open_study(student, None, next_dialog=None)
    student.wait_until_idle()
    student.press_keys("Ctrl+Shift+H")
    answer_message(student, "OK")

    # Ben reads one case, and the other on another laptop.
    student = use_computer("ben")
    open_study(student, handout, "Ben Okafor").accept()
    read_case(student)
    student.press_keys("Ctrl+Shift+H")
    answer_message(student, "Hand in now")
    answer_message(student, "OK")
    partial_path = tmp_path / "partial.lobula-readings"
    (tmp_path / "Week - Ben Okafor.lobula-readings").rename(partial_path)
    student = use_computer("ben-2").open_path(handout)
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(partial_path), ""))
    click(wait_for_dialog(student, "ReaderDialog").resume_button)
    answer_message(student, "Continue")
    wait_for_dialog(student, "InstructionsDialog").accept()
    finish_and_submit(student, 1)

    # Mia never corrects her name. Lee is late.
    student = use_computer("mia")
    open_study(student, handout, "Mai Novac").accept()
    finish_and_submit(student)
    save_grading(study, Grading(deadline=datetime.now(UTC)))
    student = use_computer("lee")
    open_study(student, handout, "Late Lee").accept()
    finish_and_submit(student)

    teacher = use_computer("teacher")
    flow = open_study(teacher, study.directory, None, "StudyFlowDialog")
    drop_files(flow, sorted(tmp_path.glob("*.lobula-readings"), reverse=True))
    teacher.wait_until(lambda: flow.collect.get_status() == "4 of 5 finished")
    assert flow.readers.get_status() == "1 name to check"
    click_row(flow.steps, 1)
    click_row(flow.readers.table, get_rows(flow.readers.table).index(("Mai Novac", "2 of 2")))
    click(flow.readers.rename_button)
    wait_for_dialog(teacher, "ChoiceDialog").accept()
    names = ["Ben Okafor", "Late Lee", "Mia Novak", "Zoe Muller"]
    teacher.wait_until(lambda: get_rows(flow.readers.table) == [(n, "2 of 2") for n in names])
    flow.activateWindow()
    teacher.wait_until(flow.isActiveWindow)
    QTest.keyClick(flow.steps, Qt.Key.Key_N)
    assert get_rows(flow.readers.table, 1) == [(f"Student {number}",) for number in range(1, 5)]
    assert not flow.readers.class_list.isVisible()
    QTest.keyClick(flow.steps, Qt.Key.Key_N)
    click_row(flow.steps, 4)
    teacher.wait_until(lambda: flow.review.gradebook.table.rowCount() == 4)
    students = compute_gradebook(study).students
    assert [student.name for student in students if student.lateness] == ["Late Lee"]
    assert all(student.means["outline"].value > 0.95 for student in students)
    click(flow.next_button)
    click(flow.release.release_button)
    answer_message(teacher, "Release")
    teacher.wait_until(flow.release.answers_button.isEnabled)
    click(flow.release.answers_button)
    answer_message(teacher, "OK")
    flow.reject()
    teacher.wait_until_idle()

    student = use_computer("ben-2")
    open_study(student, tmp_path / "Week - answers.lobula-answers", next_dialog=None)
    student.wait_until_idle()
    copy = student.session.navigator.source.study
    assert student.document.permissions.reference
    assert [len(load_class_outlines(copy, case)) for case in copy.cases] == [4, 4]
    assert "Note the spicules." in [copy.load_reference(c).teaching_note for c in copy.cases]


def test_swap_and_key_edits_can_be_undone(driver, tmp_path):
    study = make_study(tmp_path, count=2)
    codes = get_case_codes(study)
    set_current_reader(TEACHER)
    flow = open_study(driver, study.directory, TEACHER.name, "StudyFlowDialog")
    page = flow.cases
    driver.wait_until(page.card.note.isEnabled)
    case = study.get_case(page.grid.get_selected_keys()[0])
    reference = study.load_reference(case)
    QTest.keyClicks(page.card.note, "Shadowing")
    click_row(page.grid, 1)
    assert study.load_reference(case).teaching_note == "Shadowing"
    page.pick_cases(save_identifying_manifest(tmp_path / "images", 4), [case])
    picker = wait_for_dialog(driver, "CasePickerDialog")
    assert picker.grid.count() == 2
    click_row(picker.grid, 0)
    click(picker.accept_button)
    driver.wait_until(lambda: page.undo_button.text() == "&Undo swap")
    assert list(get_case_codes(Study(study.directory)).values()) == ["A002", "A003"]
    for _ in range(2):
        click(page.undo_button)
    assert get_case_codes(Study(study.directory)) == codes
    assert study.load_reference(case) == reference
    flow.reject()
    driver.wait_until_idle()


def test_merge_and_exclusion_can_be_reversed(driver, tmp_path):
    study = make_study(tmp_path, count=2)
    for case, reader in zip(study.cases, (ANN, BEN), strict=True):
        commit_reading(study, case, reader)
    set_current_reader(TEACHER)
    flow = open_study(driver, study.directory, TEACHER.name, "StudyFlowDialog")
    page, separate_rows = flow.readers, [("Ann", "1 of 2", ""), ("Ben", "1 of 2", "")]
    click_row(flow.steps, 1)
    for button, expected_rows in (
        (page.merge_button, [("Ben", "2 of 2", "Includes Ann")]),
        (page.exclude_button, [("Ann", "1 of 2", "Excluded: Left the course"), separate_rows[1]]),
    ):
        driver.wait_until(lambda: get_rows(page.table, 3) == separate_rows)
        click_row(page.table, 0)
        click(button)
        wait_for_dialog(driver, "ChoiceDialog").accept()
        driver.wait_until(lambda rows=expected_rows: get_rows(page.table, 3) == rows)
        click_row(page.table, 0)
        click(page.reverse_button)
    driver.wait_until(lambda: get_rows(page.table, 3) == separate_rows)
    flow.reject()
    driver.wait_until_idle()


def test_dropping_own_submission_resumes_it(use_computer, tmp_path):
    write_handout(make_study(tmp_path, count=2), tmp_path / "handout")
    copy = import_archive(tmp_path / "handout")
    reading = commit_reading(copy, copy.cases[0], ANN)
    write_submission(copy, ANN, tmp_path / "in")
    student = use_computer("new")
    open_study(student, tmp_path / "handout", "Ann again").accept()
    student.drop_files(tmp_path / "in")
    answer_message(student, "Continue")
    navigator = student.session.navigator
    student.wait_until(lambda: navigator.reader == ANN)
    assert navigator.source.study.load_readings(ANN) == [reading]


def test_next_round_and_closing_need_confirmation(driver, tmp_path):
    study = make_study(tmp_path, count=1)
    commit_reading(study, study.cases[0], ANN)
    set_current_reader(TEACHER)
    flow = open_study(driver, study.directory, TEACHER.name, "StudyFlowDialog")
    driver.wait_until(lambda: flow.collect.get_status() == "1 of 1 finished")
    click_row(flow.steps, 5)
    for answer in ("Cancel", "Start the next round"):
        click(flow.release.round_button)
        answer_message(driver, answer)
    driver.wait_until(lambda: flow.collect.get_status() == "0 of 1 finished")
    click(flow.release.close_button)
    answer_message(driver, "Close the study")
    settings = Study(study.directory).settings
    assert (settings.round, settings.closed) == (2, True)
    flow.reject()
    driver.wait_until_idle()
