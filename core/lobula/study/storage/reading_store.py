"""The files under a study's readings/ directory.

Each save writes a new file and then deletes its ancestors. Files are never rewritten, so windows,
shared drives and synchronised directories need no locks and cannot overwrite each other's edits.
"""

import hashlib
import json
import re
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, cast

import msgspec
from numpy.typing import NDArray

from lobula.annotations.ids import ID_PATTERN, generate_id
from lobula.annotations.readings import (
    CommittedError,
    EditSession,
    Reader,
    Reading,
    ReadingKey,
    Status,
)
from lobula.errors import InputError
from lobula.io.atomic import write_atomically
from lobula.study.storage.listing import ListingCache, list_directory
from lobula.study.storage.reading_format import encode_reading, parse_reader, parse_reading
from lobula.study.storage.records import (
    Fields,
    decode_record,
    encode_record,
    from_fields,
    read_record,
    to_fields,
)
from lobula.study.storage.versions import (
    Version,
    get_head_versions,
    is_descendant,
    is_successor,
    merge_version_vectors,
)

FILE_NAME_PATTERN = re.compile(
    rf"(?P<case>{ID_PATTERN})\.\d+\.(?P<digest>[0-9a-f]{{8}})"
    r"\.(?P<status>unread|started|done|committed|aside)\.json"
)
# A synchronisation service adds a suffix to the name of a conflict copy, which is a version too.
_VERSION_NAME = re.compile(rf"(?P<case>{ID_PATTERN}).*\.\d+\.[0-9a-f]{{8}}.*\.json")
_SET_ASIDE_SUFFIX = ".aside.json"


