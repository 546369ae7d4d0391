"""Loading the images of a hanging with their readings, off the GUI thread."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from lobula.annotations.readings import Reader, Reading
from lobula.errors import USER_ERRORS
from lobula.io.cases import Case
from lobula.io.image import Image
from lobula.study.images.reassigning import find_unassigned_cases
from lobula.study.lesions import load_lesions
from lobula.study.storage.save_queue import SaveQueue
from lobula_app.session.navigation.entries import CaseEntry
from lobula_app.session.navigation.sources import CaseSource
from lobula_app.session.opened_case import OpenedCase

ImageFutures = Mapping[CaseEntry, Future[tuple[Case, Image]]]
# Returns each viewport's entry, given the entries that hold other views of the opened lesions.
HangingPlanner = Callable[[Collection[CaseEntry]], Sequence[CaseEntry | None]]


@dataclass(frozen=True)
class LoadedHanging:
    entries: Sequence[CaseEntry | None]  # for each viewport
    opened_cases: Mapping[CaseEntry, OpenedCase]
    readings: Sequence[Reading]  # of those cases and of the cases related to them
    errors: Sequence[Exception]  # of the other viewports, which stay empty


class ImagePrefetcher:
    """Holds the decoded images that are likely to be opened next."""

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1)
        self.futures: ImageFutures = {}

    def prefetch(
        self, source: CaseSource, entries: Iterable[CaseEntry], hung: Mapping[CaseEntry, OpenedCase]
    ) -> None:
        """Keep the images of `hung`, decode those of `entries`, and release all others."""
        previous = dict(self.futures)
        futures: dict[CaseEntry, Future[tuple[Case, Image]]] = {}
        for entry, opened_case in hung.items():
            futures[entry] = Future()
            futures[entry].set_result((opened_case.case, opened_case.image))
        for entry in entries:
            if entry not in futures:
                reused = previous.pop(entry, None)
                futures[entry] = reused or self._executor.submit(source.open_image, entry)
        for future in previous.values():
            future.cancel()
        self.futures = futures

    def stop(self) -> None:
        self._executor.shutdown(cancel_futures=True)


def load_hanging(
    source: CaseSource,
    entry: CaseEntry,
    plan: HangingPlanner,
    save_queue: SaveQueue,
    reader: Reader,
    futures: ImageFutures,
) -> LoadedHanging | Exception:
    """Load `entry` and the entries that `plan` hangs with it, or return the error of `entry`."""
    study = source.study
    load_case = partial(_load_case, source, save_queue, reader, futures)
    try:
        opened_cases = {entry: load_case(entry)}
        joined_ids = {
            case_id
            for item in opened_cases[entry].reading.lesions
            for case_id in (*item.joined_cases, *(item.link[:1] if item.link else ()))
        }
        entries, errors = list(plan(source.find_entries(joined_ids))), []
        for index, other in enumerate(entries):
            if other is None or other is entry:
                continue
            try:
                opened_case = load_case(other)
            except USER_ERRORS as error:
                errors.append(error)
            else:  # Two copies of one file share a reading, which only one viewport can edit.
                if all(opened_case.case.id != item.case.id for item in opened_cases.values()):
                    opened_cases[other] = opened_case
            entries[index] = other if other in opened_cases else None
        readings = load_lesions(
            study,
            [opened_case.reading for opened_case in opened_cases.values()],
            lambda case: save_queue.load_reading(study, case, reader),
        )[1]
    except USER_ERRORS as error:
        return error
    return LoadedHanging(entries, opened_cases, list(readings.values()), errors)


def _load_case(
    source: CaseSource,
    save_queue: SaveQueue,
    reader: Reader,
    futures: ImageFutures,
    entry: CaseEntry,
) -> OpenedCase:
    study, future = source.study, futures.get(entry)
    is_ready = future is not None and not future.cancel() and future.exception() is None
    case, image = future.result() if future and is_ready else source.open_image(entry)
    study.refresh()
    is_new = case.id not in study.file.contents.cases
    unassigned_cases = find_unassigned_cases(study, image) if is_new else []
    return OpenedCase(
        study,
        case,
        image,
        save_queue.load_reading(study, case, reader),
        study.load_reference(case),
        tuple(unassigned.id for unassigned in unassigned_cases),
    )
