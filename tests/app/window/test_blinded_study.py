import csv
from dataclasses import replace

import pytest
from PySide6.QtWidgets import QApplication, QLabel

from lobula.annotations.ids import generate_id
from lobula.annotations.readings import Delineation
from lobula.export.writing import export_dataset
from lobula.io.image_loading import open_image
from lobula.study.cases import Reference, Settings
from lobula.study.images.case_images import create_case
from lobula.study.images.image_files import describe_file
from lobula.study.organising import release_answers, set_closed
from lobula.study.study import Study
from tests.app.window_driver import make_circle


@pytest.fixture
def open_blinded_study(driver, synthetic_scans, tmp_path):
    """Return a function that creates a three-case study in a mode, and opens it as a student."""

    def open_study(mode, grouped_names=(), **settings):
        directory, outlines = synthetic_scans
        cases = [
            replace(
                create_case(
                    generate_id(), open_image(directory / name).with_modality("ultrasound")
                ),
                files=(describe_file(directory / name, tmp_path),),
                group="pair" if name in grouped_names else "",
            )
            for name in outlines
        ]
        study = Study.create(tmp_path, Settings("Class", mode, **settings), cases)
        for case in cases:
            study.set_reference(
                case, Reference((Delineation(outlines[case.name]),), malignant=True)
            )
        driver.open_path(tmp_path)
        assert driver.document.opened_case is None, (
            "no case may open before the reader is identified"
        )
        reader_dialog = QApplication.activeModalWidget()
        reader_dialog.name.setText("AB")
        reader_dialog.accept()
        driver.wait_until_idle()
        QApplication.activeModalWidget().accept()
        driver.activate_window()
        return study

    return open_study


def get_visible_text(driver):
    labels = [label.text() for label in driver.window.findChildren(QLabel) if label.isVisible()]
    corner_lines = driver.canvas.corner_text.identity_lines
    return " ".join([*labels, *corner_lines, driver.get_list_text(), driver.window.windowTitle()])


def count_overlay_segments(driver):
    feedback = driver.side_panel.feedback
    curves = [
        *driver.window.image_area.overlays.curves.values(),
        feedback.reference_curve,
        feedback.deviation_curve,
    ]
    return sum(len(curve.segments) for curve in curves)


@pytest.mark.parametrize("mode", ["practice", "exercise", "research"])
def test_blinded_reading_hides_model_reference_and_file_names(driver, open_blinded_study, mode):
    open_blinded_study(mode)
    driver.drag_mouse(make_circle(280, 200, 60))
    driver.press_keys("A", "T", "Ctrl+P", "Ctrl+R", "Ctrl+E")
    assert (
        driver.live_analysis.geometry is driver.live_analysis.result is None
        and count_overlay_segments(driver) == 0
    )
    assert driver.canvas.tool is driver.window.image_area.tools["outline"]
    assert [widget for widget in QApplication.topLevelWidgets() if widget.isVisible()] == [
        driver.window
    ]
    text = get_visible_text(driver)
    assert not [word for word in (".png", "Malignancy", "malignant", "Overlap") if word in text]


def test_practice_commit_locks_reading_and_shows_feedback(driver, open_blinded_study):
    open_blinded_study("practice")
    driver.drag_mouse(make_circle(280, 200, 60))
    outline = driver.document.outline
    driver.press_keys("Ctrl+Return")
    assert (
        "Overlap" in get_visible_text(driver)
        and not driver.side_panel.feedback.deviation_curve.is_empty
    )
    driver.wait_for_result()
    assert all(curve.is_empty for curve in driver.window.image_area.overlays.curves.values())
    driver.drag_mouse([(340, 200), (360, 200), (380, 200)])
    driver.press_keys("Ctrl+Z", "Del", "S", "Y")
    saved_reading = driver.load_saved_reading()
    assert (
        saved_reading.committed
        and saved_reading.seconds > 0
        and saved_reading.lesions[0].outline == outline
    )
    driver.press_key_and_wait("PgDown")
    assert count_overlay_segments(driver) == 0 and "Overlap" not in get_visible_text(driver)


