"""Finding the images that the files of an outline directory belong to."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from lobula.datasets.name_matching import NameMatcher
from lobula.errors import InputError
from lobula.io.dicom.header import get_text
from lobula.io.directories.scanning import list_files
from lobula.io.input_files import translate_read_errors
from lobula.io.outline_formats.collections.image_index import ImageIndex
from lobula.io.outline_formats.dicom_references import (
    get_cbis_image_id,
    list_referenced_uids,
    read_outline_header,
)
from lobula.io.outline_formats.outline_file import OutlineFile
from lobula.io.outlines import (
    OUTLINE_SUFFIXES,
    is_outline_file,
    select_format,
)
from lobula.utils.progress import Progress

# A table or an archive beside the outlines is usually something else, and is not reported.
_GENERAL_SUFFIXES = (".csv", ".zip")


class OutlineMatch(NamedTuple):
    """An outline file with its image, or with the `reason` that it has none."""

    outline: Path
    image: Path | None = None
    reason: str = ""


class OutlineMatcher:
    """Finds each outline file's images, by its entries, its DICOM references or its name."""

    def __init__(self, images: Sequence[Path], image_directory: Path, progress: Progress) -> None:
        self._image_directory, self._progress = image_directory, progress
        self._images = dict.fromkeys(images)
        self._case_directory_names = {
            part.casefold()
            for image in images
            for part in image.relative_to(image_directory).parts[:-1]
        }
        self._names = NameMatcher(images, image_directory)

    def match_source(self, source: Path) -> dict[Path, list[OutlineMatch]]:
        """Return the matches of `source`, by the reader's directory."""
        if source.is_file():
            return {source: self._match_files([source], source.parent)}
        files = [path for path in list_files(source, self._progress) if path not in self._images]
        matches = self._match_files(files, source)
        files_by_child = defaultdict(list)
        for path in files:
            if len(parts := path.relative_to(source).parts) > 1:
                files_by_child[source / parts[0]].append(path)
        matches_by_child = {
            child: self._match_files(members, child)
            for child, members in sorted(files_by_child.items())
        }
        image_counts = Counter(
            image
            for child_matches in matches_by_child.values()
            for image in {match.image for match in child_matches if match.image}
        )
        # A subdirectory that the images have too names a case, not a reader.
        if max(image_counts.values(), default=0) < 2 or self._case_directory_names.intersection(
            child.name.casefold() for child in matches_by_child
        ):
            return {source: matches}
        top_matches = [match for match in matches if match.outline.parent == source]
        sources = {source: top_matches, **matches_by_child}
        return {path: members for path, members in sources.items() if members}

    def _match_files(self, paths: Sequence[Path], directory: Path) -> list[OutlineMatch]:
        matches: list[OutlineMatch] = []
        for completed, path in enumerate(paths):
            self._progress(completed, len(paths))
            try:
                with translate_read_errors(path, "outline file"):
                    matches += self._match_file(OutlineFile.from_path(path), directory)
            except InputError as error:
                name = path.name.lower()
                if name.endswith(OUTLINE_SUFFIXES) and not name.endswith(_GENERAL_SUFFIXES):
                    matches.append(OutlineMatch(path, reason=get_error_reason(error, path)))
        return matches

    def _match_file(self, file: OutlineFile, directory: Path) -> Iterator[OutlineMatch]:
        path, outline_format = file.path, select_format(file)
        if outline_format.entry_parser:
            yield from self._match_entries(path, outline_format.load_index(file))
            return
        if file.is_dicom and (images := self._find_referenced_images(file)):
            yield from (OutlineMatch(path, image) for image in images)
            return
        if file.header.startswith(b"PK") and not outline_format.is_annotation(file):
            return
        images = self._names.find_images(path, directory, directory.name)
        if len(images) == 1:
            yield OutlineMatch(path, images[0])
        elif images:
            first, second = (image.relative_to(self._image_directory) for image in images[:2])
            yield OutlineMatch(path, reason=f"Its name fits several images: {first} and {second}.")
        else:
            yield OutlineMatch(path, reason="No image has a matching name.")

    def _match_entries(self, path: Path, index: ImageIndex) -> Iterator[OutlineMatch]:
        images_by_name = defaultdict(list)
        for image in self._images:
            for name in {entry.name for entry in index.find_by_path(image)}:
                images_by_name[name].append(image)
        for name in dict.fromkeys(entry.name for entry in index.entries):
            images = images_by_name[name]
            # scan.png is preferred to scan.dcm for an entry of that exact name.
            images = [
                item for item in images if name.casefold().endswith(item.name.casefold())
            ] or images
            if len(images) == 1:
                yield OutlineMatch(path, images[0])
            else:
                reason = "fits several images" if images else "is not among the images"
                yield OutlineMatch(
                    path, reason=f"It lists {name or 'an unnamed image'}, which {reason}."
                )

    def _find_referenced_images(self, file: OutlineFile) -> list[Path]:
        dataset = read_outline_header(file).dataset
        if "SegmentSequence" in dataset or "ContentSequence" in dataset:
            keys = sorted(list_referenced_uids(dataset))
        else:
            keys = [get_cbis_image_id(dataset)] if is_outline_file(file.path) else []
        return [image for key in keys if key for image in self._images_by_dicom_key.get(key, [])]

    @cached_property
    def _images_by_dicom_key(self) -> dict[str, list[Path]]:
        images = defaultdict(list)
        for image in self._images:
            with suppress(InputError), translate_read_errors(image, "DICOM file"):
                if (file := OutlineFile.from_path(image)).is_dicom:
                    dataset = read_outline_header(file).dataset
                    images[get_text(dataset, "SOPInstanceUID")].append(image)
                    images[get_cbis_image_id(dataset)].append(image)
        return images


def get_error_reason(error: InputError, path: Path) -> str:
    """Return the message of `error` without its leading `path`."""
    return str(error).removeprefix(f"{path}: ")
