"""Decoding one compressed frame. Each decoder validates the dimensions before allocating."""

import io
import os
import struct
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain

import jpeg_ls
import numpy as np
import PIL.Image
from pydicom import uid
from pydicom.pixels.utils import get_j2k_parameters

from lobula.io.dicom import gdcm_worker
from lobula.io.raster_formats import jpeg
from lobula.io.windowing import Pixels

_JPEG_START = b"\xff\xd8"
_JPEG_2000_STARTS = (b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP  ")
FRAME_STARTS = (_JPEG_START + b"\xff", *_JPEG_2000_STARTS)

_DCT_MARKERS, _LOSSLESS_MARKER, _JPEG_LS_MARKER = (0xC0, 0xC1, 0xC2), 0xC3, 0xF7

# JPEG 2000 is by far the slowest to decode, and Pillow has no other way to ask for threads.
os.environ.setdefault("OPJ_NUM_THREADS", "ALL_CPUS")


@dataclass(frozen=True)
class FrameFormat:
    """The frame layout that the header declares."""

    rows: int
    columns: int
    samples: int
    bits_allocated: int
    photometric: str

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.rows, self.columns) + ((self.samples,) if self.samples > 1 else ())

    def check_dimensions(self, rows: int, columns: int, samples: int) -> None:
        if (rows, columns, samples) != (self.rows, self.columns, self.samples):
            raise ValueError(
                f"the header says {self.columns} × {self.rows} × {self.samples} samples, "
                f"but the compressed data holds {columns} × {rows} × {samples}"
            )


# Returns the samples and their photometric interpretation after decoding.
Decoder = Callable[[bytes, FrameFormat], tuple[Pixels, str]]


def find_frame_decoder(syntax: uid.UID) -> Decoder | None:
    if syntax == uid.RLELossless:
        return _decode_rle
    families = (uid.JPEGTransferSyntaxes, uid.JPEGLSTransferSyntaxes, uid.JPEG2000TransferSyntaxes)
    retired_jpeg = (f"{uid.JPEGBaseline8Bit[:-2]}{process}" for process in (53, 55))
    return _decode_jpeg_family if syntax in chain(*families, retired_jpeg) else None


def _decode_rle(encoded: bytes, expected: FrameFormat) -> tuple[Pixels, str]:
    """Decode DICOM RLE: PackBits with one segment for each byte of each sample."""
    count, *offsets = struct.unpack_from("<16I", encoded)
    bytes_per_sample = expected.bits_allocated // 8
    if count != expected.samples * bytes_per_sample:
        raise ValueError(
            f"it has {count} run-length segments, not {expected.samples * bytes_per_sample}"
        )
    size = (expected.rows * expected.columns, 1)
    planes = [
        np.asarray(PIL.Image.frombytes("L", size, encoded[start:end], "packbits", "L"))
        for start, end in zip(offsets[:count], [*offsets[1:count], None], strict=True)
    ]
    samples = np.stack(planes, axis=-1).view(f">u{bytes_per_sample}").reshape(expected.shape)
    return samples, expected.photometric


def _decode_jpeg_family(encoded: bytes, expected: FrameFormat) -> tuple[Pixels, str]:
    """Decode with the codec that the stream indicates, as transfer syntaxes can be wrong."""
    if jpeg.END_MARKER not in encoded.rstrip(b"\0")[-64:]:
        raise ValueError("the compressed data stops before its end")
    if encoded.startswith(_JPEG_2000_STARTS):
        return _decode_jpeg_2000(encoded, expected)
    marker, layout = _parse_jpeg_layout(encoded)
    expected.check_dimensions(layout.rows, layout.columns, layout.samples)
    if marker == _JPEG_LS_MARKER:
        return _decode_jpeg_ls(encoded, expected), expected.photometric
    if marker != _LOSSLESS_MARKER and layout.precision == 8:
        return _decode_8bit_jpeg(encoded, expected)
    samples = np.frombuffer(
        gdcm_worker.decode_jpeg(encoded, layout), _get_sample_dtype(layout.precision)
    )
    return samples.reshape(expected.shape), expected.photometric


def _parse_jpeg_layout(encoded: bytes) -> tuple[int, gdcm_worker.Layout]:
    position = len(_JPEG_START)
    while encoded.startswith(_JPEG_START) and encoded[position : position + 1] == b"\xff":
        marker, length = struct.unpack_from(">BH", encoded, position + 1)
        if marker in (*_DCT_MARKERS, _LOSSLESS_MARKER, _JPEG_LS_MARKER):
            precision, rows, columns, samples = struct.unpack_from(">BHHB", encoded, position + 4)
            return marker, gdcm_worker.Layout(rows, columns, samples, precision)
        position += 1 if marker == 0xFF else 2 + length
    raise ValueError("the compressed data is not the JPEG that the header announces")


def _decode_8bit_jpeg(encoded: bytes, expected: FrameFormat) -> tuple[Pixels, str]:
    pil_image = PIL.Image.open(io.BytesIO(encoded), formats=["JPEG"])
    components = pil_image.layer  # type: ignore[attr-defined]
    # Without a hint in the stream libjpeg assumes YCbCr; only the DICOM header says otherwise.
    has_hint = (
        {"jfif", "adobe_transform"} & set(pil_image.info)
        or bytes(component[0] for component in components).upper() == b"RGB"
        or len({component[1:3] for component in components}) > 1
    )
    if expected.photometric == "RGB" and not has_hint:
        pil_image.draft("YCbCr", pil_image.size)  # Disables colour conversion.
    samples = np.asarray(pil_image)
    jpeg.check_complete(encoded, samples[-1, -1])
    return samples, "RGB" if expected.samples == 3 else expected.photometric


def _decode_jpeg_ls(encoded: bytes, expected: FrameFormat) -> Pixels:
    decoded, layout = jpeg_ls.decode_pixel_data(encoded)
    samples = np.frombuffer(decoded, _get_sample_dtype(layout["bits_per_sample"]))
    if expected.samples > 1 and layout["interleave_mode"] == 0:
        return np.moveaxis(samples.reshape(-1, expected.rows, expected.columns), 0, -1)
    return samples.reshape(expected.shape)


def _decode_jpeg_2000(encoded: bytes, expected: FrameFormat) -> tuple[Pixels, str]:
    # DICOM forbids a JP2 wrapper, and those that occur are often wrong about the colours.
    encoded = encoded[encoded.index(_JPEG_2000_STARTS[0]) :]
    pil_image = PIL.Image.open(io.BytesIO(encoded), formats=["JPEG2000"])
    expected.check_dimensions(pil_image.height, pil_image.width, len(pil_image.getbands()))
    samples = np.asarray(pil_image)
    if expected.samples > 1:
        is_converted = expected.photometric in ("YBR_RCT", "YBR_ICT")
        return samples, "RGB" if is_converted else expected.photometric
    # Pillow makes the samples unsigned and widens them to 8 or 16 bits.
    stream = get_j2k_parameters(encoded)
    precision = int(str(stream["precision"]))
    samples = samples >> (8 * samples.itemsize - precision)
    if stream["is_signed"]:
        samples = samples.astype(np.int32) - 2 ** (precision - 1)
    return samples, expected.photometric


def _get_sample_dtype(precision: int) -> str:
    return "u1" if precision <= 8 else "u2"