def test_commit_after_release_is_flagged_as_unblinded(driver, open_blinded_study):
    study = open_blinded_study("exercise")
    driver.click_widget(driver.side_panel.blinded_controls.buttons["no lesion"])
    driver.press_key_and_wait("Ctrl+Return")
    release_answers(study)
    driver.press_key_and_wait("PgDown")
    assert "not blinded" in driver.side_panel.blinded_controls.state.text()
    driver.click_widget(driver.side_panel.blinded_controls.buttons["no lesion"])
    driver.press_key_and_wait("Ctrl+Return")
    commits = sorted((r.committed, r.unblinded) for r in study.load_readings() if r.committed)
    assert [unblinded for _, unblinded in commits] == [False, True]


def test_exercise_shows_answers_only_after_release(driver, open_blinded_study):
    study = open_blinded_study("exercise")
    driver.press_keys("Ctrl+Return")
    assert not driver.load_saved_reading().committed, "an unread case cannot be committed"
    driver.click_widget(driver.side_panel.blinded_controls.buttons["no lesion"])
    driver.press_key_and_wait("Ctrl+Return")
    driver.press_key_and_wait("PgUp")
    assert driver.load_saved_reading().answer == "no lesion" and count_overlay_segments(driver) == 0
    study.update_settings(lambda settings: replace(settings, released_round=1))
    driver.press_key_and_wait("PgDown")
    assert count_overlay_segments(driver) == 0
    driver.press_key_and_wait("PgUp")
    assert "You missed 1 lesion" in get_visible_text(driver)


def test_finished_study_reopens_on_its_released_answers(driver, open_blinded_study, launch_window):
    study = open_blinded_study("exercise")
    for _ in study.cases:
        driver.press_keys("8")
        driver.press_key_and_wait("Ctrl+Return")
    driver.close()
    release_answers(study)
    reopened = launch_window().open_path(study.directory)
    QApplication.activeModalWidget().accept()
    reopened.wait_until_idle()
    assert QApplication.activeModalWidget() is None
    assert "You missed 1 lesion" in get_visible_text(reopened)


def test_new_round_opens_first_case_of_new_order(driver, open_blinded_study):
    study = open_blinded_study("research")
    study.update_settings(lambda settings: replace(settings, round=2))
    driver.press_key_and_wait("PgDown")
    navigator = driver.session.navigator
    assert navigator.entry is navigator.source.entries[0] and navigator.entry.name.startswith("B")
    assert driver.document.reading.round == 2


def test_commit_is_rejected_with_unfinished_outline(driver, open_blinded_study):
    open_blinded_study("research")
    driver.drag_mouse(make_circle(280, 200, 60))
    driver.drag_mouse(make_circle(100, 320, 40, revolutions=0.7))
    driver.press_keys("Ctrl+Return")
    assert (
        not driver.load_saved_reading().committed
        and "unfinished" in driver.window.status_line.message_label.text()
    )


def test_closing_study_locks_open_case(driver, open_blinded_study):
    open_blinded_study("research").update_settings(lambda settings: replace(settings, closed=True))
    driver.session.study_monitor.check_study()
    driver.wait_until(lambda: not driver.document.permissions.edit)
    driver.wait_until_idle()
    driver.drag_mouse(make_circle(280, 200, 60))
    assert driver.load_saved_reading().lesions == ()


def test_views_of_one_blinded_case_hang_join_and_commit_together(driver, open_blinded_study):
    study = open_blinded_study("practice", grouped_names=("1.png", "2.png"))
    grouped = next(entry for entry in driver.session.worklist.entries if entry.case.group)
    driver.click_entry(grouped)
    viewports = driver.image_area.viewports[:2]
    codes = [viewport.corner_text.identity_lines for viewport in viewports]
    assert [code[-1] for (code,) in codes] == ["a", "b"]
    driver.drag_mouse(make_circle(280, 200, 60))
    driver.press_key_and_wait("Ctrl+Return")
    assert not driver.document.reading.committed and "every view" in get_visible_text(driver)
    driver.press_keys("`")
    driver.drag_mouse(make_circle(280, 200, 50))
    driver.press_keys("L", "3")
    assert driver.session.lesion_analysis.assessment is None and not count_overlay_segments(driver)
    driver.click_widget(driver.window.toolbar.primary_button)
    assert driver.document.permissions.reference and driver.load_saved_reading()
    readings = Study(study.directory).load_readings()
    assert [
        (item.status, item.lesions[0].findings.category) for item in readings if item.lesions
    ] == [("committed", "3")] * 2
    driver.press_keys("`", "Ctrl+Z")
    assert driver.document.permissions.reference and driver.document.lesion


