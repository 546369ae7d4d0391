"""The Release step: showing the answers, starting another round, and closing."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QLabel, QPushButton

from lobula.study import organising
from lobula.study.blinding import are_answers_released
from lobula.study.exchange.archives import suggest_archive_name
from lobula.study.handing_out import write_answers
from lobula.study.study import Study
from lobula.utils.formatting import format_count
from lobula_app.dialogs.common import (
    ask_confirmation,
    ask_save_path,
    create_push_button,
    create_row_layout,
)
from lobula_app.dialogs.studies.flow.page import FlowPage, create_card, create_primary_button
from lobula_app.dialogs.studies.flow.state import FlowState
from lobula_app.widgets.messages import create_label, show_notice
from lobula_app.widgets.tasks import run_with_progress

_RELEASE_TEXT = (
    "Readers see the key, your teaching notes and the class’s outlines for each case that they "
    "have committed. Later commits in this round are not blinded, and are left out of the "
    "statistics."
)
_FILE_TEXT = (
    "Readers who work from a hand-out need this file. It holds the key and the class’s outlines, "
    "and no names or grades."
)
_ROUND_TEXT = (
    "Everyone reads the cases again, in a new order and under new codes, and this round can no "
    "longer be edited. Those who work from a hand-out need a new one."
)
_CLOSE_TEXT = (
    "Closing ends the reading, and shows every reader the answers and the model. If you reopen "
    "the study, later readings are not blinded, and are left out of the statistics."
)


class ReleasePage(FlowPage):
    title = "Release"
    hint = "Collect first: a release cannot be taken back."

    def __init__(self, state: FlowState) -> None:
        super().__init__(state)
        self.release_button = create_primary_button(
            "&Release the answers…",
            partial(self._confirm_change, _RELEASE_TEXT, "Release", organising.release_answers),
        )
        self.answers_button = create_primary_button("Save the &answers file…", self._save_answers)
        self.round_button = create_push_button(
            "&Next round…",
            partial(
                self._confirm_change, _ROUND_TEXT, "Start the next round", self._start_next_round
            ),
        )
        self.close_button = create_push_button("", self._close_or_reopen)
        self._release_label = self._add_card("Answers", _RELEASE_TEXT, self.release_button)
        self._add_card("The file for readers", _FILE_TEXT, self.answers_button)
        self._add_card("Read again", _ROUND_TEXT, self.round_button)
        self._add_card("End the study", _CLOSE_TEXT, self.close_button)
        self.column.addStretch()

    def _add_card(self, heading: str, text: str, button: QPushButton) -> QLabel:
        label = create_label(text)
        button.setFixedWidth(200)
        row = create_row_layout(label, button, stretch=label)
        row.setSpacing(48)
        self.column.addWidget(create_card(heading, row))
        return label

    def get_status(self) -> str:
        settings = self.state.study.settings
        if settings.closed:
            return "Closed"
        return "Released" if are_answers_released(settings) else "Not released"

    def refresh(self) -> None:
        settings = self.state.study.settings
        is_released = are_answers_released(settings) or settings.closed
        if is_released:
            self._release_label.setText("The answers are released.")
        elif settings.mode == "research":
            self._release_label.setText(
                "A research study shows its answers only when it is closed."
            )
        else:
            self._release_label.setText(_RELEASE_TEXT)
        self.release_button.setEnabled(not is_released and settings.mode != "research")
        self.answers_button.setEnabled(is_released)
        self.round_button.setEnabled(not settings.closed)
        self.close_button.setText("Reopen the study" if settings.closed else "&Close the study…")

    def _start_next_round(self, study: Study) -> None:
        organising.start_next_round(study)
        self.state.select_round(0)

    def _close_or_reopen(self) -> None:
        if self.state.study.settings.closed:
            self.state.apply_change(partial(organising.set_closed, closed=False))
        else:
            close_study = partial(organising.set_closed, closed=True)
            self._confirm_change(_CLOSE_TEXT, "Close the study", close_study)

    def _confirm_change(self, text: str, accept_text: str, change: Callable[[Study], None]) -> None:
        overview = self.state.overview
        if unfinished_count := len(overview.included_rows) - overview.finished_count:
            text += f"\n\nNot finished yet: {format_count(unfinished_count, 'reader')}."
        ask_confirmation(self, text, accept_text, partial(self.state.apply_change, change))

    def _save_answers(self) -> None:
        study = self.state.study
        default_path = study.directory.parent / suggest_archive_name(study.settings, "answers")
        if path := ask_save_path(self, "Save the answers", default_path):
            text = f"Send this file to the readers, who open it in Lobula:\n\n{path}"
            run_with_progress(
                self,
                "Writing the answers…",
                lambda progress: write_answers(study, path),
                lambda _: show_notice(self, text),
            )
