from functools import partial

import pydicom
import pypdf
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFileDialog, QLabel, QMessageBox, QWidget

from lobula.study.lesions import load_lesions
from lobula_app.dialogs.export.clipboard import copy_findings, copy_view
from lobula_app.dialogs.export.export_dialog import ExportDialog
from lobula_app.dialogs.export.report_dialog import ReportDialog
from tests.export.factories import READER, make_study

WAIT_OPTIONS = {"timeout": 120_000}


@pytest.fixture
def window(qtbot):
    widget = QWidget()
    qtbot.addWidget(widget)
    return widget


@pytest.fixture
def click_button(qtbot):
    return lambda button: qtbot.mouseClick(button, Qt.MouseButton.LeftButton, pos=QPoint(8, 8))


def wait_for_message_box(qtbot, dialog):
    qtbot.waitUntil(lambda: dialog.findChild(QMessageBox) is not None, **WAIT_OPTIONS)
    return dialog.findChild(QMessageBox)


def test_export_warns_of_identifiers_and_confirms_overwrite(qtbot, window, click_button, tmp_path):
    study, output_directory = make_study(tmp_path), tmp_path / "out"
    (output_directory / "masks").mkdir(parents=True)
    mask = output_directory / "masks/A001_=1+1.png"
    mask.write_text("mine")
    dialog = ExportDialog(window, study, study.cases[0])
    dialog.open()
    assert dialog.cautions.text() == ""
    click_button(dialog.formats["seg"])
    assert "patient's name" in dialog.cautions.text()
    dialog.directory_edit.setText(str(output_directory))
    click_button(dialog.export_button)
    box = wait_for_message_box(qtbot, dialog)
    assert mask.read_text() == "mine"
    click_button(next(button for button in box.buttons() if button.text() == "Replace"))
    qtbot.waitUntil(
        lambda: dialog.summary_label.text() == "Exported 1 lesion in 3 files.", **WAIT_OPTIONS
    )
    assert mask.read_bytes().startswith(b"\x89PNG")
    assert (output_directory / "A001.xlsx").exists()
    assert ExportDialog(window, study).formats["seg"].isChecked()


def test_blinded_reader_cannot_export(qtbot, window, click_button, tmp_path):
    dialog = ExportDialog(window, make_study(tmp_path, "exercise"))
    dialog.open()
    dialog.directory_edit.setText(str(tmp_path / "out"))
    click_button(dialog.export_button)
    assert "still blinded" in wait_for_message_box(qtbot, dialog).text()
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("mode", ["open", "exercise"])
def test_report_is_previewed_and_saved_with_blinding_enforced(
    qtbot, window, click_button, tmp_path, mode
):
    study = make_study(tmp_path, mode)
    load_reading = partial(study.load_reading, reader=READER)
    dialog = ReportDialog(window, study, load_reading(study.cases[0]), load_reading)
    dialog.open()
    assert not dialog.save_button.isEnabled()
    click_button(dialog.crops.button(2))
    qtbot.waitUntil(dialog.save_button.isEnabled, **WAIT_OPTIONS)
    assert dialog.page_labels[0].pixmap().height() > 1000
    assert dialog.identity.isEnabled() == dialog.dicom_button.isEnabled() == (mode == "open")
    click_button(dialog.save_button)
    file_dialog = dialog.findChild(QFileDialog)
    assert file_dialog.selectedFiles()[0].endswith("Case A001.pdf")
    with qtbot.waitSignal(dialog.destroyed, **WAIT_OPTIONS):
        file_dialog.fileSelected.emit(str(tmp_path / "report.pdf"))
    pages = pypdf.PdfReader(tmp_path / "report.pdf").pages
    text = " ".join(page.extract_text() for page in pages)
    assert not any(page.images for page in pages)
    assert "ID4711" not in text
    assert ("across redrawn" in text, "NSPD" in text, "blinded" in text) == (
        (True, True, False) if mode == "open" else (False, False, True)
    )


def test_report_dialog_adds_identity_on_request_and_saves_a_structured_report(
    qtbot, window, click_button, tmp_path
):
    study = make_study(tmp_path)
    load_reading = partial(study.load_reading, reader=READER)
    for suffix in ("pdf", "dcm"):
        dialog = ReportDialog(window, study, load_reading(study.cases[0]), load_reading)
        dialog.open()
        click_button(dialog.model_results)
        qtbot.waitUntil(dialog.identity.isEnabled, **WAIT_OPTIONS)
        click_button(dialog.identity)
        qtbot.waitUntil(dialog.save_button.isEnabled, **WAIT_OPTIONS)
        click_button(dialog.save_button if suffix == "pdf" else dialog.dicom_button)
        with qtbot.waitSignal(dialog.destroyed, **WAIT_OPTIONS):
            dialog.findChild(QFileDialog).fileSelected.emit(str(tmp_path / f"report.{suffix}"))
    text = pypdf.PdfReader(tmp_path / "report.pdf").pages[0].extract_text()
    assert ("ID4711" in text, "Model's results" in text) == (True, False)
    assert pydicom.dcmread(tmp_path / "report.dcm").Modality == "SR"


def test_findings_and_view_are_copied_to_clipboard(window, tmp_path):
    study = make_study(tmp_path)
    load_reading = partial(study.load_reading, reader=READER)
    copy_findings(load_lesions(study, [load_reading(study.cases[0])], load_reading)[0][0])
    text = QGuiApplication.clipboard().text()
    assert text.startswith("Right breast")
    assert " mm." in text
    assert "%" not in text
    view = QLabel(window, styleSheet="background: #123456")
    copy_view(view.grab())
    assert QGuiApplication.clipboard().image().pixelColor(1, 1).name() == "#123456"
    QGuiApplication.clipboard().clear()
