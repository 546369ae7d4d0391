import json
import shutil

import numpy as np
import PIL.Image
import pytest
from PySide6.QtCore import QPoint

from lobula.geometry.raster import rasterize
from lobula.lesions.dimensions import compare_with_prior
from lobula_app.commands.opening import open_initial_source
from tests.app.window_driver import make_circle, write_synthetic_image


def write_geojson(path, points):
    ring = [*map(list, points), list(points[0])]
    path.write_text(json.dumps({"type": "Polygon", "coordinates": [ring]}))
    return path


def write_mask(path, mask):
    PIL.Image.fromarray(mask.astype(np.uint8) * 255).save(path)
    return path


def test_first_launch_opens_and_scores_labelled_synthetic_examples(driver):
    result = driver.open_path().wait_for_result()
    # The card displays no probability until both views are combined.
    driver.wait_until(lambda: driver.card.result.malignancy)
    assert result.malignancy.is_illustration and "synthetic" in driver.card.note.text()
    assert driver.card.result.malignancy.view_count == 2
    driver.wait_until(lambda: driver.live_analysis.explanation)
    assert "across redrawn" in driver.card.range.text()
    assert driver.live_analysis.explanation.reasons[0].label == driver.card.reasons.bars[0].text()
    lesion = driver.session.lesions.selected
    assert [view.case.view for view in lesion.views] == ["radial", "antiradial"]
    assert [entry.view for entry in driver.session.hanging.entries] == ["radial", "antiradial"]
    assert compare_with_prior(lesion).interval_days == 182


def test_png_is_measured_immediately_and_scored_after_modality_selection(
    launch_window, synthetic_scans
):
    driver = launch_window().open_path(synthetic_scans[0])
    driver.drag_mouse(make_circle(280, 200, 60))
    driver.wait_for_geometry()
    assert (
        driver.side_panel.modality_selector.question.isVisible()
        and driver.live_analysis.result is None
    )
    driver.click_widget(driver.side_panel.modality_selector.buttons["ultrasound"])
    assert driver.wait_for_result().malignancy is not None
    assert driver.load_saved_reading().modality == "ultrasound"
    driver.press_key_and_wait("PgDown")
    driver.close()

    relaunched_driver = launch_window().open_path()
    assert relaunched_driver.session.navigator.entry.name == "2.png"
    assert relaunched_driver.side_panel.modality_selector.text() == "Ultrasound"
    assert not relaunched_driver.side_panel.modality_selector.question.isVisible()


def test_ultrasound_declared_as_mammogram_has_shape_but_no_probability(outlined_driver):
    outlined_driver.click_widget(outlined_driver.side_panel.modality_selector)
    outlined_driver.click_widget(
        outlined_driver.side_panel.modality_selector.buttons["mammography"]
    )
    assert outlined_driver.wait_for_result().shape is not None
    assert outlined_driver.card.probability.text() == "–"
    assert "does not look like a mammogram" in outlined_driver.card.message.text()


def test_declared_modality_does_not_apply_to_other_directory(ultrasound_driver, tmp_path):
    write_synthetic_image(tmp_path / "other.png", seed=5)
    ultrasound_driver.drop_files(tmp_path / "other.png")
    assert ultrasound_driver.side_panel.modality_selector.question.isVisible()


def test_outline_file_is_imported_from_argument_or_drop(driver, synthetic_scans, tmp_path):
    directory, outlines = synthetic_scans
    mask = rasterize(outlines["1.png"], (440, 560))
    driver.open_path(directory / "1.png", write_mask(tmp_path / "a.png", mask))
    assert driver.document.outline.area == pytest.approx(mask.sum(), abs=0.1)
    driver.drop_files(write_geojson(tmp_path / "b.geojson", make_circle(90, 300, 30)[:-1]))
    driver.drop_files(tmp_path / "a.png")
    assert [lesion.origin for lesion in driver.load_saved_reading().lesions] == ["imported"] * 2


def test_dropped_colour_jpeg_mask_with_a_small_component_becomes_one_lesion(
    driver, synthetic_scans, tmp_path
):
    directory, outlines = synthetic_scans
    mask = rasterize(outlines["1.png"], (440, 560))
    pixels = (mask[..., None] * [0, 255, 0]).astype(np.uint8)
    pixels[20:24, 20:24, 1] = 255
    PIL.Image.fromarray(pixels).save(tmp_path / "a.jpg", quality=60)
    driver.open_path(directory / "1.png")
    driver.drop_files(tmp_path / "a.jpg")
    (lesion,) = driver.load_saved_reading().lesions
    assert lesion.outline.area == pytest.approx(mask.sum(), rel=0.01)


