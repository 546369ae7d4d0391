import numpy as np
import pytest
from PySide6.QtCore import Qt

from lobula.geometry.editing import contains_point
from lobula.geometry.regions import compute_dice
from tests.app.window_driver import make_circle
from tests.models.assist.sweeps import LARGEST_FRAME, get_section, save_nested_masses, save_sweep


def click_and_wait(driver, point):
    driver.click_point(point)
    wait_for_tool(driver)


def wait_for_tool(driver):
    driver.wait_until(lambda: not driver.canvas.is_busy)


@pytest.fixture
def mass(ultrasound_driver, synthetic_scans):
    """Open the second scan with the Assist tool, and return its mass's true outline."""
    ultrasound_driver.press_key_and_wait("PgDown")
    ultrasound_driver.press_keys("A")
    return synthetic_scans[1]["2.png"]


def test_click_outlines_mass_as_one_assisted_undo_step(ultrasound_driver, mass):
    ultrasound_driver.double_click_point(mass.points.mean(axis=0))
    wait_for_tool(ultrasound_driver)
    (lesion,) = ultrasound_driver.load_saved_reading().lesions
    assert compute_dice(lesion.outline, mass) > 0.9
    assert lesion.origin == "assisted"
    ultrasound_driver.press_keys("Ctrl+Z")
    assert ultrasound_driver.document.outline is None


def test_box_outlines_mass(ultrasound_driver, mass):
    x0, y0, x1, y1 = mass.bounds
    ultrasound_driver.drag_mouse([(x1 + 5, y0 - 5), (x1 - 30, y1), (x0 - 5, y1 + 5)])
    wait_for_tool(ultrasound_driver)
    (lesion,) = ultrasound_driver.load_saved_reading().lesions
    assert compute_dice(lesion.outline, mass) > 0.9
    assert lesion.origin == "assisted"


def test_click_just_before_leaving_case_stays_on_that_case(ultrasound_driver, mass):
    ultrasound_driver.click_point(mass.points.mean(axis=0))
    ultrasound_driver.press_key_and_wait("PgUp")
    assert ultrasound_driver.document.outline is None
    ultrasound_driver.press_key_and_wait("PgDown")
    assert compute_dice(ultrasound_driver.document.outline, mass) > 0.9


def test_quick_clicks_apply_in_order_and_all_hold(ultrasound_driver, mass):
    left, right = mass.points[[mass.points[:, 0].argmin(), mass.points[:, 0].argmax()]]
    clicks = [mass.points.mean(axis=0), right + np.array([14, 0]), left + np.array([16, 0])]
    for click in clicks:
        ultrasound_driver.click_point(click)
    wait_for_tool(ultrasound_driver)
    (outline,) = ultrasound_driver.document.outlines
    assert [contains_point(outline, click) for click in clicks] == [True, True, False]


def test_click_corrects_drawn_outline_after_returning_to_case(ultrasound_driver, mass):
    x, y = mass.points.mean(axis=0)
    ultrasound_driver.press_keys("O")
    ultrasound_driver.drag_mouse(np.minimum(mass.points[::4], (x + 25, np.inf)))
    drawn = ultrasound_driver.document.outline
    for key in ("PgUp", "PgDown", "A"):
        ultrasound_driver.press_key_and_wait(key)
    click_and_wait(ultrasound_driver, (x + 40, y))
    (lesion,) = ultrasound_driver.load_saved_reading().lesions
    assert compute_dice(lesion.outline, mass) > max(0.95, compute_dice(drawn, mass))
    assert lesion.outline.bounds[0] == drawn.bounds[0]
    assert lesion.origin == "assisted"


def test_key_steps_through_candidates_of_one_lesion(driver, tmp_path):
    driver.open_path(save_nested_masses(tmp_path / "nested.dcm")).press_keys("A")
    click_and_wait(driver, (144, 100))
    outlines = [driver.document.outline]
    while len(outlines) == len(set(outlines)):
        driver.press_keys("Shift+A")
        wait_for_tool(driver)
        (outline,) = driver.document.outlines
        outlines.append(outline)
    assert outlines[-1] == outlines[0]
    assert len(set(outlines)) in (2, 3)


def test_click_on_plain_tissue_reports_no_mass_and_allows_drawing(driver, tmp_path):
    driver.open_path(save_sweep(tmp_path / "sweep.dcm")).press_keys("A")
    messages = []
    driver.canvas.edit_rejected.connect(messages.append)
    click_and_wait(driver, (150, 100))
    assert driver.document.outline is None
    assert messages[0].startswith("No mass was found")
    driver.press_keys("O")
    driver.drag_mouse(make_circle(150, 100, 30))
    assert driver.document.outline is not None


def test_repeated_click_overrules_no_mass_found(ultrasound_driver, mass, monkeypatch):
    monkeypatch.setattr("lobula.models.assist.outliner._MIN_PRESENCE_LOGIT", np.inf)
    centre = mass.points.mean(axis=0)
    for point in (centre + 25, centre):
        click_and_wait(ultrasound_driver, point)
        assert ultrasound_driver.document.outline is None
    click_and_wait(ultrasound_driver, centre + 1)
    assert compute_dice(ultrasound_driver.document.outline, mass) > 0.9


def test_shift_click_outlines_anew_where_click_would_correct(ultrasound_driver, mass):
    centre = mass.points.mean(axis=0)
    click_and_wait(ultrasound_driver, centre)
    ultrasound_driver.press_mouse(centre + 15, modifier=Qt.KeyboardModifier.ShiftModifier)
    ultrasound_driver.release_mouse(centre + 15)
    wait_for_tool(ultrasound_driver)
    (outline,) = ultrasound_driver.document.outlines
    assert compute_dice(outline, mass) > 0.9


def test_key_follows_mass_through_cine_as_one_lesion_and_undo_step(driver, tmp_path):
    driver.open_path(save_sweep(tmp_path / "sweep.dcm"))
    for frame in range(1, 5):
        driver.press_keys("Right")
        driver.wait_until(lambda frame=frame: driver.document.image.frame == frame)
    driver.drag_mouse(get_section(4).points[::3])
    drawn = driver.document.outline
    for _ in range(2):  # The second run must add nothing.
        driver.press_key_and_wait("Shift+C")
        driver.wait_until(lambda: driver.document.image.frame == LARGEST_FRAME)
        delineations = driver.load_saved_reading().lesions
        origins = sorted((item.frame, item.origin) for item in delineations)
        assert origins == [(frame, "drawn" if frame == 4 else "assisted") for frame in range(3, 10)]
    (lesion_id,) = {item.lesion_id for item in delineations}
    assert lesion_id is not None
    driver.press_keys("Ctrl+Z")
    assert [item.outline for item in driver.load_saved_reading().lesions] == [drawn]
    driver.wait_until(lambda: driver.document.image.frame == 4)
