import csv
import threading
from dataclasses import replace

import pytest
from PySide6.QtCore import QCoreApplication, QEvent, Qt, QTimer
from PySide6.QtWidgets import QApplication, QFileDialog, QLabel, QLineEdit, QMessageBox, QToolButton

from lobula.agreement.scoring import Scorer
from lobula.reports.colours import READERS
from lobula.study.blinding import STILL_BLINDED, get_case_codes
from lobula_app.dialogs.agreement.agreement_window import AgreementWindow
from lobula_app.dialogs.agreement.exclusions_dialog import ExclusionsDialog
from lobula_app.dialogs.agreement.loader import Stage
from lobula_app.dialogs.agreement.planning_page import PlanningPage
from tests.agreement.panels import STUDENTS, TEACHER, create_small_study

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def study(tmp_path):
    return create_small_study(tmp_path / "study")


@pytest.fixture
def wait_until(qtbot):
    return lambda condition: qtbot.waitUntil(lambda: bool(condition()), timeout=120_000)


@pytest.fixture
def open_agreement_window(qapp, study, wait_until):
    def open_window(reader=TEACHER):
        window = AgreementWindow(None, study, reader)
        windows.append(window)
        window.resize(1366, 768)
        window.show()
        wait_until(lambda: window.loader.agreement or window.loader.error_message)
        return window

    windows = []
    yield open_window
    for window in windows:
        window.close()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def click_row(qtbot, view, row):
    position = view.visualRect(view.model().index(row, 0)).center()
    qtbot.mouseClick(view.viewport(), LEFT, pos=position)


def open_tab(qtbot, window, title):
    bar = window.tabs.tabBar()
    tab_index = [bar.tabText(index) for index in range(bar.count())].index(title)
    qtbot.mouseClick(bar, LEFT, pos=bar.tabRect(tab_index).center())
    return window.tabs.currentWidget()


def get_column_values(view, heading):
    model = view.item_model
    headings = [
        model.headerData(index, Qt.Orientation.Horizontal) for index in range(model.columnCount())
    ]
    if heading not in headings:
        return []
    return [model.index(row, headings.index(heading)).data() for row in range(model.rowCount())]


def test_student_is_blinded_until_release_and_sees_no_file_names(
    open_agreement_window, study, qtbot, wait_until
):
    window = open_agreement_window(STUDENTS[0])
    assert window.message.text() == STILL_BLINDED
    assert not (
        window.tabs.isVisible()
        or window.export_button.isEnabled()
        or window.summary_page.findings.text()
    )
    study.update_settings(lambda settings: replace(settings, released_round=1))
    qtbot.mouseClick(window.reload_button, LEFT)
    wait_until(window.tabs.isVisible)
    page = open_tab(qtbot, window, "One lesion")
    wait_until(lambda: page.scene)
    visible_texts = [label.text() for label in window.findChildren(QLabel)] + [
        page.cases.item(0).text()
    ]
    assert "Smith" not in " ".join(visible_texts)
    assert not page.reference_button.isVisible()


def test_outline_statistics_appear_before_model_results(
    open_agreement_window, qtbot, wait_until, monkeypatch
):
    release_event, score = threading.Event(), Scorer.score_lesions
    monkeypatch.setattr(
        Scorer, "score_lesions", lambda *arguments: release_event.wait(60) and score(*arguments)
    )
    window = open_agreement_window()
    wait_until(lambda: "mean Dice" in window.summary_page.findings.text())
    open_tab(qtbot, window, "Outlines")
    wait_until(lambda: window.topics["Outlines"].blocks)
    assert (
        get_column_values(window.topics["Outlines"].blocks["outlines"].view, "Statistic")[0]
        == "Dice"
    )
    page = open_tab(qtbot, window, "Measurements")
    wait_until(lambda: page.blocks)
    assert get_column_values(page.blocks["features"].view, "Measure") == ["Area, mm²"]
    release_event.set()
    wait_until(
        lambda: "Model’s probability" in get_column_values(page.blocks["features"].view, "Measure")
    )
    wait_until(lambda: page.bland_altman)
    click_row(qtbot, page.blocks["features"].view, 3)
    assert page.bland_altman.selection == ("nspd", None, None, False)
    wait_until(lambda: page.bland_altman.view.image_widget.image)


