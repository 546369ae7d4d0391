import math

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from lobula.geometry.editing import compute_iou
from lobula.geometry.rings import project_onto_ring
from tests.app.window_driver import MIDDLE, RIGHT, make_circle

CIRCLE_AREA = math.pi * 60**2


def compute_border_distance(driver, point):
    return project_onto_ring(driver.document.outline.points, np.array(point, float))[0]


def test_traced_outline_matches_path_and_is_scored(ultrasound_driver, synthetic_scans):
    expected_outline = synthetic_scans[1]["1.png"]
    ultrasound_driver.drag_mouse(expected_outline.points[::2])
    assert compute_iou(ultrasound_driver.document.outline, expected_outline) > 0.97
    result = ultrasound_driver.wait_for_result()
    assert ultrasound_driver.card.probability.text() == result.malignancy.percent_text
    assert ultrasound_driver.side_panel.findings.descriptor_rows["Shape"].chips["irregular"].badge
    assert ultrasound_driver.load_saved_reading() == ultrasound_driver.document.reading


def test_stroke_past_start_point_closes_outline(ultrasound_driver):
    ultrasound_driver.drag_mouse(
        make_circle(280, 200, np.linspace(57, 63, 60), revolutions=1.25, point_count=60)
    )
    assert ultrasound_driver.document.outline.area == pytest.approx(CIRCLE_AREA, rel=0.06)
    assert ultrasound_driver.wait_for_result().shape.label == "round"


@pytest.mark.parametrize("closing_method", ["enter", "first point", "double click"])
def test_clicked_points_form_spline_outline(ultrasound_driver, closing_method):
    *points, last = make_circle(280, 200, 60, point_count=9)[:-1]
    for point in points:
        ultrasound_driver.click_point(point)
    assert ultrasound_driver.document.outline is None
    if closing_method == "double click":
        ultrasound_driver.double_click_point(last)
    else:
        ultrasound_driver.click_point(last)
        ultrasound_driver.press_keys(
            "Return"
        ) if closing_method == "enter" else ultrasound_driver.click_point(points[0])
    # The octagon through these points has 90% of the circle's area.
    assert ultrasound_driver.document.outline.area == pytest.approx(CIRCLE_AREA, rel=0.03)


def test_unclosed_points_are_saved_on_case_change(ultrasound_driver):
    for point in make_circle(280, 200, 60, point_count=7)[:-1]:
        ultrasound_driver.click_point(point)
    ultrasound_driver.press_key_and_wait("PgDown")
    ultrasound_driver.press_key_and_wait("PgUp")
    assert ultrasound_driver.document.outline.area == pytest.approx(CIRCLE_AREA, rel=0.06)


def test_border_drag_updates_overlays_and_dims_stale_result(outlined_driver):
    outlined_driver.wait_for_result()
    curves = outlined_driver.window.image_area.overlays.curves
    before = {name: curve.segments for name, curve in curves.items()}
    outlined_driver.press_mouse((340, 200))
    outlined_driver.move_mouse((400, 200))
    assert not outlined_driver.card.probability.isEnabled()
    outlined_driver.wait_until(lambda: curves["hull"].segments is not before["hull"])
    for name in ("hull", "ellipse", "skeleton", "partition"):
        assert not np.array_equal(curves[name].segments, before[name])
    assert curves["hull"].segments[..., 0].max() >= 399
    assert compute_border_distance(outlined_driver, (340, 200)) < 1, (
        "nothing is committed before the release"
    )
    outlined_driver.release_mouse((400, 200))
    assert (
        compute_border_distance(outlined_driver, (400, 200)) < 1.5
        and compute_border_distance(outlined_driver, (220, 200)) < 1
    )
    assert outlined_driver.wait_for_result().geometry.outline == outlined_driver.document.outline
    assert outlined_driver.card.probability.isEnabled()


def test_unclosed_outline_has_geometry_but_no_probability(outlined_driver):
    outlined_driver.wait_for_result()
    path = make_circle(120, 300, 50, revolutions=0.8)
    outlined_driver.press_mouse(path[0])
    for point in path:
        outlined_driver.move_mouse(point)
    assert outlined_driver.live_analysis.geometry is not None
    assert outlined_driver.card.probability.text() == "–"
    outlined_driver.press_keys("Esc")
    outlined_driver.release_mouse(path[-1])
    assert len(outlined_driver.document.lesions) == 1


