from dataclasses import replace

import pytest
from PySide6.QtCore import QPoint
from PySide6.QtGui import QGuiApplication

from lobula.annotations.field_rules import FieldRules
from lobula.study.study import Study
from tests.app.window_driver import make_circle


def record_findings(driver, **findings):
    lesion = driver.document.lesion
    driver.document.edit_lesion("", replace(lesion, findings=replace(lesion.findings, **findings)))


def get_chip(driver, row, name):
    return driver.side_panel.findings.descriptor_rows[row].chips[name]


def load_findings(driver):
    return driver.load_saved_reading().lesions[0].findings


def test_form_saves_keyboard_input_verbatim(outlined_driver):
    form = outlined_driver.side_panel.findings
    outlined_driver.press_keys("F")
    outlined_driver.type_in_popup("l10:30\t1,5\r")
    outlined_driver.click_widget(form.advice_row.probability)
    outlined_driver.type_text("35")
    outlined_driver.click_widget(form.advice_row.note_chip)
    outlined_driver.type_text("=1+1 <b>sd</b>")
    findings = load_findings(outlined_driver)
    assert (findings.side, findings.clock, findings.nipple_distance_mm) == ("left", 10.5, 15)
    assert (findings.probability, findings.note) == (0.35, "=1+1 <b>sd</b>")
    outlined_driver.press_keys("Ctrl+Z")
    assert load_findings(outlined_driver) == replace(findings, note="")


@pytest.mark.parametrize(
    ("side", "offset", "expected"),
    [("left", (36, 0), (3, 40)), ("right", (-31, -18), (10, 40)), ("left", (0, -104), (12, None))],
)
def test_one_click_on_a_clock_face_records_the_location(outlined_driver, side, offset, expected):
    form = outlined_driver.side_panel.findings
    outlined_driver.click_widget(form.finding_row.location_chip)
    face = form.location_popup.faces[side]
    outlined_driver.click_in_popup(face, face.rect().center() + QPoint(*offset))
    findings = load_findings(outlined_driver)
    assert (findings.side, findings.clock, findings.nipple_distance_mm) == (side, *expected)
    assert not form.location_popup.isVisible()


def test_clicking_a_margin_term_clears_contradictory_terms(outlined_driver):
    chips = outlined_driver.side_panel.findings.descriptor_rows["Margin"].chips
    for term, expected in (
        ("circumscribed", ("circumscribed",)),
        ("spiculated", ("spiculated",)),
        ("angular", ("angular", "spiculated")),
        ("circumscribed", ("circumscribed",)),
        ("circumscribed", ()),
    ):
        outlined_driver.click_widget(chips[term])
        assert load_findings(outlined_driver).margins == expected
        assert tuple(name for name, chip in chips.items() if chip.isChecked()) == expected


def test_category_keys_and_the_question_about_the_readers_probability(outlined_driver):
    form, tool = outlined_driver.side_panel.findings, outlined_driver.canvas.tool
    for keys, expected in (("0", "0"), ("4B", "4B"), ("4", "4C"), ("344", "4A"), ("3", "3")):
        outlined_driver.press_keys(*keys)
        assert load_findings(outlined_driver).category == expected
    assert outlined_driver.canvas.tool is tool
    assert form.category_row.caption.text() == "3: probably benign, up to 2%"
    outlined_driver.press_keys("B")
    assert outlined_driver.canvas.tool is not tool
    outlined_driver.click_widget(form.advice_row.probability)
    outlined_driver.type_text("30")
    assert form.category_row.caption.text() == "Your 30% does not fit 3."
    outlined_driver.click_widget(form.category_row.change_button)
    assert not form.category_row.change_button.isVisible()
    assert outlined_driver.side_panel.sentence.toPlainText() == (
        "Mass. BI-RADS category 4B, moderate suspicion for malignancy. Recommendation: biopsy."
    )


def test_form_follows_modality_and_keeps_a_stored_term_that_is_not_offered(outlined_driver):
    record_findings(outlined_driver, margins=("angular",), posterior="combined")
    assert get_chip(outlined_driver, "Posterior", "combined").isVisible()
    outlined_driver.session.directory_defaults.declare_modality("mammography")
    chips = outlined_driver.side_panel.findings.descriptor_rows["Margin"].chips
    visible_terms = {term for term, chip in chips.items() if chip.isVisible()}
    assert visible_terms == {"circumscribed", "obscured", "indistinct", "spiculated", "angular"}
    assert not get_chip(outlined_driver, "Orientation", "parallel").isVisible()
    form = outlined_driver.side_panel.findings
    outlined_driver.wait_until(lambda: form.height() == form.sizeHint().height())
    outlined_driver.click_widget(get_chip(outlined_driver, "Density", "high"))
    assert outlined_driver.side_panel.sentence.toPlainText() == (
        "High-density mass with angular margin and a combined posterior pattern."
    )
    assert load_findings(outlined_driver).descriptors == {"density": ("high",)}
    outlined_driver.click_widget(chips["angular"])
    assert not chips["angular"].isVisible()


