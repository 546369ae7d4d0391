"""The lock on study.json. This module is loaded lazily, since filelock is slow to import."""

from pathlib import Path

from filelock import BaseFileLock, FileLock

LOCK_FILE = "study.lock"
_TIMEOUT_SECONDS = 10


def create_lock(study_directory: Path) -> BaseFileLock:
    return FileLock(study_directory / LOCK_FILE, timeout=_TIMEOUT_SECONDS)
