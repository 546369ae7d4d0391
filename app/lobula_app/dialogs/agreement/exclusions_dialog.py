"""A dialog in which the organiser excludes readers and cases, and records readers' experience."""

from collections.abc import Collection, Mapping

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QHeaderView,
    QTableWidget,
    QTableWidgetItem,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from lobula.annotations.readings import Reader
from lobula.errors import USER_ERRORS
from lobula.io.cases import Case
from lobula.study import analysis_log
from lobula.study.blinding import get_case_codes
from lobula.study.readers import get_unique_names
from lobula.study.study import Study
from lobula_app.dialogs.common import BaseDialog
from lobula_app.widgets.messages import create_label, show_error
from lobula_app.widgets.text_box import TextBox

_REASON_HEADING = "Reason for exclusion"
_ACTION_TEXTS = {"exclude": "excluded", "include": "included again", "experience": "experience"}


class ExclusionsDialog(BaseDialog):
    """Records the changes in the study's analysis log when it is accepted."""

    def __init__(
        self, parent: QWidget | None, study: Study, case_ids: Collection[str] | None = None
    ) -> None:
        # Read first: a damaged log raises before there is a dialog.
        decisions, exclusions = (
            analysis_log.load_decisions(study),
            analysis_log.load_exclusions(study),
        )
        super().__init__(parent, "Readers and cases")
        self.resize(760, 520)
        self._study, codes = study, get_case_codes(study, 1)
        self._reasons = {subject: decision.text for subject, decision in exclusions.items()}
        self._experience = analysis_log.load_experience(study)
        self._readers = get_unique_names(study.list_readers())
        cases = [case for case in study.cases if case_ids is None or case.id in case_ids]
        self._cases = {case: codes[case.id] for case in sorted(cases, key=lambda c: codes[c.id])}
        self.reader_table = _create_table(
            "Reader",
            {reader.id: name for reader, name in self._readers.items()},
            {_REASON_HEADING: self._reasons, "Experience": self._experience},
        )
        self.case_table = _create_table(
            "Case",
            {case.id: code for case, code in self._cases.items()},
            {_REASON_HEADING: self._reasons},
        )
        names = codes | {reader.id: name for reader, name in self._readers.items()}
        history = [
            f"{d.time.astimezone():%Y-%m-%d %H:%M}  {names.get(d.subject, d.subject)}: "
            f"{', '.join(filter(None, [_ACTION_TEXTS[d.action], d.text]))}"
            for d in decisions
        ]
        tabs = QTabWidget()
        tabs.addTab(self.reader_table, "Readers")
        tabs.addTab(self.case_table, "Cases")
        tabs.addTab(TextBox("\n".join(history), readOnly=True), "Record")
        self.add_accept_and_cancel("Save")
        layout = QVBoxLayout(self)
        layout.addWidget(
            create_label(
                "Type a reason to leave a reader or a case out of the comparison, and clear it to "
                "include them again. Their readings are kept, and the methods state each reason. "
                "Experience, as years or as a term such as “resident”, forms subgroups.",
                "muted",
            )
        )
        layout.addWidget(tabs)
        layout.addWidget(self.buttons)

    def accept(self) -> None:
        for table in (self.reader_table, self.case_table):
            table.setCurrentCell(-1, -1)  # Commits the cell that is being edited.
        try:
            for row, reader in enumerate(self._readers):
                self._record_reason(reader, self.reader_table.item(row, 1))
                text = _get_text(self.reader_table.item(row, 2))
                if text != self._experience.get(reader.id, ""):
                    analysis_log.record_decision(self._study, "experience", reader, text)
                    self._experience[reader.id] = text
            for row, case in enumerate(self._cases):
                self._record_reason(case, self.case_table.item(row, 1))
        except USER_ERRORS as error:
            show_error(self, str(error))
        else:
            super().accept()

    def _record_reason(self, subject: Reader | Case, item: QTableWidgetItem | None) -> None:
        if (reason := _get_text(item)) != self._reasons.get(subject.id, ""):
            action: analysis_log.Action = "exclude" if reason else "include"
            analysis_log.record_decision(self._study, action, subject, reason)
            self._reasons[subject.id] = reason


def _get_text(item: QTableWidgetItem | None) -> str:
    return " ".join(item.text().split()) if item else ""


def _create_table(
    heading: str, names: Mapping[str, str], columns: Mapping[str, Mapping[str, str]]
) -> QTableWidget:
    """Return a row for each of `names` (by id), with editable `columns` of texts (by id)."""
    table = QTableWidget(len(names), 1 + len(columns))
    table.setHorizontalHeaderLabels([heading, *columns])
    table.horizontalHeader().setSectionResizeMode(1, QHeaderView.ResizeMode.Stretch)
    table.setColumnWidth(0, 200)
    table.verticalHeader().hide()
    table.setEditTriggers(table.EditTrigger.AllEditTriggers)
    for row, (subject_id, name) in enumerate(names.items()):
        table.setItem(row, 0, name_item := QTableWidgetItem(name))
        name_item.setFlags(Qt.ItemFlag.ItemIsEnabled)
        for column, texts in enumerate(columns.values(), 1):
            if text := texts.get(subject_id):
                table.setItem(row, column, QTableWidgetItem(text))
    return table
