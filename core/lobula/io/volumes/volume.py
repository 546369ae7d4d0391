"""A volume file's header, independent of its format, and the detection of that format."""

import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from io import BufferedIOBase

from lobula.io.volumes.patient_space import Affine, GridIndex, Voxels, compute_display_affine

NIFTI, NRRD = VOLUME_FORMATS = ("NIfTI", "NRRD")
GZIP_SIGNATURE = b"\x1f\x8b"


@dataclass(frozen=True, eq=False)
class Volume:
    """The header of a NIfTI or NRRD file.

    Attributes
    ----------
    shape : (int, int, int)
        The number of voxels along the stored axes, fastest first.
    affine : ndarray
        The grid in patient space, as `lobula.io.volumes.patient_space` defines it.
    is_oriented : bool
        False if `affine` is a library's default and says nothing about the orientation.
    read_voxels : callable
        Decodes the voxels, of shape (*shape, channels).
    fields : mapping of str to str
        The header's key-value pairs, such as 3D Slicer's segment names.
    """

    shape: GridIndex
    affine: Affine
    is_oriented: bool
    read_voxels: Callable[[], Voxels]
    fields: Mapping[str, str] = field(default_factory=dict)

    @property
    def display_affine(self) -> Affine:
        return compute_display_affine(self.affine, self.shape, self.is_oriented)

    @property
    def frame_count(self) -> int:
        return 1 if 1 in self.shape else self.shape[2]

    @property
    def is_slicer_segmentation(self) -> bool:
        return any(key.startswith(("Segmentation_", "Segment0_")) for key in self.fields)


def detect_volume_format(header_bytes: bytes) -> str | None:
    """Return `NIFTI`, `NRRD` or None from a file's first 4,096 bytes."""
    if header_bytes.startswith(b"NRRD000"):
        return NRRD
    if header_bytes.startswith(GZIP_SIGNATURE):
        with suppress(zlib.error):
            header_bytes = zlib.decompressobj(wbits=31).decompress(header_bytes, 348)
    is_nifti = header_bytes[344:348] == b"n+1\0" or header_bytes[4:8] == b"n+2\0"
    return NIFTI if is_nifti else None


def read_voxel_bytes(stream: BufferedIOBase, byte_count: int) -> bytes:
    """Read the last `byte_count` bytes of `stream`, without decompressing any excess."""
    content = stream.read(byte_count)
    if len(content) < byte_count:
        raise ValueError(f"it has {len(content):,} of the {byte_count:,} bytes of voxels announced")
    # Reading past the end also verifies a compressed stream's checksum.
    if stream.read(64).strip():
        raise ValueError(f"it has more than the {byte_count:,} bytes of voxels announced")
    return content
