import errno

from PySide6.QtWidgets import QFileDialog

from lobula.study.storage import reading_store
from lobula.study.study import Study
from lobula_app.dialogs.export.export_dialog import ExportDialog
from lobula_app.widgets.tasks import ProgressTask
from tests.app.window_driver import make_circle, write_synthetic_image


def test_full_disk_is_reported_and_retry_saves_reading(ultrasound_driver, monkeypatch):
    def raise_disk_full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    banner = ultrasound_driver.session.save_controller.banner
    with monkeypatch.context() as patch:
        patch.setattr(reading_store, "write_atomically", raise_disk_full)
        ultrasound_driver.drag_mouse(make_circle(280, 200, 60))
        ultrasound_driver.wait_until(banner.isVisible)
        assert "disk is full" in banner.text
        ultrasound_driver.press_key_and_wait("PgDown")
        ultrasound_driver.press_key_and_wait("PgUp")
        assert len(ultrasound_driver.document.lesions) == 1
        assert ultrasound_driver.window.status_line.save_label.text() == "NOT SAVED"
    ultrasound_driver.click_widget(banner.buttons["Try again"])
    ultrasound_driver.wait_until(lambda: not banner.isVisible())
    assert len(ultrasound_driver.load_saved_reading().lesions) == 1


def test_unavailable_drive_saves_to_fallback_directory_for_merging(
    outlined_driver, launch_window, tmp_path, monkeypatch
):
    outlined_driver.wait_for_result()
    outlined_driver.load_saved_reading()
    study_directory = outlined_driver.document.opened_case.study.directory
    study_directory.rename(tmp_path / "unplugged")
    outlined_driver.drag_mouse(make_circle(100, 320, 40))
    banner = outlined_driver.session.save_controller.banner
    outlined_driver.wait_until(banner.isVisible)
    (tmp_path / "rescue").mkdir()
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "rescue"))
    outlined_driver.click_widget(banner.buttons["Save elsewhere…"])
    outlined_driver.close()
    (tmp_path / "unplugged").rename(study_directory)
    (fallback_study,) = (tmp_path / "rescue").iterdir()
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(fallback_study))
    driver = launch_window().open_path()
    assert len(driver.document.lesions) == 1
    driver.session.request_command("merge")
    driver.wait_until_idle()
    assert (
        len(driver.document.lesions) == 2 and "1 new reading" in driver.session.notifications.text
    )


def test_concurrent_edits_keep_both_versions_and_report_conflict(launch_window, synthetic_scans):
    first, second = (
        launch_window().open_path(synthetic_scans[0]),
        launch_window().open_path(synthetic_scans[0]),
    )
    for driver, x in ((first, 150), (second, 400)):
        driver.activate_window()
        driver.drag_mouse(make_circle(x, 200, 60))
        driver.load_saved_reading()
    (conflict,) = Study(first.document.opened_case.study.directory).find_conflicts()
    assert len(conflict.versions) == 2
    second.session.study_monitor.check_study()
    second.wait_until(lambda: "Both versions are kept" in second.session.notifications.text)


def test_reopening_directory_creates_no_conflict(outlined_driver, synthetic_scans):
    for _ in range(2):
        outlined_driver.drop_files(synthetic_scans[0])
        outlined_driver.press_keys("S")
    assert outlined_driver.load_saved_reading() == outlined_driver.document.reading
    assert Study(outlined_driver.document.opened_case.study.directory).find_conflicts() == []


def test_corrupt_reading_is_reported_and_not_overwritten(launch_window, synthetic_scans):
    driver = launch_window().open_path(synthetic_scans[0])
    driver.drag_mouse(make_circle(280, 200, 60))
    study_directory = driver.document.opened_case.study.directory
    driver.close()
    (reading_path,) = study_directory.rglob("*.started.json")
    reading_path.write_text("{ cut off")
    driver = launch_window().open_path(synthetic_scans[0])
    assert reading_path.name in driver.session.notifications.text
    driver.drag_mouse(make_circle(280, 200, 50))
    assert len(driver.load_saved_reading().lesions) == 1 and reading_path.read_text() == "{ cut off"


def test_viewing_case_writes_no_reading(ultrasound_driver):
    ultrasound_driver.press_key_and_wait("PgDown")
    ultrasound_driver.load_saved_reading()
    assert Study(ultrasound_driver.document.opened_case.study.directory).load_readings() == []


def test_export_excludes_other_directories_by_default(outlined_driver, tmp_path):
    write_synthetic_image(tmp_path / "other" / "4.png", "oval", seed=4)
    outlined_driver.open_path(tmp_path / "other", modality="ultrasound")
    outlined_driver.drag_mouse(make_circle(280, 200, 50))
    outlined_driver.session.request_command("export")
    dialog = outlined_driver.window.findChild(ExportDialog)
    for scope, expected_count in ((dialog.all_cases, 1), (dialog.all_directories, 2)):
        scope.click()
        dialog.directory_edit.setText(str(tmp_path / f"export {expected_count}"))
        dialog.export_button.click()
        outlined_driver.wait_until(
            lambda: dialog.summary_label.text() and not dialog.findChild(ProgressTask)
        )
        assert len(list(tmp_path.glob(f"export {expected_count}/masks/*.png"))) == expected_count
    dialog.close()
