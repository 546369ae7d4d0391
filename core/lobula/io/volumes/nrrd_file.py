"""Reading and writing NRRD files with an attached header, including 3D Slicer's .seg.nrrd."""

import bz2
import gzip
import io
import math
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import nrrd
import numpy as np

from lobula.errors import InputError
from lobula.io.input_files import UnchangedFile, check_unpacked_size
from lobula.io.volumes.patient_space import Affine, Voxels, build_affine
from lobula.io.volumes.volume import Volume, read_voxel_bytes

_MAX_HEADER_BYTES = 2**22
_DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    "raw": lambda stream: stream,
    **dict.fromkeys(("gzip", "gz"), gzip.open),
    **dict.fromkeys(("bzip2", "bz2"), bz2.open),
}
_SPATIAL_KINDS = ("domain", "space", "time", "???", "none")
# The sign that turns each axis of a space into left, posterior and superior.
_SPACE_SIGNS = {
    **dict.fromkeys(("right-anterior-superior", "ras"), (-1, -1, 1)),
    **dict.fromkeys(("left-anterior-superior", "las"), (1, -1, 1)),
}
_MM_PER_UNIT = {
    "m": 1000.0,
    "cm": 10.0,
    "um": 0.001,
    "µm": 0.001,
    "micron": 0.001,
    "microns": 0.001,
}


def read_nrrd(path: Path) -> Volume:
    file = UnchangedFile.from_path(path)
    with file.open() as stream:
        header: dict[str, Any] = nrrd.read_header(_read_header_lines(stream))
        offset = stream.tell()
    if header.keys() & {"data file", "datafile"}:
        reason = "its voxels are in a separate file. Save it as a single .nrrd file."
        raise InputError.for_file(path, reason)
    if any(header.get(key) for key in ("line skip", "lineskip", "byte skip", "byteskip")):
        raise InputError.for_file(path, "NRRD's line skip and byte skip are not supported.")
    sizes = [int(size) for size in header["sizes"]]
    spatial_axes = _find_spatial_axes(header)
    if len(spatial_axes) not in (2, 3) or len(sizes) > len(spatial_axes) + 1 or min(sizes) < 1:
        reason = f"its axes have the sizes {sizes}; one 2D image or 3D volume is required."
        raise InputError.for_file(path, reason)
    byte_count = math.prod(sizes) * nrrd.reader._determine_datatype(header).itemsize
    check_unpacked_size(path, max(byte_count, file.signature[0]))
    x, y, z, *_ = [*(sizes[axis] for axis in spatial_axes), 1]
    return Volume(
        (x, y, z),
        _read_affine(header, spatial_axes),
        "space directions" in header,
        partial(_read_voxels, file, offset, header, byte_count, spatial_axes),
        {key: value for key, value in header.items() if isinstance(value, str)},
    )


def encode_nrrd(voxels: Voxels, affine: Affine, fields: Mapping[str, str]) -> bytes:
    """Encode `voxels` (x, y, frame) with the key-value pairs `fields`."""
    header = {
        "space": "left-posterior-superior",
        "space directions": affine[:3, :3].T,
        "space origin": affine[:3, 3],
        "kinds": ["domain"] * 3,
    }
    content = io.BytesIO()
    nrrd.write(content, voxels, header, compression_level=3)
    # pynrrd writes only ASCII, and Slicer reads segment names as UTF-8.
    pairs = "".join(f"\n{key}:={' '.join(value.split())}" for key, value in fields.items())
    return content.getvalue().replace(b"\n\n", pairs.encode(errors="replace") + b"\n\n", 1)


def _read_header_lines(stream: BinaryIO) -> list[str]:
    lines = []
    while line := stream.readline(_MAX_HEADER_BYTES).rstrip():
        if stream.tell() >= _MAX_HEADER_BYTES:
            raise ValueError("its header does not end")
        lines.append(line.decode(errors="replace"))
    return lines


def _find_spatial_axes(header: Mapping[str, Any]) -> list[int]:
    """Return the axes that are not a colour or a list of Slicer's layers."""
    if "space directions" in header:
        steps = header["space directions"]
        return [axis for axis, step in enumerate(steps) if not np.isnan(step).all()]
    kinds = header.get("kinds", ["domain"] * len(header["sizes"]))
    return [axis for axis, kind in enumerate(kinds) if kind.casefold() in _SPATIAL_KINDS]


def _read_affine(header: Mapping[str, Any], spatial_axes: list[int]) -> Affine:
    if "space directions" in header:
        steps = np.asarray(header["space directions"], float)[spatial_axes]
        units = header.get("space units", [""])
    else:
        spacings = np.asarray(header.get("spacings", np.ones(len(header["sizes"]))), float)
        steps = np.diag(np.nan_to_num(spacings[spatial_axes], nan=1))
        units = header.get("units", [""])[-1:]
    signs = _SPACE_SIGNS.get(header.get("space", "").casefold(), (1, 1, 1))[: steps.shape[1]]
    scale = np.multiply(signs, _MM_PER_UNIT.get(units[0].casefold(), 1.0))
    return build_affine(steps * scale, np.nan_to_num(header.get("space origin", 0)) * scale)


def _read_voxels(
    file: UnchangedFile,
    offset: int,
    header: dict[str, Any],
    byte_count: int,
    spatial_axes: list[int],
) -> Voxels:
    with file.open() as stream:
        stream.seek(offset)
        if decompress := _DECOMPRESSORS.get(header["encoding"]):
            # pynrrd would decompress without a limit.
            content = read_voxel_bytes(decompress(stream), byte_count)
            dtype = nrrd.reader._determine_datatype(header)
            voxels = np.frombuffer(content, dtype).reshape(header["sizes"], order="F")
        else:
            voxels = nrrd.read_data(header, io.BytesIO(stream.read()))
    voxels = np.moveaxis(voxels, spatial_axes, range(len(spatial_axes)))
    if voxels.ndim == len(spatial_axes):
        voxels = voxels[..., np.newaxis]
    return voxels if len(spatial_axes) == 3 else voxels[:, :, np.newaxis]
