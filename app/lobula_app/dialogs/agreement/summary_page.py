"""The first page: the main findings, and the lesions with most disagreement on their scans."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QImage, QMouseEvent
from PySide6.QtWidgets import QCheckBox, QGridLayout, QHBoxLayout, QVBoxLayout, QWidget

from lobula.agreement import reporting
from lobula.agreement.lesions import MatchedLesion
from lobula.agreement.results import Agreement
from lobula.reports import colours
from lobula_app.dialogs.agreement.legend import create_legend, set_legend
from lobula_app.dialogs.agreement.loader import AgreementLoader
from lobula_app.dialogs.agreement.plot_views import SCREEN_STYLE, ScaledImageWidget
from lobula_app.dialogs.agreement.saving import save_plot
from lobula_app.dialogs.agreement.table_view import create_tool_button
from lobula_app.dialogs.agreement.topic_page import ScrollColumn
from lobula_app.dialogs.common import create_row_layout
from lobula_app.widgets.messages import create_label
from lobula_app.widgets.tasks import LatestWorker

_TILE_STYLE = replace(SCREEN_STYLE, width_mm=62, font_size=8)
_TILE_DPI, _TILE_COLUMN_COUNT, _TILE_ROW_COUNT = 260, 3, 2
_TEXT_WIDTH_PX = 400


class LesionTile(QWidget):
    """One lesion's scan above a caption. A click selects it."""

    clicked = Signal()

    def __init__(self, lesion: MatchedLesion) -> None:
        super().__init__()
        self.lesion, self.image_widget = lesion, ScaledImageWidget()
        parts = [lesion.case.code, f"Dice {lesion.pair_dice.mean():.2f}", lesion.case.pathology]
        parts.append(f"missed by {len(lesion.missed_by)}" * bool(lesion.missed_by))
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        layout.addWidget(create_label("  ·  ".join(filter(None, parts)), wrap=False))
        layout.addWidget(self.image_widget, stretch=1)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.clicked.emit()


class SummaryPage(QWidget):
    lesion_selected = Signal(str, int)  # the case's id and the lesion's number

    def __init__(self, loader: AgreementLoader) -> None:
        super().__init__()
        self._loader = loader
        self._agreement: Agreement | None = None
        self._text_worker, self._tile_worker = LatestWorker(self), LatestWorker(self)
        self.tiles: list[LesionTile] = []
        self.findings, self.sample = create_label(), create_label(role="muted")
        self.findings.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.map_toggle = QCheckBox("Map of disagreement")
        self.save_button = create_tool_button("Save…", "Save these images as one figure")
        self._legend, self._grid = create_legend({}), QGridLayout()
        self._build_layout()
        self.map_toggle.toggled.connect(self._render_tiles)
        self.save_button.clicked.connect(self._save_figure)

    def refresh(self) -> None:
        agreement, previous = self._loader.agreement, self._agreement
        if agreement is None or agreement is previous:
            return
        self._agreement = agreement
        self._text_worker.submit(partial(_get_texts, agreement), self._show_texts)
        if not (previous and previous.lesions is agreement.lesions):
            self._create_tiles(agreement.comparison.disputed_lesions)

    def clear(self) -> None:
        self._legend.clear()

    def stop(self) -> None:
        self._text_worker.close()
        self._tile_worker.close()

    def _build_layout(self) -> None:
        text_column = ScrollColumn()
        text_column.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAsNeeded)
        text_column.setFixedWidth(_TEXT_WIDTH_PX)
        for widget in (create_label("Findings", "title"), self.findings, self.sample):
            text_column.add_widget(widget)
        title = create_label("Where readers disagree most", "title", wrap=False)
        images = QVBoxLayout()
        images.setContentsMargins(9, 6, 0, 0)
        images.addLayout(create_row_layout(title, None, self.map_toggle, self.save_button))
        images.addLayout(self._grid, stretch=1)
        images.addWidget(self._legend)
        self._grid.setSpacing(10)
        for column in range(_TILE_COLUMN_COUNT):
            self._grid.setColumnStretch(column, 1)
        for row in range(_TILE_ROW_COUNT):
            self._grid.setRowStretch(row, 1)
        layout = QHBoxLayout(self)
        layout.addWidget(text_column)
        layout.addLayout(images, stretch=1)

    def _show_texts(self, texts: tuple[str, str]) -> None:
        self.findings.setText(texts[0])
        self.sample.setText(texts[1])

    def _create_tiles(self, lesions: list[MatchedLesion]) -> None:
        for tile in self.tiles:
            tile.deleteLater()
        self.tiles = list(map(LesionTile, lesions))
        for index, tile in enumerate(self.tiles):
            tile.clicked.connect(partial(self._select_lesion, tile.lesion))
            self._grid.addWidget(tile, *divmod(index, _TILE_COLUMN_COUNT))
        self.map_toggle.setEnabled(bool(lesions))
        self.save_button.setEnabled(bool(lesions))
        self._render_tiles()

    def _select_lesion(self, lesion: MatchedLesion) -> None:
        self.lesion_selected.emit(lesion.case.id, lesion.number)

    def _render_tiles(self) -> None:
        self._tile_worker.cancel_pending_requests()
        self._request_tile(0)
        if not self.tiles:
            self._legend.setText("No lesion has been outlined by two readers.")
        else:
            set_legend(self._legend, self._get_legend_colours())

    def _get_legend_colours(self) -> dict[str, str]:
        if self.map_toggle.isChecked():
            return {"Readers split evenly": colours.DISAGREEMENT, "Majority": colours.CONSENSUS}
        assert self._agreement
        panel = self._agreement.panel
        entries = {
            reader: colours.get_reader_colour(panel.get_colour_index(reader))
            for reader in panel.readers
        }
        has_reference = any(tile.lesion.reference for tile in self.tiles)
        return entries | ({"Reference": colours.REFERENCE} if has_reference else {})

    def _request_tile(self, index: int) -> None:
        if index < len(self.tiles):
            self._loader.pause_briefly()
            lesion, show_map = self.tiles[index].lesion, self.map_toggle.isChecked()
            task = partial(_render_tile, self._agreement, lesion, show_map)
            self._tile_worker.submit(task, partial(self._show_tile, index))

    def _show_tile(self, index: int, image: QImage) -> None:
        self.tiles[index].image_widget.set_image(image)
        self._request_tile(index + 1)

    def _save_figure(self) -> None:
        assert self._agreement
        lesions, show_map = [tile.lesion for tile in self.tiles], self.map_toggle.isChecked()
        save_plot(
            self, reporting.plot_registry.create_lesion_plot(self._agreement, lesions, show_map)
        )


def _get_texts(agreement: Agreement) -> tuple[str, str]:
    return "\n\n".join(agreement.findings) + "\n", agreement.summary


def _render_tile(agreement: Agreement | None, lesion: MatchedLesion, show_map: bool) -> QImage:
    assert agreement
    render = reporting.plot_registry.render_lesion_tile
    return QImage.fromData(render(agreement, lesion, _TILE_STYLE, show_map, _TILE_DPI))
