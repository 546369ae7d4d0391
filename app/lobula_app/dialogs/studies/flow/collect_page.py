"""The Collect step: merging hand-ins, and each reader's progress."""

from functools import partial
from pathlib import Path

from PySide6.QtGui import QColor
from PySide6.QtWidgets import QFileDialog

from lobula.study.collecting import Receipt, collect
from lobula.study.exchange.archives import ARCHIVE_SUFFIXES
from lobula.utils.formatting import format_count, format_truncated_list
from lobula_app.dialogs.common import create_push_button, create_row_layout, show_message_list
from lobula_app.dialogs.studies.conflicts_dialog import ConflictsDialog
from lobula_app.dialogs.studies.flow.page import FlowPage, ReaderTable, create_primary_button
from lobula_app.dialogs.studies.flow.state import FlowState
from lobula_app.widgets import theme
from lobula_app.widgets.messages import format_tooltip, show_error
from lobula_app.widgets.tasks import run_with_progress
from lobula_app.widgets.text_box import TextBox

_MISSING_COLUMN = 3
_MAX_TOOLTIP_CODES = 200
_NAME_FILTERS = (
    f"Hand-ins and manifests (*{ARCHIVE_SUFFIXES['handin']} *.csv *.xlsx);;All files (*)"
)


class CollectPage(FlowPage):
    title = "Collect"
    hint = (
        "Drop hand-ins here, or a folder of them, in any order and as often as you like. "
        "A manifest with a “reader” column brings in outlines from other tools."
    )

    def __init__(self, state: FlowState) -> None:
        super().__init__(state)
        self.table = ReaderTable({"Reader": 240, "Committed": 110, "Drafts": 80, "Missing": 200})
        self.table.setSelectionMode(ReaderTable.SelectionMode.NoSelection)
        self.log = TextBox(readOnly=True, placeholderText="What each file added appears here.")
        self.log.setAccessibleName("Collected files")
        self.log.setAcceptDrops(False)
        self.log.setMaximumHeight(110)
        self.conflicts_button = create_push_button("", self._show_conflicts)
        collect_button = create_primary_button("&Collect hand-ins…", self._prompt_for_submissions)
        self.column.addLayout(create_row_layout(collect_button, None, self.conflicts_button))
        self.column.addWidget(self.table, stretch=1)
        self.column.addWidget(self.log)

    def get_status(self) -> str:
        overview = self.state.overview
        if not any(row.reader for row in overview.rows):
            return "Nothing has come in"
        return f"{overview.finished_count:,} of {len(overview.included_rows):,} finished"

    def refresh(self) -> None:
        overview, is_hidden = self.state.overview, self.state.privacy.are_names_hidden
        self.table.clear()
        for name, row in self.state.get_named_rows():
            if overview.get_exclusion(row):
                continue
            codes = sorted(overview.codes.get(case.id, "") for case in row.missing)
            missing_text = format_truncated_list(codes) if row.committed else "all"
            item = self.table.add_row(
                [
                    name,
                    f"{row.committed:,} of {len(overview.codes):,}",
                    f"{row.drafts:,}" if row.drafts else "",
                    (missing_text or "nothing") if row.reader else "all: nothing has come in",
                ]
            )
            item.setForeground(_MISSING_COLUMN, QColor(theme.WARNING if codes else theme.MUTED))
            tooltip = format_tooltip(format_truncated_list(codes, _MAX_TOOLTIP_CODES))
            item.setToolTip(_MISSING_COLUMN, tooltip)
        self.log.setVisible(not is_hidden)
        self.conflicts_button.setText(f"{format_count(overview.conflict_count, 'conflict')}…")
        self.conflicts_button.setVisible(overview.conflict_count > 0)
        self.conflicts_button.setEnabled(not is_hidden)

    def collect_submissions(self, paths: list[Path]) -> None:
        task = partial(collect, self.state.study, paths)
        run_with_progress(self, "Collecting…", task, self._on_collected)

    def _prompt_for_submissions(self) -> None:
        if paths := QFileDialog.getOpenFileNames(self, "Collect", "", _NAME_FILTERS)[0]:
            self.collect_submissions(list(map(Path, paths)))

    def _on_collected(self, receipts: list[Receipt]) -> None:
        # Append failures last, because the log scrolls to its end.
        for receipt in sorted(receipts, key=lambda receipt: bool(receipt.problems)):
            self.log.appendPlainText(str(receipt))
        self.state.mark_modified()
        errors = [error for receipt in receipts for error in receipt.problems]
        if errors and self.state.privacy.are_names_hidden:
            show_error(self, "Not everything could be collected. Show the names to see why.")
        elif errors:
            show_message_list(self, "Not everything could be collected:", errors)

    def _show_conflicts(self) -> None:
        dialog = ConflictsDialog(self, self.state.study)
        dialog.study_changed.connect(self.state.mark_modified)
        dialog.open()
