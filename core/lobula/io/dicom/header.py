"""Reading a DICOM header, with tolerant access to values that are often malformed."""

import io
import logging
import math
import warnings
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from pydicom import Dataset
from pydicom.filereader import read_dataset, read_preamble
from pydicom.multival import ConstrainedList
from pydicom.uid import (
    UID,
    DeflatedExplicitVRLittleEndian,
    ExplicitVRBigEndian,
    ImplicitVRLittleEndian,
)

from lobula.io.input_files import MAX_UNPACKED_BYTES, check_unpacked_size

PIXEL_TAGS = {
    0x7FE00008: "FloatPixelData",
    0x7FE00009: "DoubleFloatPixelData",
    0x7FE00010: "PixelData",
}

# pydicom's warnings quote header values and file names, which may identify the patient.
logging.getLogger("pydicom").propagate = False
warnings.filterwarnings("ignore", module="pydicom")


@dataclass(frozen=True)
class PixelElement:
    keyword: str
    vr: str | None
    offset: int
    length: int


@dataclass(frozen=True)
class Header:
    """A parsed header. `pixels.offset` is relative to `inflated` if set, else to the file."""

    dataset: Dataset
    syntax: UID
    pixels: PixelElement | None
    inflated: bytes | None


def read_header(path: Path, file: BinaryIO) -> Header:
    """Read all elements before the pixel data. The preamble and file meta are optional."""
    read_preamble(file, force=True)
    meta = read_dataset(file, False, True, stop_when=lambda tag, vr, length: tag.group != 2)
    syntax = UID(get_text(meta, "TransferSyntaxUID") or ImplicitVRLittleEndian)
    inflated = None
    if syntax == DeflatedExplicitVRLittleEndian:
        inflated = _inflate_dataset(path, file)
        file = io.BytesIO(inflated)
    pixels = None

    def is_pixel_element(tag: int, vr: str | None, length: int) -> bool:
        nonlocal pixels
        if tag in PIXEL_TAGS:
            pixels = PixelElement(PIXEL_TAGS[tag], vr, file.tell(), length)
        return pixels is not None

    # pydicom corrects the first guess when the data set shows the other kind of VR.
    is_implicit, is_little = syntax == ImplicitVRLittleEndian, syntax != ExplicitVRBigEndian
    dataset = read_dataset(file, is_implicit, is_little, stop_when=is_pixel_element)
    return Header(dataset, syntax, pixels, inflated)


def describe_missing_pixels(dataset: Dataset) -> str:
    if "DirectoryRecordSequence" in dataset:
        return "this is a DICOMDIR, an index of images. Open the folder that holds it."
    storage = UID(get_text(dataset, "SOPClassUID"))
    if storage.name != storage and "Image" not in storage.name:
        return f"this DICOM file has no pixels: it is a {storage.name.removesuffix(' Storage')}."
    return "this DICOM file has no pixel data. It may have been cut short, or saved without it."


def _inflate_dataset(path: Path, file: BinaryIO) -> bytes:
    start, size = file.tell(), 0
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    while size <= MAX_UNPACKED_BYTES and (chunk := file.read(16384)):
        size += len(inflater.decompress(chunk))
    check_unpacked_size(path, size)
    file.seek(start)
    return zlib.decompress(file.read(), -zlib.MAX_WBITS)


def get_values(dataset: Dataset, keyword: str) -> Sequence[Any]:
    """Return the values or items of `keyword`; empty if it is absent, empty or unreadable."""
    try:
        value = dataset.get(keyword)
    except Exception:  # pydicom parses each value on first use, and may raise anything.
        return []
    if value is None or value in ("", b""):
        return []
    return list(value) if isinstance(value, list | ConstrainedList) else [value]


def get_text(dataset: Dataset, keyword: str) -> str:
    return " ".join(str(value) for value in get_values(dataset, keyword)).strip(" \0")


def get_numbers(dataset: Dataset, keyword: str) -> list[float]:
    """Return the values of `keyword` as floats; empty if any is not a finite number."""
    try:
        parsed = [float(str(value).replace(",", ".")) for value in get_values(dataset, keyword)]
    except ValueError:
        return []
    return parsed if all(map(math.isfinite, parsed)) else []


def get_number(dataset: Dataset, keyword: str, default: float = 0) -> float:
    return next(iter(get_numbers(dataset, keyword)), default)


def get_frame_item(dataset: Dataset, group: str, frame: int) -> Dataset:
    """Return the item of the functional `group` for `frame`, or `dataset` if there is none."""
    per_frame = dataset.get("PerFrameFunctionalGroupsSequence") or []
    groups = [*per_frame[frame : frame + 1], *get_values(dataset, "SharedFunctionalGroupsSequence")]
    return next(
        (item for functional_groups in groups for item in get_values(functional_groups, group)),
        dataset,
    )
