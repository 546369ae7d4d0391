"""The Cases step: adding, dropping and swapping cases, and making the answer key."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QCheckBox, QFileDialog, QListWidget, QMenu, QPushButton

from lobula.io.cases import Case
from lobula.io.directories.thumbnails import downscale_image
from lobula.io.windowing import Levels
from lobula.study import answer_key
from lobula.study.blinding import get_case_codes
from lobula.study.case_editing import add_cases, set_dropped
from lobula.study.cases import Reference
from lobula.study.sources import Source, open_source
from lobula.study.study import Study
from lobula.utils.formatting import format_count
from lobula.utils.progress import Progress
from lobula_app.dialogs.common import create_push_button, create_row_layout, show_message_list
from lobula_app.dialogs.studies.case_picker import (
    PATHOLOGY_COLOURS,
    PATHOLOGY_TEXTS,
    CasePickerDialog,
    format_case_mix,
)
from lobula_app.dialogs.studies.flow.key_card import KeyCard
from lobula_app.dialogs.studies.flow.page import FlowPage
from lobula_app.dialogs.studies.flow.state import FlowState
from lobula_app.dialogs.studies.thumbnail_grid import THUMBNAIL_SIZE_PX, ThumbnailGrid, Tile
from lobula_app.widgets import theme
from lobula_app.widgets.messages import create_label, show_error
from lobula_app.widgets.tasks import LatestWorker, run_with_progress

Change = Callable[[Study], object]


class CasesPage(FlowPage):
    title = "Cases"
    hint = (
        "Cases can change at any time: the others keep their codes, and a dropped case keeps its "
        "readings. For a key of your own, outline the cases in the window and come back."
    )
    outline_requested = Signal(str)

    def __init__(self, state: FlowState) -> None:
        super().__init__(state)
        self._references: dict[str, Reference] = {}
        self._own_references: dict[Case, Reference] = {}
        self._undo_stack: list[tuple[str, Change]] = []
        self._worker = LatestWorker(self)
        self.grid = ThumbnailGrid(QListWidget.SelectionMode.ExtendedSelection)
        self.card, self.summary = KeyCard(state), create_label(role="muted")
        self.add_button = self._create_source_button("&Add cases…", is_swap=False)
        self.swap_button = self._create_source_button("&Swap…", is_swap=True)
        self.drop_button = create_push_button("&Drop", self._drop_or_restore)
        self.key_button = create_push_button(
            "",
            self._use_own_outlines,
            "Your outlines and findings become the reference, and you are left out of the class’s "
            "statistics.",
        )
        self.undo_button = create_push_button("&Undo", self._undo_change)
        # The organiser of a research study may be one of its blinded readers.
        self.show_key = QCheckBox("Show the &key")
        self.show_key.setChecked(state.study.settings.mode != "research")
        buttons = (self.add_button, self.swap_button, self.drop_button, self.undo_button)
        self.column.addLayout(create_row_layout(*buttons, None, self.show_key, self.key_button))
        self.column.addLayout(create_row_layout(self.grid, self.card, stretch=self.grid), stretch=1)
        self.column.addWidget(self.summary)

        QShortcut(QKeySequence.StandardKey.Undo, self, self._undo_change)
        self.grid.itemSelectionChanged.connect(self._show_selection)
        self.show_key.toggled.connect(self.refresh)
        self.card.outline_requested.connect(self.outline_requested)
        self.card.reference_edited.connect(
            lambda case, reference, description: self._set_references(
                {case: reference}, description
            )
        )
        self._load_references()

    def _create_source_button(self, text: str, is_swap: bool) -> QPushButton:
        menu = QMenu(self)
        menu.addAction(
            "From a folder or data set…", partial(self._prompt_for_source, True, is_swap)
        )
        menu.addAction("From a manifest…", partial(self._prompt_for_source, False, is_swap))
        button = create_push_button(
            text, lambda: menu.popup(button.mapToGlobal(button.rect().bottomLeft()))
        )
        return button

    def get_status(self) -> str:
        cases = self.state.study.cases
        keyed_count = sum(self._get_reference(case).lesions is not None for case in cases)
        return f"{format_count(len(cases), 'case')}, {keyed_count:,} in the key"

    def save_pending_edits(self) -> None:
        self.card.save_note()

    def stop(self) -> None:
        self.grid.stop()
        self.card.worker.close()
        self._worker.close()

    def refresh(self) -> None:
        study = self.state.study
        self._codes = codes = get_case_codes(study, self.state.round, include_dropped=True)
        cases = sorted(map(study.get_case, codes), key=lambda case: case.is_dropped)
        self.card.setVisible(self.show_key.isChecked())
        self.grid.set_tiles([self._create_tile(case) for case in cases])
        if not self.grid.selectedItems():
            self.grid.select_keys({cases[0].id})
        diagnoses = [self._get_reference(case).malignant for case in study.cases]
        self.summary.setText(format_case_mix(diagnoses) if self.show_key.isChecked() else "")
        own_count = len(self._own_references)
        suffix = f" ({format_count(own_count, 'case')})" if own_count else ""
        self.key_button.setText(f"Use &my outlines as the key{suffix}")
        self.key_button.setEnabled(own_count > 0)
        theme.set_role(self.key_button, "primary" if own_count else None)
        self.undo_button.setEnabled(bool(self._undo_stack))
        self.undo_button.setText(
            f"&Undo {self._undo_stack[-1][0]}" if self._undo_stack else "&Undo"
        )
        self.status_changed.emit()

    def _get_reference(self, case: Case) -> Reference:
        return self._references.get(case.id, Reference())

    def _get_selected_cases(self) -> list[Case]:
        return [self.state.study.get_case(str(key)) for key in self.grid.get_selected_keys()]

    def _create_tile(self, case: Case) -> Tile:
        reference = self._get_reference(case)
        detail, colour = (
            PATHOLOGY_TEXTS[reference.malignant],
            PATHOLOGY_COLOURS[reference.malignant],
        )
        if case.is_dropped or not self.show_key.isChecked() or case.id not in self._references:
            detail, colour = "Dropped" if case.is_dropped else "", theme.MUTED
        elif reference.lesions is None:
            detail, colour = "No outline in the key", theme.WARNING
        elif reference.teaching_note:
            detail += " · note"
        load_thumbnail = partial(_load_case_thumbnail, self.state.study, case)
        return Tile(case.id, self._codes[case.id], detail, load_thumbnail, colour, case.is_dropped)

    def _show_selection(self) -> None:
        cases = self._get_selected_cases()
        is_restoring = bool(cases) and all(case.is_dropped for case in cases)
        self.drop_button.setText("&Restore" if is_restoring else "&Drop")
        self.drop_button.setEnabled(bool(cases))
        self.swap_button.setEnabled(bool(cases) and not is_restoring)
        self.card.save_note()
        # An edit before the stored reference has loaded would overwrite it.
        if len(cases) == 1 and (case := cases[0]).id in self._references:
            name = "" if self.state.privacy.are_names_hidden else case.name.rpartition("/")[2]
            heading = " · ".join(filter(None, (self._codes[case.id], name)))
            self.card.show_case(case, self._references[case.id], heading)
        else:
            self.card.show_case(None, Reference(), "Select one case")

    def _load_references(self) -> None:
        study, organiser = self.state.study, self.state.organiser

        def load_references() -> tuple[dict[str, Reference], dict[Case, Reference]]:
            cases = study.file.contents.cases.values()
            references = {case.id: study.load_reference(case) for case in cases}
            return references, answer_key.build_key_references(study, organiser, study.cases)

        def show_references(result: tuple[dict[str, Reference], dict[Case, Reference]]) -> None:
            self._references, self._own_references = result
            self.refresh()

        self._worker.cancel_pending_requests()
        self._worker.submit(load_references, show_references, self.state.failed.emit)

    # Changes

    def _apply_change(self, description: str, change: Change, inverse: Change) -> None:
        if self.state.apply_change(change):
            self._undo_stack.append((description, inverse))
        self._load_references()

    def _undo_change(self) -> None:
        self.card.save_note()
        if self._undo_stack and self.state.apply_change(self._undo_stack[-1][1]):
            self._undo_stack.pop()
            self._load_references()

    def _set_references(self, references: Mapping[Case, Reference], description: str) -> None:
        def store_references(values: Mapping[Case, Reference], study: Study) -> None:
            for case, reference in values.items():
                study.set_reference(case, reference)
                self._references[case.id] = reference
            if description == "key":
                answer_key.update_author_exclusion(study, self.state.organiser)

        previous = {case: self._get_reference(case) for case in references}
        self._apply_change(
            description, partial(store_references, references), partial(store_references, previous)
        )

    def _use_own_outlines(self) -> None:
        self.card.save_note()
        study, organiser = self.state.study, self.state.organiser
        run_with_progress(
            self,
            "Loading your outlines…",
            lambda _: answer_key.build_key_references(study, organiser, study.cases),
            partial(self._set_references, description="key"),
        )

    def _drop_or_restore(self) -> None:
        cases = self._get_selected_cases()
        is_dropping = not all(case.is_dropped for case in cases)
        cases = [case for case in cases if case.is_dropped != is_dropping]
        self._apply_change(
            "drop" if is_dropping else "restore",
            lambda study: set_dropped(study, cases, is_dropping),
            lambda study: set_dropped(study, cases, not is_dropping),
        )

    def _prompt_for_source(self, is_directory: bool, is_swap: bool) -> None:
        if is_directory:
            path = QFileDialog.getExistingDirectory(self, "The folder of images")
        else:
            path = QFileDialog.getOpenFileName(self, "The manifest", "", "Tables (*.csv *.xlsx)")[0]
        if path:
            self.pick_cases(Path(path), self._get_selected_cases() if is_swap else [])

    def pick_cases(self, path: Path, replaced_cases: list[Case]) -> None:
        """Offer the images in `path` that the study lacks, and add those that are picked."""
        study = self.state.study

        def load_source(progress: Progress) -> tuple[Source, Source]:
            source = open_source(path, progress)
            new_images = set(source.images) - study.match_files_to_cases(source.images).keys()
            return source, source.select_images(new_images)

        def show_picker(sources: tuple[Source, Source]) -> None:
            if not sources[1].images:
                show_error(self, "All of these images are in the study already.")
                return
            picker = CasePickerDialog(self, sources[1], (), self.state.privacy.are_names_hidden)
            picker.images_picked.connect(partial(self._add_cases, sources[0], replaced_cases))
            picker.open()

        run_with_progress(self, "Looking at the files…", load_source, show_picker)

    def _add_cases(self, source: Source, replaced_cases: list[Case], images: set[Path]) -> None:
        def swap_cases(restored: list[Case], dropped: list[Case], study: Study) -> None:
            set_dropped(study, restored, False)
            set_dropped(study, dropped, True)

        def on_added(result: tuple[list[Case], list[str]]) -> None:
            cases, notes = result
            if cases:
                self._apply_change(
                    "swap" if replaced_cases else "add",
                    partial(swap_cases, cases, replaced_cases),
                    partial(swap_cases, replaced_cases, cases),
                )
            if notes:
                show_message_list(self, "Not everything could be used as given:", notes)

        # Images that state no modality take the study's, if it has only one.
        modalities = {case.modality for case in self.state.study.cases}
        modality = modalities.pop() if len(modalities) == 1 else None
        task = partial(add_cases, self.state.study, source, modality, images=images)
        run_with_progress(self, "Reading the images…", task, on_added)


def _load_case_thumbnail(study: Study, case: Case) -> Levels:
    return downscale_image(study.open_case_image(case), THUMBNAIL_SIZE_PX)
