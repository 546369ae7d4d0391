"""Menu items, selectors and check boxes, each driven from the main window to its result."""

import csv
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog

from lobula.agreement.consensus import CONSENSUS_TITLES
from lobula.study.blinding import get_case_codes
from lobula_app.dialogs.agreement.agreement_window import AgreementWindow
from lobula_app.dialogs.agreement.planning_page import PlanningDialog
from lobula_app.dialogs.export.export_dialog import ExportDialog
from lobula_app.dialogs.studies.new_study_dialog import NewStudyDialog
from lobula_app.viewports import cine_bar
from tests.agreement.panels import TEACHER, create_small_study
from tests.app.commands.test_registry import open_study_as
from tests.app.dialogs.test_agreement import open_tab
from tests.app.window_driver import LEFT, NO_MODIFIER
from tests.io.factories import make_dicom, save_dicom
from tests.study.factories import make_speckle, save_image, save_manifest


def click_indicator(button):
    assert button.isVisible()
    QTest.mouseClick(button, LEFT, NO_MODIFIER, QPoint(8, button.height() // 2))


def open_child_window(driver, command_name, window_class):
    driver.window.menus.actions[command_name].trigger()
    driver.wait_until(lambda: driver.window.findChild(window_class))
    return driver.window.findChild(window_class)


@pytest.fixture
def agreement_window(driver, tmp_path):
    open_study_as(driver, create_small_study(tmp_path / "study"), TEACHER)
    window = open_child_window(driver, "compare", AgreementWindow)
    driver.wait_until(window.export_button.isEnabled)
    yield window
    window.close()


def test_cine_speed_scales_playback_from_the_displayed_frame(driver, tmp_path, monkeypatch):
    clock = SimpleNamespace(seconds=0.0)
    monkeypatch.setattr(cine_bar, "time", SimpleNamespace(monotonic=lambda: clock.seconds))
    cine = make_dicom(np.zeros((40, 64, 64), np.uint8), Modality="US", FrameTime=50)
    driver.open_path(save_dicom(tmp_path / "cine.dcm", cine))
    driver.press_keys("C")
    # At 50 ms per frame, 0.4 s advances 8 frames at 1×, 16 at 2× and 2 at ¼×.
    for speed_index, expected_frame in ((2, 8), (3, 24), (0, 26)):
        speed_box = driver.image_area.cine_bar.speed_box
        driver.click_widget(speed_box)
        QTest.keyClick(speed_box.view(), Qt.Key.Key_Home)
        for _ in range(speed_index):
            QTest.keyClick(speed_box.view(), Qt.Key.Key_Down)
        QTest.keyClick(speed_box.view(), Qt.Key.Key_Return)
        previous_frame = driver.document.image.frame
        clock.seconds += 0.4
        driver.wait_until(lambda frame=previous_frame: driver.document.image.frame != frame, 10)
        assert driver.document.image.frame == expected_frame


def test_plan_menu_item_tabulates_sample_sizes(driver):
    page = open_child_window(driver, "plan study", PlanningDialog).page
    driver.wait_until(lambda: page.blocks)
    assert [bool(block.table.rows) for block in page.blocks] == [True] * 3
    page.window().resize(900, 560)  # The tables now need a scroll bar, which must hide no row.
    view = page.blocks[0].view
    driver.wait_until(view.horizontalScrollBar().isVisible)
    driver.wait_until(lambda: view.viewport().height() >= view.rowHeight(0), timeout_seconds=5)
    page.window().close()


def test_planning_tab_uses_the_study_as_a_pilot(driver, agreement_window, qtbot):
    page = open_tab(qtbot, agreement_window, "Planning")
    driver.wait_until(lambda: page.blocks)
    assert page.blocks[-1].table.title == "With this study as a pilot"


@pytest.mark.parametrize("method", CONSENSUS_TITLES)
def test_consensus_menu_item_exports_masks(driver, agreement_window, tmp_path, method):
    actions = {action.text(): action for action in agreement_window.export_button.menu().actions()}
    actions[f"{CONSENSUS_TITLES[method]} consensus as masks…"].trigger()
    (output_directory := tmp_path / "output").mkdir()
    file_dialog = agreement_window.findChild(QFileDialog)
    file_dialog.fileSelected.emit(str(output_directory))
    file_dialog.close()
    driver.wait_until(lambda: "Saved" in agreement_window.statusBar().currentMessage(), 20)
    masks = [np.asarray(Image.open(path)) for path in output_directory.glob("*/masks/*.png")]
    assert len(masks) == 2
    assert all(mask.any() and not mask.all() for mask in masks)


@pytest.mark.parametrize("is_agreement_active", [False, True])
def test_hide_names_key_reaches_both_windows(driver, agreement_window, is_agreement_active):
    active_window = agreement_window if is_agreement_active else driver.window
    active_window.activateWindow()
    driver.wait_until(lambda: QApplication.activeWindow() is active_window, 10)
    for is_hidden in (True, False):
        QTest.keyClick(active_window.windowHandle(), Qt.Key.Key_N)
        assert agreement_window.hide_names.isChecked() == is_hidden
        assert driver.session.privacy.are_names_hidden == is_hidden
        driver.wait_until(agreement_window.export_button.isEnabled)
        assert ("Reader 1" in agreement_window.loader.agreement.panel.readers) == is_hidden


def test_new_study_stores_the_aid_and_groups_views(driver, tmp_path):
    rows = []
    for index, view in enumerate(("radial", "antiradial")):
        save_image(tmp_path / f"{index}.png", make_speckle(index))
        cells = {"patient": "P1", "lesion": 1, "view": view, "modality": "ultrasound"}
        rows.append({"image": f"{index}.png", **cells})
    dialog = open_child_window(driver, "new study", NewStudyDialog)
    studies = []
    dialog.study_created.connect(studies.append)
    dialog.set_parent_directory(tmp_path)
    dialog.set_source(save_manifest(tmp_path / "cases.csv", rows))
    QTest.keyClicks(dialog.title, "Aided")
    driver.wait_until(lambda: dialog.create_button.isEnabled() and not dialog.has_running_task)
    QTest.keyClick(dialog.aid, Qt.Key.Key_Down)
    click_indicator(dialog.group_views)
    QTest.mouseClick(dialog.create_button, LEFT)
    driver.wait_until(lambda: studies, 20)
    assert studies[0].settings.aid == "sequential"
    first_code, second_code = sorted(get_case_codes(studies[0]).values())
    assert (first_code[-1], second_code) == ("a", f"{first_code[:-1]}b")


@pytest.mark.parametrize(("is_by_lesion", "expected_row_count"), [(False, 3), (True, 2)])
def test_export_check_box_selects_rows_by_lesion(
    driver, tmp_path, is_by_lesion, expected_row_count
):
    """The examples hold one lesion in two views, and its prior."""
    driver.open_path().wait_for_result()
    dialog = open_child_window(driver, "export", ExportDialog)
    click_indicator(dialog.all_cases)
    for name, check_box in dialog.formats.items():
        check_box.setChecked(name == "csv")
    if is_by_lesion:
        click_indicator(dialog.by_lesion)
    dialog.directory_edit.setText(str(tmp_path / "output"))
    QTest.mouseClick(dialog.export_button, LEFT)
    driver.wait_until(lambda: "Exported" in dialog.summary_label.text(), 20)
    (table_path,) = (tmp_path / "output").glob("*.csv")
    with table_path.open(encoding="utf-8-sig") as file:
        assert len(list(csv.DictReader(file))) == expected_row_count
    dialog.close()
