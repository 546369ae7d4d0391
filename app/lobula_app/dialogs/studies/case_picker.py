"""The dialog that selects a source's images from thumbnails."""

from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import cast

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QListWidget, QSpinBox, QVBoxLayout, QWidget

from lobula.errors import InputError
from lobula.io.directories.thumbnails import load_thumbnail
from lobula.study.images.sampling import get_diagnoses, sample_images
from lobula.study.sources import Source
from lobula.utils.formatting import format_count
from lobula_app.dialogs.common import BaseDialog, create_push_button, create_row_layout
from lobula_app.dialogs.studies.thumbnail_grid import THUMBNAIL_SIZE_PX, ThumbnailGrid, Tile
from lobula_app.widgets import theme
from lobula_app.widgets.messages import create_label

PATHOLOGY_TEXTS = {True: "Malignant", False: "Benign", None: "No pathology"}
PATHOLOGY_COLOURS = {True: theme.ORANGE, False: theme.SKY_BLUE, None: theme.MUTED}
_DEFAULT_SAMPLE_SIZE = 10


class CasePickerDialog(BaseDialog):
    images_picked = Signal(object)  # a set of paths

    def __init__(
        self,
        parent: QWidget | None,
        source: Source,
        selected_images: Collection[Path] = (),
        are_names_hidden: bool = False,
    ) -> None:
        super().__init__(parent, "Pick cases")
        self.resize(1190, 660)
        self._rows = source.dataset.rows
        self._diagnoses = get_diagnoses(self._rows)
        self.grid = ThumbnailGrid(QListWidget.SelectionMode.MultiSelection)
        self._tiles = [
            Tile(
                image,
                f"Image {number}" if are_names_hidden else image.name,
                PATHOLOGY_TEXTS[self._diagnoses.get(image)],
                partial(load_thumbnail, image, THUMBNAIL_SIZE_PX),
                PATHOLOGY_COLOURS[self._diagnoses.get(image)],
            )
            for number, image in enumerate(source.images, 1)
        ]
        self.sample_size = QSpinBox(minimum=1, maximum=len(self._tiles), value=_DEFAULT_SAMPLE_SIZE)
        self.sample_size.setAccessibleName("Number of cases")
        self.balanced = QCheckBox("As many &benign as malignant")
        self.balanced.setEnabled(len(set(self._diagnoses.values())) > 1)
        self.sample_button = create_push_button("Pick at &random", self._select_sample)
        self.summary = create_label(wrap=False)
        self.accept_button = self.add_accept_and_cancel("Use these")
        layout = QVBoxLayout(self)
        layout.addLayout(
            create_row_layout(
                create_label("Click the images to use.", "muted", wrap=False),
                None,
                self.sample_size,
                self.balanced,
                self.sample_button,
                create_push_button("&All", self.grid.selectAll),
                create_push_button("&None", self.grid.clearSelection),
            )
        )
        layout.addWidget(self.grid, stretch=1)
        layout.addLayout(create_row_layout(self.summary, None, self.buttons))
        self.grid.itemSelectionChanged.connect(self._update_summary)
        self.finished.connect(self.grid.stop)
        self._show_selection_first(set(selected_images))

    def _show_selection_first(self, images: set[Path]) -> None:
        self.grid.set_tiles(sorted(self._tiles, key=lambda tile: tile.key not in images))
        self.grid.select_keys(set(images))
        self.grid.scrollToTop()

    def _get_selected_images(self) -> set[Path]:
        return cast(set[Path], set(self.grid.get_selected_keys()))

    def _select_sample(self) -> None:
        try:
            count, balanced = self.sample_size.value(), self.balanced.isChecked()
            self._show_selection_first(sample_images(self._rows, count, balanced=balanced))
        except InputError as error:
            self.summary.setText(str(error))

    def _update_summary(self) -> None:
        diagnoses = [self._diagnoses.get(image) for image in self._get_selected_images()]
        self.summary.setText(format_case_mix(diagnoses))
        self.accept_button.setEnabled(bool(diagnoses))

    def accept(self) -> None:
        images = self._get_selected_images()
        super().accept()
        self.images_picked.emit(images)


def format_case_mix(diagnoses: list[bool | None]) -> str:
    """Return text such as "6 cases: 3 benign, 3 malignant"."""
    text = format_count(len(diagnoses), "case")
    if set(diagnoses) - {None}:
        text += f": {diagnoses.count(False):,} benign, {diagnoses.count(True):,} malignant"
    return text
