from dataclasses import replace

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QLabel, QMessageBox, QWidget

from lobula.annotations.readings import Reader
from lobula.study.blanking import load_redaction
from lobula.study.exchange.receiving import import_archive
from lobula.study.exchange.submissions import read_submission
from lobula.study.handing_out import write_handout
from lobula.study.readers import current_reader
from lobula.study.study import Study
from lobula_app.dialogs.studies import file_actions, handout_dialog
from lobula_app.dialogs.studies.conflicts_dialog import ConflictsDialog
from lobula_app.dialogs.studies.instructions import InstructionsDialog
from lobula_app.dialogs.studies.new_study_dialog import NewStudyDialog
from lobula_app.dialogs.studies.reader_dialog import ReaderDialog
from tests.study.factories import (
    ANN,
    BEN,
    TEACHER,
    commit_reading,
    make_box,
    make_outlined_reading,
    make_study,
    save_identifying_manifest,
)

LEFT = Qt.MouseButton.LeftButton
TIMEOUT_MS = 60_000


@pytest.fixture
def window(qtbot):
    window = QWidget()
    qtbot.addWidget(window)
    window.show()
    yield window
    for dialog in window.findChildren(QWidget):
        if dialog.isWindow() and hasattr(dialog, "done"):
            dialog.done(0)


@pytest.fixture
def wait_until(qtbot):
    return lambda condition: qtbot.waitUntil(lambda: bool(condition()), timeout=TIMEOUT_MS)


def open_dialog(dialog):
    dialog.open()
    return dialog


def click_message_button(qtbot, parent, text):
    boxes = [box for box in parent.findChildren(QMessageBox) if box.isVisible()]
    qtbot.mouseClick(
        next(button for box in boxes for button in box.buttons() if button.text() == text), LEFT
    )


def test_reader_dialog_names_first_reader_and_creates_second(qtbot, window):
    first, selected_readers = current_reader(), []
    for name, row_index in (("AB", 0), ("CD", 1)):
        dialog = open_dialog(ReaderDialog(window, current_reader()))
        dialog.reader_selected.connect(selected_readers.append)
        dialog.reader_list.setCurrentRow(row_index)
        qtbot.keyClicks(dialog.name, name)
        qtbot.keyClick(dialog.name, Qt.Key.Key_Return)
    assert [reader.name for reader in selected_readers] == ["AB", "CD"]
    assert selected_readers[0] == first != selected_readers[1] == current_reader()


def test_new_name_renames_reader_only_when_requested(qtbot, window):
    def submit_reader_name(name, rename=False):
        dialog = open_dialog(ReaderDialog(window, current_reader()))
        dialog.name.setText(name)
        dialog.rename_box.setChecked(rename)
        qtbot.keyClick(dialog.name, Qt.Key.Key_Return)
        return current_reader()

    ann, ben = submit_reader_name("Ann"), submit_reader_name("Ben")
    assert ben != ann
    assert submit_reader_name("ann") == ann
    assert (submit_reader_name("Anna", rename=True), current_reader().name) == (ann, "Anna")


def test_reader_dialog_lists_study_readers_except_organiser(window, tmp_path):
    study = make_study(tmp_path)
    for reader in (TEACHER, BEN):
        commit_reading(study, study.cases[0], reader)
    reader_list = open_dialog(ReaderDialog(window, Reader(initials="Me"), study)).reader_list
    assert [reader_list.item(index).text() for index in range(reader_list.count())] == [
        "Me",
        "Ben",
        "Someone else…",
    ]


def test_new_study_dialog_creates_study(qtbot, wait_until, window, tmp_path):
    dialog = open_dialog(NewStudyDialog(window, TEACHER))
    dialog.set_parent_directory(tmp_path)
    dialog.set_source(save_identifying_manifest(tmp_path / "scans"))
    wait_until(lambda: "4 images, 4 with a reference, 4 with pathology" in dialog.summary.text())
    assert not dialog.create_button.isEnabled()
    qtbot.keyClicks(dialog.title, "Week 1/2")
    dialog.modes["practice"].click()
    dialog.sample.setValue(3)
    with qtbot.waitSignal(dialog.study_created, timeout=TIMEOUT_MS):
        qtbot.waitUntil(lambda: not dialog.has_running_task, timeout=TIMEOUT_MS)
        for _ in range(2):  # as by a double click
            qtbot.mouseClick(dialog.create_button, LEFT)
    study = Study(tmp_path / "Week 1_2")
    assert (study.settings.title, study.settings.mode) == ("Week 1/2", "practice")
    assert (len(study.cases), study.settings.organisers) == (3, (TEACHER.id,))


def test_new_study_requires_explicit_modality(wait_until, window, tmp_path):
    save_identifying_manifest(tmp_path / "scans").unlink()
    dialog = open_dialog(NewStudyDialog(window, TEACHER))
    dialog.title.setText("Week 1")
    dialog.set_source(tmp_path / "scans")
    wait_until(lambda: "4 images, no reference outlines" in dialog.summary.text())
    assert not dialog.create_button.isEnabled()
    dialog.modality.setCurrentText("Mammograms")
    assert dialog.create_button.isEnabled()