def test_suggestions_and_tabs_appear_only_after_a_practice_commit(driver, open_blinded_study):
    open_blinded_study("practice")
    driver.drag_mouse(make_circle(280, 200, 60))
    driver.press_keys("Y")
    assert not driver.session.findings.suggestions and not driver.document.lesion.findings.shape
    driver.press_keys("Ctrl+Return")
    driver.wait_until(lambda: driver.session.findings.suggestions)
    tabs = driver.side_panel.tabs
    driver.wait_until(lambda: tabs.width() >= sum(tabs.tabRect(i).width() for i in range(3)), 5)
    assert all(tabs.isTabVisible(index) and tabs.tabRect(index).left() >= 0 for index in range(3))


def rate_lesion(driver, **ratings):
    lesion = driver.document.lesion
    findings = replace(lesion.findings, **ratings)
    driver.document.edit_lesion("Rate", replace(lesion, findings=findings))


def test_sequential_aid_locks_first_decision_before_showing_model(driver, open_blinded_study):
    study = open_blinded_study("research", aid="sequential")
    driver.drag_mouse(make_circle(280, 200, 60))
    driver.press_keys("Ctrl+Return")
    assert driver.document.permissions.edit, "a case without a rating cannot be locked"
    rate_lesion(driver, category="3")
    assert driver.live_analysis.geometry is None
    case, form = driver.document.opened_case.case, driver.side_panel.second_decision
    driver.press_keys("Ctrl+Return")
    driver.wait_for_result()
    assert form.isVisible() and not form.probability.isVisible()
    assert not driver.document.permissions.reference
    driver.press_keys("Ctrl+Z", "Del")
    # The lock survives leaving the case.
    driver.press_key_and_wait("PgDown")
    assert driver.live_analysis.geometry is None and not form.isVisible()
    driver.press_key_and_wait("PgUp")
    driver.wait_for_result()
    probability = driver.live_analysis.result.malignancy.probability
    driver.click_widget(form.category_buttons["4B"])
    driver.click_widget(form.commit_button)
    driver.wait_until_idle()
    assert driver.document.opened_case.case.id != case.id
    driver.load_saved_reading()
    (reading,) = [reading for reading in study.load_readings() if reading.committed]
    assert (reading.lesions[0].findings.category, reading.second_decision.category) == ("3", "4B")
    assert reading.second_decision.suggestions.probability == probability


def test_aided_round_shows_model_but_not_reference(driver, open_blinded_study):
    study = open_blinded_study("research", aid="second round", round=2)
    driver.drag_mouse(make_circle(280, 200, 60))
    driver.wait_for_result()
    assert not driver.document.permissions.reference
    rate_lesion(driver, category="5")
    driver.press_key_and_wait("Ctrl+Return")
    driver.load_saved_reading()
    assert [reading.aided for reading in study.load_readings() if reading.committed] == [True]


def test_crossover_shows_model_on_exactly_the_cases_that_the_export_marks(
    driver, open_blinded_study, tmp_path
):
    study, was_shown = open_blinded_study("research", aid="crossover"), {}
    for entry in driver.session.worklist.entries:
        driver.click_entry(entry)
        driver.drag_mouse(make_circle(280, 200, 60))
        was_shown[entry.name] = "yes" if driver.card.isVisible() else "no"
        rate_lesion(driver, category="3")
        driver.press_key_and_wait("Ctrl+Return")
    driver.load_saved_reading()
    set_closed(study, True)
    export_dataset(study.directory, tmp_path / "export")
    with (tmp_path / "export" / "lesions.csv").open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["round"]]
    assert {row["case_code"]: row["model_shown"] for row in rows} == was_shown
