"""The dialog that pairs directories of images and outlines, and saves their manifest."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import (
    QAbstractItemView,
    QComboBox,
    QFileDialog,
    QFormLayout,
    QHeaderView,
    QTableView,
    QTableWidget,
    QTableWidgetItem,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from lobula.datasets.pairing import Pairing, pair_files, save_manifest
from lobula.io.input_files import remove_file_suffix
from lobula.utils.formatting import format_count
from lobula_app.dialogs.common import (
    BaseDialog,
    ask_save_path,
    create_push_button,
    create_row_layout,
)
from lobula_app.widgets.drag_and_drop import accept_dropped_files
from lobula_app.widgets.messages import create_label, format_tooltip
from lobula_app.widgets.tasks import run_with_progress

_INTRODUCTION = (
    "Choose or drop the images, then each reader's outlines: a folder, or a COCO, CVAT or VIA file."
)
_MODALITIES = {
    "As each file says, or unknown": None,
    "Breast ultrasound": "ultrasound",
    "Mammograms": "mammography",
}
_COLUMN_PADDING_PX = 16
_ROOT_INDEX = QModelIndex()
_Index = QModelIndex | QPersistentModelIndex


class ImportDatasetDialog(BaseDialog):
    manifest_saved = Signal(object)

    def __init__(self, parent: QWidget | None) -> None:
        super().__init__(parent, "Import a data set")
        self.resize(900, 640)
        self.setAcceptDrops(True)
        self._pairing: Pairing | None = None
        self._reader_names: dict[Path, str] = {}
        self.image_button = create_push_button("Choose the &images…", self._prompt_for_images)
        self._image_label = create_label("No folder chosen", "muted")
        self.modality = QComboBox()
        for text, value in _MODALITIES.items():
            self.modality.addItem(text, value)
        self.add_button = create_push_button("Add a &folder…", self._prompt_for_outline_directory)
        self.add_file_button = create_push_button("Add a fi&le…", self._prompt_for_outline_file)
        self.remove_button = create_push_button("&Remove", self._remove_selected_source)
        self.readers = QTableWidget(0, 3)
        self.readers.setHorizontalHeaderLabels(["Reader", "Images", "Outlines from"])
        self.readers.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.readers.setEditTriggers(QAbstractItemView.EditTrigger.AllEditTriggers)
        self.readers.setFixedHeight(8 * self.fontMetrics().lineSpacing())
        self.pairs = _TextTable(["Image", "Outline file", "Reader", "Lesions", "Notes"])
        self.unmatched = _TextTable(["File", "Why it is left out"])
        self.tabs = QTabWidget()
        for table, title in ((self.pairs, "Pairs"), (self.unmatched, "Unmatched")):
            self.tabs.addTab(table, title)
        for view, name in (
            (self.readers, "Readers"),
            (self.pairs, "Pairs"),
            (self.unmatched, "Unmatched files"),
        ):
            _configure_table(view, name)
        # A cell cuts long text short.
        self.details = create_label(role="muted")
        self.details.setMinimumHeight(2 * self.fontMetrics().lineSpacing())
        for table in (self.pairs, self.unmatched):
            table.selectionModel().selectionChanged.connect(self._update_details)
        self.tabs.currentChanged.connect(self._update_details)
        self.summary = create_label()
        self.save_button = self.add_accept_and_cancel("Save the manifest…")
        self._build_layout()
        self.readers.itemChanged.connect(self._on_reader_renamed)
        self.readers.itemSelectionChanged.connect(self._update_controls)
        self._update_controls()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        accept_dropped_files(event)

    def dropEvent(self, event: QDropEvent) -> None:
        paths = accept_dropped_files(event)
        if self._pairing is not None:
            self._start_pairing(self._pairing.image_directory, [*self._pairing.sources, *paths])
        elif paths:
            self._start_pairing(paths[0], paths[1:])

    def accept(self) -> None:
        if (pairing := self._pairing) is None or not pairing.pairs or self.has_running_task:
            return
        default_path = pairing.image_directory.parent / "manifest.csv"
        if path := ask_save_path(self, "Save the manifest", default_path):
            readers, modality = self._get_reader_names(), self.modality.currentData()
            run_with_progress(
                self,
                "Saving the manifest…",
                lambda _: save_manifest(path, pairing, readers, modality),
                lambda _: self._on_manifest_saved(path),
            )

    def _build_layout(self) -> None:
        form = QFormLayout()
        form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        form.addRow(
            "Images",
            create_row_layout(self.image_button, self._image_label, stretch=self._image_label),
        )
        form.addRow("Images are", create_row_layout(self.modality, None))
        self.modality.setAccessibleName("Images are")
        hint = create_label("Click a name to change it. “reference” marks the reference.", "muted")
        buttons = (self.add_button, self.add_file_button, self.remove_button)
        form.addRow("Outlines", create_row_layout(*buttons, hint, stretch=hint))
        form.addRow("", self.readers)
        layout = QVBoxLayout(self)
        layout.addWidget(create_label(_INTRODUCTION))
        layout.addLayout(form)
        layout.addWidget(self.tabs, stretch=1)
        layout.addWidget(self.details)
        layout.addWidget(self.summary)
        layout.addWidget(self.buttons)

    def _prompt_for_images(self) -> None:
        if name := QFileDialog.getExistingDirectory(self, "The folder of images"):
            self._start_pairing(Path(name), self._pairing.sources if self._pairing else [])

    def _prompt_for_outline_directory(self) -> None:
        title = "One reader's folder of outlines, or a folder of readers"
        self._add_source(QFileDialog.getExistingDirectory(self, title, self._get_start_directory()))

    def _prompt_for_outline_file(self) -> None:
        name_filter = "COCO, CVAT and VIA (*.json *.xml *.zip *.csv);;All files (*)"
        name, _ = QFileDialog.getOpenFileName(
            self, "One reader's outline file", self._get_start_directory(), name_filter
        )
        self._add_source(name)

    def _get_start_directory(self) -> str:
        return str(self._pairing.image_directory.parent) if self._pairing else ""

    def _add_source(self, name: str) -> None:
        if name and self._pairing:
            self._start_pairing(self._pairing.image_directory, [*self._pairing.sources, Path(name)])

    def _remove_selected_source(self) -> None:
        if self._pairing and self.readers.selectedItems():
            self._show_pairing(
                self._pairing.without_source(self._pairing.sources[self.readers.currentRow()])
            )

    def _start_pairing(self, image_directory: Path, sources: Sequence[Path]) -> None:
        if not self.has_running_task:
            task = partial(pair_files, image_directory, sources)
            run_with_progress(self, "Pairing and checking the files…", task, self._show_pairing)

    def _get_reader_names(self) -> dict[Path, str]:
        """Return each source's name. By default a single source is the reference."""
        sources = self._pairing.sources if self._pairing else []
        stems = [remove_file_suffix(source.name) for source in sources]
        default_names = [
            "reference"
            if len(sources) == 1
            else source.parent.name
            if stems.count(stem) > 1
            else stem
            for source, stem in zip(sources, stems, strict=True)
        ]
        return {
            source: self._reader_names.get(source, name)
            for source, name in zip(sources, default_names, strict=True)
        }

    def _on_reader_renamed(self, item: QTableWidgetItem) -> None:
        if self._pairing:
            self._reader_names[self._pairing.sources[item.row()]] = item.text().strip()
            self._show_pairs(self._pairing)

    def _show_pairing(self, pairing: Pairing) -> None:
        self._pairing = pairing
        image_count_text = format_count(len(pairing.images), "image")
        self._image_label.setText(f"{image_count_text} in {pairing.image_directory}")
        self.readers.blockSignals(True)
        self.readers.setRowCount(0)
        self.readers.setRowCount(len(pairing.sources))
        for row, (source, name) in enumerate(self._get_reader_names().items()):
            image_count = len({pair.image for pair in pairing.pairs if pair.source == source})
            for column, text in enumerate((name, f"{image_count:,}", str(source))):
                item = QTableWidgetItem(text)
                if column:
                    item.setFlags(item.flags() & ~Qt.ItemFlag.ItemIsEditable)
                self.readers.setItem(row, column, item)
        self.readers.blockSignals(False)
        self._show_pairs(pairing)
        unmatched_rows = _list_unmatched_rows(pairing)
        self.unmatched.set_rows(unmatched_rows)
        self.unmatched.selectRow(0)
        self.tabs.setTabText(0, f"Pairs ({len(pairing.pairs):,})")
        self.tabs.setTabText(1, f"Unmatched ({len(unmatched_rows):,})")
        self.tabs.setCurrentIndex(int(bool(pairing.sources) and not pairing.pairs))
        self.summary.setText(_format_summary(pairing))
        self._update_controls()

    def _show_pairs(self, pairing: Pairing) -> None:
        names = self._get_reader_names()
        self.pairs.set_rows(
            [
                (
                    _format_path(pair.image, pairing.image_directory),
                    _format_path(pair.outline, pair.source),
                    names[pair.source] or "reference",
                    str(pair.lesion_count or "none"),
                    " ".join(pair.notes),
                )
                for pair in pairing.pairs
            ]
        )
        self._update_details()

    def _update_details(self) -> None:
        table = (self.pairs, self.unmatched)[self.tabs.currentIndex()]
        indices = table.selectionModel().selectedRows()
        self.details.setText(table.rows[indices[0].row()][-1] if indices else "")

    def _update_controls(self) -> None:
        for button in (self.add_button, self.add_file_button):
            button.setEnabled(self._pairing is not None)
        self.remove_button.setEnabled(bool(self.readers.selectedItems()))
        self.save_button.setEnabled(bool(self._pairing and self._pairing.pairs))

    def _on_manifest_saved(self, path: Path) -> None:
        super().accept()
        self.manifest_saved.emit(path)