def test_dragged_box_is_redacted_and_resets_approval(
    qtbot, wait_until, window, tmp_path, monkeypatch
):
    study, path = make_study(tmp_path), tmp_path / "out.lobula-study"
    monkeypatch.setattr(handout_dialog, "ask_save_path", lambda *arguments: path)
    dialog = open_dialog(handout_dialog.HandoutDialog(window, study))
    wait_until(lambda: dialog.approval.isEnabled() and dialog.view.image)
    assert not dialog.save_button.isEnabled()
    dialog.approval.click()

    def drag_box(*corners):
        start, end = (
            QPoint(*dialog.view.view.to_screen(corner).round().astype(int)) for corner in corners
        )
        qtbot.mousePress(dialog.view.viewport(), LEFT, pos=start)
        qtbot.mouseRelease(dialog.view.viewport(), LEFT, pos=end)

    drag_box((25, 20), (30, 30))
    assert "covers part of the reference lesion in A001, A002, A003, A004" in dialog.status.text()
    dialog.undo_button.click()
    drag_box((30.5, 8.5), (4.5, 2.5))
    dialog.margins[1].setValue(25)
    assert (dialog.status.text(), dialog.save_button.isEnabled()) == ("", False)
    dialog.approval.click()
    with qtbot.waitSignal(dialog.handout_saved, timeout=TIMEOUT_MS):
        qtbot.mouseClick(dialog.save_button, LEFT)

    reader_study = import_archive(path)
    for case in reader_study.cases:
        is_redacted = reader_study.open_case_image(case).pixels == 0
        assert is_redacted[2:9, 4:31].all()
        assert is_redacted[36:].all()
        assert is_redacted.sum() == 7 * 27 + 12 * 64
    assert load_redaction(study).margins.bottom == 0.25


@pytest.mark.parametrize("is_age_included", [False, True])
def test_handout_has_age_only_if_ticked(
    qtbot, wait_until, window, tmp_path, monkeypatch, is_age_included
):
    study, path = make_study(tmp_path, count=1), tmp_path / "out.lobula-study"
    study.set_age(study.cases[0], 58)
    monkeypatch.setattr(handout_dialog, "ask_save_path", lambda *arguments: path)
    dialog = open_dialog(handout_dialog.HandoutDialog(window, study))
    wait_until(dialog.approval.isEnabled)
    if is_age_included:
        dialog.include_age.click()
    dialog.approval.click()
    with qtbot.waitSignal(dialog.handout_saved, timeout=TIMEOUT_MS):
        qtbot.mouseClick(dialog.save_button, LEFT)
    assert import_archive(path).cases[0].age == (58 if is_age_included else None)


def test_missing_image_disables_approval(wait_until, window, tmp_path):
    study = make_study(tmp_path)
    (tmp_path / "images/benign/Kowalska_2.png").unlink()
    dialog = open_dialog(handout_dialog.HandoutDialog(window, study))
    wait_until(lambda: "Kowalska_2" in dialog.status.text())
    assert not dialog.approval.isEnabled()


def test_reader_opens_handout_and_submits_partial_readings(
    qtbot, wait_until, window, tmp_path, monkeypatch
):
    write_handout(make_study(tmp_path), tmp_path / "out")
    received, path = [], tmp_path / "in"
    file_actions.open_archive(window, tmp_path / "out", received.append)
    wait_until(lambda: received)
    (reader_study,) = received
    reading = commit_reading(reader_study, reader_study.cases[0], ANN)
    monkeypatch.setattr(file_actions, "ask_save_path", lambda *arguments: path)
    file_actions.prompt_for_submission(window, reader_study, ANN)
    click_message_button(qtbot, window, "Hand in now")
    wait_until(
        lambda: any(
            "1 committed case of 4" in message_box.text()
            for message_box in window.findChildren(QMessageBox)
        )
    )
    assert read_submission(path).readings == [reading]


def test_only_organiser_can_discard_committed_version(qtbot, window, tmp_path):
    study = make_study(tmp_path)
    other_study, case = Study(study.directory), study.cases[0]
    second = make_outlined_reading(other_study, case, ANN, make_box(1, 1, 9, 9))
    commit_reading(study, case, ANN)
    second = other_study.save_reading(second.commit())
    reader_dialog, organiser_dialog = (
        open_dialog(ConflictsDialog(window, study, reader)) for reader in (ANN, None)
    )
    for dialog in (reader_dialog, organiser_dialog):
        dialog.versions.setCurrentRow(1)
    assert not reader_dialog.keep_button.isEnabled()
    organiser_dialog.keep_button.click()
    assert (study.load_readings(), study.find_conflicts()) == ([second], [])


def test_study_title_is_rendered_as_plain_text(window, tmp_path):
    study = make_study(tmp_path)
    study.update_settings(lambda settings: replace(settings, title="<b>Week</b> 3"))
    labels = open_dialog(InstructionsDialog(window, study)).findChildren(QLabel)
    assert "<b>Week</b> 3" in [label.text() for label in labels]
    assert {label.textFormat() for label in labels} == {Qt.TextFormat.PlainText}
