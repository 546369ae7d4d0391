"""Random input to the agreement window and the study dialogs."""

import os

import pytest
from PySide6.QtCore import QCoreApplication, QEvent
from PySide6.QtWidgets import QDialog, QLabel, QMessageBox, QWidget
from shiboken6 import isValid

from lobula.agreement.tables.lesion_tables import format_member_name
from lobula.annotations.readings import Delineation, Reader, Reading
from lobula.study.case_editing import set_dropped
from lobula.study.cases import Reference
from lobula.study.organising import release_answers
from lobula.study.study import Study
from lobula_app.dialogs.agreement.agreement_window import AgreementWindow
from lobula_app.dialogs.studies import handout_dialog
from lobula_app.dialogs.studies.conflicts_dialog import ConflictsDialog
from lobula_app.dialogs.studies.flow import release_page
from lobula_app.dialogs.studies.flow.flow_dialog import StudyFlowDialog
from lobula_app.dialogs.studies.instructions import InstructionsDialog
from lobula_app.dialogs.studies.new_study_dialog import NewStudyDialog
from lobula_app.dialogs.studies.reader_dialog import ReaderDialog
from lobula_app.session.preferences import Preferences
from lobula_app.session.privacy import Privacy
from tests.agreement.panels import TEACHER, create_small_study
from tests.app.widget_fuzzer import WidgetFuzzer
from tests.study.factories import (
    ANN,
    BEN,
    commit_reading,
    make_box,
    make_outlined_reading,
    make_study,
)

SEEDS = range(int(os.environ.get("LOBULA_RANDOM_SEEDS", "1")))
TIMEOUT_MS = 120_000


@pytest.fixture
def parent(qtbot, tmp_path, monkeypatch):
    for module in (handout_dialog, release_page):
        monkeypatch.setattr(module, "ask_save_path", lambda *_: tmp_path / "saved")
    parent = QWidget()
    parent.show()
    yield parent
    for child in reversed(parent.findChildren(QWidget)):
        if isinstance(child, QDialog):
            child.done(0)
        elif child.isWindow():
            child.close()
    parent.deleteLater()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


@pytest.fixture
def agreement_window(qtbot, parent, tmp_path):
    """Its study has a lesion with one outline, each kind of answer, and an unblinded reading."""
    study = create_small_study(tmp_path / "study")
    first_id, second_id = (case.id for case in study.cases)
    other_reader = Reader(initials="Other")
    study.save_reading(
        Reading(first_id, other_reader, lesions=(Delineation(make_box(20, 20, 80, 60)),)).commit()
    )
    study.save_reading(Reading(second_id, other_reader, answer="cannot assess").commit())
    study.save_reading(Reading(second_id, ANN, answer="no lesion").commit())
    release_answers(study)
    study.save_reading(
        Reading(second_id, BEN, lesions=(Delineation(make_box(400, 20, 480, 70)),)).commit()
    )
    window = AgreementWindow(parent, study, TEACHER)
    window.show()
    qtbot.waitUntil(window.tabs.isVisible, timeout=TIMEOUT_MS)
    return window


def assert_tables_match_scene(page):
    if page.scene is None:
        assert page.side_by_side.table is page.pairs.table is None
        return
    members = page.scene.lesion.members
    names = [row["reader"] for row in page.side_by_side.table.rows[: len(members)]]
    assert names == list(map(format_member_name, members))
    areas = [row["area"] for row in page.side_by_side.table.rows[: len(members)]]
    assert areas == pytest.approx([member.area for member in members])
    assert bool(page.pairs.table.rows) == (len(members) > 1)