def test_row_click_opens_correct_case_after_sorting(
    open_agreement_window, study, qtbot, wait_until
):
    window = open_agreement_window()
    wait_until(lambda: window.loader.stage == Stage.MODEL)
    cases = open_tab(qtbot, window, "Cases")
    wait_until(lambda: cases.blocks and cases.blocks["cases"].isVisible())
    view = cases.blocks["cases"].view
    codes = [get_case_codes(study)[case.id] for case in study.cases]
    assert get_column_values(view, "Image") == codes
    order = Qt.SortOrder.AscendingOrder if codes[1] < codes[0] else Qt.SortOrder.DescendingOrder
    view.sortByColumn(1, order)
    click_row(qtbot, view, 0)
    page = window.lesion_page
    wait_until(lambda: get_column_values(page.side_by_side, "Malignancy"))
    assert page.isVisible()
    assert page.scene.image.fingerprint == study.cases[1].fingerprints[0]
    assert set(get_column_values(page.side_by_side, "Reader")) == {
        student.name for student in STUDENTS
    }
    assert len(get_column_values(page.pairs, "Dice")) == 3


def test_clicks_toggle_layers_and_reader_highlights(
    open_agreement_window, study, qtbot, wait_until
):
    page = open_tab(qtbot, open_agreement_window(), "One lesion")
    wait_until(lambda: page.scene)
    canvas = page.canvas
    assert canvas.unselected_curve.is_empty  # In a small panel, every reader is initially selected.
    click_row(qtbot, page.readers, 0)
    assert (len(page.readers.colours), canvas.unselected_curve.is_empty) == (2, False)
    assert canvas.curves["STAPLE"].is_empty
    for layer in ("STAPLE", "Disagreement"):
        qtbot.mouseClick(canvas.toolbar.widgetForAction(canvas.toggles[layer]), LEFT)
    assert canvas.heatmap_item.isVisible()
    assert not canvas.curves["STAPLE"].is_empty
    votes = page.scene.votes
    height, width = votes.vote_counts.shape
    map_rect = canvas.heatmap_item.mapRectToParent(canvas.heatmap_item.boundingRect())
    assert map_rect.getRect() == pytest.approx(
        (*votes.origin, width * votes.cell_size, height * votes.cell_size)
    )
    click_row(qtbot, page.cases, 1)
    wait_until(lambda: page.scene and page.scene.lesion.case.id == study.cases[1].id)
    assert len(page.readers.colours) == 2


def test_consensus_can_be_saved_as_reference(open_agreement_window, study, wait_until):
    window = open_agreement_window()
    window.show_case(study.cases[1].id)
    page = window.lesion_page
    wait_until(lambda: page.scene)
    majority = page.scene.consensus["Majority"]
    QTimer.singleShot(0, lambda: QApplication.activeModalWidget().accept())
    page.reference_button.menu().actions()[0].trigger()
    wait_until(lambda: page.scene and page.scene.lesion.reference)
    reference = study.load_reference(study.cases[1])
    assert (reference.lesions[0].outline.area, reference.malignant) == (
        pytest.approx(majority.area),
        False,
    )


def test_outlines_are_drawn_when_image_is_missing(open_agreement_window, study, wait_until):
    (study.directory / study.cases[0].name).unlink()
    window = open_agreement_window()
    window.show_case(study.cases[0].id)
    wait_until(lambda: window.lesion_page.scene)
    assert "cannot be opened" in window.lesion_page.title.text()
    assert not window.lesion_page.canvas.curves["Majority"].is_empty