def test_hidden_fields_are_never_recorded_and_required_ones_are_marked(outlined_driver):
    editor, form = outlined_driver.session.findings, outlined_driver.side_panel.findings
    editor.set_rules(FieldRules(("shape", "probability"), ("margin", "recommendation")))
    assert editor.missing_fields == ["shape", "probability"]
    assert form.labels["Shape"].text() == "Shape*" and not form.labels["Margin"].isVisible()
    outlined_driver.wait_for_result()
    outlined_driver.press_keys("Y", "F7", "3")
    findings = load_findings(outlined_driver)
    assert (findings.margins, findings.descriptors.get("recommendation")) == ((), None)
    assert editor.missing_fields == ["probability"]


def test_shortcuts_accept_and_override_suggestions(outlined_driver):
    result = outlined_driver.wait_for_result()
    outlined_driver.press_keys("Y")
    lesion = outlined_driver.load_saved_reading().lesions[0]
    assert lesion.findings.shape == result.shape.label == lesion.suggestions.terms["shape"]
    assert "shape" in lesion.findings.accepted
    outlined_driver.press_keys("F5", "Y")
    lesion = outlined_driver.load_saved_reading().lesions[0]
    second_term = sorted(
        result.shape.class_probabilities, key=result.shape.class_probabilities.get
    )[-2]
    assert lesion.findings.shape == second_term and "shape" not in lesion.findings.accepted
    assert lesion.suggestions.probability == result.malignancy.probability
    outlined_driver.press_keys("Ctrl+Shift+C")
    assert second_term in QGuiApplication.clipboard().text().lower()


def test_only_masses_are_scored(outlined_driver):
    outlined_driver.wait_for_result()
    kind_chip = outlined_driver.side_panel.findings.finding_row.kind_chip
    outlined_driver.choose_from_menu(kind_chip, "simple cyst")
    assert not get_chip(outlined_driver, "Shape", "oval").isVisible()
    assert (
        outlined_driver.live_analysis.result is None
        and outlined_driver.live_analysis.geometry is not None
    )
    assert "Only masses" in outlined_driver.card.message.text()


def test_selected_published_model_is_used_and_named(outlined_driver):
    bundled_model = outlined_driver.wait_for_result().malignancy.model
    outlined_driver.session.request_command("chen")
    outlined_driver.wait_until_idle()
    selected_model = outlined_driver.wait_for_result().malignancy.model
    assert (
        selected_model != bundled_model
        and "Chen" in selected_model
        and selected_model in outlined_driver.card.caption.text()
    )


def test_pathology_is_saved_in_reference(ultrasound_driver):
    ultrasound_driver.press_key_and_wait("Ctrl+8")
    study = Study(ultrasound_driver.document.opened_case.study.directory)
    assert study.load_reference(study.cases[0]).malignant is True
    assert ultrasound_driver.window.menus.actions["pathology: malignant"].isChecked()


def test_form_input_does_not_trigger_shortcuts(outlined_driver):
    form, outline = outlined_driver.side_panel.findings, outlined_driver.document.outline
    outlined_driver.press_keys("F4", "Tab", "Backspace", "Del")
    outlined_driver.click_widget(form.advice_row.probability)
    outlined_driver.type_text("sd")
    outlined_driver.click_widget(form.advice_row.note_chip)
    outlined_driver.move_mouse((20, 20))
    outlined_driver.type_text("solid")
    saved_reading = outlined_driver.load_saved_reading()
    (lesion,) = saved_reading.lesions
    assert (lesion.outline, lesion.findings.side, lesion.findings.note) == (outline, None, "solid")
    assert not saved_reading.done


def test_undo_in_field_does_not_restore_text_of_other_case(outlined_driver):
    form = outlined_driver.side_panel.findings
    for field in (form.note, form.advice_row.probability):
        field.show()
        field.setFocus()
        outlined_driver.type_text("12")
        outlined_driver.press_keys("Backspace", "Backspace", "Esc")
    outlined_driver.press_key_and_wait("PgDown")
    outlined_driver.drag_mouse(make_circle(280, 200, 60))
    for field in (form.note, form.advice_row.probability):
        field.show()
        field.setFocus()
        outlined_driver.press_keys("Ctrl+Z")
        assert outlined_driver.load_saved_reading().lesions == ()
        outlined_driver.press_keys("Ctrl+Shift+Z")
