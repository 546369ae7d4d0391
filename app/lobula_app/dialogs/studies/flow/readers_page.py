"""The Readers step: the class list, and renaming, merging and excluding readers."""

from collections import Counter
from collections.abc import Callable
from difflib import SequenceMatcher
from functools import partial

from PySide6.QtGui import QColor
from PySide6.QtWidgets import QComboBox, QFormLayout, QVBoxLayout

from lobula.annotations.readings import Reader
from lobula.study import roster
from lobula.study.analysis_log import record_decision
from lobula.study.organising import Attendance
from lobula.utils.formatting import format_count
from lobula_app.dialogs.common import BaseDialog, create_push_button, create_row_layout
from lobula_app.dialogs.studies.flow.page import FlowPage, ReaderTable, create_card
from lobula_app.dialogs.studies.flow.state import FlowState
from lobula_app.widgets import theme
from lobula_app.widgets.messages import create_label
from lobula_app.widgets.text_box import TextBox

_NOTE_COLUMN = 2
_EXCLUSION_REASONS = ["Left the course", "Test hand-in", "Not a member of the class"]


class ChoiceDialog(BaseDialog):
    """Asks for one of `choices` or, if `is_editable`, any text."""

    def __init__(
        self, page: FlowPage, title: str, text: str, choices: list[str], is_editable: bool
    ) -> None:
        super().__init__(page, title)
        self.setMinimumWidth(440)
        self.choice = QComboBox(editable=is_editable)
        self.choice.setAccessibleName(title)
        self.choice.addItems(choices)
        accept_button = self.add_accept_and_cancel(title)
        self.choice.editTextChanged.connect(
            lambda text: accept_button.setEnabled(bool(text.strip()))
        )
        form = QFormLayout(self)
        for widget in (create_label(text), self.choice, self.buttons):
            form.addRow(widget)


