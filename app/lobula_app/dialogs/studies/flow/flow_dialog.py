"""The organiser's dialog, which leads through the steps of a reader study."""

from collections.abc import Iterable
from pathlib import Path

from PySide6.QtCore import QSize, Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialogButtonBox,
    QHBoxLayout,
    QListWidget,
    QStackedWidget,
    QVBoxLayout,
    QWidget,
)

from lobula.annotations.readings import Reader
from lobula.study.organising import get_participants
from lobula.study.study import Study
from lobula_app.dialogs.common import BaseDialog, create_push_button, create_row_layout
from lobula_app.dialogs.studies.flow.cases_page import CasesPage
from lobula_app.dialogs.studies.flow.collect_page import CollectPage
from lobula_app.dialogs.studies.flow.handout_page import HandoutPage
from lobula_app.dialogs.studies.flow.page import FlowPage
from lobula_app.dialogs.studies.flow.readers_page import ReadersPage
from lobula_app.dialogs.studies.flow.release_page import ReleasePage
from lobula_app.dialogs.studies.flow.review_page import ReviewPage
from lobula_app.dialogs.studies.flow.state import FlowState
from lobula_app.dialogs.studies.flow.step_list import StepDelegate
from lobula_app.session.privacy import Privacy
from lobula_app.widgets import theme
from lobula_app.widgets.drag_and_drop import accept_dropped_files
from lobula_app.widgets.messages import ElidedLabel, create_label

_SIDEBAR_WIDTH_PX = 190


class StudyFlowDialog(BaseDialog):
    """Manages a study. Any `submission_paths` are collected immediately."""

    # One of these is emitted on closing, so that the window reloads the study only once.
    study_changed = Signal()
    case_requested = Signal(str)  # the id of a case that the organiser will outline
    comparison_requested = Signal()

    def __init__(
        self,
        parent: QWidget | None,
        study: Study,
        organiser: Reader,
        privacy: Privacy,
        submission_paths: Iterable[Path] = (),
    ) -> None:
        super().__init__(parent, "Manage the reader study")
        self.resize(1320, 690)
        self.setAcceptDrops(True)
        self.state = state = FlowState(self, study, organiser, privacy)
        self.pages: tuple[FlowPage, ...] = (
            (cases := CasesPage(state)),
            (readers := ReadersPage(state)),
            (handout := HandoutPage(state)),
            (collect := CollectPage(state)),
            (review := ReviewPage(state)),
            (release := ReleasePage(state)),
        )
        self.cases, self.readers, self.handout = cases, readers, handout
        self.collect, self.review, self.release = collect, review, release
        self.steps, self._stack, self.round = QListWidget(), QStackedWidget(), QComboBox()
        self.round.setAccessibleName("Round")
        self._study_title, self._study_details = ElidedLabel("heading"), create_label(role="small")
        self._title, self._hint = create_label(role="title"), create_label(role="muted")
        self.error = create_label(role="warning")
        self.hide_names = QCheckBox("Hide names (N)")
        self.next_button = create_push_button("", self._show_next_step)
        self._build_layout()

        for page in self.pages:
            page.status_changed.connect(self._show_statuses)
        cases.outline_requested.connect(self._close_and_open_case)
        review.comparison_requested.connect(self._close_and_compare)
        self.steps.currentRowChanged.connect(self._show_step)
        self.round.activated.connect(lambda index: state.select_round(index + 1))
        self.hide_names.clicked.connect(privacy.set_names_hidden)
        QShortcut(QKeySequence("N"), self, self.hide_names.click)
        state.changed.connect(self._refresh)
        state.failed.connect(self.error.setText)
        has_students = any(r.id not in study.settings.organisers for r in get_participants(study))
        self.show_page(collect if has_students else cases)
        self._refresh()
        state.refresh()
        if paths := list(submission_paths):
            self._collect_paths(paths)

    def _build_layout(self) -> None:
        theme.set_role(self.steps, "plain")
        self.steps.setAccessibleName("Steps")
        self.steps.setItemDelegate(StepDelegate(self.steps))
        for index, page in enumerate(self.pages):
            self._stack.addWidget(page)
            self.steps.addItem(page.title)
            self.steps.item(index).setSizeHint(QSize(0, 56))
        sidebar = QWidget()
        sidebar.setFixedWidth(_SIDEBAR_WIDTH_PX)
        side_column = QVBoxLayout(sidebar)
        side_column.setContentsMargins(0, 0, 0, 4)
        for widget in (
            self._study_title,
            self._study_details,
            self.steps,
            self.round,
            self.hide_names,
        ):
            side_column.addWidget(widget)
        self.buttons.addButton("Done", QDialogButtonBox.ButtonRole.RejectRole).setAutoDefault(False)
        column = QVBoxLayout()
        column.addWidget(self._title)
        column.addWidget(self._hint)
        column.addSpacing(4)
        column.addWidget(self._stack, stretch=1)
        column.addLayout(
            create_row_layout(self.error, self.next_button, self.buttons, stretch=self.error)
        )
        layout = QHBoxLayout(self)
        layout.setContentsMargins(14, 14, 16, 12)
        layout.setSpacing(18)
        layout.addWidget(sidebar)
        layout.addLayout(column, stretch=1)

    def show_page(self, page: FlowPage) -> None:
        self.steps.setCurrentRow(self.pages.index(page))

    def _show_next_step(self) -> None:
        self.steps.setCurrentRow(self.steps.currentRow() + 1)

    def _show_step(self, index: int) -> None:
        self.pages[self._stack.currentIndex()].save_pending_edits()
        page, following = self.pages[index], self.pages[index + 1 :]
        self._stack.setCurrentWidget(page)
        self._title.setText(page.title)
        self._hint.setText(page.hint)
        self.next_button.setText(f"Next: {following[0].title}" if following else "")
        self.next_button.setVisible(bool(following))
        page.refresh()

    def _refresh(self) -> None:
        settings = self.state.study.settings
        self._study_title.setText(settings.title)
        stage = "closed" if settings.closed else f"round {settings.round}"
        self._study_details.setText(f"{settings.mode.capitalize()} · {stage}")
        if self.round.count() != settings.round:
            self.round.clear()
            self.round.addItems([f"Round {index + 1}" for index in range(settings.round)])
        self.round.setCurrentIndex(self.state.round - 1)
        self.round.setVisible(settings.round > 1)
        self.hide_names.setChecked(self.state.privacy.are_names_hidden)
        self.error.clear()
        self.pages[self._stack.currentIndex()].refresh()
        self._show_statuses()

    def _show_statuses(self) -> None:
        for index, page in enumerate(self.pages):
            self.steps.item(index).setStatusTip(page.get_status())

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        accept_dropped_files(event)

    def dropEvent(self, event: QDropEvent) -> None:
        self._collect_paths(accept_dropped_files(event))

    def _collect_paths(self, paths: list[Path]) -> None:
        self.show_page(self.collect)
        self.collect.collect_submissions(paths)

    def _close(self, result: int = 0) -> None:
        self.pages[self._stack.currentIndex()].save_pending_edits()
        for page in self.pages:
            page.stop()
        self.state.stop()
        super().done(result)

    def _close_and_open_case(self, case_id: str) -> None:
        self._close()
        self.case_requested.emit(case_id)

    def _close_and_compare(self) -> None:
        self.done(0)
        self.comparison_requested.emit()

    def done(self, result: int) -> None:
        self._close(result)
        if self.state.is_modified:
            self.study_changed.emit()
