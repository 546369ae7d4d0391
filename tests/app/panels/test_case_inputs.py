import numpy as np
import PIL.Image
import pytest

from lobula.datasets.loading import load_dataset
from lobula.features.rotation import rotate_points
from lobula.geometry.rings import resample_ring
from lobula.study.study import Study


def type_age(driver, text):
    editor = driver.side_panel.age_field.editor
    driver.click_widget(editor)
    editor.selectAll()
    driver.press_keys("Del")
    driver.type_text(text)


def load_stored_ages(driver):
    return [case.age for case in Study(driver.document.opened_case.study.directory).cases]


def test_typed_age_changes_probability_and_is_stored(outlined_driver):
    driver = outlined_driver
    without_age = driver.wait_for_result().malignancy
    type_age(driver, "75")
    driver.press_keys("Return")
    with_age = driver.wait_for_result().malignancy
    assert (without_age.age, with_age.age, load_stored_ages(driver)) == (None, 75, [75])
    assert with_age.probability > without_age.probability
    type_age(driver, "")
    driver.press_keys("Return")
    assert driver.wait_for_result().malignancy == without_age


def test_unfinished_age_stays_with_its_patient(ultrasound_driver):
    driver = ultrasound_driver
    type_age(driver, "61")
    driver.press_key_and_wait("PgDown")
    assert (driver.document.image.path.name, driver.document.image.age) == ("2.png", None)
    assert driver.side_panel.age_field.editor.text() == ""
    driver.press_key_and_wait("PgUp")
    assert driver.side_panel.age_field.editor.text() == "61"


def test_implausible_age_is_reported_and_not_stored(ultrasound_driver):
    driver, messages = ultrasound_driver, []
    driver.session.status_message.connect(messages.append)
    type_age(driver, "610")
    driver.press_keys("Return")
    assert "from 1 to 120" in messages[-1]
    assert (driver.document.image.age, driver.side_panel.age_field.editor.text()) == (None, "")


def test_rotation_button_scores_sideways_scan_and_is_saved(driver, data, tmp_path):
    image, (outline,) = load_dataset(data / "BrEaST").rows[1].load()
    PIL.Image.fromarray(np.rot90(image.grey)).save(tmp_path / "sideways.png")
    driver.open_path(tmp_path / "sideways.png", modality="ultrasound")
    ring = resample_ring(rotate_points(outline.points, image.shape, 90), 40)
    driver.drag_mouse([*ring, ring[0]])
    assert driver.wait_for_result().malignancy is None
    driver.click_widget(driver.card.rotation_button)
    assert driver.wait_for_result().descriptors["orientation"].label == "parallel"
    assert driver.live_analysis.result.malignancy is not None
    assert driver.load_saved_reading().rotation == 270


def test_evidence_overlay_is_off_by_default_and_covers_the_map(outlined_driver):
    driver = outlined_driver
    driver.wait_until(lambda: driver.live_analysis.explanation)
    item = driver.window.image_area.overlays.evidence_item
    assert not item.isVisible()
    driver.press_keys("Ctrl+6")
    assert item.isVisible()
    bounds = item.mapRectToParent(item.pixmap().rect()).getCoords()
    assert bounds == pytest.approx(driver.live_analysis.explanation.evidence.bounds)
