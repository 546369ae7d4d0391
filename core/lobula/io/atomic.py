"""Atomic file writes: a file is either complete or absent, even after a crash."""

import errno
import os
import secrets
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

TEMPORARY_SUFFIX = ".partial"

# Retry delays: on Windows a virus scanner or an indexer briefly locks a new file.
_RETRY_SECONDS = (0.01, 0.03, 0.1, 0.3, 0.6, 1.0)


def write_atomically(
    path: str | os.PathLike[str], data: bytes, replace: bool = True, sync: bool = True
) -> None:
    """Write `data` to `path`, whose directory must exist.

    If `replace` is False, an existing file raises FileExistsError and is kept. If `sync` is False,
    the write is faster and survives a crash, but possibly not a power failure.
    """
    target = Path(path)
    temporary = target.with_name(f".{secrets.token_hex(8)}{TEMPORARY_SUFFIX}")
    try:
        with temporary.open("xb") as file:
            file.write(data)
            if sync:
                file.flush()
                sync_to_disk(file.fileno())
        rename_atomically(temporary, target, replace)
    except OSError as error:
        # Report the target path, not the temporary one.
        raise type(error)(error.errno, error.strerror or str(error), str(target)) from error
    finally:
        with suppress(OSError):
            temporary.unlink()
    if sync:
        _sync_directory(target.parent)


def sync_to_disk(descriptor: int) -> None:
    """Return once the data written to `descriptor` would survive a power failure."""
    if sys.platform == "darwin":
        import fcntl

        # On macOS, fsync leaves the data in the drive's cache. Network drives reject F_FULLFSYNC.
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def rename_atomically(source: Path, target: Path, replace: bool) -> None:
    """Rename `source` to `target` on the same drive atomically, retrying while it is locked."""
    move: Callable[[Path, Path], object] = os.replace if replace else _rename_exclusive
    for delay in _RETRY_SECONDS:
        try:
            move(source, target)
        except PermissionError:
            time.sleep(delay)
        else:
            return
    move(source, target)


def _rename_exclusive(source: Path, target: Path) -> None:
    if sys.platform != "win32":  # On Windows, rename never overwrites.
        try:
            os.link(source, target)
        except OSError:
            # FAT and some network drives have no hard links.
            if os.path.lexists(target):
                raise FileExistsError(errno.EEXIST, "File exists", str(target)) from None
        else:
            source.unlink()
            return
    source.rename(target)


def _sync_directory(directory: Path) -> None:
    # Windows and some network drives cannot open or sync a directory.
    with suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            sync_to_disk(descriptor)
        finally:
            os.close(descriptor)
