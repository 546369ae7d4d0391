"""Zip archives exchanged between organiser and readers. Entry names are never used as paths."""

import secrets
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Literal, TypeVar

from lobula.errors import InputError
from lobula.io.atomic import TEMPORARY_SUFFIX, rename_atomically, sync_to_disk
from lobula.io.cases import Case
from lobula.io.input_files import MAX_UNPACKED_BYTES, check_unpacked_size, translate_read_errors
from lobula.io.names import sanitize_file_name
from lobula.study.cases import Settings
from lobula.study.storage.records import Fields, decode_record

T = TypeVar("T")
ArchiveKind = Literal["handout", "answers", "handin"]

ARCHIVE_SUFFIXES: Mapping[ArchiveKind, str] = {
    "handout": ".lobula-study",
    "answers": ".lobula-answers",
    "handin": ".lobula-readings",
}
_KIND_DESCRIPTIONS: Mapping[ArchiveKind, str] = {
    "handout": "a study handed out to readers",
    "answers": "a study’s answers",
    "handin": "a reader’s hand-in",
}
# Python decompresses other methods without a memory bound.
_ALLOWED_COMPRESSION = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


class Archive:
    def __init__(self, path: Path, file: zipfile.ZipFile) -> None:
        self.path, self._file = path, file
        self.names = set(file.namelist())

    @property
    def kind(self) -> ArchiveKind | None:
        return next((kind for kind in ARCHIVE_SUFFIXES if f"{kind}.json" in self.names), None)

    def read(self, name: str) -> bytes:
        with translate_read_errors(self.path, "file"):
            if name not in self.names:
                raise ValueError(f"{name} is missing")
            entry = self._file.getinfo(name)
            if entry.compress_type not in _ALLOWED_COMPRESSION:
                raise ValueError("it is compressed in a way that Lobula does not use")
            with self._file.open(entry) as stream:
                # The declared size bounds memory use even if it is false.
                return stream.read(entry.file_size + 1)

    def read_record(self, name: str, kind: str, parse: Callable[[Fields], T]) -> T:
        return decode_record(self.read(name), kind, parse, self.path)


def detect_archive_kind(path: str | PathLike[str]) -> ArchiveKind | None:
    """Detect the kind by content, since mail clients rename files; by suffix if corrupt."""
    path = Path(path)
    if not path.is_file():
        return None
    with suppress(InputError), translate_read_errors(path, "file"), zipfile.ZipFile(path) as file:
        return Archive(path, file).kind
    return next(
        (kind for kind, suffix in ARCHIVE_SUFFIXES.items() if path.suffix.lower() == suffix), None
    )


def get_image_entry_name(case: Case) -> str:
    return f"images/{case.id}.{'png' if case.frames == 1 else 'tif'}"


def get_reference_entry_name(case: Case) -> str:
    return f"references/{case.id}.json"


def suggest_archive_name(settings: Settings, kind: ArchiveKind, reader: str = "") -> str:
    round = f"round {settings.round}" if settings.round > 1 else ""
    parts = (settings.title[:50], round, "answers" if kind == "answers" else reader)
    return sanitize_file_name(" - ".join(filter(None, parts))) + ARCHIVE_SUFFIXES[kind]


@contextmanager
def open_archive(path: str | PathLike[str], *expected: ArchiveKind) -> Iterator[Archive]:
    path = Path(path)
    with translate_read_errors(path, "file"):
        file = zipfile.ZipFile(path)
    with file:
        check_unpacked_size(path, sum(entry.file_size for entry in file.infolist()))
        archive = Archive(path, file)
        if archive.kind not in expected:
            actual_kind_text = f"{_KIND_DESCRIPTIONS[archive.kind]}, " if archive.kind else ""
            raise InputError.for_file(
                path, f"this is {actual_kind_text}not {_KIND_DESCRIPTIONS[expected[0]]}."
            )
        yield archive


@contextmanager
def create_archive(path: str | PathLike[str]) -> Iterator[Callable[[str, bytes], None]]:
    """Yield a function that adds an entry. The archive appears at `path` only when complete."""
    path = Path(path)
    temporary = path.with_name(f".{secrets.token_hex(8)}{TEMPORARY_SUFFIX}")
    unpacked_bytes = 0

    def add_entry(name: str, data: bytes) -> None:
        nonlocal unpacked_bytes
        unpacked_bytes += len(data)
        check_archive_size(unpacked_bytes)
        method = zipfile.ZIP_DEFLATED if name.endswith(".json") else zipfile.ZIP_STORED
        entry = zipfile.ZipInfo(name)
        entry.external_attr = 0o644 << 16
        file.writestr(entry, data, method)

    try:
        with temporary.open("xb") as stream:
            with zipfile.ZipFile(stream, "w") as file:
                yield add_entry
            stream.flush()
            sync_to_disk(stream.fileno())
        rename_atomically(temporary, path, replace=True)
    except OSError as error:
        raise InputError.for_file(path, f"it cannot be written ({error.strerror}).") from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def check_archive_size(unpacked_bytes: int) -> None:
    if unpacked_bytes > MAX_UNPACKED_BYTES:
        raise InputError(
            "This is more than the 500 MB that one file may hold. Make a study of fewer cases, "
            "or have the readers open the study’s folder on a shared drive."
        )