class _TextTableModel(QAbstractTableModel):
    def __init__(self, headings: Sequence[str], parent: QWidget) -> None:
        super().__init__(parent)
        self.headings = headings
        self.rows: Sequence[Sequence[str]] = []

    def rowCount(self, parent: _Index = _ROOT_INDEX) -> int:
        return len(self.rows)

    def columnCount(self, parent: _Index = _ROOT_INDEX) -> int:
        return len(self.headings)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        is_heading = (
            orientation == Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole
        )
        return self.headings[section] if is_heading else None

    def data(self, index: _Index, role: int = 0) -> Any:
        text = self.rows[index.row()][index.column()]
        if role == Qt.ItemDataRole.ToolTipRole:
            return format_tooltip(text)
        return text if role == Qt.ItemDataRole.DisplayRole else None


class _TextTable(QTableView):
    """A read-only table whose cost does not grow with its row count."""

    def __init__(self, headings: Sequence[str]) -> None:
        super().__init__()
        self._model = _TextTableModel(headings, self)
        self.setModel(self._model)
        self.horizontalHeader().setResizeContentsPrecision(50)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)

    @property
    def rows(self) -> Sequence[Sequence[str]]:
        return self._model.rows

    def set_rows(self, rows: Sequence[Sequence[str]]) -> None:
        self._model.beginResetModel()
        self._model.rows = rows
        self._model.endResetModel()
        for column in range(len(self._model.headings) - 1):
            self.resizeColumnToContents(column)
            self.setColumnWidth(column, self.columnWidth(column) + _COLUMN_PADDING_PX)


