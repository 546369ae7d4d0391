"""A disposable SQLite cache of slow results, keyed by a digest of their inputs."""

import base64
import hashlib
import json
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import lobula
from lobula.agreement.panel import Mark, Response
from lobula.geometry.outline import Outline
from lobula.utils.user_directories import get_cache_directory
from lobula_resources import MODELS

# A larger cache is deleted, since results for outdated readings are never requested again.
_MAX_CACHE_BYTES = 500_000_000


def get_file_signature(path: Path) -> tuple[object, ...]:
    """Return values that change when the file at `path` does; empty if it is missing."""
    with suppress(OSError):
        status = path.stat()
        return path.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return ()


@cache
def get_installation_signature() -> bytes:
    """Return a digest of the version, source files, bundled models and installed libraries.

    A frozen build holds its code in the executable. The modification time of the directory of
    installed packages changes whenever one is added or upgraded.
    """
    paths = [
        *sorted(Path(lobula.__file__).parent.rglob("*.py")),
        *sorted(MODELS.glob("*")),
        Path(sys.executable),
        Path(np.__file__).parents[1],
    ]
    signatures = lobula.__version__, *map(get_file_signature, paths)
    return hashlib.sha256(repr(signatures).encode()).digest()


def compute_cache_key(*parts: object) -> str:
    """Return a digest of `parts` and of the code, models and libraries that compute results."""
    digest = hashlib.sha256(get_installation_signature())
    for part in parts:
        if isinstance(part, Outline):
            digest.update(f";{part.frame},{len(part.points)}:".encode() + part.points.tobytes())
        else:
            digest.update(f";{part!r}".encode())
    return digest.hexdigest()


def encode_outline(outline: Outline) -> tuple[str, int | None]:
    """Return base64 points and the frame: exact, and faster to parse than decimal text."""
    return base64.b64encode(outline.points.tobytes()).decode(), outline.frame


def decode_outline(points: str, frame: int | None) -> Outline:
    return Outline(np.frombuffer(base64.b64decode(points)).reshape(-1, 2), frame=frame)


class Cache:
    """A key-value store of JSON. A corrupt, locked or read-only database is a cache miss."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def get(self, key: str) -> Any:
        with suppress(sqlite3.Error, ValueError):
            query = "SELECT value FROM results WHERE key = ?"
            for (value,) in self._connection.execute(query, (key,)).fetchall():
                return json.loads(value)
        return None

    def put(self, key: str, value: object) -> None:
        with suppress(sqlite3.Error), self._connection:
            self._connection.execute("REPLACE INTO results VALUES (?, ?)", (key, json.dumps(value)))


@contextmanager
def open_cache() -> Iterator[Cache]:
    """Open the cache for use on the calling thread only."""
    with closing(_connect_database()) as connection:
        yield Cache(connection)


def _connect_database() -> sqlite3.Connection:
    path = get_cache_directory() / "agreement.sqlite"
    with suppress(OSError):
        if path.stat().st_size > _MAX_CACHE_BYTES:
            path.unlink()
    with suppress(OSError, sqlite3.Error):
        path.parent.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(path, timeout=0.5)
        try:
            connection.execute("PRAGMA synchronous = OFF")
            connection.execute("PRAGMA journal_mode = TRUNCATE")
            connection.execute("CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, value)")
        except sqlite3.DatabaseError as error:
            connection.close()
            if not isinstance(error, sqlite3.OperationalError):  # corrupt, not just locked
                path.unlink()
        else:
            return connection
    return sqlite3.connect(":memory:")


def serialize_response(response: Response) -> dict[str, Any]:
    marks = [{**vars(mark), "outline": encode_outline(mark.outline)} for mark in response.marks]
    read_on = response.read_on and response.read_on.isoformat()
    return {**vars(response), "marks": marks, "read_on": read_on}


def deserialize_response(record: dict[str, Any], **changes: Any) -> Response:
    restored: dict[str, Any] = {
        "marks": list(map(_deserialize_mark, record["marks"])),
        "read_on": record["read_on"] and date.fromisoformat(record["read_on"]),
    }
    return Response(**record | restored | changes)


def _deserialize_mark(record: dict[str, Any]) -> Mark:
    restored: dict[str, Any] = {
        "outline": decode_outline(*record["outline"]),
        "accepted": tuple(record["accepted"]),
    }
    return Mark(**record | restored)
