"""Ordered background saving that neither blocks nor loses an edit."""

import errno
import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Literal

from lobula.annotations.readings import CommittedError, Reader, Reading, ReadingKey, Status
from lobula.errors import InputError
from lobula.io.cases import Case
from lobula.study.storage.fallback import create_fallback_study, save_to_fallback
from lobula.study.study import Study

RETRY_SECONDS = 3.0

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SaveStatus:
    """The queue's state. "failed": edits exist only in memory; "elsewhere": in a fallback."""

    state: Literal["saved", "saving", "failed", "elsewhere"]
    message: str = ""
    unsaved: int = 0  # readings that are not yet in their own study


@dataclass(eq=False)
class _SaveJob:
    study: Study
    reading: Reading
    is_attempted: bool = False
    error: str = ""
    is_in_fallback: bool = False


class SaveQueue:
    """One window's save queue. `on_status` runs on any thread and must not re-enter it."""

    def __init__(self, on_status: Callable[[SaveStatus], None] = lambda status: None) -> None:
        self._on_status = on_status
        self.status = SaveStatus("saved")
        self._condition = threading.Condition()
        self._jobs: dict[tuple[Path, ReadingKey], _SaveJob] = {}  # the newest value of each reading
        self._studies_to_record: set[Study] = set()  # may have unrecorded image paths
        self._fallback_directory: Path | None = None
        self._fallback_studies: dict[Path, Study] = {}
        self._closed = False
        self._thread = threading.Thread(target=self._run_worker, name="save", daemon=True)
        self._thread.start()

    def save(self, study: Study, reading: Reading) -> None:
        """Queue `reading` and return immediately, replacing its pending older value."""
        key = study.directory, reading.key
        with self._condition:
            if self._closed:
                raise RuntimeError("The save queue is closed.")
            pending = self._jobs.get(key)
            if pending and pending.reading.committed and pending.reading != reading:
                raise CommittedError
            self._jobs[key] = _SaveJob(study, reading, error=pending.error if pending else "")
            self._publish_status()

    def load_reading(
        self, study: Study, case: Case, reader: Reader, round: int | None = None
    ) -> Reading:
        """Like `Study.load_reading`, but return the newest queued value if there is one."""
        key = ReadingKey(reader.id, round or study.settings.round, case.id)
        with self._condition:
            pending = self._jobs.get((study.directory, key))
            self._studies_to_record.add(study)
            self._condition.notify_all()
        return pending.reading if pending else study.load_reading(case, reader, key.round)

    def get_statuses(
        self, study: Study, reader: Reader, round: int | None = None
    ) -> dict[str, Status]:
        """Like `Study.get_statuses`, but including the queued readings."""
        round = round or study.settings.round
        with self._condition:
            pending = {
                key.case: job.reading.status
                for (directory, key), job in self._jobs.items()
                if (directory, key.reader, key.round) == (study.directory, reader.id, round)
            }
        return study.get_statuses(reader, round) | pending

    def retry(self) -> None:
        """Retry failed saves now. They are also retried every `RETRY_SECONDS`."""
        with self._condition:
            for job in self._jobs.values():
                job.is_attempted = False
            self._condition.notify_all()

    def set_fallback_directory(self, directory: str | PathLike[str]) -> None:
        """Write readings that their study cannot store to a new study in `directory`."""
        with self._condition:
            self._fallback_directory, self._fallback_studies = Path(directory), {}
            for job in self._jobs.values():
                job.is_in_fallback = False
            self.retry()

    def flush(self, timeout: float | None = None) -> bool:
        """Retry all saves and wait up to `timeout` seconds. Return True if all are on disk."""
        with self._condition:
            jobs = self._jobs.values()
            if not self._closed:
                self.retry()
                self._condition.wait_for(lambda: all(job.is_attempted for job in jobs), timeout)
            return all(job.is_in_fallback for job in jobs)

    def close(self, timeout: float | None = None) -> bool:
        """Flush and stop. If edits would be lost, return False and keep running."""
        with self._condition:
            if not self.flush(timeout):
                return False
            self._closed = True
            self._condition.notify_all()
        self._thread.join(timeout)
        return True

    def _run_worker(self) -> None:
        while (task := self._wait_for_task()) is not None:
            if isinstance(task, _SaveJob):
                self._attempt_save(task)
            else:
                # Image paths are only hints, so a read-only study is not an error.
                with suppress(OSError, InputError):
                    task.record_cases()

    def _wait_for_task(self) -> _SaveJob | Study | None:
        with self._condition:
            while True:
                if job := next((job for job in self._jobs.values() if not job.is_attempted), None):
                    return job
                if self._studies_to_record:
                    return self._studies_to_record.pop()
                if self._closed:
                    return None
                if not self._condition.wait(RETRY_SECONDS if self._jobs else None):
                    self.retry()

    def _attempt_save(self, job: _SaveJob) -> None:
        error = _capture_error(lambda: job.study.save_reading(job.reading))
        is_in_fallback = job.is_in_fallback
        if error and not is_in_fallback and (fallback_directory := self._fallback_directory):
            fallback_error = _capture_error(lambda: self._save_to_fallback(job, fallback_directory))
            is_in_fallback = not fallback_error
            if fallback_error:
                error += f" Saving elsewhere failed too. {fallback_error}"
        with self._condition:
            job.is_attempted, job.error, job.is_in_fallback = True, error, is_in_fallback
            key = job.study.directory, job.reading.key
            if not error and self._jobs.get(key) is job:
                del self._jobs[key]
            elif key in self._jobs:
                self._jobs[key].error = error
            self._publish_status()

    def _save_to_fallback(self, job: _SaveJob, fallback_directory: Path) -> None:
        fallback_studies = self._fallback_studies
        if job.study.directory not in fallback_studies:
            fallback_studies[job.study.directory] = create_fallback_study(
                job.study, fallback_directory
            )
        save_to_fallback(fallback_studies[job.study.directory], job.study, job.reading)

    def _publish_status(self) -> None:
        self._condition.notify_all()
        jobs = self._jobs.values()
        at_risk = [job for job in jobs if job.error and not job.is_in_fallback]
        if failed := [job for job in at_risk if job.is_attempted or not self._fallback_studies]:
            status = SaveStatus("failed", failed[0].error, len(jobs))
        elif not all(job.is_in_fallback for job in jobs):
            status = SaveStatus("saving", "", len(jobs))
        elif jobs:
            directories = ", ".join(
                str(fallback_study.directory) for fallback_study in self._fallback_studies.values()
            )
            status = SaveStatus("elsewhere", f"Saved in {directories}", len(jobs))
        else:
            status = SaveStatus("saved")
        if status != self.status:
            self.status = status
            _capture_error(lambda: self._on_status(status))


def _capture_error(function: Callable[[], object]) -> str:
    """Call `function` and return its error message, or "". The worker must survive any error."""
    try:
        function()
    except InputError as error:
        return str(error)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return "The disk is full."
        return f"The study cannot be written ({error.strerror})." if error.strerror else str(error)
    except Exception as error:
        # Log only the type, since the message may contain a path.
        _log.error("Saving failed with %s", type(error).__name__)
        return f"A fault in Lobula stopped the save ({type(error).__name__}: {error})."
    return ""
