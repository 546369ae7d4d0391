"""The dialog that previews and saves the report of an examination."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QImage, QPixmap
from PySide6.QtWidgets import (
    QButtonGroup,
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QRadioButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

import lobula
from lobula.annotations.readings import Reading
from lobula.errors import InputError
from lobula.io.atomic import write_atomically
from lobula.io.cases import Case
from lobula.io.staging import check_targets
from lobula.study.blinding import get_permissions
from lobula.study.study import Study
from lobula_app.dialogs.common import get_documents_directory
from lobula_app.dialogs.export_settings import get_export_setting, set_export_setting
from lobula_app.widgets.messages import create_label, show_error
from lobula_app.widgets.tasks import LatestWorker

if TYPE_CHECKING:
    from lobula.analysis import SelectedModel
    from lobula.reports.examination import ExaminationReport

_PAGE_GAP_PX = 10
_PAGE_WIDTH_PX, _PAGE_WIDTH_INCHES = 740, 210 / 25.4
# The crop margin on each side, as a fraction of the lesion's size.
_CROP_MARGINS = {
    "The lesion and its surroundings": 0.35,
    "The lesion only": 0.04,
    "Lines only, no image": None,
}


@dataclass(frozen=True)
class _Options:
    crop_margin: float | None
    include_model: bool
    include_identity: bool


@dataclass(frozen=True)
class _Report:
    content: "ExaminationReport"
    previews: list[QImage]
    pdf: bytes
    has_dicom: bool


@dataclass(frozen=True)
class _ReportBuilder:
    """Loads and analyses the examination once, and renders its report, on the worker thread."""

    load_report: "Callable[[], ExaminationReport]"
    model: "SelectedModel | None"

    @cached_property
    def reader_report(self) -> "ExaminationReport":
        return self.load_report()

    @cached_property
    def full_report(self) -> "ExaminationReport":
        report = self.reader_report
        return report if report.is_blinded else report.with_assessments(self.model)

    def build_report(self, options: _Options, pixel_ratio: float) -> _Report:
        content = self.full_report if options.include_model else self.reader_report
        content = replace(content, include_identity=options.include_identity)
        pages = lobula.reports.examination_pdf.build_report_pages(content, options.crop_margin)
        previews = []
        for page in pages:
            pixels = page.render(pixel_ratio * _PAGE_WIDTH_PX / _PAGE_WIDTH_INCHES)
            height, width, _ = pixels.shape
            previews.append(
                QImage(pixels.data, width, height, QImage.Format.Format_RGBA8888).copy()
            )
            previews[-1].setDevicePixelRatio(pixel_ratio)
        pdf = lobula.reports.pages.encode_pdf(pages, content.title)
        return _Report(content, previews, pdf, any(view.image.is_dicom for view in content.views))


class ReportDialog(QDialog):
    """Previews the report of the examination of `reading`.

    `load_reading` fetches the reader's readings of other images, on a worker thread.
    """

    saved = Signal(Path)

    def __init__(
        self,
        parent: QWidget | None,
        study: Study,
        reading: Reading,
        load_reading: Callable[[Case], Reading],
        model: "SelectedModel | None" = None,
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Report")
        self._builder = _ReportBuilder(partial(_load_report, study, reading, load_reading), model)
        self._permissions = get_permissions(study, reading)
        self._report: _Report | None = None
        self._worker = LatestWorker(self)
        self.message = create_label("Preparing the report…", "muted")
        self.message.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        self.page_labels: list[QLabel] = []
        self._pages_layout = QVBoxLayout()
        self.model_results = QCheckBox("The &model's results", self)
        self.model_results.setChecked(self._permissions.model)
        self.model_results.setEnabled(self._permissions.model)
        self.identity = QCheckBox("The &patient's name, ID and dates", self)
        self.crops = QButtonGroup(self)
        for index, title in enumerate(_CROP_MARGINS):
            self.crops.addButton(QRadioButton(title, self), index)
        self.crops.button(0).setChecked(True)
        self._buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel, self)
        self.save_button = self._buttons.addButton(
            "&Save PDF…", QDialogButtonBox.ButtonRole.AcceptRole
        )
        self.dicom_button = QPushButton("Save &DICOM SR…", self, autoDefault=False)
        self.dicom_button.setToolTip("A structured report for a PACS. It always names the patient.")
        self._build_layout()
        self.save_button.setDefault(True)
        self.crops.idClicked.connect(self._request_preview)
        self.model_results.toggled.connect(self._request_preview)
        self.identity.toggled.connect(self._request_preview)
        self._buttons.accepted.connect(partial(self._prompt_for_path, "pdf"))
        self.dicom_button.clicked.connect(lambda: self._prompt_for_path("dcm"))
        self._buttons.rejected.connect(self.reject)
        self._request_preview()

    def done(self, result: int) -> None:
        self._worker.cancel_pending_requests()
        super().done(result)
        # Queue the deletion behind the running request, so that closing does not block.
        self._worker.submit(object, self._delete_dialog)

    def _delete_dialog(self, _: object) -> None:
        self._worker.close()
        self.deleteLater()

    def save_report(self, path: Path, suffix: str = "pdf") -> None:
        """Write the PDF or, for "dcm", the SR. The file dialog has confirmed any overwrite."""
        assert self._report
        self._set_ready(False)
        task = partial(_write_report, path, self._report, suffix)
        self._worker.submit(task, self._on_saved, self._on_save_failed)

    def _build_layout(self) -> None:
        self._pages_layout.setContentsMargins(0, 0, 0, 0)
        self._pages_layout.setSpacing(_PAGE_GAP_PX)
        self._pages_layout.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._pages_layout.addWidget(self.message)
        pages = QWidget(self)
        pages.setLayout(self._pages_layout)
        page = QScrollArea(self, widgetResizable=True)
        page.setWidget(pages)
        page.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        page.setFixedWidth(_PAGE_WIDTH_PX + page.verticalScrollBar().sizeHint().width() + 4)
        side = QVBoxLayout()
        side.addWidget(create_label("The pictures show", "heading"))
        for button in self.crops.buttons():
            side.addWidget(button)
        side.addSpacing(10)
        warning = (
            "Scanners burn names into images. Check the pictures, and your note, before saving."
        )
        side.addWidget(create_label(warning, "warning"))
        side.addSpacing(10)
        side.addWidget(create_label("Include", "heading"))
        side.addWidget(self.model_results)
        side.addWidget(self.identity)
        privacy = (
            "Otherwise the PDF names cases by their codes, and takes nothing that identifies the "
            "patient from the files. A DICOM SR always names the patient."
        )
        side.addWidget(create_label(privacy, "muted"))
        side.addStretch()
        side.addWidget(self.dicom_button)
        side.addWidget(self._buttons)
        layout = QHBoxLayout(self)
        layout.addWidget(page)
        layout.addLayout(side)
        self.resize(
            _PAGE_WIDTH_PX + 310, min(1080, self.screen().availableGeometry().height() - 80)
        )

    def _set_ready(self, is_ready: bool) -> None:
        may_identify = bool(self._report and self._report.has_dicom and self._permissions.names)
        self.save_button.setEnabled(is_ready)
        self.dicom_button.setEnabled(is_ready and may_identify)
        self.identity.setEnabled(may_identify)

    def _request_preview(self) -> None:
        self._set_ready(False)  # Only what has been previewed can be saved.
        self._worker.cancel_pending_requests()
        crop_margin = list(_CROP_MARGINS.values())[self.crops.checkedId()]
        options = _Options(crop_margin, self.model_results.isChecked(), self.identity.isChecked())
        task = partial(self._builder.build_report, options, self.devicePixelRatioF())
        self._worker.submit(task, self._show_preview, self._show_message)

    def _show_message(self, text: str) -> None:
        """Replace the pages with `text`, which may be empty."""
        while self.page_labels:
            label = self.page_labels.pop()
            self._pages_layout.removeWidget(label)
            label.deleteLater()
        self.message.setText(text)
        self.message.setVisible(bool(text))

    def _show_preview(self, report: _Report) -> None:
        self._report = report
        self._show_message("")
        for preview in report.previews:
            self.page_labels.append(QLabel(pixmap=QPixmap.fromImage(preview)))
            self._pages_layout.addWidget(self.page_labels[-1])
        self._set_ready(True)

    def _prompt_for_path(self, suffix: str) -> None:
        assert self._report
        file_name = f"{self._report.content.title.replace(',', '')}.{suffix}"
        default_path = Path(
            get_export_setting("reports", str(get_documents_directory())), file_name
        )
        name_filter = "PDF (*.pdf)" if suffix == "pdf" else "DICOM (*.dcm)"
        file_dialog = QFileDialog(self, "Save the report", str(default_path), name_filter)
        file_dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        file_dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        file_dialog.setDefaultSuffix(suffix)
        file_dialog.fileSelected.connect(lambda name: self.save_report(Path(name), suffix))
        file_dialog.open()

    def _on_saved(self, path: Path) -> None:
        set_export_setting("reports", str(path.parent))
        self.saved.emit(path)
        self.accept()

    def _on_save_failed(self, message: str) -> None:
        self._set_ready(True)
        show_error(self, message)


def _load_report(
    study: Study, reading: Reading, load_reading: Callable[[Case], Reading]
) -> "ExaminationReport":
    return lobula.datasets.examinations.load_examination_report(study, reading, load_reading)


def _write_report(path: Path, report: _Report, suffix: str) -> Path:
    lesions = [
        *report.content.lesions,
        *filter(None, (item.prior for item in report.content.lesions)),
    ]
    sources = (view.image.path for lesion in lesions for view in lesion.views)
    check_targets([path], replace=True, sources=filter(None, sources))
    contents = [report.pdf]
    if suffix == "dcm":
        contents = lobula.export.dicom.structured_report.encode_structured_reports(report.content)
    if len(contents) > 1:
        raise InputError("The headers name different patients. Export writes one SR for each.")
    write_atomically(path, contents[0])
    return path
