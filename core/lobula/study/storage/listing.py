"""Finding one case's files in a large directory without listing it for every save."""

import os
import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_ID_LENGTH = 16
_MIN_CACHED_FILES = 200
# A listing is reused for this multiple of its own duration, which bounds the time spent listing.
_LIFETIME_FACTOR = 30
_MAX_LIFETIME_SECONDS = 0.5


@dataclass
class _Listing:
    names_by_case: dict[str, set[str]]
    modified_ns: int | None
    expiry_time: float


class ListingCache:
    """Reuses a listing while its directory's modification time is unchanged, and only briefly.

    Some drives keep coarse times. Another window's file is then missed until the listing expires,
    which has the effect of two simultaneous saves: both versions are kept.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._listings: dict[Path, _Listing] = {}

    def list_case_files(self, directory: Path, case_id: str) -> list[str]:
        """Return the names in `directory` that start with `case_id`."""
        with self._lock:
            start_time, modified_ns = time.monotonic(), _get_modified_ns(directory)
            listing = self._listings.get(directory)
            if (
                not listing
                or listing.modified_ns != modified_ns
                or listing.expiry_time <= start_time
            ):
                names = list_directory(directory)
                names_by_case = defaultdict(set)
                for name in names:
                    names_by_case[name[:_ID_LENGTH]].add(name)
                lifetime = (
                    _LIFETIME_FACTOR * (time.monotonic() - start_time)
                    if len(names) >= _MIN_CACHED_FILES
                    else 0
                )
                expiry_time = start_time + min(lifetime, _MAX_LIFETIME_SECONDS)
                listing = self._listings[directory] = _Listing(
                    names_by_case, modified_ns, expiry_time
                )
            return sorted(listing.names_by_case.get(case_id, ()))

    def discard_listing(self, directory: Path) -> None:
        with self._lock:
            self._listings.pop(directory, None)

    def record_change(self, directory: Path, added: str, removed: Iterable[str]) -> None:
        """Update the listing after this process has replaced files of one case."""
        with self._lock:
            if listing := self._listings.get(directory):
                names = listing.names_by_case.setdefault(added[:_ID_LENGTH], set())
                names.difference_update(removed)
                names.add(added)
                listing.modified_ns = _get_modified_ns(directory)


def list_directory(directory: Path) -> list[str]:
    try:
        return os.listdir(directory)  # noqa: PTH208 (a Path for each of 10,000 names is slow)
    except (FileNotFoundError, NotADirectoryError):
        return []


def _get_modified_ns(directory: Path) -> int | None:
    with suppress(OSError):
        return directory.stat().st_mtime_ns
    return None
