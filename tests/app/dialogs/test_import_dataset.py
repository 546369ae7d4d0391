"""Importing a data set, and dropping research formats on the window, with real input events."""

import numpy as np
import pytest
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QPushButton

from lobula.datasets.loading import load_dataset
from lobula.study.cases import Settings
from lobula.study.creating import create_study
from lobula.study.sources import open_source
from lobula_app.dialogs.studies import import_dataset_dialog
from tests.io.factories import make_speckle, save_dicom, save_image
from tests.io.outline_formats.shapes import (
    POINTS,
    SHAPE,
    make_coco,
    make_mask,
    make_mask_stack,
    make_segmentation,
    make_source_dicom,
    save_itk_image,
    save_json,
)

LEFT = Qt.MouseButton.LeftButton
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def drop_paths(widget, *paths):
    mime_data = QMimeData()
    mime_data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
    arguments = (Qt.DropAction.CopyAction, mime_data, LEFT, Qt.KeyboardModifier.NoModifier)
    QApplication.sendEvent(widget, QDragEnterEvent(QPoint(9, 9), *arguments))
    QApplication.sendEvent(widget, QDropEvent(QPointF(9, 9), *arguments))


def click_cell(table, row, column):
    position = table.visualItemRect(table.item(row, column)).center()
    QTest.mouseClick(table.viewport(), LEFT, pos=position)


def test_dialog_pairs_renames_removes_saves_and_starts_a_study(driver, tmp_path, monkeypatch):
    for seed in (1, 2, 3):
        save_image(tmp_path / f"images/{seed}.png", make_speckle(SHAPE, seed))
    for name in ("AB/1_mask.nii.gz", "AB/2_mask.nii.gz", "AB/9.nii.gz", "CD/1.nrrd", "EF/3.nrrd"):
        save_itk_image(tmp_path / name, make_mask())
    directories = iter([tmp_path / "images", tmp_path / "AB"])
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(next(directories)))
    monkeypatch.setattr(import_dataset_dialog, "ask_save_path", lambda _, __, default: default)
    driver.session.request_command("import data set")
    dialog = QApplication.activeModalWidget()
    assert not dialog.save_button.isEnabled()
    for button in (dialog.image_button, dialog.add_button):
        QTest.mouseClick(button, LEFT)
        driver.wait_until(lambda: not dialog.has_running_task)
    assert [row[2] for row in dialog.pairs.rows] == ["reference"] * 2
    drop_paths(dialog, tmp_path / "CD", tmp_path / "EF", tmp_path / "AB")
    driver.wait_until(lambda: not dialog.has_running_task)
    click_cell(dialog.readers, 2, 2)
    QTest.mouseClick(dialog.remove_button, LEFT)
    click_cell(dialog.readers, 1, 0)
    editor = dialog.readers.focusWidget()
    QTest.keyClicks(editor, "Dr C")
    QTest.keyClick(editor, Qt.Key.Key_Return)
    driver.wait_until(lambda: dialog.pairs.rows[1][2] == "Dr C")
    assert dialog.isVisible() and not (tmp_path / "manifest.csv").exists()
    assert [row[0] for row in dialog.unmatched.rows] == ["AB/9.nii.gz", "images/3.png"]
    assert dialog.summary.text().startswith("2 of 3 images")
    QTest.mouseClick(dialog.save_button, LEFT)
    driver.wait_until(lambda: QApplication.activeModalWidget() is None)
    rows = load_dataset(tmp_path / "manifest.csv").rows
    assert [(row.name, row.outline_name, row.reader) for row in rows] == [
        ("images/1.png", "AB/1_mask.nii.gz", "AB"),
        ("images/1.png", "CD/1.nrrd", "Dr C"),
        ("images/2.png", "AB/2_mask.nii.gz", "AB"),
    ]
    buttons = driver.window.findChildren(QPushButton)
    QTest.mouseClick(next(item for item in buttons if item.text().startswith("Create a r")), LEFT)
    study_dialog = QApplication.activeModalWidget()
    driver.wait_until(lambda: "outlines by 2 readers" in study_dialog.summary.text())
    study_dialog.reject()


def test_dropped_segmentation_and_coco_file_become_outlines(driver, tmp_path):
    source = make_source_dicom()
    segmentation = save_dicom(tmp_path / "seg", make_segmentation([source], make_mask(shift=30)))
    driver.drop_files(save_dicom(tmp_path / "scan.dcm", source), segmentation)
    document = make_coco({"other.dcm": [], "scan.dcm": [np.ravel(POINTS).tolist()]})
    driver.drop_files(save_json(tmp_path / "coco.json", document))
    lesions = driver.load_saved_reading().lesions
    assert [lesion.outline.bounds for lesion in lesions] == [(38, 5, 73, 36), (8, 5, 43, 36)]


def test_3d_segmentation_is_one_lesion_in_the_window_and_in_a_study(driver, tmp_path):
    driver.drop_files(save_itk_image(tmp_path / "scan.nii.gz", make_speckle((5, *SHAPE))))
    driver.drop_files(save_itk_image(tmp_path / "a.nii.gz", make_mask_stack()))
    (tmp_path / "manifest.csv").write_text("image,outline\nscan.nii.gz,a.nii.gz")
    study, _ = create_study(tmp_path / "study", open_source(tmp_path), Settings(), "ultrasound")
    reference = study.read_reference(study.cases[0])
    for delineations in (driver.load_saved_reading().lesions, reference.lesions):
        assert [item.outline.frame for item in delineations] == [1, 2, 3]
        (lesion_id,) = {item.lesion_id for item in delineations}
        assert lesion_id
    driver.wait_until(lambda: driver.document.image.frame in (1, 2, 3))