class ReadingStore:
    def __init__(self, directory: Path, errors: dict[Path, str]) -> None:
        self.directory = directory
        self._errors = errors
        self._write_lock = threading.Lock()
        self._listings = ListingCache()
        self._session_ids: dict[tuple[ReadingKey, tuple[EditSession, ...]], str] = {}
        self._session_save_counts: dict[str, int] = {}
        self._initials_written: dict[str, str] = {}
        self._baseline_digests: dict[tuple[ReadingKey, tuple[EditSession, ...]], bytes] = {}

    def list_reader_ids(self) -> list[str]:
        return sorted(
            name for name in list_directory(self.directory) if re.fullmatch(ID_PATTERN, name)
        )

    def load_reader(self, reader_id: str) -> Reader:
        path = self.directory / reader_id / "reader.json"
        try:
            return Reader(reader_id, read_record(path, "reader", parse_reader).initials)
        except InputError as error:
            self._errors[path] = str(error)
        except FileNotFoundError:
            pass
        return Reader(reader_id)

    def list_rounds(self, reader_id: str) -> list[int]:
        return sorted(
            int(name) for name in list_directory(self.directory / reader_id) if name.isdecimal()
        )

    def list_round_files(self, reader_id: str, round: int) -> dict[str, list[str]]:
        """Return the file names of one reader's `round`, by case id."""
        by_case = defaultdict(list)
        for name in list_directory(self.directory / reader_id / str(round)):
            if match := _VERSION_NAME.fullmatch(name):
                by_case[match["case"]].append(name)
        return by_case

    def get_statuses(self, reader_id: str, round: int) -> dict[str, Status]:
        """Return statuses by case id, from file names alone unless a case has several files."""
        statuses: dict[str, Status] = {}
        for case, names in self.list_round_files(reader_id, round).items():
            if (
                len(names) == 1
                and FILE_NAME_PATTERN.fullmatch(names[0])
                and not _is_set_aside(names[0])
            ):
                statuses[case] = cast(Status, names[0].split(".")[3])
            elif head_versions := get_head_versions(
                self.load_versions(ReadingKey(reader_id, round, case), names)
            ):
                statuses[case] = head_versions[0].reading.status
        return statuses

    def iter_reading_files(
        self, reader_id: str | None = None
    ) -> Iterator[tuple[ReadingKey, list[str]]]:
        for reader in [reader_id] if reader_id else self.list_reader_ids():
            for round in self.list_rounds(reader):
                for case, names in sorted(self.list_round_files(reader, round).items()):
                    yield ReadingKey(reader, round, case), names

    def get_path(self, key: ReadingKey, name: str = "") -> Path:
        return self.directory / key.reader / str(key.round) / name

    def load_versions(self, key: ReadingKey, names: list[str] | None = None) -> list[Version]:
        """Load a reading's versions. Unreadable files are recorded as problems and kept."""
        while True:
            names = self._list_version_names(key) if names is None else names
            loaded_versions = [
                version for name in names if (version := self._read_version(key, name))
            ]
            # Another window may have replaced a file since the directory was listed.
            if len(loaded_versions) != len(names):
                self._listings.discard_listing(self.get_path(key))
            if len(loaded_versions) == len(names) or (
                current_names := self._list_version_names(key)
            ) == sorted(names):
                return loaded_versions
            names = current_names

    def save(self, reading: Reading) -> Reading:
        with self._write_lock:
            stored = self.load_versions(reading.key)
            history = self._advance_version_vector(reading)
            baseline_digest = self._baseline_digests.get((reading.key, reading.history))
            # Viewing a case saves the time spent, which must never conflict with an edit.
            for other in (version.reading for version in get_head_versions(stored)):
                if not other.committed and (
                    other.history[-1].id == history[-1].id
                    or _compute_content_digest(other) == baseline_digest
                ):
                    history = merge_version_vectors(other.history, history)
            new_version = replace(reading, history=history, saved=datetime.now(UTC))
            for other in (version.reading for version in get_head_versions(stored)):
                if not is_descendant(new_version, other):
                    if _compute_content_digest(reading) == baseline_digest:
                        return other
                elif other.committed:
                    if other == reading:
                        return other
                    raise CommittedError
            data = encode_reading(new_version)
            # Validate by decoding, so that an unreadable version never replaces a readable one.
            decode_record(data, "reading", parse_reading, "The reading to be saved")
            self._write_version(new_version, data, stored)
            self.record_baseline(reading)
            return new_version

    def record_baseline(self, reading: Reading) -> Reading:
        """Record and return the loaded `reading`, to distinguish edits from viewing."""
        self._baseline_digests[reading.key, reading.history] = _compute_content_digest(reading)
        return reading

    def merge_versions(self, readings: Iterable[Reading]) -> list[Reading]:
        """Merge external versions, and return those that were not stored or superseded already.

        Each directory is listed once, so that the time is linear in the number of readings.
        """
        list_files, merged = cache(self.list_round_files), []
        for reading in readings:
            names = list_files(reading.reader.id, reading.round)[reading.case]
            with self._write_lock:
                stored = self.load_versions(reading.key, names)
                if not any(_is_same_or_successor(version.reading, reading) for version in stored):
                    names.append(self._write_version(reading, encode_reading(reading), stored))
                    merged.append(reading)
        return merged

    def set_version_aside(self, key: ReadingKey, version: Version) -> None:
        stem = version.name.rsplit(".", 2)[0]
        if not FILE_NAME_PATTERN.fullmatch(version.name):
            stem = f"{key.case}.{version.reading.revision}.{generate_id()[:8]}"
        self.get_path(key, version.name).replace(self.get_path(key, stem + _SET_ASIDE_SUFFIX))
        self._listings.record_change(self.get_path(key), stem + _SET_ASIDE_SUFFIX, [version.name])

    def enrol_reader(self, reader: Reader) -> None:
        """Store the reader's initials, so that the organiser sees them before any reading."""
        if self._initials_written.get(reader.id) == reader.initials:
            return
        path = self.directory / reader.id / "reader.json"
        stored = self.load_reader(reader.id)
        if path not in self._errors and (stored.initials != reader.initials or not path.exists()):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, encode_record("reader", reader))
        self._initials_written[reader.id] = reader.initials

    def enrol_reader_if_new(self, reader: Reader) -> None:
        if not self.load_reader(reader.id).initials:
            self.enrol_reader(reader)

    def update_reader_name(self, reader: Reader, time: datetime | None) -> None:
        """Store the name that `reader` had at `time`, unless a later one is stored."""
        self.enrol_reader_if_new(reader)
        path = self.directory / reader.id / "reader.json"
        if time and reader.initials and path not in self._errors:
            stored_time = read_record(path, "reader", _parse_name_time)
            if stored_time is None or stored_time < time:
                write_atomically(path, encode_record("reader", to_fields(reader) | {"time": time}))

    def share_edit_sessions(self, other: "ReadingStore") -> None:
        """Continue the edit sessions of `other`, so that the stores merge without conflict."""
        self._session_ids, self._session_save_counts = (
            other._session_ids,
            other._session_save_counts,
        )

    def _advance_version_vector(self, reading: Reading) -> tuple[EditSession, ...]:
        """Return the next version vector. Saves are counted here, since undo reverts a reading."""
        history = reading.history
        if history and history[-1].id in self._session_save_counts:
            history, session_id = history[:-1], history[-1].id
        else:
            session_id = self._session_ids.setdefault((reading.key, history), generate_id())
        self._session_save_counts[session_id] = self._session_save_counts.get(session_id, 0) + 1
        return (*history, EditSession(session_id, self._session_save_counts[session_id]))

    def _write_version(self, reading: Reading, data: bytes, stored: list[Version]) -> str:
        """Write the version, delete those that it supersedes, and return its file name."""
        digest = hashlib.sha256(data).hexdigest()[:8]
        name = f"{reading.case}.{reading.revision}.{digest}.{reading.status}.json"
        path = self.get_path(reading.key, name)
        while path.exists():  # a corrupt copy of this version, which is kept
            name = name.replace(digest, digest := generate_id()[:8])
            path = self.get_path(reading.key, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, data, replace=False)
        removed_names = []
        for version in stored:
            if not version.is_set_aside and is_successor(reading, version.reading):
                # A file locked by a virus scanner is harmless, and the next save deletes it.
                with suppress(OSError):
                    self.get_path(reading.key, version.name).unlink()
                    removed_names.append(version.name)
        self._listings.record_change(path.parent, name, removed_names)
        return name

    def _list_version_names(self, key: ReadingKey) -> list[str]:
        names = self._listings.list_case_files(self.get_path(key), key.case)
        return list(filter(_VERSION_NAME.fullmatch, names))

    def _read_version(self, key: ReadingKey, name: str) -> Version | None:
        path = self.get_path(key, name)
        try:
            reading = read_record(path, "reading", parse_reading)
            if reading.key != key:
                raise InputError.for_file(
                    path, "the file belongs to another case, reader or round."
                )
        except FileNotFoundError:
            return None
        except InputError as error:
            self._errors[path] = str(error)
            return None
        except OSError as error:
            self._errors[path] = f"{path}: the file cannot be read ({error.strerror})."
            return None
        self._errors.pop(path, None)
        return Version(name, reading, _is_set_aside(name))


def _is_same_or_successor(stored: Reading, reading: Reading) -> bool:
    return is_successor(stored, reading) or (
        stored == reading and stored.history == reading.history
    )


def _parse_name_time(fields: Fields) -> datetime | None:
    return from_fields(fields["time"], datetime) if "time" in fields else None


def _is_set_aside(name: str) -> bool:
    return ".aside" in name


def _compute_content_digest(reading: Reading) -> bytes:
    content = replace(reading, seconds=0.0, history=(), saved=None)
    # 3 and 3.0 are equal content: a stored integer is read back as a float.
    fields = json.loads(
        json.dumps(msgspec.to_builtins(content, enc_hook=_summarize_array)), parse_int=float
    )
    return hashlib.sha256(json.dumps(fields).encode()).digest()


def _summarize_array(values: NDArray[Any]) -> object:
    """Hash points, whose text would be far slower to build. A scalar stays as it is."""
    return hashlib.sha256(values.tobytes()).hexdigest() if values.ndim else values.tolist()