class ReadersPage(FlowPage):
    title = "Readers"
    hint = (
        "Students pick their name from the class list, which goes into the hand-out. "
        "Renaming, merging and excluding change no reading, and can be reversed."
    )

    def __init__(self, state: FlowState) -> None:
        super().__init__(state)
        self._rows: list[tuple[str, Attendance]] = []
        self.class_list = TextBox("\n".join(state.study.settings.roster))
        self.class_list.setPlaceholderText("One name on each line. You can paste a column.")
        self.class_list.setAccessibleName("Class list")
        self.class_list.setTabChangesFocus(True)
        self.class_list.setAcceptDrops(False)
        self.save_button = create_push_button("&Save the list", self.save_pending_edits)
        self._list_card = create_card("Class list", self.class_list, self.save_button)
        self._list_card.setFixedWidth(280)
        self.table = ReaderTable({"Reader": 220, "Committed": 100, "Note": 200})
        self.rename_button = create_push_button("&Rename…", self._rename_reader)
        self.merge_button = create_push_button("&Merge into…", self._merge_reader)
        self.exclude_button = create_push_button("E&xclude…", self._exclude_reader)
        self.reverse_button = create_push_button("", self._reverse_correction)
        buttons = (self.rename_button, self.merge_button, self.exclude_button, self.reverse_button)
        table_column = QVBoxLayout()
        table_column.addLayout(create_row_layout(*buttons, None))
        table_column.addWidget(self.table)
        row = create_row_layout(self._list_card)
        row.addLayout(table_column, stretch=1)
        self.column.addLayout(row)
        self.table.itemSelectionChanged.connect(self._update_buttons)
        self.class_list.document().modificationChanged.connect(self.save_button.setEnabled)
        self.save_button.setEnabled(False)

    def get_status(self) -> str:
        if problem_count := sum(map(bool, self._find_problems())):
            return f"{format_count(problem_count, 'name')} to check"
        rows = self.state.overview.included_rows
        return format_count(len(rows), "reader") if rows else "No class list"

    def save_pending_edits(self) -> None:
        names = self.class_list.toPlainText().splitlines()
        if self.class_list.document().isModified() and self.state.apply_change(
            partial(roster.set_roster, names=names)
        ):
            self.class_list.document().setModified(False)

    def refresh(self) -> None:
        state, selected = self.state, self._get_selected_reader()
        overview, is_hidden = state.overview, state.privacy.are_names_hidden
        self._list_card.setVisible(not is_hidden)
        self.table.clear()
        self._rows = state.get_named_rows()
        for (name, row), problem in zip(self._rows, self._find_problems(), strict=True):
            notes = [problem] if is_hidden else [problem, *self._describe_corrections(row)]
            progress = f"{row.committed:,} of {len(overview.codes):,}" if row.reader else ""
            item = self.table.add_row([name, progress, " · ".join(filter(None, notes))])
            item.setForeground(_NOTE_COLUMN, QColor(theme.WARNING if problem else theme.MUTED))
            if row.reader and row.reader == selected:
                self.table.setCurrentItem(item)
        self._update_buttons()

    def _find_problems(self) -> list[str]:
        """Return a warning, or "", for each displayed row."""
        overview = self.state.overview
        listed_names = set(map(roster.normalize_name, overview.settings.roster))
        readers = [row.reader for row in overview.included_rows if row.reader]
        counts = Counter(roster.normalize_name(reader.name) for reader in readers)

        def find_problem(row: Attendance) -> str:
            if row.reader is None or overview.get_exclusion(row):
                return ""
            if counts[name := roster.normalize_name(row.reader.name)] > 1:
                return "This name came in twice: merge them if they are one person"
            return "Not on the class list" if listed_names and name not in listed_names else ""

        return [find_problem(row) for _, row in self.state.get_named_rows()]

    def _describe_corrections(self, row: Attendance) -> list[str]:
        if row.reader is None:
            return ["Nothing has come in"]
        study, exclusion = self.state.study, self.state.overview.get_exclusion(row)
        notes = [f"Excluded: {exclusion}"] if exclusion else []
        if row.reader.id in study.settings.reader_names:
            notes.append(f"Handed in as {study.store.load_reader(row.reader.id).name}")
        return notes + [
            f"Includes {source.name}" for source in self._get_merged_readers(row.reader)
        ]

    def _get_merged_readers(self, target: Reader) -> list[Reader]:
        merges = self.state.study.settings.merged_readers
        return [self.state.study.load_reader(id) for id in merges if merges[id] == target.id]

    def _get_selected_reader(self) -> Reader | None:
        indexes = self.table.selectedIndexes()
        return self._rows[indexes[0].row()][1].reader if indexes else None

    def _get_reversal(self, reader: Reader) -> tuple[str, Callable[..., object]] | None:
        """Return the label and the change that reverse one correction of `reader`."""
        if reader.id in self.state.overview.exclusions:
            return "&Include again", partial(record_decision, action="include", subject=reader)
        if sources := self._get_merged_readers(reader):
            return "&Undo the merge", partial(roster.unmerge_reader, source=sources[-1])
        if reader.id in self.state.study.settings.reader_names:
            return "&Undo the renaming", partial(roster.rename_reader, reader=reader, name="")
        return None

    def _update_buttons(self) -> None:
        # Their prompts show names.
        reader = None if self.state.privacy.are_names_hidden else self._get_selected_reader()
        self.rename_button.setEnabled(reader is not None)
        self.merge_button.setEnabled(reader is not None and bool(self._get_merge_targets(reader)))
        self.exclude_button.setEnabled(
            bool(reader and reader.id not in self.state.overview.exclusions)
        )
        reversal = self._get_reversal(reader) if reader else None
        self.reverse_button.setVisible(reversal is not None)
        self.reverse_button.setText(reversal[0] if reversal else "")

    def _reverse_correction(self) -> None:
        if (reader := self._get_selected_reader()) and (reversal := self._get_reversal(reader)):
            self.state.apply_change(reversal[1])

    def _get_merge_targets(self, source: Reader) -> dict[str, Reader]:
        rows = self.state.overview.included_rows
        return {row.name: row.reader for row in rows if row.reader and row.reader != source}

    def _rename_reader(self) -> None:
        if reader := self._get_selected_reader():
            absent_names = [row.name for row in self.state.overview.rows if row.reader is None]
            text = f"The name for “{reader.name}”. The list has those who have sent nothing."
            choices = [*_sort_by_similarity(absent_names, reader.name), reader.name]
            dialog = ChoiceDialog(self, "Rename", text, choices, is_editable=True)
            self._ask(dialog, lambda name: partial(roster.rename_reader, reader=reader, name=name))

    def _merge_reader(self) -> None:
        if source := self._get_selected_reader():
            targets = self._get_merge_targets(source)
            text = (
                f"Count the readings of “{source.name}” as this reader’s. "
                "Where both committed a case, the earlier commit counts."
            )
            choices = _sort_by_similarity(list(targets), source.name)
            self._ask(
                ChoiceDialog(self, "Merge", text, choices, is_editable=False),
                lambda name: partial(roster.merge_readers, source=source, target=targets[name]),
            )

    def _exclude_reader(self) -> None:
        if reader := self._get_selected_reader():
            text = f"Leave “{reader.name}” out of the grades and statistics, for this reason:"
            self._ask(
                ChoiceDialog(self, "Exclude", text, _EXCLUSION_REASONS, is_editable=True),
                lambda text: partial(record_decision, action="exclude", subject=reader, text=text),
            )

    def _ask(
        self, dialog: ChoiceDialog, create_change: Callable[[str], Callable[..., object]]
    ) -> None:
        dialog.accepted.connect(
            lambda: self.state.apply_change(create_change(dialog.choice.currentText()))
        )
        dialog.open()


def _sort_by_similarity(names: list[str], target: str) -> list[str]:
    def compute_similarity(name: str) -> float:
        return SequenceMatcher(
            None, roster.normalize_name(name), roster.normalize_name(target)
        ).ratio()

    return sorted(names, key=compute_similarity, reverse=True)