def test_table_can_be_copied_and_saved(open_agreement_window, qtbot, wait_until, tmp_path):
    window = open_agreement_window()
    page = open_tab(qtbot, window, "Readers")
    wait_until(lambda: page.blocks)
    block = page.blocks["readers"]
    block.view.copy_table()
    assert "\n'=1+1\t" in QApplication.clipboard().text()
    block.findChild(QToolButton).click()
    window.findChild(QFileDialog).fileSelected.emit(str(tmp_path / "readers.csv"))
    wait_until(lambda: "Saved" in window.statusBar().currentMessage())
    with (tmp_path / "readers.csv").open(encoding="utf-8-sig") as file:
        assert len(list(csv.DictReader(file))) == 3


def test_summary_opens_first_and_its_scans_open_the_lesion(
    open_agreement_window, qtbot, wait_until
):
    window = open_agreement_window()
    page = window.tabs.currentWidget()
    assert page is window.summary_page
    wait_until(lambda: page.tiles and page.tiles[-1].image_widget.image)
    qtbot.mouseClick(page.tiles[1], LEFT)
    wait_until(lambda: window.lesion_page.scene)
    assert window.lesion_page.scene.lesion.case.id == page.tiles[1].lesion.case.id
    assert sorted(window.lesion_page.readers.colours.values()) == sorted(READERS[:3])


def test_exclusion_and_subgroup_restrict_results(open_agreement_window, qtbot, wait_until):
    window = open_agreement_window()
    window.organise_button.menu().actions()[0].trigger()
    dialog = window.findChild(ExclusionsDialog)
    name = dialog.reader_table.item(0, 0).text()
    click_row(qtbot, dialog.reader_table, 0)
    dialog.reader_table.setCurrentCell(0, 1)
    qtbot.keyClicks(dialog.reader_table.findChild(QLineEdit), "left the course")
    dialog.accept()
    wait_until(lambda: name not in window.loader.agreement.panel.readers)
    assert "left the course" in window.loader.agreement.methods
    window.subgroup_selector.activated.emit(window.subgroup_selector.findText("Pathology: benign"))
    wait_until(lambda: len(window.loader.agreement.panel.cases) == 1)
    assert window.subgroup_selector.currentText() == "Pathology: benign"


def test_consensus_for_all_cases_keeps_existing_references(
    open_agreement_window, study, wait_until
):
    existing_reference = study.load_reference(study.cases[0])
    window = open_agreement_window()
    window.organise_button.menu().actions()[1].trigger()
    window.findChild(QMessageBox).accept()
    wait_until(lambda: window.statusBar().currentMessage() == "Saved 1 reference outline.")
    assert study.load_reference(study.cases[0]) == existing_reference
    assert study.load_reference(study.cases[1]).source == "Consensus of 3 readers (Majority)"


def test_hidden_names_leave_no_page(open_agreement_window, qtbot, wait_until):
    window = open_agreement_window()
    readers = open_tab(qtbot, window, "Readers")
    wait_until(lambda: readers.blocks)
    page = open_tab(qtbot, window, "One lesion")
    wait_until(lambda: page.scene)
    window.hide_names.click()
    assert not (readers.blocks or page.readers.count())
    wait_until(lambda: page.scene)
    assert get_column_values(page.side_by_side, "Reader")[:3] == [f"Reader {n}" for n in "123"]
    assert "Smith" not in page.cases.item(0).text() + page.cases.item(1).text()


def test_planning_page_follows_inputs(qtbot, wait_until):
    qtbot.addWidget(page := PlanningPage())
    page.inputs["icc"].setValue(0.6)
    wait_until(lambda: page.blocks)
    assert page.blocks[1].table["icc"]["cases_2_readers"] == 159
    page.frequencies.setText("100")
    wait_until(lambda: "two positive" in page.blocks[2].table.empty_reason)
    page.stop()