GESTURES = {
    "pull": ("O", [(340, 200), (350, 200), (370, 200)], (370, 200)),
    "move": ("O", [(280, 200), (290, 200), (310, 200)], (370, 200)),
    "redraw": ("R", [(322, 158), (350, 170), (370, 200), (350, 230), (322, 242)], (370, 200)),
    "point": ("P", [(340, 200), (350, 200), (370, 200)], (370, 200)),
}


@pytest.mark.parametrize("gesture", GESTURES)
def test_gesture_is_single_undo_step_and_undo_is_saved(outlined_driver, gesture):
    key, path, expected_point = GESTURES[gesture]
    before = outlined_driver.document.outline
    outlined_driver.press_keys(key)
    outlined_driver.drag_mouse(path)
    after = outlined_driver.document.outline
    assert compute_border_distance(outlined_driver, expected_point) < 2
    outlined_driver.press_keys("Ctrl+Z")
    assert outlined_driver.load_saved_reading().lesions[0].outline == before
    outlined_driver.press_keys("Ctrl+Shift+Z")
    assert outlined_driver.load_saved_reading().lesions[0].outline == after


def test_brush_grows_and_shrinks_outline(outlined_driver):
    outlined_driver.press_keys("B")
    outlined_driver.drag_mouse([(300, 200), (320, 200), (345, 200)])
    grown_area = outlined_driver.document.outline.area
    outlined_driver.drag_mouse([(180, 200), (200, 200), (230, 200)])
    assert CIRCLE_AREA < grown_area > outlined_driver.document.outline.area


def test_ellipse_can_be_smoothed_nudged_deleted_and_restored(ultrasound_driver):
    ultrasound_driver.press_keys("E")
    ultrasound_driver.drag_mouse([(200, 160), (250, 200), (360, 240)])
    assert ultrasound_driver.document.outline.bounds == pytest.approx((200, 160, 360, 240), abs=1)
    area = ultrasound_driver.document.outline.area
    ultrasound_driver.press_keys("S", *["Shift+Right"] * 10)
    assert ultrasound_driver.document.outline.area == pytest.approx(area)
    assert ultrasound_driver.document.outline.bounds[0] == pytest.approx(
        200 + 10 / ultrasound_driver.canvas.view.zoom[0], abs=1
    )
    ultrasound_driver.press_keys("Del")
    assert ultrasound_driver.load_saved_reading().lesions == ()
    ultrasound_driver.press_keys(*["Ctrl+Z"] * 3)
    assert ultrasound_driver.document.outline.bounds[0] == pytest.approx(200, abs=1)


def test_overlapping_outline_replaces_lesion_and_separate_outline_adds_one(outlined_driver):
    first = outlined_driver.document.lesion
    outlined_driver.drag_mouse(make_circle(100, 320, 40))
    assert len(outlined_driver.document.lesions) == 2
    outlined_driver.drag_mouse(make_circle(280, 200, 72))
    assert len(outlined_driver.document.lesions) == 2
    assert outlined_driver.document.lesion.id == first.id
    outlined_driver.click_point((100, 320))
    assert outlined_driver.document.lesion.id != first.id


def test_tiny_outline_is_rejected_with_message(ultrasound_driver):
    ultrasound_driver.drag_mouse(make_circle(280, 200, 2.5, point_count=12))
    assert ultrasound_driver.document.lesions == ()
    assert "few pixels" in ultrasound_driver.window.status_line.message_label.text()


def test_undo_stack_persists_across_case_change(outlined_driver):
    outlined_driver.press_key_and_wait("PgDown")
    outlined_driver.press_keys("Ctrl+Z")
    outlined_driver.press_key_and_wait("PgUp")
    assert len(outlined_driver.document.lesions) == 1
    outlined_driver.press_keys("Ctrl+Z")
    assert outlined_driver.load_saved_reading().lesions == ()


