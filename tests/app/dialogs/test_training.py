import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QMessageBox, QWidget

from lobula.models.published import open_model
from lobula_app.dialogs.training.training_dialog import TrainingDialog
from lobula_app.widgets.tasks import ProgressTask
from tests.training.labelled_lesions import write_lesions, write_manifest

TIMEOUT_MS = 120_000


@pytest.fixture
def dialog(qtbot):
    parent = QWidget()
    qtbot.addWidget(parent)
    dialog = TrainingDialog(parent)
    dialog.method.setCurrentIndex(dialog.method.findData("chen"))
    dialog.open()
    yield dialog
    parent.hide()


def start_training(qtbot, dialog, directory, lesions_per_class):
    dialog.set_source(
        write_manifest(directory / "clinic.csv", write_lesions(directory, lesions_per_class))
    )
    qtbot.mouseClick(dialog.train_button, Qt.MouseButton.LeftButton)
    assert not dialog.train_button.isEnabled()


def wait_for_results_text(qtbot, dialog):
    qtbot.waitUntil(dialog.train_button.isEnabled, timeout=TIMEOUT_MS)
    return " ".join(label.text() for label in dialog.results.findChildren(QLabel))


def test_trained_model_is_compared_and_saved(qtbot, dialog, tmp_path):
    assert not dialog.train_button.isEnabled()
    dialog.name.setText("<b>Clinic</b>")
    start_training(qtbot, dialog, tmp_path, 10)
    text = wait_for_results_text(qtbot, dialog)
    assert "<b>Clinic</b>" in text
    assert "New model, cross-validated" in text
    assert "bundled model" in text

    qtbot.keyClick(dialog, Qt.Key.Key_Escape)
    question = dialog.findChild(QMessageBox)
    assert "not saved" in question.text()
    question.reject()
    dialog.save_as(tmp_path / "nowhere" / "clinic.lobula-model")
    assert dialog.isVisible()
    assert dialog.save_button.isEnabled()
    with qtbot.waitSignal(dialog.model_saved) as saved:
        dialog.save_as(tmp_path / "clinic.lobula-model")
    assert open_model(saved.args[0]).card.name == "<b>Clinic</b>"


def test_training_error_is_shown_and_save_is_disabled(qtbot, dialog, tmp_path):
    start_training(qtbot, dialog, tmp_path, 2)
    assert "too few cases: 2 benign and 2 malignant" in wait_for_results_text(qtbot, dialog)
    assert not dialog.save_button.isEnabled()


def test_cancel_resets_dialog(qtbot, dialog, tmp_path):
    start_training(qtbot, dialog, tmp_path, 10)
    dialog.findChild(ProgressTask).canceled.emit()
    assert "cross-validated" not in wait_for_results_text(qtbot, dialog)
    assert not dialog.save_button.isEnabled()


def test_closing_dialog_stops_training(qtbot, dialog, tmp_path):
    start_training(qtbot, dialog, tmp_path, 10)
    with qtbot.waitSignal(dialog.destroyed, timeout=TIMEOUT_MS):
        dialog.reject()
