"""Reader identities. Several readers may share one user account, which stores each of them."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from lobula.annotations.readings import Reader
from lobula.errors import InputError
from lobula.io.atomic import write_atomically
from lobula.study.storage.reading_format import parse_reader
from lobula.study.storage.records import encode_record, read_record
from lobula.utils.user_directories import get_data_directory

__all__ = ["current_reader"]


def get_unique_names(readers: list[Reader]) -> dict[Reader, str]:
    """Return a name for each reader, appending the id's prefix where names collide."""
    names = [reader.name.casefold() for reader in readers]
    return {
        reader: reader.name if names.count(name) == 1 else f"{reader.name} ({reader.id[:4]})"
        for reader, name in zip(readers, names, strict=True)
    }


def get_pseudonyms(readers: Sequence[Reader | None]) -> list[str]:
    """Return the names that replace those of `readers` while names are hidden.

    They are numbered by id, so that every table agrees and the order reveals nothing. None is a
    student of the class list who has sent nothing.
    """
    order = sorted(range(len(readers)), key=lambda i: reader.id if (reader := readers[i]) else "~")
    return [f"Student {order.index(index) + 1}" for index in range(len(readers))]


def list_local_readers() -> list[Reader]:
    """Return the readers stored in this user account, sorted by name."""
    readers = [
        _read_reader_file(path) for path in _get_readers_directory().glob("?" * 16 + ".json")
    ]
    return sorted(filter(None, readers), key=lambda reader: (reader.name.casefold(), reader.id))


def current_reader() -> Reader:
    """Return the reader who was selected last in this user account.

    If none is selected, the only stored reader, or else a new one without initials, is
    selected and saved.

    Returns
    -------
    Reader
        The reader, with a permanent `id` and optional `initials`.

    Raises
    ------
    OSError
        If the selection cannot be saved in the user's data directory.
    """
    reader = _read_reader_file(_get_readers_directory() / "current.json")
    if reader is None:
        local_readers = list_local_readers()
        reader = local_readers[0] if len(local_readers) == 1 else Reader()
        set_current_reader(reader)
    return reader


def set_current_reader(reader: Reader) -> None:
    """Store a new or renamed `reader` and make it the current reader."""
    _get_readers_directory().mkdir(parents=True, exist_ok=True)
    for name in (reader.id, "current"):
        write_atomically(
            _get_readers_directory() / f"{name}.json",
            encode_record("reader", reader),
        )


def _get_readers_directory() -> Path:
    return get_data_directory() / "readers"


def _read_reader_file(path: Path) -> Reader | None:
    with suppress(FileNotFoundError, InputError):
        return read_record(path, "reader", parse_reader)
    return None