@pytest.mark.parametrize("notches", [-4, 0, 8])
def test_border_hit_radius_is_eight_screen_pixels_at_any_zoom(outlined_driver, notches):
    outlined_driver.scroll_wheel((340, 200), notches)
    screen_pixel_size = 1 / outlined_driver.canvas.view.zoom[0]
    for distance_px, expects_hit in ((6, True), (11, False)):
        before = outlined_driver.document.outline
        outlined_driver.drag_mouse(
            [
                (340 + distance_px * screen_pixel_size, 200),
                (340 + (distance_px + 20) * screen_pixel_size, 200),
            ]
        )
        assert (outlined_driver.document.outline != before) == expects_hit
        outlined_driver.press_keys("Ctrl+Z" if expects_hit else "Esc")


def test_zoom_pan_and_window_level_do_not_change_result(outlined_driver):
    result = outlined_driver.wait_for_result()
    anchor_position, window = (
        outlined_driver.map_to_window((300, 150)),
        outlined_driver.canvas.window_level,
    )
    outlined_driver.scroll_wheel((300, 150), 3)
    assert (outlined_driver.map_to_window((300, 150)) - anchor_position).manhattanLength() <= 2
    outlined_driver.drag_mouse([(300, 150), (330, 150)], MIDDLE)
    assert outlined_driver.map_to_window((300, 150)).x() > anchor_position.x() + 30
    outlined_driver.drag_mouse([(300, 150), (330, 180)], RIGHT)
    assert outlined_driver.canvas.window_level.width > window.width
    assert (
        outlined_driver.live_analysis.is_current and outlined_driver.live_analysis.result is result
    )


def test_toggles_hover_and_hide_key_control_overlay_visibility(outlined_driver):
    window = outlined_driver.window
    curves = window.image_area.overlays.curves
    outlined_driver.press_keys("Ctrl+1")
    assert curves["hull"].is_empty and not curves["ellipse"].is_empty
    outlined_driver.press_keys("T")
    table, rows = (
        outlined_driver.side_panel.features.table,
        outlined_driver.side_panel.features.rows,
    )
    outlined_driver.hover_widget(table.viewport(), table.visualItemRect(rows["nspd"]).center())
    assert [name for name, curve in curves.items() if not curve.is_empty] == ["hull"]
    assert rows["enc"].text(1) == "1.00"
    outlined_driver.move_mouse((20, 20))
    assert curves["hull"].is_empty and not curves["ellipse"].is_empty
    QTest.keyPress(window.windowHandle(), Qt.Key.Key_H)
    assert not window.image_area.canvas.has_visible_layers
    QTest.keyRelease(window.windowHandle(), Qt.Key.Key_H)
    assert window.image_area.canvas.has_visible_layers


def test_coarser_partition_has_fewer_beamlets(ultrasound_driver, synthetic_scans):
    ultrasound_driver.drag_mouse(synthetic_scans[1]["1.png"].points[::2])
    ultrasound_driver.wait_for_geometry()
    counts = []
    for level in (0, 4):
        ultrasound_driver.session.overlays.set_coarseness(level)
        counts.append(
            len(ultrasound_driver.window.image_area.overlays.curves["partition"].segments)
        )
    assert counts[0] > 1.5 * counts[1] > 0


def test_open_stroke_is_discarded_on_case_change(outlined_driver):
    outlined_driver.drag_mouse([(60, 300), (90, 310), (120, 300)])
    outlined_driver.press_key_and_wait("D")
    assert "dropped" in outlined_driver.window.status_line.message_label.text()
    outlined_driver.press_key_and_wait("PgUp")
    assert len(outlined_driver.load_saved_reading().lesions) == 1


def test_escape_cancels_only_current_stroke(ultrasound_driver):
    path = make_circle(280, 200, 60)
    ultrasound_driver.drag_mouse(path[:20])
    ultrasound_driver.press_mouse(path[20])
    ultrasound_driver.move_mouse((20, 20))
    ultrasound_driver.press_keys("Esc")
    ultrasound_driver.release_mouse((20, 20))
    ultrasound_driver.drag_mouse(path[20:])
    assert ultrasound_driver.document.outline.area == pytest.approx(CIRCLE_AREA, rel=0.03)
