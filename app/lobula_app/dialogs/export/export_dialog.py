"""The dialog that exports one case, the listed cases, or a whole study."""

import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QGridLayout,
    QHBoxLayout,
    QLineEdit,
    QMessageBox,
    QPushButton,
    QRadioButton,
    QVBoxLayout,
    QWidget,
)

import lobula
from lobula.datasets.studies import load_study_dataset
from lobula.export.formats import FORMATS
from lobula.io.cases import Case
from lobula.io.staging import ExistingFilesError
from lobula.study.blinding import check_study_access
from lobula.study.readers import current_reader
from lobula.study.study import Study
from lobula.utils.progress import Progress
from lobula_app.dialogs.common import get_documents_directory
from lobula_app.dialogs.export_settings import get_export_setting, set_export_setting
from lobula_app.widgets.messages import create_label
from lobula_app.widgets.tasks import ProgressTask, run_with_progress
from lobula_app.widgets.text_box import TextBox

if TYPE_CHECKING:
    from lobula.export.summary import ExportSummary

_MAX_MESSAGE_COUNT = 500


@dataclass(frozen=True)
class _ExportRequest:
    study: Study
    case_ids: Collection[str] | None
    is_one_case: bool
    output_directory: Path
    formats: list[str]
    use_file_names: bool
    by_lesion: bool
    replace: bool = False


