"""The window keeps copies of one picture, examinations and directories apart."""

import pytest

from lobula.datasets.examples import generate_synthetic_lesion
from lobula_app.dialogs.agreement.agreement_window import AgreementWindow
from lobula_app.dialogs.training.training_dialog import TrainingDialog
from tests.app.window_driver import make_circle
from tests.io.factories import make_dicom, save_dicom
from tests.study.test_identity import HEADER, downgrade_study


def write_scan(path, seed=1, **header):
    return save_dicom(
        path, make_dicom(generate_synthetic_lesion("oval", seed).pixels, **(HEADER | header))
    )


def outline_file(app, path):
    app.open_path(path)
    app.drag_mouse(make_circle(280, 200, 60))
    return app.load_saved_reading()


def test_corrected_copy_gets_its_own_side_and_scale(driver, tmp_path):
    left = write_scan(tmp_path / "left")
    right = write_scan(tmp_path / "right", ImageLaterality="R", PixelSpacing=[0.2, 0.2])
    outline_file(driver, left)
    assert [lesion.findings.side for lesion in outline_file(driver, right).lesions] == ["right"]
    assert driver.document.image.mm_per_pixel == (0.2, 0.2)
    assert driver.open_path(left).document.lesion.findings.side == "left"


def test_version_1_reading_waits_until_its_file_is_confirmed(driver, tmp_path):
    left, right = write_scan(tmp_path / "left"), write_scan(tmp_path / "right", ImageLaterality="R")
    outline_file(driver, left)
    downgrade_study(driver.document.opened_case.study, right)
    assert driver.open_path(right).document.lesion is None
    driver.click_widget(driver.session.notifications.buttons["Yes, on this file"])
    driver.wait_until(lambda: driver.document.lesion)
    assert driver.document.lesion.findings.side == "right"


@pytest.mark.parametrize(("date", "is_linked"), [("20260105", True), ("20260805", False)])
def test_only_views_of_one_date_link(driver, tmp_path, date, is_linked):
    write_scan(tmp_path / "a")
    write_scan(tmp_path / "b", seed=2, StudyDate=date)
    outline_file(driver, tmp_path)
    driver.press_key_and_wait("PgDown")
    driver.drag_mouse(make_circle(280, 200, 60))
    driver.press_keys("L")
    assert len(driver.session.lesions.selected.views) == (2 if is_linked else 1)
    assert is_linked or "one date" in driver.window.status_line.message_label.text()


def test_joining_views_of_different_breasts_is_rejected(driver, tmp_path):
    write_scan(tmp_path / "a")
    write_scan(tmp_path / "b", seed=2, ImageLaterality="R")
    outline_file(driver, tmp_path)
    first_entry = driver.session.navigator.entry
    driver.press_key_and_wait("PgDown")
    driver.drag_mouse(make_circle(280, 200, 60))
    driver.session.navigator.hang_beside(first_entry)
    driver.wait_until(lambda: len(driver.session.hanging.hung_images) == 2)
    driver.wait_until_idle()
    assert not driver.image_area.join_button.isVisible()
    driver.press_keys("L")
    assert "different breasts" in driver.window.status_line.message_label.text()
    assert [len(lesion.views) for lesion in driver.session.lesions.lesions] == [1, 1]


def test_compare_and_train_use_only_the_open_directory(driver, tmp_path, monkeypatch):
    outline_file(driver, write_scan(tmp_path / "first" / "a").parent)
    case_id = outline_file(driver, write_scan(tmp_path / "second" / "b", seed=2).parent).case
    driver.session.request_command("compare")
    comparison = driver.window.findChild(AgreementWindow)
    driver.wait_until(lambda: comparison.loader.agreement)
    cases = comparison.loader.agreement.panel.cases
    assert [(case.id, case.name) for case in cases] == [(case_id, "A002")]
    comparison.close()

    trained_names = []

    def record_rows(dataset, *arguments, **options):
        trained_names.extend(row.name for row in dataset.rows)
        raise OSError("The rows are recorded.")

    monkeypatch.setattr("lobula.training.user.training.train_model", record_rows)
    driver.session.request_command("train")
    dialog = driver.window.findChild(TrainingDialog)
    dialog.start_training()
    driver.wait_until(lambda: trained_names and dialog.train_button.isEnabled())
    assert trained_names == ["b"]
