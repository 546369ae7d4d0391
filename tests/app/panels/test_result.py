from dataclasses import replace

from PySide6.QtCore import QPoint

from lobula.features.percentiles import get_reference_population
from lobula.models.results import ObservedRate
from lobula_app.panels.findings.chips import Chip
from tests.app.window_driver import make_circle


def get_control_positions(driver):
    driver.wait_until(lambda: True)
    panel = driver.side_panel
    widgets = [*panel.findChildren(Chip), *panel.tiles.tiles.values(), panel.sentence]
    return {w: (w.mapTo(panel, QPoint()), w.size()) for w in widgets if w.isVisible()}


def test_panel_fits_the_window_and_nothing_moves_as_results_arrive(ultrasound_driver):
    driver = ultrasound_driver
    positions = get_control_positions(driver)
    driver.drag_mouse(make_circle(280, 200, 60))
    assert get_control_positions(driver) == positions
    driver.wait_until(lambda: driver.live_analysis.explanation)
    assert get_control_positions(driver) == positions
    driver.press_keys("Y", "4", "C")
    assert get_control_positions(driver) == positions
    assert (driver.window.width(), driver.window.height()) == (1366, 768)
    assert all(bar.isVisible() for bar in driver.card.reasons.bars)
    assert driver.side_panel.sentence.verticalScrollBar().maximum() == 0
    assert driver.side_panel.findings_area.verticalScrollBar().maximum() == 0


def test_result_of_an_earlier_outline_is_never_shown_as_current(outlined_driver):
    driver, card = outlined_driver, outlined_driver.card
    driver.wait_until(lambda: driver.live_analysis.explanation)
    chips = driver.side_panel.findings.findChildren(Chip)
    assert any(chip.badge for chip in chips)
    explanation = driver.live_analysis.explanation
    assert card.gauge.probability_range == (explanation.low, explanation.high)
    driver.press_mouse((340, 200))
    driver.move_mouse((380, 200))
    assert not any(widget.isEnabled() for widget in (card.probability, card.gauge, card.reasons))
    assert "previous outline" in card.range.text() and card.gauge.probability_range is None
    assert not any(chip.badge for chip in chips)
    driver.release_mouse((380, 200))
    assert card.probability.text() != "–"
    result = driver.wait_for_result()
    assert card.gauge.probability == result.malignancy.probability and card.gauge.isEnabled()


def test_tiles_follow_a_drag_and_toggle_their_overlays(outlined_driver):
    driver, tiles = outlined_driver, outlined_driver.side_panel.tiles.tiles

    def get_hull_width():
        x_values = [line.x1() for line in tiles["hull"].layers[1][0]]
        return max(x_values) - min(x_values)

    assert abs(get_hull_width() - 120) < 3
    driver.press_mouse((340, 200))
    driver.move_mouse((380, 200))
    driver.wait_until(lambda: get_hull_width() > 150)
    driver.release_mouse((380, 200))
    for name, tile in tiles.items():
        assert tile.isChecked() and tile.layers[1][0]
        driver.click_widget(tile)
        assert not tile.isChecked() and name not in driver.session.overlays.visible_names


def test_unedited_ellipse_gets_no_margin_suggestion(ultrasound_driver):
    driver = ultrasound_driver
    driver.press_keys("E")
    driver.drag_mouse([(210, 150), (300, 200), (350, 250)])
    driver.wait_for_result()
    assert "Trace the margin" in driver.card.note.text()
    driver.press_keys("Y")
    findings = driver.load_saved_reading().lesions[0].findings
    assert findings.orientation == "parallel" and findings.margins == ()


def test_features_have_plain_names_and_percentiles_for_breast_masses_only(outlined_driver):
    outlined_driver.press_keys("T")
    row = outlined_driver.side_panel.features.rows["ls_ratio"]
    value = outlined_driver.live_analysis.geometry.features["ls_ratio"]
    assert (
        max(get_reference_population("ultrasound").get_percentiles("ls_ratio", value).values())
        < 1.5
    )
    assert [row.text(index) for index in (0, 2, 3)] == ["Long to short axis", "1st", "1st"]
    outlined_driver.session.directory_defaults.declare_modality("other")
    assert [row.text(index) for index in (1, 2, 3)] == [f"{value:.2f}", "", ""]


def test_card_shows_the_observed_rate_the_age_and_the_offer_to_rotate(outlined_driver):
    driver, card, live_analysis = (
        outlined_driver,
        outlined_driver.card,
        outlined_driver.live_analysis,
    )
    result = driver.wait_for_result()
    malignancy = replace(result.malignancy, age=58, observed_rate=ObservedRate(0.6, 0.8, 6, 10))
    live_analysis.result = replace(result, malignancy=malignancy)
    live_analysis.predicted.emit()
    assert card.caption.text() == "Malignancy · age 58"
    assert "6 of 10 masses" in card.note.text()
    live_analysis.result = replace(
        result, malignancy=None, declined="Turned.", suggested_rotation=90
    )
    live_analysis.predicted.emit()
    assert card.message.isVisible() and not card.probability.isVisible()
    driver.click_widget(card.rotation_button)
    assert driver.document.image.rotation == 90
