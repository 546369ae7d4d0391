import numpy as np
import pytest
from PySide6.QtCore import QEvent, QObject
from PySide6.QtGui import QGuiApplication, QWindow
from PySide6.QtWidgets import QApplication
from scipy.special import expit, logit

from lobula.datasets.examples import generate_synthetic_view
from lobula.study.study import Study


class InputCounter(QObject):
    """Counts the key presses and mouse presses that reach any window."""

    count = 0

    def eventFilter(self, watched, event):
        if isinstance(watched, QWindow):
            self.count += event.type() in (QEvent.Type.MouseButtonPress, QEvent.Type.KeyRelease)
        return False


def wait_for_combined_result(driver):
    driver.wait_until(lambda: driver.card.result.is_current and driver.card.result.explanation)
    return driver.card.result


def test_full_record_of_a_two_view_lesion_takes_at_most_eight_actions(driver):
    driver.open_path().press_key_and_wait("D")
    cases = [hung.opened_case.case for hung in driver.session.hanging.hung_images]
    assert [(case.view, case.side) for case in cases] == [
        ("radial", "right"),
        ("antiradial", "right"),
    ]
    for index, scale in enumerate([(1.1, 1.0), (-0.85, 1.0)]):
        driver.target_viewport = index
        points = generate_synthetic_view("oval", 2, scale).outline.points[::3]
        driver.drag_mouse([*points, points[0]])
    study_directory = driver.document.opened_case.study.directory
    form, counter = driver.side_panel.findings, InputCounter()
    QApplication.instance().installEventFilter(counter)

    driver.press_keys("L")
    wait_for_combined_result(driver)
    driver.press_keys("Y")
    driver.choose_from_menu(form.descriptor_rows["Echo"].chips["echo_pattern"], "hypoechoic")
    driver.press_keys("F")
    face = form.location_popup.faces["right"]
    driver.click_in_popup(face, face.get_position(10, 30).toPoint())
    driver.click_widget(form.category_row.chips["4A"])
    sentence = driver.side_panel.sentence.toPlainText()
    driver.press_key_and_wait("D")

    QApplication.instance().removeEventFilter(counter)
    assert counter.count == 8
    assert driver.session.save_controller.queue.flush(30)
    readings = [
        Study(study_directory).load_reading(case, driver.session.navigator.reader) for case in cases
    ]
    (first,), (second,) = (reading.lesions for reading in readings)
    assert all(reading.done for reading in readings) and first.lesion_id == second.lesion_id
    findings = first.findings
    assert findings == second.findings
    assert (findings.side, findings.clock, findings.nipple_distance_mm) == ("right", 10, 30)
    assert (findings.shape, findings.orientation) == ("oval", "parallel")
    assert findings.margins and findings.posterior and findings.echo_pattern == "hypoechoic"
    assert sentence.startswith("Right breast, 10 o'clock, 3 cm from the nipple: oval, hypoechoic")
    assert sentence.count("×") == 2
    assert sentence.endswith("4A, low suspicion for malignancy. Recommendation: biopsy.")


def test_lesion_shows_one_probability_three_dimensions_and_its_change(driver):
    driver.open_path()
    result, heading = wait_for_combined_result(driver), driver.side_panel.heading
    results = driver.session.lesion_analysis.assessment.results.values()
    log_odds = logit([view_result.malignancy.probability for view_result in results])
    assert driver.card.gauge.probability == pytest.approx(expit(log_odds.mean()))
    view_low = logit(driver.live_analysis.explanation.low)
    assert result.explanation.low == pytest.approx(expit(np.mean([view_low, log_odds[1]])))
    assert "2 views" in driver.card.caption.text()
    assert (heading.title.text(), heading.location.text()) == ("Lesion 1", "Left, 2:00, 4 cm")
    assert heading.size_label.text().count("×") == 2
    assert heading.change.text().startswith("length +") and "6 months" in heading.change.text()
    driver.press_keys("Ctrl+Shift+C")
    assert QGuiApplication.clipboard().text() == driver.side_panel.sentence.toPlainText()

    driver.press_keys("Shift+Left")
    assert driver.card.result.malignancy is result.malignancy
    assert not driver.card.probability.isEnabled()
    assert wait_for_combined_result(driver).malignancy.view_count == 2
