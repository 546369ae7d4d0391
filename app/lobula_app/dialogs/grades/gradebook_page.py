"""The teacher's students x cases table, with her comments and its exports."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QColor, QHideEvent
from PySide6.QtWidgets import (
    QFileDialog,
    QTableWidget,
    QTableWidgetItem,
    QVBoxLayout,
    QWidget,
)

from lobula.agreement import grading as grades
from lobula.agreement.grading.gradebook import (
    Gradebook,
    StudentGrades,
    compute_gradebook,
    compute_weighted_score,
)
from lobula.agreement.grading.scores import format_scores
from lobula.agreement.grading.table import build_grade_rows
from lobula.errors import USER_ERRORS
from lobula.io.tables.table_writer import write_table
from lobula.study.grading import (
    COMPONENTS,
    OVERALL_COMMENT_KEY,
    Grading,
    load_comments,
    save_comment,
    save_grading,
)
from lobula.study.readers import get_pseudonyms
from lobula.study.study import Study
from lobula.utils.formatting import format_count
from lobula_app.dialogs.common import (
    ask_confirmation,
    ask_save_path,
    create_push_button,
    create_row_layout,
)
from lobula_app.dialogs.grades.scheme_dialog import SchemeDialog
from lobula_app.widgets import theme
from lobula_app.widgets.messages import create_label, format_tooltip, show_error, show_notice
from lobula_app.widgets.tasks import LatestWorker, run_with_progress
from lobula_app.widgets.text_box import TextBox

_HINT = (
    "Select a student’s case, or their total, to see it and to comment. Orange is a missed cancer."
)
_COMMENT_SAVE_DELAY_MS = 600


class GradebookPage(QWidget):
    def __init__(self, study: Study) -> None:
        super().__init__()
        self.gradebook: Gradebook | None = None
        self._study, self._round, self._are_names_hidden = study, study.settings.round, False
        self._students: list[StudentGrades] = []  # in the table's order
        self._first_case_column = 0
        self._save_text: Callable[[str], None] | None = None
        self._worker = LatestWorker(self)
        self._save_timer = QTimer(self, singleShot=True, interval=_COMMENT_SAVE_DELAY_MS)
        self._save_timer.timeout.connect(self._save_comment)

        self.table = QTableWidget()
        self.table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.table.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)
        self.table.currentCellChanged.connect(self._show_selection)
        self.details = create_label(_HINT, "muted")
        self.comment = TextBox(placeholderText="Your comment, for the student’s sheet")
        self.comment.setEnabled(False)
        self.comment.setFixedHeight(64)
        self.comment.textChanged.connect(self._save_timer.start)
        self.scheme_button = create_push_button("&Weights and deadline…", self._edit_scheme)
        self.export_button = create_push_button("E&xport grades…", self._export_grades)
        self.sheets_button = create_push_button(
            "Feedback &sheets…", self._prompt_for_sheets, "One PDF for each student."
        )
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(
            create_row_layout(self.scheme_button, None, self.export_button, self.sheets_button)
        )
        layout.addWidget(self.table, stretch=1)
        layout.addWidget(self.details)
        layout.addWidget(self.comment)
        self._show_gradebook(None)

    def refresh(self, round: int | None = None) -> None:
        self._round = round or self._round
        task = partial(compute_gradebook, self._study, self._round)
        self._worker.submit(task, self._show_gradebook, self._show_error)

    def set_names_hidden(self, are_names_hidden: bool) -> None:
        if are_names_hidden != self._are_names_hidden:
            self._are_names_hidden = are_names_hidden
            self.table.setCurrentCell(-1, -1)
            self._show_gradebook(self.gradebook)

    def hideEvent(self, event: QHideEvent) -> None:
        self._save_pending_comment()
        super().hideEvent(event)

    def _show_error(self, message: str) -> None:
        self._show_gradebook(None)
        self.details.setText(message)

    def _show_gradebook(self, gradebook: Gradebook | None) -> None:
        self._save_pending_comment()
        self.gradebook = gradebook
        for button in (self.scheme_button, self.export_button, self.sheets_button):
            button.setEnabled(gradebook is not None)
        previous_names = [student.name for student in self._students]
        self._students = list(gradebook.students) if gradebook else []
        if gradebook and self._are_names_hidden:
            # In alphabetical order, the rows would give the names away.
            self._students.sort(
                key=lambda student: -(student.compute_total(gradebook.grading.weights) or 0)
            )
        names = [student.name for student in self._students]
        if names != previous_names:
            self.table.setCurrentCell(-1, -1)
        self.table.setRowCount(len(names))
        pseudonyms = get_pseudonyms([student.reader for student in self._students])
        self.table.setVerticalHeaderLabels(pseudonyms if self._are_names_hidden else names)
        if gradebook and self._students:
            self._fill_table(gradebook)

    def _fill_table(self, gradebook: Gradebook) -> None:
        weights = gradebook.grading.weights
        components = [name for name, mean in self._students[0].means.items() if mean.count]
        headings = ["Total", *(COMPONENTS[name] for name in components), "Assessed", "Late"]
        self._first_case_column = len(headings)
        self.table.setColumnCount(len(headings) + len(gradebook.codes))
        self.table.setHorizontalHeaderLabels([*headings, *gradebook.codes.values()])
        for row, student in enumerate(self._students):
            means = student.means
            texts = [
                _format_score(student.compute_total(weights)),
                *(str(means[name]) for name in components),
                f"{student.assessed_count} of {len(student.cases)}",
                _format_lateness(student),
                *(
                    _format_score(compute_weighted_score(grade.scores, weights))
                    for grade in student.cases
                ),
            ]
            for column, text in enumerate(texts):
                item = QTableWidgetItem(text)
                item.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
                if column >= self._first_case_column:
                    feedback = student.cases[column - self._first_case_column].feedback
                    item.setToolTip(format_tooltip(feedback.headline))
                    if feedback.is_cancer_missed:
                        item.setForeground(QColor(theme.WARNING))
                self.table.setItem(row, column, item)
        self.table.resizeColumnsToContents()

    def _show_selection(self, row: int, column: int) -> None:
        self._save_pending_comment()
        self._save_text, details, text = None, _HINT, ""
        if self.gradebook and 0 <= row < len(self._students) and column >= 0:
            student, key = self._students[row], OVERALL_COMMENT_KEY
            details = f"Overall: {format_count(student.missed_cancer_count, 'cancer')} missed."
            if column >= self._first_case_column:
                grade = student.cases[column - self._first_case_column]
                key, details = (
                    grade.case.id,
                    f"{grade.feedback.headline}. {format_scores(grade.scores)}",
                )
            # A comment may address its student by name.
            if student.reader and not self._are_names_hidden:
                target = (self._study, student.reader, self.gradebook.round)
                try:
                    text = load_comments(*target).get(key, "")
                    self._save_text = partial(save_comment, *target, key)
                except USER_ERRORS as error:
                    details = str(error)
        self.details.setText(details)
        self.comment.setPlainText(text)
        self.comment.setEnabled(self._save_text is not None)
        self._save_timer.stop()

    def _save_pending_comment(self) -> None:
        if self._save_timer.isActive():
            self._save_timer.stop()
            self._save_comment()

    def _save_comment(self) -> None:
        text = self.comment.toPlainText()
        try:
            if self._save_text:
                self._save_text(text)
        except USER_ERRORS as error:
            show_error(self, f"This comment could not be saved. {error}\n\n{text}")

    def _edit_scheme(self) -> None:
        def store_grading(grading: Grading) -> None:
            run_with_progress(
                self,
                "Saving…",
                lambda _: save_grading(self._study, grading),
                lambda _: self.refresh(),
            )

        assert self.gradebook
        dialog = SchemeDialog(self, self.gradebook.grading)
        dialog.grading_selected.connect(store_grading)
        dialog.open()

    def _export_grades(self) -> None:
        assert self.gradebook
        rows = build_grade_rows(self.gradebook)
        if path := ask_save_path(
            self, "Export the grades", self._study.directory.parent / "grades.csv"
        ):
            run_with_progress(
                self,
                "Writing the grades…",
                lambda _: write_table(path, rows),
                lambda _: show_notice(self, f"Saved {path}"),
            )

    def _prompt_for_sheets(self) -> None:
        self._save_pending_comment()
        start = str(self._study.directory.parent)
        if not (name := QFileDialog.getExistingDirectory(self, "Folder for the sheets", start)):
            return
        if any(Path(name).glob("*.pdf")):
            text = "This folder holds PDF files. Replace any that are named after a student?"
            ask_confirmation(self, text, "Replace", partial(self.write_sheets, Path(name), True))
        else:
            self.write_sheets(Path(name), False)

    def write_sheets(self, output_directory: Path, replace: bool) -> None:
        gradebook = self.gradebook
        assert gradebook
        run_with_progress(
            self,
            "Writing the sheets…",
            lambda progress: grades.sheets.write_feedback_sheets(
                gradebook, output_directory, replace, progress
            ),
            lambda paths: show_notice(
                self,
                f"Wrote {format_count(len(paths), 'sheet')}. Send each student only their own.",
            ),
        )


def _format_score(score: float | None) -> str:
    return "–" if score is None else f"{score:.0%}"


def _format_lateness(student: StudentGrades) -> str:
    if student.unblinded_count:
        return f"{student.unblinded_count} after release"
    if not student.lateness:
        return ""
    hours = student.lateness.total_seconds() / 3600
    return f"{hours:.1f} h" if hours < 48 else f"{hours / 24:.0f} days"
