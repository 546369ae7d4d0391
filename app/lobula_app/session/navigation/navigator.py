"""Opening of directories and studies, and navigation between their cases, off the GUI thread."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from lobula.annotations.readings import Reader, Status
from lobula.study.readers import current_reader
from lobula.utils.progress import Progress
from lobula_app.session.analysis.prediction_index import PredictionIndex
from lobula_app.session.document import Document
from lobula_app.session.navigation.case_loading import (
    HangingPlanner,
    ImagePrefetcher,
    LoadedHanging,
    load_hanging,
)
from lobula_app.session.navigation.directory_defaults import DirectoryDefaults
from lobula_app.session.navigation.entries import CaseEntry
from lobula_app.session.navigation.hanging import Hanging, HungImage
from lobula_app.session.navigation.hanging_protocol import (
    AUTOMATIC_LAYOUT,
    get_related_entries,
    plan_hanging,
)
from lobula_app.session.navigation.sources import CaseSource, StudyCache, open_case_source
from lobula_app.session.navigation.worklist import FINISHED_STATUSES, Worklist
from lobula_app.session.preferences import Preferences
from lobula_app.widgets.tasks import LatestWorker, run_with_progress

_LAST_LOCATION_KEY, _LAYOUT_KEY = "last-place", "layout"


@dataclass(frozen=True)
class _LoadedSource:
    source: CaseSource
    reader: Reader
    statuses: dict[str, Status]
    entry: CaseEntry
    hanging: LoadedHanging | Exception
    save_count: int


class Navigator(QObject):
    """Loads sources and cases. The current case stays on screen until another has loaded."""

    source_opened = Signal()  # a new source has replaced the previous one
    case_shown = Signal()
    reader_changed = Signal()
    failed = Signal(Exception)
    status_message = Signal(str)
    # A blinded study is not displayed until its reader is identified with `open_as_reader`.
    reader_needed = Signal(CaseSource, object)  # the object is the `on_opened` callback

    def __init__(
        self,
        dialog_parent: QWidget,
        document: Document,
        worklist: Worklist,
        hanging: Hanging,
        defaults: DirectoryDefaults,
        preferences: Preferences,
    ) -> None:
        super().__init__(dialog_parent)
        self._dialog_parent, self._document, self._worklist = dialog_parent, document, worklist
        self._hanging, self._defaults, self._preferences = hanging, defaults, preferences
        self.reader = current_reader()
        self.source: CaseSource | None = None
        self.entry: CaseEntry | None = None  # the one in the active viewport
        self.layout: int = preferences.get(_LAYOUT_KEY, AUTOMATIC_LAYOUT)
        self.is_loading = False
        self._requested_entry: CaseEntry | None = None
        self._studies = StudyCache()
        self._identified_study_ids: set[str] = set()
        self._open_request_count = 0
        # Returns the id of the outline that shows the selected lesion on a case, or "".
        self.find_related_delineation: Callable[[str], str] = lambda case_id: ""
        self._loader = LatestWorker(self)
        self._prefetcher = ImagePrefetcher()

    def stop(self) -> None:
        self.supersede_open_request()
        self._loader.close()
        self._prefetcher.stop()

    # Sources

    def open_paths(
        self,
        paths: Sequence[Path],
        entry_key: str = "",
        on_opened: Callable[[], object] | None = None,
        reader: Reader | None = None,
    ) -> None:
        """Open `paths` at the entry with key `entry_key`, or else the first unfinished entry."""
        self._document.finish_pending_edit()
        task = partial(self._load_source, paths, entry_key, reader or self.reader)
        on_loaded = partial(self._on_source_loaded, self.supersede_open_request(), on_opened)
        run_with_progress(self._dialog_parent, "Opening", task, on_loaded, self.failed.emit)

    def supersede_open_request(self) -> Callable[[], bool]:
        """Invalidate any pending open request; return a check that no newer one was made."""
        self._open_request_count = request_number = self._open_request_count + 1
        return lambda: request_number == self._open_request_count

    def reopen_source(self) -> None:
        if self.source:
            self._reopen_at(self.source, self.entry)

    def _reopen_at(self, source: CaseSource, entry: CaseEntry | None) -> None:
        if source.study.settings.round == source.settings.round:
            self.open_paths(source.paths, entry.key if entry else "")
        else:  # Staying on the image would reveal which new case code matches its old code.
            self.open_paths(
                source.paths, on_opened=partial(self.status_message.emit, "A new round has begun.")
            )

    def reload_source(self, on_opened: Callable[[], object] | None = None) -> None:
        """Close the case, which saves it, and reopen the source from disk."""
        self._hanging.clear()
        if self.source:
            self.open_paths(self.source.paths, self.entry.key if self.entry else "", on_opened)

    def open_last_location(self, on_opened: Callable[[], object] | None = None) -> bool:
        """Reopen the last source and entry, and return whether one was stored."""
        location = self._preferences.get(_LAST_LOCATION_KEY)
        if location:
            self.open_paths(
                [Path(path) for path in location["paths"]], location["entry"], on_opened
            )
        return bool(location)

    def change_reader(self, reader: Reader) -> None:
        if self.source:
            self.open_paths(self.source.paths, self.entry.key if self.entry else "", reader=reader)
        else:
            self._set_reader(reader)

    def _set_reader(self, reader: Reader) -> None:
        previous_reader, self.reader = self.reader, reader
        if (previous_reader, previous_reader.initials) != (reader, reader.initials):
            self.reader_changed.emit()

    def open_as_reader(
        self, source: CaseSource, reader: Reader, on_opened: Callable[[], object]
    ) -> None:
        self._identified_study_ids.add(source.study.id)
        self.open_paths(source.paths, on_opened=on_opened, reader=reader)

    def _load_source(
        self, paths: Sequence[Path], entry_key: str, reader: Reader, progress: Progress
    ) -> _LoadedSource:
        save_queue, save_count = self._document.save_queue, self._document.readings.save_count
        source = open_case_source(paths, reader, self._studies, progress)
        source.refresh_case_codes()
        statuses = save_queue.get_statuses(source.study, reader)
        entries = source.entries
        unfinished_entries = (
            candidate
            for candidate in entries
            if not (candidate.case and statuses.get(candidate.case.id) in FINISHED_STATUSES)
        )
        entry = next(
            (candidate for candidate in entries if candidate.key == entry_key), None
        ) or next(unfinished_entries, entries[0])
        plan = partial(
            plan_hanging, entry, get_related_entries(entry, entries, self.layout), self.layout
        )
        hanging = load_hanging(source, entry, plan, save_queue, reader, {})
        if isinstance(hanging, Exception) and len(entries) == 1 and not source.is_study:
            raise hanging
        return _LoadedSource(source, reader, statuses, entry, hanging, save_count)

    def _on_source_loaded(
        self,
        is_latest_request: Callable[[], bool],
        on_opened: Callable[[], object] | None,
        loaded_source: _LoadedSource,
    ) -> None:
        if not is_latest_request():
            return
        source = loaded_source.source
        if source.settings.blinded and source.study.id not in self._identified_study_ids:
            self.reader_needed.emit(source, on_opened)
            return
        self._loader.cancel_pending_requests()
        self._hanging.clear()
        self._prefetcher.prefetch(source, (), {})
        self.source, self.entry, self._requested_entry = source, None, loaded_source.entry
        if len(source.paths) == 1 and source.paths[0].is_dir():
            self._preferences.add_recent_path(source.paths[0])
        self._set_reader(loaded_source.reader)
        prediction_index = PredictionIndex(source, self._document.save_queue, loaded_source.reader)
        self._worklist.set_source(source, loaded_source.statuses, prediction_index)
        self.source_opened.emit()
        self._on_hanging_loaded(
            loaded_source.entry, "", loaded_source.save_count, loaded_source.hanging
        )
        if on_opened:
            on_opened()

    # Cases

    def step_case(self, offset: int) -> None:
        if entry := self._worklist.get_adjacent_entry(self._requested_entry, offset):
            self.go_to_entry(entry)
        elif self.source and not self._worklist.entries:
            self.status_message.emit("No case matches the search or the filter.")
        elif self.source:
            self.status_message.emit(
                f"This is the {'last' if offset > 0 else 'first'} case in the list."
            )

    def go_to_next_unfinished(self) -> None:
        """Open the first unfinished entry after the hung ones or, if there is none, the next."""
        assert self.entry
        hung = [entry for entry in self._hanging.entries if entry]
        current = [entry for entry in hung if entry.examination_key == self.entry.examination_key]
        current.sort(key=lambda entry: entry.index)
        entry = self._worklist.find_next_unfinished_entry(current)
        if entry := entry or self._worklist.get_adjacent_entry(current[-1], 1):
            self.go_to_entry(entry)
        else:
            self.status_message.emit("This is the last case in the list.")

    def go_to_case(self, case_id: str, lesion_id: str = "") -> None:
        if entries := self.source.find_entries([case_id]) if self.source else []:
            self.go_to_entry(entries[0], lesion_id)
        else:
            self.status_message.emit("That case is not in this list.")

    def go_to_entry(self, entry: CaseEntry, lesion_id: str = "") -> None:
        """Activate the viewport that shows `entry`, or else hang it with its related images."""
        if entry in self._hanging.entries:
            self.activate(self._hanging.entries.index(entry), lesion_id)
        else:
            self._request_hanging(entry, self._create_planner(entry), lesion_id)

    # Viewports

    def activate(self, index: int, lesion_id: str = "") -> None:
        """Make viewport `index` the one that the document edits, and cancel any pending load."""
        if (hung := self._hanging.images[index]) is None:
            return
        self._loader.cancel_pending_requests()
        self.is_loading = False
        self._hanging.leave_active_image()
        self._show_images(self._hanging.images, hung, lesion_id)

    def set_layout(self, layout: int) -> None:
        """Show 1, 2 or 4 viewports, or with `AUTOMATIC_LAYOUT` as many as each case needs."""
        self.layout = layout
        self._preferences.set(_LAYOUT_KEY, layout)
        if self.entry:
            self._request_hanging(self.entry, self._create_planner(self.entry))

    def hang_entry(self, entry: CaseEntry, index: int) -> None:
        """Show `entry` in viewport `index`, swapping if it is hung, or beside a lone image.

        Two patients are never shown together: another patient's entry replaces the hanging.
        """
        entries = self._hanging.entries
        if self.entry is None or entry.patient_key != self.entry.patient_key:
            self.go_to_entry(entry)
            return
        if entry in entries:
            entries[entries.index(entry)] = entries[index]
        elif len(entries) == 1 and self.layout == AUTOMATIC_LAYOUT:
            entries, index = [*entries, None], 1
        entries[index] = entry
        self._request_hanging(entry, lambda _: entries)

    def hang_beside(self, entry: CaseEntry) -> None:
        """Show `entry` to the right of the active image."""
        entries = [self.entry, entry]
        if entry in self._hanging.entries:
            self.go_to_entry(entry)
        else:
            self._request_hanging(entry, lambda _: entries)

    def _create_planner(self, entry: CaseEntry) -> HangingPlanner:
        related = get_related_entries(entry, self._worklist.all_entries, self.layout)
        return partial(plan_hanging, entry, related, self.layout)

    def _request_hanging(self, entry: CaseEntry, plan: HangingPlanner, lesion_id: str = "") -> None:
        assert self.source
        self._document.finish_pending_edit()
        self._requested_entry, self.is_loading = entry, True
        if entry not in self._prefetcher.futures:  # Otherwise it opens within one frame.
            self._worklist.set_current_entry(entry)
        save_queue, futures = self._document.save_queue, self._prefetcher.futures
        self._loader.cancel_pending_requests()
        self._loader.submit(
            partial(load_hanging, self.source, entry, plan, save_queue, self.reader, futures),
            partial(self._on_hanging_loaded, entry, lesion_id, self._document.readings.save_count),
        )

    def _on_hanging_loaded(
        self, entry: CaseEntry, lesion_id: str, save_count: int, loaded: LoadedHanging | Exception
    ) -> None:
        source = self.source
        assert source
        self.is_loading = False
        if isinstance(loaded, Exception):
            self._worklist.set_current_entry(self.entry)
            self.failed.emit(loaded)
            return
        if source.study.settings != source.settings:  # The organiser changed the settings.
            self._reopen_at(source, entry)
            return
        self._hanging.leave_active_image()
        cache = self._document.readings
        cache.reset(source.study, self.reader, loaded.readings, save_count)
        previous = {hung.entry: hung for hung in self._hanging.hung_images}
        images = {}
        for other, opened_case in loaded.opened_cases.items():
            other.case = opened_case.case
            self._defaults.apply_to_reading(opened_case.image, cache.load(opened_case.case))
            images[other] = previous.get(other) or HungImage(other, opened_case, opened_case.image)
        slots = [images[other] if other else None for other in loaded.entries]
        self._show_images(slots, images[entry], lesion_id, is_new=entry not in previous)
        for error in loaded.errors[:1]:
            self.failed.emit(error)
        self._prefetch_next_hanging(source, loaded)

    def _show_images(
        self,
        images: Sequence[HungImage | None],
        active: HungImage,
        lesion_id: str,
        is_new: bool = False,
    ) -> None:
        assert self.source
        related_id = self.find_related_delineation(active.opened_case.case.id)
        self.entry = self._requested_entry = active.entry
        self._hanging.show_images(images, images.index(active), lesion_id or related_id)
        self._worklist.set_current_entry(active.entry)
        # A viewport that is only activated stays on its frame.
        lesions = self._hanging.get_reading(active).lesions
        if lesion_id or (is_new and lesions and not self._document.lesion):
            self._document.select_lesion(lesion_id or related_id or lesions[0].id)
        self.case_shown.emit()
        location = {"paths": [str(path) for path in self.source.paths], "entry": active.entry.key}
        self._preferences.set(_LAST_LOCATION_KEY, location)

    def _prefetch_next_hanging(self, source: CaseSource, loaded: LoadedHanging) -> None:
        following = self.entry
        while following in loaded.opened_cases:
            following = self._worklist.get_adjacent_entry(following, 1)
        entries = self._create_planner(following)(()) if following else ()
        self._prefetcher.prefetch(source, filter(None, entries), loaded.opened_cases)
