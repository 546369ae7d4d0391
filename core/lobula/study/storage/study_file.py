"""Access to study.json, shared between windows under a file lock and mirrored in a backup."""

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from lobula.errors import InputError
from lobula.io.atomic import write_atomically
from lobula.io.cases import Case
from lobula.study import storage
from lobula.study.storage.listing import list_directory
from lobula.study.storage.records import NewerVersionError, encode_record, read_record
from lobula.study.storage.study_format import (
    StudyContents,
    encode_study,
    parse_case,
    parse_study,
    serialize_case,
)

STUDY_FILE = "study.json"
BACKUP_FILE = "study.copy.json"
# A large study writes each new case to its own file here. study.json absorbs them when they reach
# a fraction of all cases, so that adding a case takes constant time on average.
CASES_DIRECTORY = "cases"
_MIN_CASES_FOR_FILES = 100
_MAX_CASE_FILE_FRACTION = 0.2


def is_study(path: Path) -> bool:
    """Return whether `path` is a study directory or its study.json."""
    directory = path.parent if path.name == STUDY_FILE else path
    return (directory / STUDY_FILE).is_file() or (directory / BACKUP_FILE).is_file()


class StudyFile:
    """A study's study.json. `contents` is replaced, never mutated, so any thread may read it."""

    def __init__(self, directory: Path, errors: dict[Path, str]) -> None:
        self._directory = directory
        self._errors = errors
        self._lock = threading.RLock()
        self.conflict_copies: dict[Path, StudyContents] = {}
        self.generation = 0  # While this is unchanged, cases have only been appended.
        self._case_files: dict[str, Case] = {}
        self._announces_case_files = False  # True if study.json is known to be of version 2
        self._signature = self._read_signature()
        self.contents = self._read_contents()

    def refresh(self) -> None:
        with self._lock:
            signature = self._read_signature()
            if signature != self._signature:
                contents = self._read_contents()
                if contents.id != self.contents.id:
                    raise InputError.for_file(
                        self._directory, "another study is in this folder now."
                    )
                self.contents, self._signature = contents, signature
                self.generation += 1
                self._announces_case_files = False

    def update_contents(self, edit: Callable[[StudyContents], StudyContents]) -> None:
        """Apply `edit` to the contents on disk, which another window may have changed."""
        self.check_reachable()
        with self._lock, storage.locking.create_lock(self._directory):
            self.refresh()
            self._write_contents(edit(self.contents))

    def update_cases(self, build_cases: Callable[[Mapping[str, Case]], list[Case]]) -> None:
        """Add or replace the cases that `build_cases` returns, given those on disk."""
        self.check_reachable()
        with self._lock, storage.locking.create_lock(self._directory):
            self.refresh()
            stored = self.contents.cases
            cases = build_cases(stored)
            contents = self.contents._replace(cases=stored | {case.id: case for case in cases})
            is_addition = len(cases) == 1 and cases[0].id not in stored
            uses_files = is_addition and len(stored) >= _MIN_CASES_FOR_FILES
            has_capacity = len(self._case_files) < _MAX_CASE_FILE_FRACTION * len(stored)
            if not (uses_files and has_capacity and self._announces_case_files):
                self._write_contents(contents, uses_files)
                return
            path = self._directory / CASES_DIRECTORY / f"{len(stored):07}.{cases[0].id}.json"
            path.parent.mkdir(exist_ok=True)
            write_atomically(path, encode_record("case", serialize_case(cases[0])))
            self._case_files[path.name] = cases[0]
            self.contents, self._signature = contents, self._read_signature()

    def _write_contents(self, contents: StudyContents, announces_case_files: bool = False) -> None:
        """Write all of `contents` to study.json, and delete the case files that it absorbs."""
        data = encode_study(
            contents.id, contents.settings, contents.cases.values(), announces_case_files
        )
        paths = [path for path in self._get_paths() if path not in self._errors]
        for path in paths:
            write_atomically(path, data)
        for name in list(self._case_files) if paths else ():
            with suppress(OSError):
                (self._directory / CASES_DIRECTORY / name).unlink()
            del self._case_files[name]
        self.contents, self._signature = contents, self._read_signature()
        self.generation += 1
        self._announces_case_files = announces_case_files

    def check_reachable(self) -> None:
        """Raise FileNotFoundError if the study directory is unreachable.

        Writing to the path of an unmounted drive would silently create a new directory.
        """
        if not is_study(self._directory):
            raise FileNotFoundError(f"The study’s folder ({self._directory}) cannot be reached.")

    def _get_paths(self) -> list[Path]:
        return [self._directory / STUDY_FILE, self._directory / BACKUP_FILE]

    def _list_conflict_copies(self) -> list[Path]:
        """Return files such as "study-LAPTOP.json" and "study (conflicted copy).json"."""
        return sorted(set(self._directory.glob("study?*.json")).difference(self._get_paths()))

    def _read_signature(self) -> object:
        paths = (*self._get_paths(), *self._list_conflict_copies())
        statuses = [path.stat() for path in paths if path.is_file()]
        files = [(status.st_ino, status.st_size, status.st_mtime_ns) for status in statuses]
        return files, list_directory(self._directory / CASES_DIRECTORY)

    def _read_contents(self) -> StudyContents:
        """Return the stored contents, with the cases of case files and conflict copies."""
        # Read these first: another window deletes them only after study.json has absorbed them.
        self._case_files = self._read_case_files()
        contents, copies = self._read_primary(), {}
        for case in self._case_files.values():
            contents.cases.setdefault(case.id, case)
        for path in self._list_conflict_copies():
            # Any reading that an unreadable copy leaves without a case is reported.
            with suppress(InputError, OSError):
                if (copy := read_record(path, "study", parse_study)).id == contents.id:
                    copies[path] = copy
                    for case in copy.cases.values():
                        contents.cases.setdefault(case.id, case)
        self.conflict_copies = copies
        return contents

    def _read_case_files(self) -> dict[str, Case]:
        cases = {}
        for path in sorted((self._directory / CASES_DIRECTORY).glob("[0-9]*.json")):
            self._errors.pop(path, None)
            try:
                cases[path.name] = read_record(path, "case", parse_case)
            except InputError as error:
                self._errors[path] = str(error)
            except FileNotFoundError:
                continue
        return cases

    def _read_primary(self) -> StudyContents:
        damage = []
        for path in self._get_paths():
            self._errors.pop(path, None)
            try:
                return read_record(path, "study", parse_study)
            except NewerVersionError:
                raise
            except InputError as error:
                self._errors[path] = str(error)
                damage.append(error)
            except (FileNotFoundError, NotADirectoryError):
                continue
        if damage:
            raise damage[0]
        raise InputError.for_file(
            self._directory, f"there is no study here ({STUDY_FILE} is missing)."
        )


def write_new_study(directory: Path, contents: StudyContents) -> None:
    """Write `contents` as a new study. Raise FileExistsError if `directory` holds one."""
    directory.mkdir(parents=True, exist_ok=True)
    data = encode_study(contents.id, contents.settings, contents.cases.values())
    write_atomically(directory / STUDY_FILE, data, replace=False)
    write_atomically(directory / BACKUP_FILE, data)