def test_self_intersecting_outline_is_not_scored_and_repair_is_undoable(
    ultrasound_driver, tmp_path
):
    ultrasound_driver.drop_files(
        write_geojson(tmp_path / "eight.json", [(200, 150), (340, 230), (340, 150), (200, 270)])
    )
    ultrasound_driver.wait_for_geometry()
    assert "crosses itself" in ultrasound_driver.card.message.text()
    assert (
        ultrasound_driver.card.probability.text()
        == ultrasound_driver.side_panel.heading.size_label.text()
        == "–"
    )
    ultrasound_driver.click_widget(ultrasound_driver.card.repair_button)
    assert ultrasound_driver.live_analysis.geometry is not None
    ultrasound_driver.press_keys("Ctrl+Z")
    assert ultrasound_driver.live_analysis.geometry is None


BAD_FILES = {
    "text.png": (lambda path, valid_path: path.write_text("no picture"), "not a DICOM"),
    "cut.png": (
        lambda path, valid_path: path.write_bytes(valid_path.read_bytes()[:9000]),
        "cut.png",
    ),
    "empty mask.png": (lambda path, valid_path: write_mask(path, np.zeros((440, 560))), "empty"),
    "small mask.png": (lambda path, valid_path: write_mask(path, np.tri(99)), "99 × 99"),
    "far.geojson": (
        lambda path, valid_path: write_geojson(path, make_circle(9000, 90, 50)[:-1]),
        "outside",
    ),
    "absent.png": (lambda path, valid_path: None, "absent.png"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_invalid_file_is_reported_and_open_case_is_unchanged(
    outlined_driver, synthetic_scans, tmp_path, name
):
    write_file, expected_message = BAD_FILES[name]
    write_file(tmp_path / name, synthetic_scans[0] / "1.png")
    opened_case, outlines = outlined_driver.document.opened_case, outlined_driver.document.outlines
    outlined_driver.drop_files(tmp_path / name)
    assert (
        name in outlined_driver.session.notifications.text
        and expected_message in outlined_driver.session.notifications.text
    )
    assert (
        outlined_driver.document.opened_case is opened_case
        and outlined_driver.document.outlines == outlines
    )


def test_navigation_skips_corrupt_image(driver, synthetic_scans, tmp_path):
    directory = shutil.copytree(synthetic_scans[0], tmp_path / "scans")
    (directory / "2.png").write_bytes((directory / "2.png").read_bytes()[:9000])
    driver.open_path(directory).press_key_and_wait("PgDown")
    assert "2.png" in driver.session.notifications.text
    assert (
        driver.session.worklist.current_entry.name == driver.session.navigator.entry.name == "1.png"
    )
    driver.press_key_and_wait("PgDown")
    assert driver.session.navigator.entry.name == "3.png" and not driver.session.notifications.text


def test_outlines_match_image_content_after_file_rename(driver, synthetic_scans, tmp_path):
    directory = shutil.copytree(synthetic_scans[0], tmp_path / "scäns 乳")
    driver.open_path(directory).drag_mouse(make_circle(280, 200, 60))
    driver.load_saved_reading()
    (directory / "1.png").rename(directory / "9.png")
    (directory / "3.png").rename(directory / "1.png")
    driver.drop_files(directory)
    assert driver.document.lesions == ()
    driver.press_key_and_wait("PgDown")
    driver.press_key_and_wait("PgDown")
    assert len(driver.document.lesions) == 1


def test_calibration_line_sets_size_in_millimetres(outlined_driver):
    assert outlined_driver.side_panel.heading.size_label.text().endswith("px")
    outlined_driver.press_keys("M")
    outlined_driver.drag_mouse([(60, 400), (200, 400), (460, 400)])
    outlined_driver.set_scale(40)
    assert outlined_driver.load_saved_reading().mm_per_pixel == pytest.approx((0.1, 0.1), rel=0.005)
    assert outlined_driver.side_panel.heading.size_label.text()[:4] in ("12.0", "12.1")
    outlined_driver.press_keys("Ctrl+Z")
    assert outlined_driver.side_panel.heading.size_label.text().endswith("px")


def test_outline_is_displayed_only_on_its_frame(driver, synthetic_scans, tmp_path):
    first_frame, *other_frames = (
        PIL.Image.open(synthetic_scans[0] / name) for name in synthetic_scans[1]
    )
    first_frame.save(tmp_path / "loop.tif", save_all=True, append_images=other_frames)
    driver.open_path(tmp_path / "loop.tif", modality="ultrasound").press_keys("Right")
    driver.wait_until(lambda: driver.document.image.frame == 1)
    driver.drag_mouse(make_circle(280, 200, 60))
    driver.press_keys("C")
    driver.wait_until(lambda: driver.document.image.frame != 1)
    driver.press_keys("C")
    assert (
        driver.document.lesions == () and driver.window.image_area.overlays.outline_curve.is_empty
    )
    slider = driver.image_area.cine_bar.slider
    assert slider.marked_frames == {1}
    driver.click_widget(slider, QPoint(round(slider.get_frame_position(1)) + 2, 3))
    driver.wait_until(lambda: driver.document.lesions)
    driver.press_keys("Left")
    driver.wait_until(lambda: not driver.document.lesions)
    driver.press_keys("Q")
    driver.wait_until(lambda: driver.document.lesions)
    assert driver.document.image.frame == driver.load_saved_reading().lesions[0].frame == 1
    driver.press_keys("Right")
    driver.wait_until(lambda: driver.document.image.frame == 2)
    driver.press_keys("Ctrl+Z")
    driver.wait_until(lambda: driver.document.image.frame == 1)
    assert driver.load_saved_reading().lesions == ()


@pytest.mark.parametrize(
    ("name", "endpoints", "expected_mm"),
    [
        ("palette_2regions.dcm", [(460, 291), (499, 302)], 10.6),
        ("mono2_jpeg_lossless.dcm", [(629, 319), (689, 435)], 33.3),
    ],
)
def test_caliper_matches_scanner_measurement(driver, data, name, endpoints, expected_mm):
    driver.open_path(next((data / "formats").rglob(name))).scroll_wheel(
        np.mean(endpoints, axis=0), 5
    )
    driver.press_keys("M")
    driver.drag_mouse(endpoints)
    assert float(driver.window.lesion_list.rows[0].detail.split(" mm")[0]) == pytest.approx(
        expected_mm, abs=0.15
    )


def test_file_opened_during_first_launch_supersedes_examples(driver, synthetic_scans):
    open_initial_source(driver.window.context)
    driver.drop_files(synthetic_scans[0] / "2.png")
    assert driver.session.navigator.entry.name == "2.png"


def test_case_commands_are_ignored_while_next_case_loads(outlined_driver):
    outlined_driver.session.request_command("next")
    for name in ("delete", "done", "pathology: malignant"):
        outlined_driver.session.request_command(name)
    outlined_driver.wait_until_idle()
    outlined_driver.press_key_and_wait("PgUp")
    assert (
        outlined_driver.load_saved_reading().status == "started"
        and len(outlined_driver.document.lesions) == 1
    )
    assert outlined_driver.document.opened_case.reference.malignant is None


def test_modality_change_clears_saved_probabilities(outlined_driver):
    outlined_driver.wait_for_result()
    outlined_driver.drag_mouse(make_circle(100, 320, 40))
    outlined_driver.wait_for_result()
    outlined_driver.press_keys("S", "I")
    outlined_driver.click_widget(
        outlined_driver.side_panel.modality_selector.buttons["mammography"]
    )
    outlined_driver.press_keys("Ctrl+Z")
    outlined_driver.wait_for_result()
    saved_suggestions = [
        lesion.suggestions for lesion in outlined_driver.load_saved_reading().lesions
    ]
    assert len(saved_suggestions) == 2 and not any(
        suggestions and suggestions.probability for suggestions in saved_suggestions
    )


def test_declared_modality_propagates_to_earlier_readings(driver, synthetic_scans):
    driver.open_path(synthetic_scans[0]).drag_mouse(make_circle(280, 200, 60))
    driver.press_key_and_wait("PgDown")
    driver.click_widget(driver.side_panel.modality_selector.buttons["ultrasound"])
    driver.load_saved_reading()
    (reading,) = driver.document.opened_case.study.load_readings()
    assert reading.modality == "ultrasound"


def test_outline_argument_is_rejected_with_directory(driver, synthetic_scans, tmp_path):
    driver.open_path(
        synthetic_scans[0], write_geojson(tmp_path / "one.geojson", make_circle(90, 300, 30)[:-1])
    )
    assert "one image" in driver.session.notifications.text and driver.document.opened_case is None
