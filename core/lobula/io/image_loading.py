"""Opening image files, with the format detected from the content and not the name."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from lobula.errors import InputError
from lobula.io import dicom
from lobula.io.image import Image, compute_cine_fingerprint
from lobula.io.input_files import read_first_bytes
from lobula.io.raster_formats.raster import detect_raster_format, open_raster_image
from lobula.io.volumes.opening import open_volume_image
from lobula.io.volumes.volume import VOLUME_FORMATS, detect_volume_format

__all__ = ["open_image"]

DICOM = "DICOM"


def open_image(path: str | PathLike[str], frame: int = 0) -> Image:
    """Open one frame of an image file, detecting the format from its content.

    Parameters
    ----------
    path : str or path-like
        A DICOM, NIfTI, NRRD, PNG, JPEG, TIFF or BMP file.
    frame : int
        The frame index, from 0.

    Returns
    -------
    Image
        The frame, with the modality and the scale in mm per pixel if a header has them.

    Raises
    ------
    InputError
        If the file is missing, corrupt, unsupported or larger than 200 megapixels, or if
        `frame` is out of range.
    """
    image = open_first_frame(Path(path))
    if image.frames > 1 and image.reader is not None:
        # This also decodes the last frame, so a truncated cine is rejected here.
        image = replace(
            image, cine_fingerprint=compute_cine_fingerprint(image, image.reader.read_pixels)
        )
    return image.at_frame(frame)


def open_first_frame(path: Path) -> Image:
    """Open frame 0 for a preview, without computing a cine's fingerprint."""
    format_name = detect_image_format(path)
    if format_name == DICOM:
        return dicom.opening.open_dicom(path)
    if format_name in VOLUME_FORMATS:
        return open_volume_image(path, format_name)
    return open_raster_image(path, format_name)


def detect_image_format(path: Path) -> str:
    """Return `DICOM`, one of `VOLUME_FORMATS` or Pillow's format name for the file at `path`."""
    header_bytes = read_first_bytes(path, 4096)
    if is_dicom(header_bytes):
        return DICOM
    if format_name := detect_raster_format(header_bytes) or detect_volume_format(header_bytes):
        return format_name
    raise InputError.for_file(
        path, "this is not a DICOM, PNG, JPEG, TIFF, BMP, NIfTI or NRRD image."
    )


def is_dicom(header_bytes: bytes) -> bool:
    """Return whether the first 132 bytes hold a DICOM preamble or start with a low group tag."""
    return header_bytes[128:132] == b"DICM" or (
        header_bytes[:2] in (b"\2\0", b"\x08\0") and header_bytes[3:4] == b"\0"
    )
