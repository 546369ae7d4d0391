"""Background computation of a study's agreement, in stages: outlines, features, then the model."""

import threading
import time
from collections.abc import Collection
from enum import IntEnum
from functools import partial

from PySide6.QtCore import QObject, Qt, Signal

from lobula.agreement.results import Agreement, compare_outlines
from lobula.agreement.selection import Subgroup, hide_reader_names
from lobula.agreement.sources.study_panel import build_study_panel
from lobula.annotations.readings import Reader
from lobula.errors import InputError
from lobula.study.blinding import check_study_access, is_organiser
from lobula.study.study import Study
from lobula.utils.progress import Cancelled, Progress
from lobula_app.widgets.tasks import LatestWorker

_PROGRESS_INTERVAL_SECONDS = 0.1
_PAUSE_SECONDS = 0.5


class Stage(IntEnum):
    """The last stage whose results are available."""

    NOT_STARTED = 0
    OUTLINES = 1
    FEATURES = 2
    MODEL = 3


_STAGE_LABELS = ("Comparing outlines", "Measuring features", "Running the model")


class AgreementLoader(QObject):
    progress_changed = Signal(str, int, int)
    changed = Signal()  # `agreement`, `stage` or `failure`

    def __init__(
        self, parent: QObject, study: Study, reader: Reader, case_ids: Collection[str] | None = None
    ) -> None:
        super().__init__(parent)
        self.study, self.reader, self._case_ids = study, reader, case_ids
        self.file_names: dict[str, str] = {}  # by case id; for the screen, never for a table
        self.agreement: Agreement | None = None
        self.include_unblinded = False
        self.are_names_hidden = False
        self.subgroup: tuple[str, str] | None = None  # the factor and level to restrict to
        self.subgroups: list[Subgroup] = []  # those of the whole study
        self.stage, self.error_message = Stage.NOT_STARTED, ""
        self._worker = LatestWorker(self)
        self._stop_event, self._finished_event = threading.Event(), threading.Event()
        self._progress_counts, self._last_report_time, self._paused_until = (0, 0), 0.0, 0.0

    def load_study(self) -> None:
        """Restart the computation from the current contents of the study directory."""
        self._worker.cancel_pending_requests()
        self._stop_event.set()
        self._stop_event = threading.Event()
        # A window that is destroyed with its parent receives no close event.
        self.destroyed.connect(self._stop_event.set, Qt.ConnectionType.DirectConnection)
        self._finished_event.clear()
        self.error_message = ""
        self._start_next_stage(Stage.NOT_STARTED)

    def pause_briefly(self) -> None:
        """Pause the computation briefly, to leave the GIL to an interactive request."""
        self._paused_until = time.monotonic() + _PAUSE_SECONDS

    def close(self) -> None:
        self._stop_event.set()
        self._worker.close()

    def wait_for_completion(self, progress: Progress) -> Agreement:
        """Block until the last stage finishes and return the result. Not for the GUI thread."""
        while not self._finished_event.wait(_PROGRESS_INTERVAL_SECONDS):
            progress(*self._progress_counts)
        if self.error_message or self.agreement is None:
            raise InputError(self.error_message)
        return self.agreement

    def _start_next_stage(self, completed_stage: Stage) -> None:
        self.progress_changed.emit(_STAGE_LABELS[completed_stage], 0, 0)
        progress = partial(self._report_progress, self._stop_event, _STAGE_LABELS[completed_stage])
        task = partial(self._compute_outline_agreement, progress)
        if completed_stage and self.agreement:
            task = partial(
                self.agreement.score_outlines, completed_stage == Stage.FEATURES, progress=progress
            )
        self._worker.submit(
            task,
            partial(self._on_stage_completed, Stage(completed_stage + 1)),
            self._on_stage_failed,
        )

    def _compute_outline_agreement(self, progress: Progress) -> Agreement:

        self.study.refresh()
        check_study_access(self.study, self.reader)
        may_see_names = self.study.settings.closed or is_organiser(self.study, self.reader)
        self.file_names = {case.id: case.name for case in self.study.cases if may_see_names}
        panel = build_study_panel(
            self.study, progress, include_unblinded=self.include_unblinded, case_ids=self._case_ids
        )
        if self.are_names_hidden:
            panel, self.file_names = hide_reader_names(panel), {}
        agreement = compare_outlines(panel, progress=progress)
        self.subgroups = agreement.subgroups
        if self.subgroup not in [subgroup[:2] for subgroup in self.subgroups]:
            self.subgroup = None
        if self.subgroup:
            agreement = agreement.select_subgroup(*self.subgroup)
        agreement.findings  # noqa: B018 (computes the first page's tables before the features)
        return agreement

    def _report_progress(
        self, stop_event: threading.Event, label: str, done: int, total: int
    ) -> None:
        while time.monotonic() < self._paused_until and not stop_event.wait(0.02):
            pass
        if stop_event.is_set():
            raise Cancelled
        self._progress_counts = done, total
        if time.monotonic() - self._last_report_time > _PROGRESS_INTERVAL_SECONDS:
            self._last_report_time = time.monotonic()
            self.progress_changed.emit(label, done, total)

    def _on_stage_completed(self, stage: Stage, agreement: Agreement) -> None:
        self.agreement, self.stage = agreement, stage
        self.changed.emit()
        if stage < Stage.MODEL:
            self._start_next_stage(stage)
        else:
            self._finished_event.set()

    def _on_stage_failed(self, message: str) -> None:
        self.agreement, self.stage, self.error_message = None, Stage.NOT_STARTED, message
        self._finished_event.set()
        self.changed.emit()
