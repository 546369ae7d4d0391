"""Polls the open study for damaged files, conflicting readings and changed settings."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal

from lobula.annotations.readings import Reader
from lobula.study.storage.sync_conflicts import find_sync_problems
from lobula.study.study import Study
from lobula.utils.formatting import format_count
from lobula_app.session.document import Document
from lobula_app.session.navigation.navigator import Navigator
from lobula_app.session.privacy import Privacy
from lobula_app.widgets.banner import NAME_HIDDEN_ERROR_MESSAGE, NotificationBanner
from lobula_app.widgets.tasks import LatestWorker

_POLL_INTERVAL_MS = 10_000


class StudyMonitor(QObject):
    resolution_requested = Signal()

    def __init__(
        self,
        navigator: Navigator,
        document: Document,
        privacy: Privacy,
        notifications: NotificationBanner,
        parent: QObject,
    ) -> None:
        super().__init__(parent)
        self._navigator, self._document = navigator, document
        self._privacy, self._notifications = privacy, notifications
        # Replaced by the view that runs the tools, which knows of gestures without a draft.
        self.is_edit_in_progress: Callable[[], bool] = lambda: document.draft is not None
        self._reported: set[object] = set()
        self._worker = LatestWorker(self)
        self._poll_timer = QTimer(self, interval=_POLL_INTERVAL_MS)
        self._poll_timer.timeout.connect(self.check_study)
        self._poll_timer.start()
        navigator.source_opened.connect(self._on_source_opened)
        document.opened.connect(self._report_errors)

    def stop(self) -> None:
        self._poll_timer.stop()
        self._worker.close()

    def check_study(self) -> None:
        navigator = self._navigator
        if navigator.source:
            task = partial(_find_conflicting_case_ids, navigator.source.study, navigator.reader)
            # Errors are ignored here: saving or opening a case reports an unavailable drive.
            self._worker.submit(task, self._report_conflicts, lambda _: None)

    def _on_source_opened(self) -> None:
        self._reported = set()
        self._worker.cancel_pending_requests()
        self._report_errors()
        self.check_study()

    def _report_errors(self, sync_problems: Sequence[str] = ()) -> None:
        if source := self._navigator.source:
            errors = (*source.study.problems, *source.errors, *sync_problems)
            if new_errors := [error for error in errors if error not in self._reported]:
                self._reported.update(new_errors)
                is_hidden = self._privacy.are_names_hidden
                self._notifications.show_error_list(
                    [NAME_HIDDEN_ERROR_MESSAGE] if is_hidden else new_errors
                )

    def _report_conflicts(self, result: tuple[list[str], list[str]]) -> None:
        case_ids, sync_problems = result
        source = self._navigator.source
        if source and source.study.settings != source.settings and not self.is_edit_in_progress():
            self._document.refresh_permissions()
            self._navigator.reopen_source()
        self._report_errors(sync_problems)
        if not self._reported.issuperset(case_ids):
            self._reported.update(case_ids)
            text = (
                f"You changed {format_count(len(case_ids), 'case')} in two places. "
                "Both versions are kept."
            )
            self._notifications.show_message(
                text, {"Choose…": self.resolution_requested.emit}, urgent=True
            )


def _find_conflicting_case_ids(study: Study, reader: Reader) -> tuple[list[str], list[str]]:
    """Return the ids of the cases with conflicting readings, and messages about unmerged copies."""
    study.refresh()
    return [conflict.key.case for conflict in study.find_conflicts(reader)], find_sync_problems(
        study
    )