def test_lesion_with_one_outline_shows_its_own_numbers(qtbot, agreement_window):
    page = agreement_window.lesion_page
    agreement_window.tabs.setCurrentWidget(page)
    qtbot.waitUntil(lambda: page.scene is not None, timeout=TIMEOUT_MS)
    labels = [page.cases.item(row).text().strip() for row in range(page.cases.count())]
    page.cases.setCurrentRow(labels.index("lesion 2"))
    qtbot.waitUntil(lambda: "only one outline" in page.remarks_label.text(), timeout=TIMEOUT_MS)
    assert page.side_by_side.table["Other"]["area"] == pytest.approx(
        60 * 40 * page.scene.image.mm_per_pixel[0] ** 2
    )
    assert_tables_match_scene(page)


def test_agreement_window_includes_unblinded_readings_on_request(qtbot, agreement_window):
    summary = agreement_window.summary_page.sample
    qtbot.waitUntil(lambda: "was left out" in summary.text(), timeout=TIMEOUT_MS)
    assert agreement_window.include_unblinded.isVisible()
    agreement_window.include_unblinded.click()
    qtbot.waitUntil(lambda: "was included" in summary.text(), timeout=TIMEOUT_MS)


@pytest.mark.parametrize("seed", SEEDS)
def test_agreement_window_survives_random_input(agreement_window, seed):
    fuzzer, page = WidgetFuzzer(seed), agreement_window.lesion_page
    for step in range(150):
        if step % 15 == 0:
            fuzzer.click_tab(agreement_window.tabs.tabBar())
        elif step % 50 == 1:
            agreement_window.tabs.setCurrentWidget(page)
        fuzzer.send_input(agreement_window)
        assert_tables_match_scene(page)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("dialog_name", ["manage", "hand out", "conflicts", "new study", "reader"])
def test_study_dialog_survives_random_input(parent, tmp_path, dialog_name, seed):
    study = make_study(tmp_path)
    second_window = Study(study.directory)
    for case in study.cases[:3]:
        conflicting = make_outlined_reading(second_window, case, ANN, make_box(1, 1, 9, 9))
        commit_reading(study, case, ANN)
        second_window.save_reading(conflicting.commit())

    def create_new_study_dialog():
        dialog = NewStudyDialog(parent, TEACHER)
        dialog.set_parent_directory(tmp_path)
        dialog.set_source(tmp_path / "images" / "cases.csv")
        return dialog

    create_dialog = {
        "manage": lambda: StudyFlowDialog(parent, study, TEACHER, Privacy(Preferences(), parent)),
        "hand out": lambda: handout_dialog.HandoutDialog(parent, study),
        "conflicts": lambda: ConflictsDialog(parent, study),
        "new study": create_new_study_dialog,
        "reader": lambda: ReaderDialog(parent, BEN, study),
    }[dialog_name]
    fuzzer, dialog = WidgetFuzzer(seed), None
    for _ in range(80):
        if not (dialog and isValid(dialog) and dialog.isVisible()):
            dialog = create_dialog()
            dialog.open()
        fuzzer.send_input(dialog)
    stored = Study(study.directory)
    set_dropped(stored, study.file.contents.cases.values(), False)
    assert (len(stored.load_readings(ANN)), stored.problems) == (3, [])
    assert len(list(study.directory.glob("readings/*/1/*.json"))) == 6


@pytest.mark.parametrize(
    ("answer_count", "expected"),
    [(0, "4 cases and no answers"), (3, "with answers for 3"), (4, "with their answers")],
)
def test_practice_handout_states_its_answer_count(qtbot, parent, tmp_path, answer_count, expected):
    study = make_study(tmp_path, "practice")
    for case in study.cases[answer_count:]:
        study.set_reference(case, Reference())
    dialog = handout_dialog.HandoutDialog(parent, study)
    dialog.open()
    qtbot.waitUntil(dialog.approval.isEnabled, timeout=TIMEOUT_MS)
    dialog.approval.click()
    with qtbot.waitSignal(dialog.handout_saved, timeout=TIMEOUT_MS):
        dialog.save_button.click()
    assert expected in parent.findChild(QMessageBox).text()
    briefing = " ".join(
        label.text() for label in InstructionsDialog(parent, study).findChildren(QLabel)
    )
    assert ("you see its reference outline" in briefing) == (answer_count > 0)
