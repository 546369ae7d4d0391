"""Two planes, a prior and one record, through real mouse events on synthetic DICOM files."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QApplication

from lobula.datasets.examples import generate_synthetic_lesion
from lobula.lesions.dimensions import compare_with_prior, measure_lesion
from tests.app.window_driver import RIGHT, make_circle
from tests.io.factories import make_dicom, save_dicom

# File name: patient, date, view and mm per pixel.
SCANS = {
    "radial": ("P1", "20260710", "RAD", 0.1),
    "antiradial": ("P1", "20260710", "ARAD", 0.2),
    "prior": ("P1", "20260110", "RAD", 0.1),
    "other": ("P2", "20260711", "RAD", 0.1),
}


@pytest.fixture(scope="module")
def examination_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("examination")
    for number, (name, (patient, date, view, spacing)) in enumerate(SCANS.items()):
        dataset = make_dicom(
            generate_synthetic_lesion("oval", seed=number).pixels[:400, 130:430].copy(),
            Modality="US",
            BodyPartExamined="BREAST",
            PatientID=patient,
            PatientName=f"Synthetic^{patient}",
            PatientAge="058Y",
            StudyDate=date,
            StudyInstanceUID=f"1.2.3.{date}",
            InstanceNumber=number,
            ImageLaterality="L",
            ImageComments=f"LT BREAST 2:00 {view}",
            PixelSpacing=[spacing, spacing],
        )
        save_dicom(directory / name, dataset)
    return directory


@pytest.fixture
def pair_driver(driver, examination_directory):
    return driver.open_path(examination_directory)


def get_hung_names(driver):
    return [entry and entry.name for entry in driver.session.hanging.entries]


def find_entry(driver, name):
    return next(entry for entry in driver.session.worklist.all_entries if entry.name == name)


def trace_circle(driver, viewport_index, radius, centre=(150, 200)):
    driver.target_viewport = viewport_index
    driver.drag_mouse(make_circle(*centre, radius))
    driver.target_viewport = None


def get_view_count(driver):
    return len(driver.session.lesions.selected.views)


def grab_pixels(viewport):
    image = viewport.viewport().grab().toImage()
    return np.array(image.constBits()).reshape(image.height(), -1, 4)[..., 0].astype(int)


def test_second_view_joins_with_one_click_and_shares_one_record(
    pair_driver, launch_window, examination_directory
):
    driver, lesions = pair_driver, pair_driver.session.lesions
    assert get_hung_names(driver) == ["radial", "antiradial"]
    trace_circle(driver, 0, 70)
    driver.press_keys("3")
    assert not driver.image_area.join_button.isVisible()
    trace_circle(driver, 1, 25)
    assert [lesions.get_number(lesion) for lesion in lesions.lesions] == [1, 2]
    driver.click_widget(driver.image_area.join_button)
    (lesion,) = lesions.lesions
    dimensions = measure_lesion(lesion)
    assert (dimensions.length_mm, dimensions.width_mm) == pytest.approx((14, 10), abs=0.4)
    assert driver.document.lesion.findings.category == "3"
    driver.press_keys("5")
    assert [view.findings.category for view in lesions.selected.views] == ["5", "5"]
    driver.wait_until(lambda: driver.session.lesion_analysis.assessment)
    assessment = driver.session.lesion_analysis.assessment
    # The second circle encloses no mass, so the model declines that view and the card says so.
    assert [bool(result.declined) for result in assessment.results.values()] == [False, True]
    assert assessment.malignancy.view_count == 1
    assert "Left out: 1 view. The model finds no mass" in driver.card.note.text()

    driver.press_keys("Ctrl+Z")
    assert [view.findings.category for view in lesions.selected.views] == ["3", "3"]
    driver.press_keys("Ctrl+Z")
    assert [item.findings.category for item in lesions.lesions] == ["3", None]
    driver.press_keys("Ctrl+Shift+Z", "J")
    assert driver.session.navigator.entry.name == "radial"
    driver.close()
    driver = launch_window().open_path(examination_directory)
    assert get_view_count(driver) == 2
    driver.press_keys("Ctrl+Shift+L")
    assert len(driver.session.lesions.lesions) == 2


def test_undo_in_one_viewport_keeps_findings_recorded_in_the_other(pair_driver):
    driver = pair_driver
    trace_circle(driver, 0, 70)
    driver.drag_mouse([(150, 200), (160, 200), (190, 200)])
    trace_circle(driver, 1, 25)
    driver.press_keys("L", "5", "`", "Ctrl+Z")
    assert driver.document.outline.points.mean(axis=0) == pytest.approx((150, 200), abs=3)
    assert (get_view_count(driver), driver.load_saved_reading().lesions[0].findings.category) == (
        2,
        "5",
    )


def test_prior_is_hung_marked_and_compared_but_never_joined(pair_driver):
    driver = pair_driver
    trace_circle(driver, 0, 60)
    driver.press_key_and_wait("Shift+J")
    assert get_hung_names(driver) == ["radial", "prior"] and driver.canvas.corner_text.is_prior
    trace_circle(driver, 1, 40)
    driver.press_keys("L")
    assert get_view_count(driver) == 1
    driver.click_widget(driver.image_area.join_button)
    driver.press_keys("`")
    change = compare_with_prior(driver.session.lesions.selected)
    assert (change.interval_days, change.length_change_percent) == (181, pytest.approx(50, abs=3))
    driver.press_keys("Shift+L")
    assert driver.session.lesions.selected.prior is None


def test_click_that_activates_a_viewport_places_no_point(pair_driver):
    pair_driver.target_viewport = 1
    pair_driver.click_point((100, 100))
    assert pair_driver.image_area.canvas is pair_driver.canvas and not pair_driver.canvas.is_busy
    pair_driver.click_point((100, 100))
    assert pair_driver.canvas.is_busy


def test_dragging_rearranges_images_and_never_mixes_patients(pair_driver):
    driver = pair_driver
    driver.press_key_and_wait("Alt+4")
    assert get_hung_names(driver) == ["radial", "antiradial", "prior", None]
    assert len({viewport.height() // 3 for viewport in driver.image_area.viewports}) <= 2
    driver.drag_to_viewport(driver.canvas.mapTo(driver.window, QPoint(30, 15)), 3)
    assert get_hung_names(driver) == [None, "antiradial", "prior", "radial"]
    driver.press_key_and_wait("Alt+2")
    driver.drag_to_viewport(driver.get_entry_position(find_entry(driver, "prior")), 1)
    assert get_hung_names(driver) == ["radial", "prior"]
    driver.drag_to_viewport(driver.get_entry_position(find_entry(driver, "other")), 1)
    assert get_hung_names(driver) == ["other", None]


def test_done_marks_both_views_and_opens_the_next_unfinished_image(pair_driver):
    driver, worklist = pair_driver, pair_driver.session.worklist
    driver.click_widget(driver.window.toolbar.primary_button)
    driver.wait_until_idle()
    assert [worklist.get_status(entry) for entry in worklist.entries] == ["done"] * 2 + [
        "unread"
    ] * 2
    assert driver.session.navigator.entry.name == "prior"


def test_linked_zoom_keeps_equal_millimetres(pair_driver):
    first, second = pair_driver.image_area.viewports[:2]
    pair_driver.scroll_wheel((150, 200), 2)
    assert first.view.magnification > 1.5 * second.view.magnification
    pair_driver.press_keys("Shift+Z")
    pair_driver.target_viewport = 1
    pair_driver.scroll_wheel((150, 200), 1)
    assert first.view.magnification / 0.1 == pytest.approx(second.view.magnification / 0.2)


def test_display_settings_change_no_coordinates_and_are_remembered(pair_driver):
    driver = pair_driver
    driver.press_keys("Shift+Home")
    assert driver.canvas.view.magnification == 1
    region = np.s_[250:350, 150:-150]
    original = grab_pixels(driver.canvas)[region]
    driver.press_keys("Shift+I", "Shift+F")
    assert np.abs(grab_pixels(driver.canvas)[region] - (255 - original[:, ::-1])).mean() < 2
    trace_circle(driver, 0, 40, centre=(80, 200))
    assert driver.map_to_window((80, 200)).x() > driver.map_to_window((150, 200)).x()
    assert driver.document.outline.points.mean(axis=0) == pytest.approx((80, 200), abs=2)
    driver.drag_mouse([(150, 100), (170, 130)], RIGHT)
    window_level = driver.canvas.window_level
    driver.click_entry(find_entry(driver, "other"))
    assert not driver.canvas.is_inverted and driver.canvas.window_level != window_level
    driver.click_entry(find_entry(driver, "radial"))
    canvas = driver.canvas
    assert canvas.is_inverted and canvas.view.is_flipped
    assert (canvas.view.magnification, canvas.window_level) == (1, window_level)


def test_loupe_magnifies_three_times_about_the_pointer(pair_driver):
    driver = pair_driver
    driver.press_keys("Shift+Home")
    driver.click_widget(driver.window.toolbar.buttons["loupe"])
    driver.move_mouse((150, 200))
    x, y = driver.canvas.view.to_screen(np.array([150, 200])).astype(int)
    magnified = grab_pixels(driver.canvas)[y - 29 : y + 31 : 3, x - 29 : x + 31 : 3]
    expected = driver.document.image.display[190:210, 140:160]
    assert np.corrcoef(magnified.ravel(), expected.ravel())[0, 1] > 0.9


def test_corner_text_obeys_hidden_names_and_is_not_copied(pair_driver):
    driver = pair_driver
    text = driver.canvas.corner_text
    assert text.identity_lines == ("Synthetic, P1 · P1 · 58 y", "2026-07-10")
    assert (text.side, text.view) == ("LEFT", "Radial")
    driver.press_keys("Ctrl+C")
    copied_with_names = QGuiApplication.clipboard().image()
    driver.press_keys("N", "Ctrl+C")
    assert QGuiApplication.clipboard().image() == copied_with_names
    for viewport in driver.image_area.viewports[:2]:
        assert viewport.corner_text.identity_lines == ("Patient 1 · 58 y",)
    assert not any(word in driver.get_list_text() for word in ("P1", "P2", "2026"))


def test_calipers_are_saved_labelled_edited_and_deleted(pair_driver):
    driver = pair_driver

    def get_saved_calipers():
        calipers = driver.load_saved_reading().calipers
        return {
            item.label: round(np.hypot(*np.subtract(item.end, item.start)) / 10)
            for item in calipers
        }

    trace_circle(driver, 0, 50)
    driver.press_keys("M")
    driver.drag_mouse([(20, 300), (50, 300), (120, 300)])
    driver.drag_mouse([(20, 340), (30, 350), (50, 380)])
    driver.press_keys("Shift+M")
    assert get_saved_calipers() == {"A": 10, "B": 5, "Depth from skin": 15}
    driver.drag_mouse([(120, 300), (150, 300), (220, 300)])
    driver.double_click_point((100, 300))
    dialog = QApplication.activeModalWidget()
    dialog.setTextValue("<b>To nipple")
    dialog.accept()
    driver.activate_window()
    driver.click_point((35, 360))
    driver.press_keys("Del", "Del")
    assert get_saved_calipers() == {"<b>To nipple": 20, "Depth from skin": 15}
    assert driver.document.lesion is not None
    driver.press_keys("Ctrl+Z")
    assert list(get_saved_calipers()) == ["<b>To nipple", "B", "Depth from skin"]


def test_one_key_clears_and_restores_the_overlays(outlined_driver):
    curves = outlined_driver.image_area.overlays.curves

    def get_drawn_names():
        return {name for name, curve in curves.items() if not curve.is_empty}

    names = get_drawn_names()
    assert names >= {"hull", "ellipse", "partition", "squares"}
    outlined_driver.press_keys("V")
    assert not get_drawn_names()
    outlined_driver.press_keys("V")
    assert get_drawn_names() == names
