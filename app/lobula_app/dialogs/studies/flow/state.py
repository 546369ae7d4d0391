"""The state that the organiser's steps share."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QWidget

from lobula.annotations.readings import Reader
from lobula.errors import USER_ERRORS
from lobula.study.analysis_log import load_exclusions
from lobula.study.blinding import get_case_codes
from lobula.study.cases import Settings
from lobula.study.organising import Attendance, attendance
from lobula.study.readers import get_pseudonyms
from lobula.study.study import Study
from lobula_app.session.privacy import Privacy
from lobula_app.widgets.messages import show_error
from lobula_app.widgets.tasks import LatestWorker

# Readers on a shared drive save directly into the study.
_REFRESH_INTERVAL_MS = 5000


@dataclass(frozen=True)
class Overview:
    """One round's progress. `rows` includes the excluded readers, and no organiser."""

    settings: Settings
    rows: list[Attendance] = field(default_factory=list)
    exclusions: dict[str, str] = field(default_factory=dict)  # the reason, by reader id
    codes: dict[str, str] = field(default_factory=dict)
    conflict_count: int = 0

    def get_exclusion(self, row: Attendance) -> str:
        return self.exclusions.get(row.reader.id, "") if row.reader else ""

    @property
    def included_rows(self) -> list[Attendance]:
        return [row for row in self.rows if not self.get_exclusion(row)]

    @property
    def finished_count(self) -> int:
        return sum(not row.missing for row in self.included_rows)


class FlowState(QObject):
    changed = Signal()  # the overview, or whether names are hidden
    failed = Signal(str)

    def __init__(self, dialog: QWidget, study: Study, organiser: Reader, privacy: Privacy) -> None:
        super().__init__(dialog)
        self.study, self.organiser, self.privacy = study, organiser, privacy
        self.overview = Overview(study.settings)
        self.is_modified = False
        self._dialog, self._selected_round = dialog, 0
        self._worker = LatestWorker(self)
        self._timer = QTimer(self, interval=_REFRESH_INTERVAL_MS)
        self._timer.timeout.connect(self.refresh)
        self._timer.start()
        privacy.changed.connect(self.changed)

    @property
    def round(self) -> int:
        return self._selected_round or self.study.settings.round

    def select_round(self, round: int) -> None:
        """Show `round`, or with 0 the current one."""
        self._selected_round = round
        self.refresh()

    def stop(self) -> None:
        self._timer.stop()
        self._worker.close()

    def refresh(self) -> None:
        task = partial(_load_overview, self.study, self.round)
        self._worker.submit(task, self._on_overview_loaded, self.failed.emit)

    def apply_change(self, change: Callable[[Study], object]) -> bool:
        """Make one small write to the study. Show any error, and return whether it succeeded."""
        try:
            change(self.study)
        except USER_ERRORS as error:
            show_error(self._dialog, str(error))
            return False
        finally:
            self.mark_modified()
        return True

    def update_settings(self, **values: Any) -> None:
        if any(getattr(self.study.settings, name) != value for name, value in values.items()):
            self.apply_change(lambda study: study.update_settings(partial(replace, **values)))

    def mark_modified(self) -> None:
        self.is_modified = True
        self.refresh()

    def get_named_rows(self) -> list[tuple[str, Attendance]]:
        """Return each row with the name to display."""
        overview = self.overview
        if not self.privacy.are_names_hidden:
            return [(row.name, row) for row in overview.rows]
        # In alphabetical order, the rows would reveal the names.
        rows = sorted(overview.included_rows, key=lambda row: row.reader.id if row.reader else "~")
        excluded = [("Excluded", row) for row in overview.rows if overview.get_exclusion(row)]
        return [*zip(get_pseudonyms([row.reader for row in rows]), rows, strict=True), *excluded]

    def _on_overview_loaded(self, overview: Overview) -> None:
        if overview != self.overview:
            self.overview = overview
            self.changed.emit()


def _load_overview(study: Study, round: int) -> Overview:
    rows = attendance(study, round, include_excluded=True)
    organisers = study.settings.organisers
    return Overview(
        study.settings,
        [row for row in rows if not (row.reader and row.reader.id in organisers)],
        {subject: decision.text for subject, decision in load_exclusions(study).items()},
        get_case_codes(study, round),
        len(study.find_conflicts()),
    )
