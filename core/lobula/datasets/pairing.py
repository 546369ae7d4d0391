"""Pairing directories of images and outline files, to build a manifest."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from lobula.datasets.outline_matching import OutlineMatcher, get_error_reason
from lobula.errors import InputError
from lobula.io.directories.scanning import scan_directory
from lobula.io.image_loading import open_image
from lobula.io.names import get_natural_sort_key
from lobula.io.outlines import (
    NoOutlineError,
    import_outlines,
    is_outline_file,
)
from lobula.io.tables.table_writer import write_table
from lobula.lexicon import Modality
from lobula.utils.progress import Progress, ignore_progress


class Pair(NamedTuple):
    """An outline file that was read on its image. `source` is the reader's directory or file."""

    image: Path
    outline: Path
    source: Path
    lesion_count: int
    notes: tuple[str, ...] = ()


class UnmatchedFile(NamedTuple):
    path: Path
    source: Path
    reason: str


@dataclass
class Pairing:
    """The result of `pair_files`. `sources` has one directory or file for each reader."""

    image_directory: Path
    images: list[Path]
    sources: list[Path] = field(default_factory=list)
    pairs: list[Pair] = field(default_factory=list)
    unmatched_outlines: list[UnmatchedFile] = field(default_factory=list)
    unreadable_images: list[str] = field(default_factory=list)
    patients: dict[Path, str] = field(default_factory=dict)  # a number for each DICOM patient ID

    @property
    def unmatched_images(self) -> list[Path]:
        paired_images = {pair.image for pair in self.pairs}
        return [image for image in self.images if image not in paired_images]

    def without_source(self, source: Path) -> "Pairing":
        return replace(
            self,
            sources=[other for other in self.sources if other != source],
            pairs=[pair for pair in self.pairs if pair.source != source],
            unmatched_outlines=[file for file in self.unmatched_outlines if file.source != source],
        )


def pair_files(
    image_directory: Path, sources: Sequence[Path], progress: Progress = ignore_progress
) -> Pairing:
    """Pair the images below `image_directory` with outline files, and read each pair to check it.

    Each of `sources` is one reader's directory or data set file. A directory whose subdirectories
    outline the same images is split into a source for each.
    """
    scan = scan_directory(image_directory, progress)
    patient_ids = dict.fromkeys(entry.patient_id for entry in scan.entries if entry.patient_id)
    patient_codes = {key: f"P{number:04}" for number, key in enumerate(patient_ids, 1)}
    # An outline directory inside the image directory holds no images, whatever its name.
    inner_sources = [source for source in sources if image_directory in source.parents]
    entries = [
        entry
        for entry in scan.entries
        if not any(source in entry.path.parents for source in inner_sources)
        or not is_outline_file(entry.path)
    ]
    pairing = Pairing(
        image_directory,
        [entry.path for entry in entries],
        unreadable_images=scan.problems,
        patients={entry.path: patient_codes.get(entry.patient_id, "") for entry in entries},
    )
    matcher = OutlineMatcher(pairing.images, image_directory, progress)
    candidates = []
    for source in sources:
        for reader_source, matches in matcher.match_source(source).items():
            if reader_source in pairing.sources:
                continue
            pairing.sources.append(reader_source)
            for outline, image, reason in matches:
                if image is None:
                    pairing.unmatched_outlines.append(UnmatchedFile(outline, reader_source, reason))
                else:
                    candidates.append((image, outline, reader_source))
    _check_pairs(pairing, candidates, progress)
    return pairing


def save_manifest(
    path: Path, pairing: Pairing, readers: Mapping[Path, str], modality: Modality | None = None
) -> None:
    """Write a row for each pair. `readers` names each source; an empty name is the reference."""
    names = [readers[source].strip().casefold() or "reference" for source in pairing.sources]
    if duplicates := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two sets of outlines have the reader “{duplicates[0]}”. Rename one.")
    rows = [
        {
            "image": _format_manifest_path(pair.image, path),
            "outline": _format_manifest_path(pair.outline, path),
            "reader": readers[pair.source].strip(),
            "patient": pairing.patients[pair.image],
            "modality": modality,
        }
        for pair in pairing.pairs
    ]
    if path.resolve() in {pair.outline.resolve() for pair in pairing.pairs}:
        raise InputError.for_file(path, "this is one of the outline files. Choose another name.")
    columns = [name for name in rows[0] if any(row[name] for row in rows)]
    write_table(path, rows, columns)


def _check_pairs(
    pairing: Pairing, candidates: Sequence[tuple[Path, Path, Path]], progress: Progress
) -> None:
    """Read each (image, outline file, source), and add it to `pairing` as a pair or an error."""
    open_cached_image = lru_cache(maxsize=1)(open_image)
    ordered = sorted(candidates, key=lambda candidate: get_natural_sort_key(str(candidate[0])))
    for completed, (image_path, outline, source) in enumerate(ordered):
        progress(completed, len(ordered))
        try:
            imported = import_outlines(outline, open_cached_image(image_path))
        except NoOutlineError:
            pairing.pairs.append(Pair(image_path, outline, source, 0))
        except InputError as error:
            reason = f"On {image_path.name}: {get_error_reason(error, outline)}"
            pairing.unmatched_outlines.append(UnmatchedFile(outline, source, reason))
        else:
            pair = Pair(image_path, outline, source, len(imported.lesions), imported.notes)
            pairing.pairs.append(pair)


def _format_manifest_path(path: Path, manifest: Path) -> str:
    """Return `path` relative to `manifest`, or absolute if it is on another Windows drive."""
    try:
        text = Path(os.path.relpath(path.resolve(), manifest.resolve().parent)).as_posix()
    except ValueError:
        return path.resolve().as_posix()
    # A CSV writer escapes a cell that starts like a formula.
    return text if text[0].isalnum() or text[0] == "." else f"./{text}"
