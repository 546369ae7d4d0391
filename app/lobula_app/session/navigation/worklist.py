"""The cases of the open source: their statuses, display names, search, filter and order."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from functools import partial

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from lobula.annotations.readings import Status
from lobula.lexicon import Modality
from lobula_app.session.analysis.live_analysis import LiveAnalysis
from lobula_app.session.analysis.prediction_index import (
    FILTERS,
    SORT_ORDERS,
    MassPrediction,
    PredictionIndex,
)
from lobula_app.session.document import Document
from lobula_app.session.navigation.entries import CaseEntry
from lobula_app.session.navigation.sources import CaseSource
from lobula_app.session.privacy import Privacy
from lobula_app.widgets.tasks import run_in_time_slices, run_with_progress

ALL_CASES_FILTER, DEFAULT_ORDER = "All cases", "As listed"
FINISHED_STATUSES: tuple[Status, ...] = ("done", "committed")
STATUS_FILTERS: dict[str, Callable[[Status], bool]] = {
    ALL_CASES_FILTER: lambda status: True,
    "Not done": lambda status: status not in FINISHED_STATUSES,
    "Done": lambda status: status in FINISHED_STATUSES,
}
_MODALITY_TITLES: dict[Modality | None, str] = {
    "ultrasound": "Ultrasound",
    "mammography": "Mammogram",
}


class Worklist(QObject):
    """The listed cases. `entries` holds those that match the search and the filter, in order."""

    source_changed = Signal()
    entries_changed = Signal()
    current_entry_changed = Signal()
    status_changed = Signal()

    def __init__(
        self, parent: QWidget, document: Document, live_analysis: LiveAnalysis, privacy: Privacy
    ) -> None:
        super().__init__(parent)
        self._dialog_parent, self._document = parent, document
        self._live_analysis, self._privacy = live_analysis, privacy
        self.entries: list[CaseEntry] = []
        document.changed.connect(self._update_current_status)
        # A search for a name would reveal whose images match it.
        privacy.changed.connect(self._reset_search)
        self.set_source(None, {}, None)

    def set_source(
        self,
        source: CaseSource | None,
        statuses: dict[str, Status],
        prediction_index: PredictionIndex | None,
    ) -> None:
        self.source, self._statuses, self._prediction_index = source, statuses, prediction_index
        self.current_entry: CaseEntry | None = None
        self.search_text, self.filter, self.order = "", ALL_CASES_FILTER, DEFAULT_ORDER
        self._masses: dict[CaseEntry, list[MassPrediction]] = {}
        self.all_entries = entries = source.entries if source else []
        self._patient_entries: dict[str, list[CaseEntry]] = defaultdict(list)
        for entry in entries:
            self._patient_entries[entry.patient_key].append(entry)
        self._group_numbers = _number_unique_values([entry.examination_key for entry in entries])
        self._patient_numbers = _number_unique_values(
            [entry.patient_key for entry in entries if entry.patient]
        )
        self._start_indexing()
        self.source_changed.emit()
        self._update_entries()

    @property
    def title(self) -> str:
        return self.source.title if self.source and not self._privacy.are_names_hidden else "Cases"

    @property
    def finished_count(self) -> int:
        return sum(self.get_status(entry) in FINISHED_STATUSES for entry in self.all_entries)

    def set_current_entry(self, entry: CaseEntry | None) -> None:
        self.current_entry = entry
        self.current_entry_changed.emit()

    def get_adjacent_entry(self, entry: CaseEntry | None, offset: int) -> CaseEntry | None:
        """Return the listed entry `offset` from `entry`, or the first if it is not listed."""
        index = self._index_by_entry[entry] + offset if entry in self._index_by_entry else 0
        return self.entries[index] if 0 <= index < len(self.entries) else None

    def get_status(self, entry: CaseEntry) -> Status:
        return self._statuses.get(entry.case.id, "unread") if entry.case else "unread"

    def has_stored_reading(self, entry: CaseEntry) -> bool:
        """Return whether `entry` has a reading, even one that holds only a scale."""
        return entry.case is not None and entry.case.id in self._statuses

    def get_display_name(self, entry: CaseEntry) -> str:
        is_hidden = self._privacy.are_names_hidden and not entry.is_coded
        return f"Case {entry.index + 1}" if is_hidden else entry.name

    def get_patient_name(self, entry: CaseEntry) -> str:
        if entry.patient and self._privacy.are_names_hidden:
            return f"Patient {self._patient_numbers[entry.patient_key]}"
        return entry.patient

    def format_examination(self, entry: CaseEntry) -> str:
        """Return the heading of the entry's examination or, for a picture, its subdirectory."""
        is_hidden = self._privacy.are_names_hidden
        if not entry.patient:
            number = self._group_numbers[entry.examination_key]
            return f"Group {number}" if entry.examination and is_hidden else entry.examination
        modality = _MODALITY_TITLES.get(entry.modality, "Examination")
        parts = (
            [modality] if is_hidden else [str(entry.exam_date or ""), entry.examination or modality]
        )
        return " · ".join(filter(None, ["Prior" if self.is_prior(entry) else "", *parts]))

    def is_prior(self, entry: CaseEntry) -> bool:
        """Return whether the patient has a later examination of the same modality."""
        return entry.exam_date is not None and any(
            other.modality == entry.modality and (other.exam_date or date.min) > entry.exam_date
            for other in self.get_patient_entries(entry)
        )

    def get_patient_entries(self, entry: CaseEntry) -> list[CaseEntry]:
        return self._patient_entries[entry.patient_key] if entry.patient_key else [entry]

    def find_next_unfinished_entry(self, hung: Sequence[CaseEntry]) -> CaseEntry | None:
        """Return the first unfinished entry after `hung[0]` that is not in `hung`."""
        following = self.entries[self._index_by_entry.get(hung[0], -1) + 1 :]
        candidates = (entry for entry in following if entry not in hung)
        return next((e for e in candidates if self.get_status(e) not in FINISHED_STATUSES), None)

    def set_search_text(self, text: str) -> None:
        self.search_text = text
        self._update_entries()

    def _reset_search(self) -> None:
        self._start_indexing()
        self.set_search_text("")

    def _start_indexing(self) -> None:
        """Build the entries' search texts in the background. A search first completes them."""
        self._search_texts: dict[CaseEntry, str] = {}
        self._indexing_steps = self._index_entries(self._search_texts)
        run_in_time_slices(self, self._indexing_steps, lambda: None)

    def set_filter_and_order(self, filter_name: str, order: str) -> None:
        if self._prediction_index and (filter_name in FILTERS or order in SORT_ORDERS):
            run_with_progress(
                self._dialog_parent,
                "Analysing the outlines",
                partial(self._prediction_index.predict_masses, self._live_analysis.model),
                partial(self._apply_filter_and_order, filter_name, order),
            )
        else:
            self._apply_filter_and_order(filter_name, order, {})

    def _apply_filter_and_order(
        self, filter_name: str, order: str, masses: dict[CaseEntry, list[MassPrediction]]
    ) -> None:
        self.filter, self.order, self._masses = filter_name, order, masses
        self._update_entries()

    def _update_entries(self) -> None:
        entries = self._search_entries()
        if self.filter != ALL_CASES_FILTER:
            entries = list(filter(self._matches_filter, entries))
        if rank := SORT_ORDERS.get(self.order):
            entries.sort(key=lambda entry: -max(map(rank, self._masses.get(entry, [])), default=-2))
        self.entries = entries
        self._index_by_entry: dict[CaseEntry | None, int] = {
            entry: index for index, entry in enumerate(entries)
        }
        self.entries_changed.emit()

    def _matches_filter(self, entry: CaseEntry) -> bool:
        if self.filter in STATUS_FILTERS:
            return STATUS_FILTERS[self.filter](self.get_status(entry))
        return any(map(FILTERS[self.filter], self._masses.get(entry, [])))

    def _search_entries(self) -> list[CaseEntry]:
        entries = list(self.all_entries)
        if self.source and (terms := self.search_text.casefold().split()):
            self.source.refresh_case_codes()
            list(self._indexing_steps)
            texts = self._search_texts
            for term in terms:
                entries = [e for e in entries if term in texts[e] or term in e.code.casefold()]
        return entries

    def _index_entries(self, texts: dict[CaseEntry, str]) -> Iterator[None]:
        for entry in self.all_entries:
            if texts is not self._search_texts:
                return  # The source or the names have changed.
            names = self.get_display_name(entry), self.get_patient_name(entry)
            texts[entry] = " ".join(
                [*names, entry.detail, self.format_examination(entry)]
            ).casefold()
            yield

    def _update_current_status(self) -> None:
        readings = self._document.readings.readings.values() if self._document.reading else ()
        changed_statuses = {
            reading.case: reading.status
            for reading in readings
            if self._statuses.get(reading.case, "unread") != reading.status
        }
        if changed_statuses:
            self._statuses |= changed_statuses
            self.status_changed.emit()


def _number_unique_values(values: Sequence[object]) -> dict[object, int]:
    return {value: number for number, value in enumerate(dict.fromkeys(values), 1)}
