"""Reading and writing single-file NIfTI-1 and NIfTI-2, with or without gzip."""

import gzip
import io
import json
import logging
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from lobula.errors import InputError
from lobula.io.input_files import UnchangedFile, check_unpacked_size
from lobula.io.volumes.patient_space import Affine, GridIndex, Voxels, build_affine
from lobula.io.volumes.volume import GZIP_SIGNATURE, Volume, read_voxel_bytes

# NIfTI's axes point right, anterior and superior. This matrix is its own inverse.
_RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # by the code in xyzt_units: metres, micrometres
_COMMENT_CODE = 6
_FIELDS_PREFIX = b'{"lobula_'
_MAX_HEADER_BYTES = 2**24

# nibabel reports each header value that it repairs on the standard error stream.
logging.getLogger("nibabel.global").disabled = True


def read_nifti(path: Path) -> Volume:
    file = UnchangedFile.from_path(path)
    with _open_stream(file) as stream:
        header = _read_header(stream)
    sizes = [*map(int, header.get_data_shape()), 1, 1, 1, 1]
    # The fourth axis is time, which gives the frames of a cine, and the fifth holds channels.
    x, y, z, time_count, channel_count, *other_sizes = sizes
    if min(sizes) < 1:
        raise ValueError(f"its dimensions are {header.get_data_shape()}")
    if min(z, time_count) > 1 or math.prod(other_sizes) > 1:
        reason = f"it is a series of {time_count * math.prod(other_sizes)} volumes. Save only one."
        raise InputError.for_file(path, reason)
    check_unpacked_size(path, math.prod(sizes) * header.get_data_dtype().itemsize)
    shape = (x, y, z * time_count)
    read_voxels = partial(_read_voxels, file, header, shape, channel_count)
    return Volume(shape, *_read_affine(header), read_voxels, _read_fields(header))


def encode_nifti(voxels: Voxels, affine: Affine, fields: Mapping[str, str]) -> bytes:
    """Encode `voxels` (x, y, frame) as .nii.gz. Lobula's own `fields` go into a comment."""
    library: Any = nibabel
    volume = library.Nifti1Image(voxels, None)
    volume.set_qform(_RAS_TO_LPS @ affine, "scanner")
    volume.set_sform(_RAS_TO_LPS @ affine, "scanner")
    volume.header.set_xyzt_units("mm")
    comment = json.dumps(fields).encode()
    volume.header.extensions.append(library.nifti1.Nifti1Extension(_COMMENT_CODE, comment))
    return gzip.compress(volume.to_bytes(), compresslevel=3, mtime=0)


@contextmanager
def _open_stream(file: UnchangedFile) -> Iterator[Any]:
    with file.open() as stream:
        is_compressed = stream.read(2) == GZIP_SIGNATURE
        stream.seek(0)
        yield gzip.GzipFile(fileobj=stream) if is_compressed else stream


def _read_header(stream: io.BufferedIOBase) -> Any:
    start = stream.read(nibabel.Nifti2Header.sizeof_hdr)
    header_class: Any = nibabel.Nifti2Header if start[4:7] == b"n+2" else nibabel.Nifti1Header
    offset = header_class(start[: header_class.sizeof_hdr]).get_data_offset()
    if not header_class.sizeof_hdr < offset <= _MAX_HEADER_BYTES:
        raise ValueError(f"its voxels start at byte {offset:,}")
    stream.seek(0)
    return header_class.from_fileobj(io.BytesIO(stream.read(offset)))


def _read_affine(header: Any) -> tuple[Affine, bool]:
    """Return the grid, and whether it states an orientation."""
    if header["sform_code"] or header["qform_code"]:
        ras_affine = header.get_best_affine()
        # nibabel marks an affine that a script gave it in this way, and most scripts give np.eye.
        is_default = not header["qform_code"] and np.array_equal(np.sign(ras_affine), np.eye(4))
        affine, is_oriented = _RAS_TO_LPS @ ras_affine, not is_default
    else:
        affine, is_oriented = np.diag([*(size or 1 for size in header["pixdim"][1:4]), 1]), False
    affine = affine * _MM_PER_UNIT.get(int(header["xyzt_units"]) % 8, 1.0)
    return build_affine(affine[:3, :3].T, affine[:3, 3]), is_oriented


def _read_fields(header: Any) -> dict[str, str]:
    for extension in header.extensions:
        if extension.get_code() == _COMMENT_CODE and extension.content.startswith(_FIELDS_PREFIX):
            with suppress(ValueError):
                return {key: str(value) for key, value in json.loads(extension.content).items()}
    return {}


def _read_voxels(file: UnchangedFile, header: Any, shape: GridIndex, channel_count: int) -> Voxels:
    dtype = header.get_data_dtype()
    with _open_stream(file) as stream:
        stream.seek(header.get_data_offset())
        content = read_voxel_bytes(stream, math.prod(shape) * channel_count * dtype.itemsize)
    if dtype.names:  # RGB or RGBA, whose channels are interleaved.
        return np.moveaxis(np.frombuffer(content, np.uint8).reshape(-1, *shape, order="F"), 0, -1)
    voxels = np.frombuffer(content, dtype).reshape(*shape, channel_count, order="F")
    slope, intercept = header.get_slope_inter()
    if slope is None or (slope, intercept) == (1, 0):
        return voxels
    scaled = voxels * np.float32(slope) + np.float32(intercept)
    # Scaling leaves rounding errors on the labels of a mask that was saved from floats.
    is_integral = abs(slope) < 0.5 and np.abs(scaled - scaled.round()).max() <= abs(slope)
    return np.asarray(scaled.round() if is_integral else scaled)
