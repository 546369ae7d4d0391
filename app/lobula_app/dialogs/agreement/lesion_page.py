"""The page that compares the readers' outlines and ratings of one lesion."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import (
    QHBoxLayout,
    QListWidget,
    QMenu,
    QPushButton,
    QSplitter,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from lobula.agreement import reporting
from lobula.agreement.consensus import CONSENSUS_TITLES
from lobula.agreement.lesions import MatchedLesion
from lobula.agreement.references import adopt_reference
from lobula.agreement.results import Agreement
from lobula.agreement.scoring import Score, Scorer
from lobula.agreement.tables.lesion_tables import (
    build_lesion_table,
    build_pairwise_table,
    format_lesion_summary,
)
from lobula.agreement.tables.listing_tables import rank_cases
from lobula.reports.colours import get_reader_colour
from lobula.study.blinding import is_organiser
from lobula.study.readers import get_unique_names
from lobula_app.dialogs.agreement.lesion_canvas import (
    LesionCanvas,
    LesionScene,
    create_swatch_icon,
    prepare_scene,
)
from lobula_app.dialogs.agreement.loader import AgreementLoader
from lobula_app.dialogs.agreement.outline_editor import edit_outline
from lobula_app.dialogs.agreement.reader_list import ReaderList
from lobula_app.dialogs.agreement.saving import save_plot, save_table
from lobula_app.dialogs.agreement.table_view import (
    TableView,
    create_tool_button,
    get_truncation_remarks,
)
from lobula_app.widgets.messages import create_label, set_text_or_hide
from lobula_app.widgets.tasks import LatestWorker, run_with_progress

_LIST_WIDTH = 215
_Listing = tuple[list[MatchedLesion], list[str], str]  # lesions, item texts, reader name


class LesionPage(QWidget):
    case_selected = Signal(str)  # the case id

    def __init__(self, loader: AgreementLoader) -> None:
        super().__init__()
        self._loader = loader
        self._listed_agreement: Agreement | None = None
        self._lesions: list[MatchedLesion] = []
        self._requested_lesion = ("", 0)  # a case's id or code, and the lesion's number
        self.scene: LesionScene | None = None
        self._list_worker, self._scene_worker, self._score_worker = (
            LatestWorker(self) for _ in range(3)
        )
        self.cases, self.readers, self.canvas = QListWidget(), ReaderList(), LesionCanvas()
        self.side_by_side, self.pairs, self._tables = TableView(), TableView(), QTabWidget()
        self.title, self.remarks_label = create_label(role="heading"), create_label(role="muted")
        self.reference_button = QPushButton("Edit into a reference")
        self.open_case_button = QPushButton("Close and go to the case")
        self.figure_button = QPushButton("Save as a figure…")
        self._build_layout()
        self.figure_button.clicked.connect(self._save_figure)
        self.cases.currentRowChanged.connect(self._on_row_changed)
        self.readers.changed.connect(self._highlight_readers)
        self.open_case_button.clicked.connect(self._open_case)

    def refresh(self) -> None:
        agreement = self._loader.agreement
        if agreement and not (
            self._listed_agreement and self._listed_agreement.lesions is agreement.lesions
        ):
            self._listed_agreement = agreement
            self._list_worker.submit(partial(self._build_listing, agreement), self._show_listing)

    def show_case(self, key: str, lesion_number: int = 1) -> None:
        """Select a lesion of the case whose id or code equals `key`."""
        self._requested_lesion = key, lesion_number
        if self._lesions:
            self._select_requested_lesion()

    def select_previous(self) -> None:
        self._move_selection(-1)

    def select_next(self) -> None:
        self._move_selection(1)

    def _move_selection(self, offset: int) -> None:
        if 0 <= self.cases.currentRow() + offset < self.cases.count():
            self.cases.setCurrentRow(self.cases.currentRow() + offset)

    def clear(self) -> None:
        self._list_worker.cancel_pending_requests()
        self._listed_agreement, self._lesions = None, []
        with QSignalBlocker(self.cases):
            self.cases.clear()
        self._on_row_changed(-1)
        self.title.clear()

    def stop(self) -> None:
        for worker in (self._list_worker, self._scene_worker, self._score_worker):
            worker.close()

    def _build_layout(self) -> None:
        self.cases.setUniformItemSizes(True)
        self.cases.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.cases.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self._tables.addTab(self.side_by_side, "Side by side")
        self._tables.addTab(self.pairs, "Pair by pair")
        self._tables.setCornerWidget(
            save_button := create_tool_button("Save…", "Save this table as xlsx or CSV")
        )
        save_button.clicked.connect(self._save_table)
        self.reference_button.setMenu(menu := QMenu(self.reference_button))
        for method, title in CONSENSUS_TITLES.items():
            menu.addAction(f"From the {title.replace('Maj', 'maj')} outline…").setData(method)
        menu.triggered.connect(self._edit_consensus)
        if not is_organiser(self._loader.study, self._loader.reader):
            self.reference_button.hide()

        left = _create_column(create_label("Most disagreement first", "heading"), self.cases)
        right = _create_column(
            create_label("Click readers to colour them", "heading"),
            self.readers,
            create_label("Numbers are Dice with the others.", "small"),
            self.figure_button,
            self.reference_button,
            self.open_case_button,
        )
        upper = QWidget()
        row = QHBoxLayout(upper)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(_create_column(self.title, self.canvas), stretch=1)
        row.addWidget(right)
        splitter = QSplitter(Qt.Orientation.Vertical)
        splitter.addWidget(upper)
        splitter.addWidget(_create_column(self._tables, self.remarks_label))
        splitter.setChildrenCollapsible(False)
        splitter.setSizes([680, 320])
        layout = QHBoxLayout(self)
        layout.addWidget(left)
        layout.addWidget(splitter, stretch=1)
        for column in (left, right):
            column.setFixedWidth(_LIST_WIDTH)

    def _build_listing(self, agreement: Agreement) -> _Listing:

        lesions, item_texts = [], []
        for case, row in rank_cases(agreement.comparison):
            for lesion in agreement.comparison.lesions_by_case[case]:
                lesions.append(lesion)
                rank = "" if row["disagreement"] is None else f"{row['disagreement']:.2f}  "
                file_name = self._loader.file_names.get(case.id, "").rpartition("/")[2]
                item_texts.append(
                    f"{rank}{case.name} {file_name}".rstrip()
                    if lesion.number == 1
                    else f"         lesion {lesion.number}"
                )
        return (
            lesions,
            item_texts,
            get_unique_names(self._loader.study.list_readers()).get(self._loader.reader, ""),
        )

    def _show_listing(self, listing: _Listing) -> None:
        assert self._listed_agreement
        self._lesions, item_texts, current_reader_name = listing
        self.readers.set_panel(self._listed_agreement.panel, current_reader_name)
        with QSignalBlocker(self.cases):
            self.cases.clear()
            self.cases.addItems(item_texts)
        self._select_requested_lesion()

    def _select_requested_lesion(self) -> None:
        key, number = self._requested_lesion
        rows = [
            index
            for index, lesion in enumerate(self._lesions)
            if key in (lesion.case.id, lesion.case.code)
        ]
        row = rows[min(number, len(rows)) - 1] if rows else -1 if key or not self._lesions else 0
        with QSignalBlocker(self.cases):
            self.cases.setCurrentRow(row)
        self._on_row_changed(row)

    def _on_row_changed(self, row: int) -> None:
        self._scene_worker.cancel_pending_requests()
        self._score_worker.cancel_pending_requests()
        if row < 0:
            self._show_scene(None)
            return
        lesion = self._lesions[row]
        self._requested_lesion = lesion.case.id, lesion.number
        self._loader.pause_briefly()
        self._scene_worker.submit(partial(prepare_scene, lesion), self._show_scene)

    def _show_scene(self, scene: LesionScene | None) -> None:
        self.scene = scene
        self._loader.pause_briefly()
        self.canvas.show_scene(scene)
        self.readers.show_lesion(scene.lesion if scene else None)
        self.reference_button.setEnabled(
            bool(scene and scene.consensus and not scene.error_message)
        )
        self.open_case_button.setEnabled(scene is not None)
        self.figure_button.setEnabled(bool(scene and scene.lesion.first_round_members))
        if scene is None:
            self.title.setText(f"Nobody has outlined {'this' if self._lesions else 'a'} case yet.")
            for view in (self.side_by_side, self.pairs):
                view.clear()
            set_text_or_hide(self.remarks_label, "")
            return

        self.title.setText(scene.error_message or format_lesion_summary(scene.lesion))
        self.pairs.show_table(build_pairwise_table(scene.lesion), self._available_width)
        self._show_scores(())
        assert self._listed_agreement
        task = partial(_compute_scores, self._listed_agreement, scene.lesion)
        self._score_worker.submit(task, self._show_scores, self.remarks_label.setText)

    def _show_scores(self, scores: Sequence[Score]) -> None:

        # A table without rows is falsy, as the pair table is for a lesion with one outline.
        assert self.scene and self.pairs.table is not None
        table = build_lesion_table(self.scene.lesion, scores)
        self.side_by_side.show_table(table, self._available_width)
        self._highlight_readers()
        pair_notes = (
            get_truncation_remarks(self.pairs.table)
            if self.pairs.table
            else self.pairs.table.remarks
        )
        remarks = [*table.remarks, *pair_notes] if scores else ["Running the model…"]
        self.remarks_label.setText(" ".join(remarks))
        self.remarks_label.show()

    @property
    def _available_width(self) -> int:
        return self._tables.width() - 30

    def _highlight_readers(self) -> None:
        colours = self.readers.colours
        self.canvas.highlight_readers(colours)
        self.side_by_side.mark_rows(
            {row: create_swatch_icon(colour) for row, colour in colours.items()}
        )

    def _save_table(self) -> None:
        if table := (self.side_by_side, self.pairs)[self._tables.currentIndex()].table:
            save_table(self, table)

    def _save_figure(self) -> None:
        """Save the readers' outlines or, if its layer is on, the map of disagreement."""
        if self.scene and self._listed_agreement:
            show_map = (
                bool(self.scene.consensus) and self.canvas.toggles["Disagreement"].isChecked()
            )
            create_plot = reporting.plot_registry.create_lesion_plot
            save_plot(self, create_plot(self._listed_agreement, [self.scene.lesion], show_map))

    def _open_case(self) -> None:
        if self.scene:
            self.case_selected.emit(self.scene.lesion.case.id)

    def _edit_consensus(self, action: QAction) -> None:

        scene, method = self.scene, action.data()
        if not (scene and self._listed_agreement and CONSENSUS_TITLES[method] in scene.consensus):
            return
        get_colour_index = self._listed_agreement.panel.get_colour_index
        guides = [
            (member.reader, get_reader_colour(get_colour_index(member.reader)), member.mark.outline)
            for member in scene.lesion.first_round_members
        ]
        effect_text = "replaces" if scene.lesion.reference else "becomes"
        title = f"Adjust the consensus: on OK it {effect_text} this lesion’s reference"
        if outline := edit_outline(
            self, scene.image, scene.consensus[CONSENSUS_TITLES[method]], title, guides
        ):
            study = self._loader.study
            self.canvas.toggles["Reference"].setChecked(True)
            run_with_progress(
                self.window(),
                "Saving the reference",
                lambda _: adopt_reference(study, scene.lesion, outline, method),
                lambda _: self._loader.load_study(),
            )


def _compute_scores(agreement: Agreement, lesion: MatchedLesion) -> Sequence[Score]:

    return Scorer(edition=agreement.panel.edition).score_lesions([lesion])[lesion]


def _create_column(*widgets: QWidget) -> QWidget:

    column = QWidget()
    layout = QVBoxLayout(column)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for widget in widgets:
        layout.addWidget(widget, stretch=int(isinstance(widget, LesionCanvas | QTabWidget)))
    return column
