"""The form that creates a study."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFileDialog,
    QFormLayout,
    QLineEdit,
    QRadioButton,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)

from lobula.annotations.readings import Reader
from lobula.io.manifests.public_datasets import BREAST, BUS_BRA
from lobula.io.names import sanitize_file_name
from lobula.study.aided import AID_DESIGNS
from lobula.study.cases import Settings
from lobula.study.creating import CreatedStudy, create_study
from lobula.study.images.sampling import get_diagnoses
from lobula.study.sources import Source, open_source
from lobula.utils.formatting import format_count
from lobula.utils.progress import Progress
from lobula_app.dialogs.common import (
    BaseDialog,
    create_push_button,
    create_row_layout,
    get_documents_directory,
    show_message_list,
)
from lobula_app.dialogs.studies.case_picker import CasePickerDialog
from lobula_app.dialogs.studies.instructions import MODE_DESCRIPTIONS
from lobula_app.widgets.messages import create_label
from lobula_app.widgets.tasks import run_with_progress
from lobula_app.widgets.text_box import TextBox

_NO_SOURCE = (
    "A folder of images, the BrEaST download, or a CSV or xlsx manifest with an “image” column "
    "and, if you have them, “outline”, “pathology” and “reader”."
)
_MODALITIES = {
    "Breast ultrasound": "ultrasound",
    "Mammograms": "mammography",
    "Something else (geometry only)": "other",
}
_EDITIONS = {"BI-RADS v2025": "v2025", "BI-RADS fifth edition (no “lobulated”)": "fifth"}
_DEFAULT_INSTRUCTIONS = (
    "Outline each mass along its outer margin, including any spicules and angular extensions. "
    "Leave out the shadow behind it."
)


class NewStudyDialog(BaseDialog):
    study_created = Signal(object)

    def __init__(self, parent: QWidget | None, reader: Reader) -> None:
        super().__init__(parent, "New reader study")
        self.setMinimumWidth(680)
        self._organiser = reader
        self._source: Source | None = None
        self._parent_directory = get_documents_directory()
        self.summary = create_label(_NO_SOURCE, "muted")
        self.summary.setFixedHeight(3 * self.fontMetrics().lineSpacing())
        self.summary.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.sample = QSpinBox()
        self.balanced = QCheckBox("&Balanced by pathology")
        self.pick_button = create_push_button("&Pick from thumbnails…", self._show_case_picker)
        self._picked_images: set[Path] = set()
        self._sample_note = create_label(role="muted", wrap=False)
        self.modality, self.edition = QComboBox(), QComboBox()
        for box, choices in ((self.modality, _MODALITIES), (self.edition, _EDITIONS)):
            for text, value in choices.items():
                box.addItem(text, value)
        # There is no default: a wrong modality would score every case with the wrong model.
        self.modality.setPlaceholderText("Choose…")
        self.modality.setCurrentIndex(-1)
        self.title = QLineEdit(placeholderText="Readers will see it")
        self.title.setMaxLength(200)
        self.modes = {
            mode: QRadioButton(f"{mode.capitalize()}: {description.for_organiser}")
            for mode, description in MODE_DESCRIPTIONS.items()
        }
        self.modes["exercise"].setChecked(True)
        self.instructions = TextBox(_DEFAULT_INSTRUCTIONS)
        self.instructions.setTabChangesFocus(True)
        self.instructions.setMaximumHeight(90)
        self.aid = QComboBox()
        for aid, design in AID_DESIGNS.items():
            self.aid.addItem(design.for_organiser, aid)
        self.assistance = QCheckBox("Readers may use assisted outlining")
        self.group_views = QCheckBox("Show the &views of one lesion together, as one case")
        self.group_views.setToolTip(
            "A manifest’s rows with one patient, lesion and date, or DICOM images of one breast"
        )
        self._destination = create_label(role="muted")
        self.create_button = self.add_accept_and_cancel("Create")
        self._build_layout()
        self.title.textChanged.connect(self._update_controls)
        self.modality.currentIndexChanged.connect(self._update_controls)
        self.sample.valueChanged.connect(lambda: self._set_picked_images(set()))
        self._update_controls()

    def _build_layout(self) -> None:
        form = QFormLayout()
        form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        directory_button = create_push_button("Choose a &folder…", self._prompt_for_image_directory)
        manifest_button = create_push_button("Choose a &manifest…", self._prompt_for_manifest)
        form.addRow("Cases", create_row_layout(directory_button, manifest_button, None))
        form.addRow("", self.summary)
        form.addRow(
            "How many",
            create_row_layout(
                self.sample,
                self._sample_note,
                self.balanced,
                self.pick_button,
                stretch=self._sample_note,
            ),
        )
        form.addRow("&Images are", self.modality)
        form.addRow("&Title", self.title)
        for index, button in enumerate(self.modes.values()):
            form.addRow("" if index else "Mode", button)
        form.addRow("Readers see the m&odel", self.aid)
        form.addRow("I&nstructions", self.instructions)
        form.addRow("&Lexicon", self.edition)
        form.addRow("", self.assistance)
        form.addRow("", self.group_views)
        change_button = create_push_button("Change…", self._prompt_for_parent_directory)
        form.addRow(
            "Saved in",
            create_row_layout(self._destination, change_button, stretch=self._destination),
        )
        layout = QVBoxLayout(self)
        layout.addLayout(form)
        layout.addWidget(self.buttons)

    def _prompt_for_image_directory(self) -> None:
        if path := QFileDialog.getExistingDirectory(self, "The folder of images"):
            self.set_source(Path(path))

    def _prompt_for_manifest(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "The manifest", "", "Tables (*.csv *.xlsx)")[
            0
        ]:
            self.set_source(Path(path))

    def _prompt_for_parent_directory(self) -> None:
        if path := QFileDialog.getExistingDirectory(
            self, "Keep the study in", str(self._parent_directory)
        ):
            self.set_parent_directory(Path(path))

    def set_parent_directory(self, directory: Path) -> None:
        self._parent_directory = directory
        self._update_controls()

    def set_source(self, path: Path) -> None:
        run_with_progress(
            self, "Looking at the files…", partial(open_source, path), self._on_source_loaded
        )

    def _on_source_loaded(self, source: Source) -> None:
        self._source, self._picked_images = source, set()
        self.summary.setText(_format_source_summary(source))
        self.sample.setRange(1, len(source.images))
        self.sample.setValue(len(source.images))
        row_modalities = {row.modality for row in source.dataset.rows}
        self.modality.setEnabled(None in row_modalities)
        self.modality.setPlaceholderText(
            "Choose…" if None in row_modalities else "As each row says"
        )
        self.modality.setCurrentIndex(
            self.modality.findData(row_modalities.pop()) if len(row_modalities) == 1 else -1
        )
        if source.dataset.name == BREAST:
            self.edition.setCurrentIndex(self.edition.findData("fifth"))
        # Readers see the title, so do not derive it from a path that may reveal the diagnosis.
        self.title.setFocus()
        self._update_controls()

    def _show_case_picker(self) -> None:
        if self._source:
            picker = CasePickerDialog(self, self._source, self._picked_images)
            picker.images_picked.connect(self._set_picked_images)
            picker.open()

    def _set_picked_images(self, images: set[Path]) -> None:
        if images:
            self.sample.setValue(len(images))
        self._picked_images = images
        self._update_controls()

    @property
    def _study_directory(self) -> Path:
        return self._parent_directory / sanitize_file_name(self.title.text().strip())

    def _update_controls(self) -> None:
        has_title = bool(self.title.text().strip())
        self._destination.setText(
            str(self._study_directory if has_title else self._parent_directory)
        )
        self.sample.setEnabled(self._source is not None)
        is_all = self.sample.value() == self.sample.maximum()
        note = "picked" if self._picked_images else "all of them" if is_all else "at random"
        diagnoses = get_diagnoses(self._source.dataset.rows) if self._source else {}
        self.balanced.setEnabled(
            len(set(diagnoses.values())) > 1 and not (is_all or self._picked_images)
        )
        self.pick_button.setEnabled(self._source is not None)
        self._sample_note.setText(note if self._source else "")
        has_modality = self.modality.currentIndex() >= 0 or not self.modality.isEnabled()
        self.create_button.setEnabled(has_title and has_modality and self._source is not None)

    def accept(self) -> None:
        if (
            (source := self._source) is None
            or not self.create_button.isEnabled()
            or self.has_running_task
        ):
            return
        settings = Settings(
            title=self.title.text().strip(),
            mode=next(mode for mode, button in self.modes.items() if button.isChecked()),
            instructions=self.instructions.toPlainText().strip(),
            edition=self.edition.currentData(),
            aid=self.aid.currentData(),
            allow_assistance=self.assistance.isChecked(),
            organisers=(self._organiser.id,),
        )
        study_directory, modality, sample_size = (
            self._study_directory,
            self.modality.currentData(),
            self.sample.value(),
        )

        group_views = self.group_views.isChecked()
        balanced = self.balanced.isEnabled() and self.balanced.isChecked()
        if self._picked_images:
            source = source.select_images(self._picked_images)

        def run_creation(progress: Progress) -> CreatedStudy:
            return create_study(
                study_directory,
                source,
                settings,
                modality,
                sample_size,
                progress=progress,
                group_views=group_views,
                balanced=balanced,
            )

        run_with_progress(self, "Reading the images…", run_creation, self._on_study_created)

    def _on_study_created(self, created: CreatedStudy) -> None:
        super().accept()
        self.study_created.emit(created.study)
        if created.notes:
            case_count_text = format_count(len(created.study.cases), "case")
            text = f"The study has {case_count_text}. Not everything could be used as given:"
            show_message_list(self.parentWidget(), text, created.notes)


def _format_source_summary(source: Source) -> str:
    parts = [
        format_count(len(source.images), "image"),
        f"{source.reference_count:,} with a reference"
        if source.reference_count
        else "no reference outlines",
        f"{source.diagnosis_count:,} with pathology" if source.diagnosis_count else "no pathology",
    ]
    if source.readers:
        parts.append(f"outlines by {format_count(len(source.readers), 'reader')}")
    text = f"{source.dataset.name}: {', '.join(parts)}."
    if source.dataset.name == BUS_BRA:
        text += " Its calipers often mark the lesion, and the bundled model learned from it."
    return text
