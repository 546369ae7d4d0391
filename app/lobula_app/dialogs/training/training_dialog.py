"""The dialog that trains a model on labelled cases, shows its evaluation and saves it."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal
from PySide6.QtWidgets import (
    QComboBox,
    QDialogButtonBox,
    QFileDialog,
    QFormLayout,
    QLineEdit,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

import lobula
from lobula.datasets.studies import load_study_dataset
from lobula.io.names import sanitize_file_name
from lobula.lexicon import RESEARCH_NOTICE, Modality
from lobula.models.archive import MODEL_SUFFIX, save_model
from lobula.study.study import Study
from lobula.utils.progress import Progress
from lobula_app.dialogs.common import (
    BaseDialog,
    ask_confirmation,
    ask_save_path,
    create_push_button,
    create_row_layout,
    get_documents_directory,
)
from lobula_app.dialogs.training.results_view import ResultsView
from lobula_app.widgets.messages import create_label, format_tooltip, show_error
from lobula_app.widgets.tasks import ProgressTask, run_with_progress

if TYPE_CHECKING:
    from lobula.training.user.training import Training

_NO_SOURCE = "None chosen"
_INTRODUCTION = (
    "Lobula fits a malignancy model to your outlined masses whose pathology is known, and tests it "
    "on patients that it has not seen, beside the bundled model. Give it a study, or a CSV or xlsx "
    "manifest with the columns image, outline, pathology and patient."
)
_MODALITIES = {
    "As the cases say": None,
    "Breast ultrasound": "ultrasound",
    "Mammograms": "mammography",
}
_METHODS = {
    "Adapt the bundled model (recommended)": "adapt",
    "From nothing: shape and grey levels": "features",
    "From nothing: contour only, as Chen et al. 2003": "chen",
}


class TrainingDialog(BaseDialog):
    model_saved = Signal(Path)

    def __init__(self, parent: QWidget | None, source: Path | None = None) -> None:
        super().__init__(parent, "Train a model on your cases")
        self.resize(960, 660)
        self._source: Path | None = None
        self._task: ProgressTask | None = None
        self._unsaved_training: Training | None = None
        self._source_name = create_label(_NO_SOURCE, wrap=False)
        self._source_name.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.modality, self.method = _create_combo_box(_MODALITIES), _create_combo_box(_METHODS)
        self.name = QLineEdit(placeholderText="After the cases, unless you give one")
        self.name.setMaxLength(60)
        self.name.setToolTip(format_tooltip("Every result of the model will carry this name."))
        self.train_button = create_push_button("&Train", self.start_training)
        self.save_button = create_push_button("&Save the model…", self._prompt_for_save_path)
        self.results = ResultsView(_INTRODUCTION)
        self._build_layout()
        self.set_source(source)

    def _build_layout(self) -> None:
        directory_button = create_push_button("Choose a st&udy…", self._prompt_for_directory)
        manifest_button = create_push_button("Choose a &manifest…", self._prompt_for_manifest)
        self._form = QWidget()
        form = QFormLayout(self._form)
        form.setContentsMargins(0, 0, 0, 0)
        form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        form.addRow(
            "Cases",
            create_row_layout(
                self._source_name, directory_button, manifest_button, stretch=self._source_name
            ),
        )
        form.addRow("&Images are", self.modality)
        form.addRow("M&ethod", self.method)
        form.addRow("Name", create_row_layout(self.name, self.train_button, stretch=self.name))
        self.buttons.addButton(QDialogButtonBox.StandardButton.Close).setAutoDefault(False)
        self.buttons.addButton(self.save_button, QDialogButtonBox.ButtonRole.ActionRole)
        layout = QVBoxLayout(self)
        layout.addWidget(self._form)
        layout.addWidget(self.results, stretch=1)
        layout.addLayout(
            create_row_layout(
                create_label(RESEARCH_NOTICE, "muted", wrap=False), None, self.buttons
            )
        )

    def set_source(
        self, source: Path | None, case_ids: Collection[str] | None = None, title: str = ""
    ) -> None:
        """`case_ids` restricts a study to those cases, and `title` then names the selection."""
        self._source, self._case_ids, self._title = source, case_ids, title
        self._source_name.setText(title or (source.absolute().name if source else _NO_SOURCE))
        self._source_name.setToolTip(format_tooltip(str(source or "")))
        self._update_controls()

    def _prompt_for_directory(self) -> None:
        if path := QFileDialog.getExistingDirectory(self, "The folder of a study or a data set"):
            self.set_source(Path(path))

    def _prompt_for_manifest(self) -> None:
        path, _ = QFileDialog.getOpenFileName(self, "The manifest", "", "Tables (*.csv *.xlsx)")
        if path:
            self.set_source(Path(path))

    def start_training(self) -> None:
        if self._source is None or self._task is not None:
            return
        options = (self.name.text(), self.method.currentData(), self.modality.currentData())
        function = partial(_train_from_source, self._source, self._case_ids, self._title, *options)
        self._unsaved_training = None
        self.results.show_message(_INTRODUCTION)
        self._task = run_with_progress(
            self, "Training…", function, self._show_results, self._show_training_error
        )
        self._task.destroyed.connect(self._on_task_ended)
        self._update_controls()

    def _on_task_ended(self) -> None:
        self._task = None
        self._update_controls()

    def _show_results(self, training: "Training") -> None:
        self._unsaved_training = training
        self.results.show_training(training)

    def _show_training_error(self, error: Exception) -> None:
        text = str(error).replace("(--modality)", "under “Images are”")
        self.results.show_message(f"No model was trained. {text}", "warning")

    def _update_controls(self) -> None:
        self._form.setEnabled(self._task is None)
        self.train_button.setEnabled(self._source is not None)
        self.save_button.setEnabled(self._unsaved_training is not None)
        (self.save_button if self._unsaved_training else self.train_button).setDefault(True)

    def _prompt_for_save_path(self) -> None:
        if self._unsaved_training:
            name = sanitize_file_name(self._unsaved_training.model.card.name) + MODEL_SUFFIX
            if path := ask_save_path(self, "Save the model", get_documents_directory() / name):
                self.save_as(path)

    def save_as(self, path: Path) -> None:
        if self._unsaved_training is None:
            return
        try:
            save_model(path, self._unsaved_training.model)
        except OSError as error:
            show_error(self, f"The model could not be saved. {error}")
            return
        self._unsaved_training = None
        self.model_saved.emit(path)
        self.accept()

    def reject(self) -> None:
        if self._unsaved_training:
            ask_confirmation(
                self, "The model is not saved. Close anyway?", "Discard it", self._discard_model
            )
            return
        if self._task is not None:
            self._task.destroyed.disconnect(self._on_task_ended)
            self._task.stop()
        super().reject()

    def _discard_model(self) -> None:
        self._unsaved_training = None
        self.reject()


def _create_combo_box(values: Mapping[str, str | None]) -> QComboBox:
    box = QComboBox()
    for text, value in values.items():
        box.addItem(text, value)
    return box


def _train_from_source(
    source: Path,
    case_ids: Collection[str] | None,
    title: str,
    name: str,
    method: str,
    modality: Modality | None,
    progress: Progress,
) -> "Training":
    if case_ids is None:
        dataset = lobula.datasets.loading.load_dataset(source)
    else:
        dataset = replace(load_study_dataset(Study(source), case_ids=case_ids), name=title)
    return lobula.training.user.training.train_model(
        dataset, name, method, modality, progress=progress
    )