class ExportDialog(QDialog):
    """Exports the study as it is on disk, so flush the save queue before opening it.

    `listed_case_ids` are the cases of the open directory; the default study also holds cases
    from other directories.
    """

    def __init__(
        self,
        parent: QWidget | None,
        study: Study,
        case: Case | None = None,
        listed_case_ids: Collection[str] | None = None,
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Export")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(620)
        self._study, self._case, self._listed_case_ids = study, case, listed_case_ids

        self.current_case = QRadioButton("&This case", self)
        self.all_cases = QRadioButton(
            "&All cases" if listed_case_ids is None else "&All in this list", self
        )
        self.all_directories = QRadioButton("From every &folder", self)
        self.all_directories.setToolTip("Everything read on this computer outside a study")
        self.all_directories.setVisible(listed_case_ids is not None)
        self.current_case.setEnabled(case is not None)
        (self.all_cases if case is None else self.current_case).setChecked(True)
        self.formats = {
            key: QCheckBox(export_format.title, self) for key, export_format in FORMATS.items()
        }
        self.file_names = QCheckBox("&Name cases after their image files, not by their codes", self)
        self.by_lesion = QCheckBox("One table &row for each lesion, not for each outline", self)
        self.cautions = create_label(role="warning")
        self.directory_edit = QLineEdit(
            get_export_setting("folder", str(get_documents_directory() / "Lobula export")), self
        )
        self.directory_edit.setAccessibleName("Folder")
        self.summary_label = create_label()
        self.message_log = TextBox(self, readOnly=True)
        self.message_log.setMaximumHeight(80)
        self.message_log.hide()
        self._buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close, self)
        self.export_button = self._buttons.addButton(
            "&Export", QDialogButtonBox.ButtonRole.AcceptRole
        )
        self._show_button = self._buttons.addButton(
            "&Show folder", QDialogButtonBox.ButtonRole.ActionRole
        )
        self._show_button.hide()
        self._build_layout()

        for key, box in self.formats.items():
            box.setChecked(key in get_export_setting("formats", "xlsx masks").split())
            box.toggled.connect(self._update_controls)
        self.file_names.toggled.connect(self._update_controls)
        self.directory_edit.textChanged.connect(self._update_controls)
        self._buttons.accepted.connect(self._on_export_clicked)
        self._buttons.rejected.connect(self.reject)
        self._show_button.clicked.connect(self._open_output_directory)
        self.export_button.setDefault(True)
        self._update_controls()

    def done(self, result: int) -> None:
        for task in self.findChildren(ProgressTask):
            task.stop()
        super().done(result)

    def _build_layout(self) -> None:
        scope = QHBoxLayout()
        scope.addWidget(self.current_case)
        scope.addWidget(self.all_cases)
        scope.addWidget(self.all_directories)
        scope.addStretch()
        content_name = "committed readings" if self._study.settings.blinded else "outlines"
        scope.addWidget(create_label(f"Every reader's {content_name}", "muted", wrap=False))
        grid = QGridLayout()
        for row, (key, box) in enumerate(self.formats.items()):
            grid.addWidget(box, row, 0)
            grid.addWidget(create_label(FORMATS[key].description, "muted", wrap=False), row, 1)
        grid.setColumnStretch(1, 1)
        grid.setHorizontalSpacing(20)
        browse = QPushButton("&Choose…", self, autoDefault=False)
        browse.clicked.connect(self._prompt_for_directory)
        directory_row = QHBoxLayout()
        directory_row.addWidget(self.directory_edit)
        directory_row.addWidget(browse)

        layout = QVBoxLayout(self)
        layout.setSizeConstraint(QVBoxLayout.SizeConstraint.SetMinimumSize)
        for title, section_layout in (
            ("Lesions", scope),
            ("Formats", grid),
            ("Folder", directory_row),
        ):
            layout.addWidget(create_label(title, "heading"))
            layout.addLayout(section_layout)
            layout.addSpacing(6)
        for widget in (
            self.by_lesion,
            self.file_names,
            self.cautions,
            self.summary_label,
            self.message_log,
        ):
            layout.addWidget(widget)
        layout.addStretch()
        layout.addWidget(self._buttons)

    def _get_selected_formats(self) -> list[str]:
        return [key for key, box in self.formats.items() if box.isChecked()]

    def _update_controls(self) -> None:
        cautions = [FORMATS[key].caution for key in self._get_selected_formats()]
        if self.file_names.isChecked():
            cautions.append("File names can hold a patient's name or the diagnosis.")
        self.cautions.setText("\n".join(filter(None, dict.fromkeys(cautions))))
        self.export_button.setEnabled(
            bool(self._get_selected_formats() and self.directory_edit.text().strip())
        )

    def _prompt_for_directory(self) -> None:
        if directory := QFileDialog.getExistingDirectory(
            self, "Export to", self.directory_edit.text()
        ):
            self.directory_edit.setText(str(Path(directory)))

    def _get_output_directory(self) -> Path:
        return get_documents_directory() / os.path.expanduser(self.directory_edit.text().strip())  # noqa: PTH111

    def _on_export_clicked(self) -> None:
        if self.findChild(ProgressTask):
            return  # A double click, before the progress dialog has appeared.
        case = self._case if self.current_case.isChecked() else None
        listed_case_ids = None if self.all_directories.isChecked() else self._listed_case_ids
        case_ids = {case.id} if case else listed_case_ids
        formats, use_file_names = self._get_selected_formats(), self.file_names.isChecked()
        self._start_export(
            _ExportRequest(
                self._study,
                case_ids,
                bool(case),
                self._get_output_directory(),
                formats,
                use_file_names,
                self.by_lesion.isChecked(),
            )
        )

    def _start_export(self, request: _ExportRequest) -> None:
        self._request = request
        self.summary_label.clear()
        self.message_log.hide()
        run_with_progress(
            self, "Exporting…", partial(_run_export, request), self._on_export_finished
        )

    def _on_export_finished(self, summary: "ExportSummary | ExistingFilesError") -> None:
        if isinstance(summary, ExistingFilesError):
            self._ask_to_replace(summary)
            return
        set_export_setting("folder", str(self._request.output_directory))
        set_export_setting("formats", " ".join(self._request.formats))
        failure_note = " Not everything could be exported:" if summary.problems else ""
        self.summary_label.setText(f"{summary}.{failure_note}")
        messages = [*summary.problems, *summary.notes]
        self.message_log.setPlainText("\n".join(messages[:_MAX_MESSAGE_COUNT]))
        self.message_log.setVisible(bool(messages))
        self._show_button.setVisible(bool(summary.files))

    def _ask_to_replace(self, error: ExistingFilesError) -> None:
        suffix = f" and {len(error.paths) - 1:,} more" if len(error.paths) > 1 else ""
        text = f"This folder already has {error.paths[0].name}{suffix}. Replace the earlier export?"
        box = QMessageBox(
            QMessageBox.Icon.Question, "Export", "", QMessageBox.StandardButton.Cancel, self
        )
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setText(text)
        box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        box.addButton("Replace", QMessageBox.ButtonRole.DestructiveRole).clicked.connect(
            self._export_with_replace
        )
        box.setDefaultButton(QMessageBox.StandardButton.Cancel)
        box.open()

    def _export_with_replace(self) -> None:
        self._start_export(replace(self._request, replace=True))

    def _open_output_directory(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(self._request.output_directory))


def _run_export(
    request: _ExportRequest, progress: Progress
) -> "ExportSummary | ExistingFilesError":
    check_study_access(request.study, current_reader())
    dataset = load_study_dataset(
        request.study, masses_only=False, case_ids=request.case_ids, progress=progress
    )
    stored = dataset.rows[0].stored if request.is_one_case and dataset.rows else None
    try:
        return lobula.export.writing.export_dataset(
            dataset,
            request.output_directory,
            request.formats,
            request.replace,
            request.use_file_names,
            table_name=stored.code if stored else "lesions",
            progress=progress,
            by_lesion=request.by_lesion,
        )
    except ExistingFilesError as error:
        return error
