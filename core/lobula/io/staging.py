"""Staged output: files appear only when all are complete, and are overwritten only on request."""

import os
import re
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from lobula.errors import InputError
from lobula.io.atomic import TEMPORARY_SUFFIX, rename_atomically

# Not hidden: after a kill, the user must see that it holds files, which may identify patients.
_STAGE_PREFIX = "unfinished-export-"
_STAGE_NAME = re.compile(rf"({_STAGE_PREFIX}|\.)[0-9a-f]{{8}}{re.escape(TEMPORARY_SUFFIX)}")
_LOCK_NAME = ".lock"
_LOCK_CREATION_SECONDS = 60


class ExistingFilesError(InputError):
    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = paths
        others = f" and {len(paths) - 1:,} more exist" if len(paths) > 1 else " exists"
        super().__init__(f"{paths[0]}{others} already, so nothing was written.")


def check_targets(targets: Iterable[Path], replace: bool, sources: Iterable[Path]) -> None:
    """Raise if a target exists and `replace` is False, or is a source, directory or locked."""
    existing = [path for path in targets if os.path.lexists(path)]
    protected = set(filter(None, map(_get_file_identity, sources))) if existing else set()
    for path in existing:
        if _get_file_identity(path) in protected:
            raise InputError.for_file(path, "this is one of the files being read. Write elsewhere.")
        if path.is_dir():
            raise InputError.for_file(path, "this is a folder, where a file is to be written.")
    if existing and not replace:
        raise ExistingFilesError(existing)
    for path in existing:
        _check_not_locked(path)


def check_output_directory(
    directory: Path, targets: Iterable[Path], replace: bool, sources: Iterable[Path] = ()
) -> None:
    """Raise, before a long task, unless `targets` can be written in `directory`.

    It leaves nothing behind. See `check_targets` for `replace` and `sources`.
    """
    check_targets(targets, replace, sources)
    with create_staging_directory(directory):
        pass


def check_output(path: Path, replace: bool, sources: Iterable[Path]) -> None:
    """Check before a long task that the file `path` can be written, and create its directory."""
    check_output_directory(path.parent, [path], replace, sources)
    path.parent.mkdir(exist_ok=True)


def _check_not_locked(path: Path) -> None:
    """Raise if `path` is read-only or locked, as a table open in Excel is on Windows."""
    try:
        with suppress(FileNotFoundError):  # a broken link
            path.open("r+b").close()
    except PermissionError as error:
        reason = "it is open in another program, or read-only. Close it, or write elsewhere."
        raise InputError.for_file(path, reason) from error


@contextmanager
def create_staging_directory(directory: Path) -> Iterator[Path]:
    """Yield a temporary directory in `directory`, which is created, and removed if unused."""
    if any(path.is_file() for path in (directory, *directory.absolute().parents)):
        raise InputError.for_file(directory, "a file is in the way, where a folder is needed.")
    remove_abandoned_stages(directory)
    is_new = not directory.exists()
    staging_directory = directory / f"{_STAGE_PREFIX}{secrets.token_hex(4)}{TEMPORARY_SUFFIX}"
    try:
        directory.mkdir(parents=True, exist_ok=True)
        # Not mkdtemp, whose private permissions would follow the files on Windows.
        staging_directory.mkdir()
    except OSError as error:
        raise InputError.for_file(
            directory, f"it cannot be written to ({error.strerror})."
        ) from error
    try:
        with ExitStack() as locks:
            with suppress(OSError, NotImplementedError):  # Some network drives have no locks.
                locks.enter_context(FileLock(staging_directory / _LOCK_NAME))
            yield staging_directory.absolute()
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)
        if is_new:
            with suppress(OSError):
                directory.rmdir()


def remove_abandoned_stages(directory: Path) -> None:
    """Delete the staging directories of killed exports. A running export holds its lock."""
    for staging_directory in directory.glob(f"*{TEMPORARY_SUFFIX}"):
        if not _STAGE_NAME.fullmatch(staging_directory.name) or staging_directory.is_symlink():
            continue
        with suppress(OSError, NotImplementedError):  # filelock's Timeout is an OSError.
            is_recent = time.time() - staging_directory.stat().st_mtime < _LOCK_CREATION_SECONDS
            if is_recent and {path.name for path in staging_directory.iterdir()} <= {_LOCK_NAME}:
                continue  # Its export may be about to take the lock.
            with FileLock(staging_directory / _LOCK_NAME, timeout=0):
                pass
            shutil.rmtree(staging_directory)


def remove_files(paths: Sequence[Path], sources: Iterable[Path]) -> int:
    """Delete those of `paths` that are not among `sources`, and return their count."""
    protected = set(map(_get_file_identity, sources)) if paths else set()
    removable = [path for path in paths if _get_file_identity(path) not in protected]
    for path in removable:
        path.unlink(missing_ok=True)
    return len(removable)


def publish_staged_files(
    staging_directory: Path, directory: Path, names: Sequence[str], replace: bool
) -> None:
    for subdirectory in {Path(name).parent for name in names}:
        (directory / subdirectory).mkdir(exist_ok=True)
    for name in names:
        rename_atomically(staging_directory / name, directory / name, replace)


def _get_file_identity(path: Path) -> object:
    """Return a key that is equal for all paths of one file, or None if it is inaccessible.

    The key is the inode or, on network drives that report none, the resolved path.
    """
    with suppress(OSError, ValueError):
        status = path.stat()
        return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
    return None
