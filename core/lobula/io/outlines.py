"""Reading outlines from any file in `OUTLINE_FORMATS`, detected by content."""

from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from lobula.errors import InputError
from lobula.geometry.outline import Outline
from lobula.io.image import Image
from lobula.io.input_files import check_unpacked_size, translate_read_errors
from lobula.io.outline_formats.mask_rule import remove_small_components
from lobula.io.outline_formats.outline_collector import NoOutlineError, OutlineCollector
from lobula.io.outline_formats.outline_file import OutlineFile
from lobula.io.outline_formats.registry import OUTLINE_FORMATS, OutlineFormat
from lobula.io.outline_formats.slices import group_slices
from lobula.utils.formatting import format_count

__all__ = [
    "OUTLINE_SUFFIXES",
    "ImportedOutlines",
    "NoOutlineError",
    "import_outlines",
    "is_outline_file",
    "read_outlines",
]

OUTLINE_SUFFIXES = tuple(
    dict.fromkeys(suffix for row in OUTLINE_FORMATS for suffix in row.suffixes)
)


@dataclass(frozen=True)
class ImportedOutlines:
    """The outlines of a file, with warnings from the import.

    Attributes
    ----------
    outlines : list of Outline
        The outlines, in pixels.
    notes : tuple of str
        Sentences for the user on what was filled, repaired or skipped.
    """

    outlines: list[Outline]
    notes: tuple[str, ...]

    @property
    def lesions(self) -> list[list[Outline]]:
        """The outlines by lesion. A lesion of a 3D segmentation has one outline on each slice."""
        return group_slices(self.outlines, [])


def read_outlines(path: str | PathLike[str], image: Image | None = None) -> list[Outline]:
    """Read one outline for each separate shape or mask component in a file.

    Parameters
    ----------
    path : str or path-like
        A mask image, or a NIfTI, NRRD, DICOM, COCO, CVAT, VIA, GeoJSON, labelme or ImageJ file.
    image : Image, optional
        If given, a file made for another image or size is rejected. A COCO, CVAT or VIA file
        with several images requires it, to select the outlines.

    Returns
    -------
    list of Outline
        In pixels; a mask's components come largest first. The list is empty if the file
        holds only points and open lines.

    Raises
    ------
    InputError
        If the file is unreadable, unsupported, an empty mask, or does not match `image`.
    """
    return _collect_outlines(Path(path), image).outlines


def import_outlines(path: str | PathLike[str], image: Image | None = None) -> ImportedOutlines:
    """Read outlines as `read_outlines` does, and report what was changed or skipped.

    Parameters
    ----------
    path : str or path-like
        A mask image, or a NIfTI, NRRD, DICOM, COCO, CVAT, VIA, GeoJSON, labelme or ImageJ file.
    image : Image, optional
        If given, a file made for another image or size is rejected.

    Returns
    -------
    ImportedOutlines
        At least one outline in `outlines`, in pixels, and the warnings in `notes`.

    Raises
    ------
    InputError
        If the file is unreadable or unsupported, has no closed outline, or does not match
        `image`.
    """
    collector = _collect_outlines(Path(path), image)
    group_slices(collector.outlines, collector.warnings)
    notes = list(dict.fromkeys(collector.warnings))
    if collector.holes_filled:
        notes.append(
            f"Filled {format_count(collector.holes_filled, 'hole')}: an outline is one ring."
        )
    if collector.skipped:
        listing = ", ".join(format_count(count, kind) for kind, count in collector.skipped.items())
        notes.append(f"Skipped {listing}: only closed shapes are outlines.")
    if not collector.outlines:
        kind = InputError if collector.skipped else NoOutlineError
        raise kind.for_file(path, " ".join(["it holds no closed outline.", *notes]))
    return ImportedOutlines(collector.outlines, tuple(notes))


def is_outline_file(path: str | PathLike[str]) -> bool:
    """Return whether `path` appears to be an outline file and not an image or other file."""
    with suppress(InputError), translate_read_errors(Path(path), "file"):
        file = OutlineFile.from_path(Path(path))
        return any(outline_format.is_annotation(file) for outline_format in OUTLINE_FORMATS)
    return False


def _collect_outlines(path: Path, image: Image | None) -> OutlineCollector:
    file = OutlineFile.from_path(path)
    collector = OutlineCollector(path, image)
    with translate_read_errors(path, "outline file"):
        check_unpacked_size(path, path.stat().st_size)
        try:
            select_format(file).read(collector, file)
        except KeyError as error:
            raise collector.create_error(f"the required entry {error} is missing.") from error
        remove_small_components(collector)
    if image is not None:
        _check_outlines_fit_image(collector, image)
    return collector


def select_format(file: OutlineFile) -> OutlineFormat:
    """Return the first of `OUTLINE_FORMATS` that matches `file`, or raise InputError."""
    for outline_format in OUTLINE_FORMATS:
        if outline_format.matches(file):
            return outline_format
    *names, last_name = (outline_format.name for outline_format in OUTLINE_FORMATS)
    reason = f"this is not a {', '.join(names)} or {last_name} file."
    raise InputError.for_file(file.path, reason)


def _check_outlines_fit_image(collector: OutlineCollector, image: Image) -> None:
    rows, columns = image.shape
    for outline in collector.outlines:
        x0, y0, x1, y1 = outline.bounds
        if x1 <= 0 or y1 <= 0 or x0 >= columns or y0 >= rows:
            raise collector.create_error(
                f"an outline lies wholly outside the {columns} × {rows} image, "
                "so it was made for another image or size."
            )
        if outline.frame is not None and outline.frame >= image.frames:
            raise collector.create_error(
                f"it was made for another image: an outline is on frame {outline.frame + 1}, "
                f"but this image has {format_count(image.frames, 'frame')}."
            )
