"""Confirmations and messages that keep wrong values and lost work from passing unnoticed."""

import errno

import pytest
from PySide6.QtWidgets import QApplication, QMessageBox

from lobula.study import readers
from lobula.study.study import Study
from lobula_app import launch as launch_module
from tests.io.factories import save_dicom
from tests.io.test_dicom_presentation import make_raw_mammogram


def read_pathology(driver):
    opened = driver.document.opened_case
    return Study(opened.study.directory).load_reference(opened.case).malignant


@pytest.mark.parametrize(
    ("keys", "button_text", "expected"),
    [
        ("Ctrl+8", "Cancel", False),
        ("Ctrl+8", "Change to malignant", True),
        ("Ctrl+9", "Change to unknown", None),
    ],
)
def test_replacing_a_pathology_needs_confirmation(ultrasound_driver, keys, button_text, expected):
    ultrasound_driver.press_key_and_wait("Ctrl+7")
    ultrasound_driver.press_key_and_wait(keys)
    box = QApplication.activeModalWidget()
    assert "recorded as benign" in box.text()
    assert read_pathology(ultrasound_driver) is False
    next(button for button in box.buttons() if button_text in button.text()).click()
    ultrasound_driver.wait_until_idle()
    assert read_pathology(ultrasound_driver) is expected


def test_implausible_scale_is_not_applied(ultrasound_driver):
    ultrasound_driver.press_keys("M")
    ultrasound_driver.drag_mouse([(100, 100), (150, 100), (200, 100)])
    ultrasound_driver.set_scale(1000)
    assert ultrasound_driver.document.reading.mm_per_pixel is None
    assert (
        "from 0.001 to 2 mm"
        in ultrasound_driver.window.status_line.message_label.text()
        + ultrasound_driver.session.notifications.text
    )


def test_unprocessed_mammogram_is_labelled(driver, tmp_path):
    driver.open_path(save_dicom(tmp_path / "raw.dcm", make_raw_mammogram()))
    label = driver.window.status_line.display_notes
    assert (label.isVisible(), label.text()) == (True, "Unprocessed image")


def test_conflict_copy_of_a_reference_is_reported(ultrasound_driver):
    ultrasound_driver.press_key_and_wait("Ctrl+7")
    (path,) = ultrasound_driver.document.opened_case.study.directory.glob("references/*.json")
    path.rename(path.with_stem(f"{path.stem}-LAPTOP"))
    ultrasound_driver.session.study_monitor.check_study()
    ultrasound_driver.wait_until(lambda: ultrasound_driver.session.notifications.text)
    assert "-LAPTOP.json is a conflict copy" in ultrasound_driver.session.notifications.text


@pytest.mark.parametrize(
    "error",
    [
        OSError(errno.ENOSPC, "No space left on device"),
        OSError(errno.EROFS, "Read-only file system"),
    ],
)
def test_first_launch_reports_an_unwritable_data_directory(qapp, lobula_home, monkeypatch, error):
    def raise_error(*arguments):
        raise error

    messages = []
    monkeypatch.setattr(readers, "write_atomically", raise_error)
    monkeypatch.setattr(QMessageBox, "exec", lambda box: messages.append(box.text()))
    monkeypatch.setattr(launch_module, "configure_process", lambda: None)
    monkeypatch.setattr(launch_module.signal, "signal", lambda *arguments: None)
    assert launch_module.run_window(None, None) == 1
    assert f"{lobula_home} ({error.strerror})" in messages[0]