def _configure_table(table: QTableView, accessible_name: str) -> None:
    table.setAccessibleName(accessible_name)
    table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
    table.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
    table.setTabKeyNavigation(False)
    table.setWordWrap(False)
    table.verticalHeader().hide()
    table.verticalHeader().setDefaultSectionSize(table.fontMetrics().lineSpacing() + 8)
    header: QHeaderView = table.horizontalHeader()
    header.setStretchLastSection(True)
    header.setHighlightSections(False)
    header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)


def _format_path(path: Path, root: Path) -> str:
    return path.name if path == root else path.relative_to(root).as_posix()


def _list_unmatched_rows(pairing: Pairing) -> list[tuple[str, str]]:
    images = pairing.unmatched_images if pairing.sources else []
    image_root = pairing.image_directory.parent
    return [
        *(
            (_format_path(path, source.parent), reason)
            for path, source, reason in pairing.unmatched_outlines
        ),
        *(
            (_format_path(image, image_root), "No outline file fits this image.")
            for image in images
        ),
        *(("An unreadable image", message) for message in pairing.unreadable_images),
    ]


def _format_summary(pairing: Pairing) -> str:
    if not pairing.sources:
        return "Now add the outlines." if pairing.images else "This folder has no images."
    paired_count = len(pairing.images) - len(pairing.unmatched_images)
    text = f"{paired_count:,} of {format_count(len(pairing.images), 'image')} have outlines."
    if pairing.unmatched_images or pairing.unmatched_outlines or pairing.unreadable_images:
        text += " The files under Unmatched will not be in the manifest."
    return text
