"""Identifying image files without decoding them."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from lobula.errors import InputError
from lobula.io.cases import Case, ImageFile
from lobula.io.identity import read_identity
from lobula.utils.progress import Progress, ignore_progress

_BLOCK_COUNT = 32
_BLOCK_BYTES = 4096


def compute_sample_digest(path: Path, size: int) -> str:
    """Return a hash of a whole small file, or of 32 evenly spaced blocks of a large one."""
    digest = hashlib.sha256()
    with path.open("rb", buffering=0) as file:
        if size <= _BLOCK_COUNT * _BLOCK_BYTES:
            digest.update(file.read())
        else:
            for block in range(_BLOCK_COUNT):
                file.seek(block * (size - _BLOCK_BYTES) // (_BLOCK_COUNT - 1))
                digest.update(file.read(_BLOCK_BYTES))
    return digest.hexdigest()[:16]


def describe_file(path: Path, study_directory: Path) -> ImageFile:
    path = make_absolute(path)
    relative = ""
    with suppress(ValueError):  # on another Windows drive
        relative = Path(os.path.relpath(path, study_directory)).as_posix()
    status = path.stat()
    external_path = "" if path.is_relative_to(study_directory) else str(path)
    sample = compute_sample_digest(path, status.st_size)
    return ImageFile(external_path, relative, status.st_size, status.st_mtime_ns, sample)


def make_absolute(path: str | os.PathLike[str]) -> Path:
    # Not `resolve`, which would turn a mapped drive into its server's name and touch the disk.
    return Path(os.path.abspath(path))  # noqa: PTH100


def get_candidate_paths(file: ImageFile, study_directory: Path) -> list[str]:
    """Return the file's path relative to `study_directory`, then its recorded absolute path."""
    relative_candidate = file.relative and os.path.normpath(f"{study_directory}/{file.relative}")
    return [candidate for candidate in dict.fromkeys((relative_candidate, file.path)) if candidate]


def find_renamed_files(case: Case, study_directory: Path) -> list[Path]:
    """Return the files in the case's last known directories that appear to hold its image."""
    directories = {
        Path(candidate).parent
        for file in case.files
        for candidate in get_candidate_paths(file, study_directory)
    }
    sibling_paths = [path for directory in sorted(directories) for path in directory.glob("*")]
    return list(match_files([case], sibling_paths, study_directory))


def match_files(
    cases: Iterable[Case],
    paths: list[Path],
    study_directory: Path,
    progress: Progress = ignore_progress,
) -> dict[Path, Case]:
    """The case that each file holds, by its path, size and date, or else its bytes and header."""
    unchanged: dict[tuple[str, int, int], Case] = {}
    by_size: dict[int, dict[str, list[Case]]] = defaultdict(lambda: defaultdict(list))
    for case in cases:
        for file in case.files:
            by_size[file.size][file.sample].append(case)
            for candidate in get_candidate_paths(file, study_directory):
                unchanged[candidate, file.size, file.modified_ns] = case
    matches = {}
    for completed, path in enumerate(paths):
        progress(completed, len(paths))
        with suppress(InputError, OSError):
            status = path.stat()
            match = unchanged.get((str(path), status.st_size, status.st_mtime_ns))
            if match is None and status.st_size in by_size:
                candidates = by_size[status.st_size].get(
                    compute_sample_digest(path, status.st_size), []
                )
                match = _select_by_header(candidates, path)
            if match is not None:
                matches[path] = match
    return matches


def _select_by_header(candidates: list[Case], path: Path) -> Case | None:
    """The sample of a large file's bytes can miss a difference in its header."""
    if not candidates:
        return None
    by_digest = {case.header_digest: case for case in candidates}
    return by_digest.get(read_identity(path).header_digest) or by_digest.get(None)
