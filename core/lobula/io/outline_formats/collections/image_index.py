"""Finding one image's shapes in a file that covers a whole data set."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from lobula.errors import InputError
from lobula.io.image import Image
from lobula.io.input_files import UnchangedFile, remove_file_suffix
from lobula.io.outline_formats.outline_collector import OutlineCollector
from lobula.io.outline_formats.outline_file import OutlineFile
from lobula.utils.formatting import format_count


class UnlistedImageError(InputError):
    """A data set's outline file has no entry for the image."""


@dataclass(frozen=True, eq=False)
class ImageEntry:
    """One image, or one frame of it, in a data set's outline file.

    Attributes
    ----------
    name : str
        The image's path as the file gives it; empty if the file covers one unnamed image.
    shapes : list
        The format's own records of the shapes.
    size : (int, int) or None
        The image's columns and rows.
    frame : int or None
        The frame that the shapes lie on.
    identity : mapping or None
        The result of `get_image_identity`, in Lobula's own exports.
    byte_count : int or None
        The size of the image's file.
    """

    name: str
    shapes: list[Any] = field(default_factory=list)
    size: tuple[int, int] | None = None
    frame: int | None = None
    identity: Mapping[str, Any] | None = None
    byte_count: int | None = None


class ImageIndex:
    """The entries of a file, indexed by name and by fingerprint."""

    def __init__(self, entries: Iterable[ImageEntry]) -> None:
        self.entries = list(entries)
        self._by_stem: dict[str, list[ImageEntry]] = defaultdict(list)
        self._by_fingerprint: dict[str, list[ImageEntry]] = defaultdict(list)
        for entry in self.entries:
            self._by_stem[remove_file_suffix(_split_path(entry.name)[-1])].append(entry)
            if entry.identity:
                self._by_fingerprint[entry.identity["fingerprint"]].append(entry)

    def find_by_path(self, path: Path) -> list[ImageEntry]:
        """Return the entries whose names match the end of `path` best, preferably with suffix."""
        path = path.absolute()
        parts = _split_path(str(path))
        entries = [
            entry
            for entry in self._by_stem.get(remove_file_suffix(parts[-1]), [])
            if _score_name(_split_path(entry.name), parts)[0]
            or not self._is_in_other_directory(path, entry)
        ]
        scores = [_score_name(_split_path(entry.name), parts) for entry in entries]
        best_score = max(scores, default=None)
        return [entry for entry, score in zip(entries, scores, strict=True) if score == best_score]

    def find_by_image(self, image: Image) -> list[ImageEntry]:
        """Return the entries of `image`: by pixels if recorded, else by name."""
        named_entries = self.find_by_path(image.path) if image.path else []
        if self._by_fingerprint and (copies := self._by_fingerprint.get(image.fingerprint)):
            return [entry for entry in named_entries if entry in copies] or copies
        if image.path is None:
            return self.entries
        return named_entries or self._by_stem.get("", [])

    @staticmethod
    def _is_in_other_directory(path: Path, entry: ImageEntry) -> bool:
        """Return whether the entry names a directory that exists beside the one of `path`."""
        *directories, _ = entry.name.strip().replace("\\", "/").split("/")
        name = directories[-1].strip(".") if directories else ""
        return bool(name) and ":" not in name and os.path.isdir(path.parent.parent / name)  # noqa: PTH112


EntryParser = Callable[[OutlineFile], Iterable[ImageEntry]]


def load_index(file: OutlineFile, parse_entries: EntryParser) -> ImageIndex:
    """Parse `file`, or return the cached result, since a batch reads it once for each image."""
    return _load_index(UnchangedFile.from_path(file.path), file.header, parse_entries)


def select_entries(collector: OutlineCollector, index: ImageIndex) -> list[ImageEntry]:
    """Return the entries of the collector's image, one for each frame, or raise InputError."""
    image = collector.image
    entries = index.entries if image is None else index.find_by_image(image)
    if not index.entries:
        raise collector.create_error("it lists no image.")
    if not entries:
        names = list(dict.fromkeys(entry.name for entry in index.entries))
        raise UnlistedImageError.for_file(
            collector.path,
            f"it was made for other images: it lists {format_count(len(names), 'image')}"
            f", such as {names[0]}, but none with this image's name.",
        )
    names = list(dict.fromkeys(entry.name for entry in entries))
    if len(names) > 1 and (image is None or image.path is None):
        raise collector.create_error(
            f"it holds the outlines of {len(names):,} images. Give the image file to select them."
        )
    if len(names) > 1 or len({entry.frame for entry in entries}) < len(entries):
        raise collector.create_error(
            f"several of its entries could be this image: {entries[0].name} and "
            f"{names[-1]}. Keep the images in the directories that it names."
        )
    for entry in entries:
        _check_entry(collector, entry)
    return entries


@lru_cache(maxsize=32)
def _load_index(file: UnchangedFile, header: bytes, parse_entries: EntryParser) -> ImageIndex:
    return ImageIndex(parse_entries(OutlineFile(file.path, header)))


def _check_entry(collector: OutlineCollector, entry: ImageEntry) -> None:
    if entry.identity:
        collector.check_identity(entry.identity)
    elif entry.size:
        collector.check_size(*entry.size)
    path = collector.image.path if collector.image else None
    if path and not entry.name:
        collector.warnings.append("The file does not name its image: check the fit.")
    elif path and entry.byte_count and entry.byte_count != path.stat().st_size:
        collector.warnings.append(
            f"It was drawn on a file of {entry.byte_count:,} bytes, and this image's file has "
            f"{path.stat().st_size:,}. If the image was resized, the outlines do not fit."
        )


def _split_path(text: str) -> list[str]:
    return unicodedata.normalize("NFC", text).strip().casefold().replace("\\", "/").split("/")


def _score_name(name_parts: Sequence[str], path_parts: Sequence[str]) -> tuple[int, bool]:
    """Return the number of trailing directories in common, and whether the suffix is equal."""
    pairs = zip(reversed(name_parts[:-1]), reversed(path_parts[:-1]), strict=False)
    matches = [*(first == second for first, second in pairs), False]
    return matches.index(False), name_parts[-1] == path_parts[-1]
