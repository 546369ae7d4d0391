"""Scanning a directory of images, or a PACS export, into a case list."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

import lobula
from lobula.errors import InputError
from lobula.io import directories
from lobula.io.directories.entry import DirectoryEntry
from lobula.io.image_loading import DICOM, detect_image_format
from lobula.io.input_files import read_first_bytes
from lobula.io.names import get_natural_sort_key
from lobula.io.raster_formats.raster import RasterFile
from lobula.io.volumes.opening import read_volume
from lobula.io.volumes.volume import VOLUME_FORMATS
from lobula.utils.progress import Progress, ignore_progress

_IMAGE_SUFFIXES = {
    ".dcm",
    ".dicom",
    ".png",
    ".jpg",
    ".jpeg",
    ".tif",
    ".tiff",
    ".bmp",
    ".nii",
    ".nrrd",
}
_SYSTEM_DIRECTORIES = {"__MACOSX", "$RECYCLE.BIN", "System Volume Information"}
_MASK_NAME_PATTERN = re.compile(
    r"mask|label|segment|annot|outline|contour|ground.?truth|tumou?r|lesion"
    r"|(?<![a-z])(gt|seg|rois?|other)(?![a-z])"
)
# In pixels. Smaller images on a patient's disc are icons of its bundled viewer.
_MIN_DISC_IMAGE_SIZE = 200


@dataclass(frozen=True)
class DirectoryScan:
    """A scan's result. `skipped` lists unlisted files; `problems` explains unreadable images."""

    entries: list[DirectoryEntry] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def scan_directory(
    directory: str | PathLike[str], progress: Progress = ignore_progress
) -> DirectoryScan:
    """List the images under `directory`, sorted by patient, examination, series and number.

    Each file's own header is read, so a DICOMDIR may be present, stale or missing.
    """
    if not Path(directory).is_dir() and not is_dicomdir(Path(directory)):
        raise InputError.for_file(directory, "there is no such folder.")
    return scan_files([directory], progress)


def scan_files(
    paths: Iterable[str | PathLike[str]], progress: Progress = ignore_progress
) -> DirectoryScan:
    """Like `scan_directory`, for files and directories. A single file is never a mask."""
    scan = DirectoryScan()
    roots: dict[Path, Path | None] = {}
    for path in map(Path, paths):
        root = path.parent if is_dicomdir(path) else path if path.is_dir() else None
        roots |= dict.fromkeys(
            _list_files_recursively(root, scan, progress) if root else [path], root
        )
    is_disc = any(map(is_dicomdir, roots))
    for completed, (path, root) in enumerate(roots.items()):
        progress(completed, len(roots))
        entry = None
        try:
            entry = _read_entry(path, root, is_disc, keep_masks=root is None and len(roots) == 1)
        except InputError as error:
            if root is None or _has_image_suffix_or_signature(path):
                scan.problems.append(str(error))
        if entry:
            scan.entries.append(entry)
        else:
            scan.skipped.append(path)
    progress(len(roots), len(roots))
    return replace(
        scan, entries=_disambiguate_examinations(sorted(scan.entries, key=_get_sort_key))
    )


def list_files(directory: Path, progress: Progress = ignore_progress) -> list[Path]:
    """List the files under `directory` in natural order, without hidden and system files."""
    paths = _list_files_recursively(directory, DirectoryScan(), progress)
    return sorted(paths, key=lambda path: get_natural_sort_key(path.as_posix()))


def is_dicomdir(path: Path) -> bool:
    return path.stem.upper() == "DICOMDIR" and path.is_file()


def _list_files_recursively(root: Path, scan: DirectoryScan, progress: Progress) -> list[Path]:
    def record_error(error: OSError) -> None:
        scan.problems.append(f"{error.filename}: it cannot be read ({error.strerror}).")

    paths: list[Path] = []
    for parent, subdirectories, files in os.walk(root, onerror=record_error):
        progress(0, 0)
        subdirectories[:] = [
            name for name in subdirectories if name[0] != "." and name not in _SYSTEM_DIRECTORIES
        ]
        paths += [Path(parent, name) for name in files if name[0] != "."]
    return paths


def _read_entry(
    path: Path, root: Path | None, is_disc: bool, keep_masks: bool
) -> DirectoryEntry | None:
    format_name = detect_image_format(path)
    # The name alone is not enough: "tumour.png" may be the scan.
    is_named_as_mask = _MASK_NAME_PATTERN.search(f"{path.parent.name}/{path.stem}".lower())
    if is_named_as_mask and not keep_masks and lobula.io.outlines.is_outline_file(path):
        return None
    if format_name == DICOM:
        return directories.dicom_entry.read_dicom_entry(path, must_be_image=root is None)
    subdirectory = "/".join(path.relative_to(root).parts[:-1]) if root else ""
    if format_name in VOLUME_FORMATS:
        volume = read_volume(path, format_name)
        if volume.is_slicer_segmentation and not keep_masks:
            return None
        return DirectoryEntry(path, examination=subdirectory, frames=volume.frame_count)
    file = RasterFile.from_path(path, format_name, verify=False)
    if is_disc and min(file.size) < _MIN_DISC_IMAGE_SIZE:
        return None
    return DirectoryEntry(path, examination=subdirectory, frames=len(file.pages))


def _has_image_suffix_or_signature(path: Path) -> bool:
    with suppress(InputError):
        return path.suffix.lower() in _IMAGE_SUFFIXES or read_first_bytes(path)[128:] == b"DICM"
    return False


def _get_sort_key(entry: DirectoryEntry) -> tuple[object, ...]:
    return (
        not entry.examination_key,
        get_natural_sort_key(entry.patient_name),
        get_natural_sort_key(entry.patient_id),
        entry.examination_key,
        get_natural_sort_key(entry.examination),
        entry.position,
        get_natural_sort_key(entry.path.as_posix()),
    )


def _disambiguate_examinations(entries: list[DirectoryEntry]) -> list[DirectoryEntry]:
    """Number a patient's examinations that share a date and a description."""
    labels: dict[tuple[object, ...], str] = {}
    seen: Counter[tuple[str, ...]] = Counter()
    labelled = []
    for entry in entries:
        group = (entry.patient_id, entry.patient_name, entry.examination)
        key = (group, entry.examination_key)
        if key not in labels:
            seen[group] += 1
            labels[key] = entry.examination + (f" ({seen[group]})" if seen[group] > 1 else "")
        labelled.append(replace(entry, examination=labels[key]))
    return labelled
