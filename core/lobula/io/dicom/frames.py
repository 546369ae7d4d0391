"""Locating and decoding a DICOM file's frames, one at a time."""

import io
import os
import struct
from dataclasses import replace
from functools import cached_property
from typing import BinaryIO

import numpy as np
import PIL.Image
from pydicom import uid
from pydicom.pixels.decoders.base import get_decoder

from lobula.errors import InputError
from lobula.io.dicom.codecs import FRAME_STARTS, FrameFormat, find_frame_decoder
from lobula.io.dicom.header import Header, PixelElement, get_number, get_text
from lobula.io.dicom.presentation import read_palette, read_presentation
from lobula.io.image import check_image_size, normalize_pixels
from lobula.io.input_files import UnchangedFile, translate_read_errors
from lobula.io.windowing import Pixels, Presentation

Span = tuple[int, int]  # offset and length in bytes

_UNDEFINED_LENGTH = 0xFFFFFFFF
_ITEM = b"\xfe\xff\x00\xe0"
_YBR_TO_RGB = (
    *(1, 0, 1.402, -1.402 * 128),
    *(1, -0.344136, -0.714136, (0.344136 + 0.714136) * 128),
    *(1, 1.772, 0, -1.772 * 128),
)


class DicomFrames:
    """Validates the length of the pixel data on construction, and decodes frames on demand."""

    def __init__(self, file: UnchangedFile, header: Header, element: PixelElement) -> None:
        self._file, self.header, self._element = file, header, element
        dataset = header.dataset
        self.frame_count = max(1, int(get_number(dataset, "NumberOfFrames", 1)))
        samples = int(get_number(dataset, "SamplesPerPixel", 1))
        self._format = FrameFormat(
            rows=int(get_number(dataset, "Rows")),
            columns=int(get_number(dataset, "Columns")),
            samples=samples,
            bits_allocated=int(get_number(dataset, "BitsAllocated")),
            photometric=get_text(dataset, "PhotometricInterpretation").upper()
            or ("RGB" if samples == 3 else "MONOCHROME2"),
        )
        self._bits_stored = int(get_number(dataset, "BitsStored")) or self._format.bits_allocated
        self._is_signed = get_number(dataset, "PixelRepresentation") == 1
        self._check_format()
        self._fragments: list[list[Span]] = []
        with self._open_stream() as stream:
            if element.length == _UNDEFINED_LENGTH:
                self._fragments = self._find_fragments(stream)
            else:
                self._check_length(stream)

    def read_pixels(self, frame: int) -> Pixels:
        with translate_read_errors(self._file.path, "DICOM file"):
            return normalize_pixels(self._convert_colour(*self._decode(frame)))

    def read_samples(self, frame: int) -> Pixels:
        """Return the stored values of `frame`, without a palette or a colour conversion."""
        with translate_read_errors(self._file.path, "DICOM file"):
            return self._decode(frame)[0]

    def read_presentation(self, frame: int) -> Presentation:
        with translate_read_errors(self._file.path, "DICOM file"):
            return read_presentation(self.header, self._format.photometric, frame)

    def _open_stream(self) -> BinaryIO:
        inflated = self.header.inflated
        return self._file.open() if inflated is None else io.BytesIO(inflated)

    def _check_format(self) -> None:
        expected = self._format
        check_image_size(self._file.path, expected.rows, expected.columns)
        if min(expected.rows, expected.columns, expected.bits_allocated) < 1:
            raise ValueError("its header does not give the image's size and depth")
        is_grey = expected.photometric in ("MONOCHROME1", "MONOCHROME2", "PALETTE COLOR")
        is_colour = expected.photometric.startswith(("RGB", "YBR_FULL", "YBR_ICT", "YBR_RCT"))
        if not ((is_grey and expected.samples == 1) or (is_colour and expected.samples == 3)):
            kind = f"{expected.photometric} with {expected.samples} samples a pixel"
            raise InputError.for_file(self._file.path, f"its colours ({kind}) are not supported.")

    def _check_length(self, stream: BinaryIO) -> None:
        expected = self._format
        if expected.photometric == "YBR_FULL_422" and (
            self._element.length >= 3 * expected.rows * expected.columns * self.frame_count
        ):
            # Programs that decompress a file often leave this label behind.
            expected = self._format = replace(expected, photometric="YBR_FULL")
        samples = 2 if expected.photometric == "YBR_FULL_422" else expected.samples
        frame_bits = expected.rows * expected.columns * samples * expected.bits_allocated
        expected_bytes = -(-frame_bits * self.frame_count // 8)
        actual_bytes = min(self._element.length, stream.seek(0, os.SEEK_END) - self._element.offset)
        if actual_bytes < expected_bytes:
            raise ValueError(
                f"it has {actual_bytes:,} of the {expected_bytes:,} bytes of pixels announced"
            )
        # An excess beyond padding means that rows would be misaligned or frames hidden.
        if actual_bytes - expected_bytes >= max(frame_bits // 32, 64):
            raise ValueError(
                f"it has {actual_bytes:,} bytes of pixels, but announces {expected_bytes:,}"
            )

    def _find_fragments(self, stream: BinaryIO) -> list[list[Span]]:
        """Return each frame's fragments, ignoring the often empty or wrong offset table."""
        if find_frame_decoder(self.header.syntax) is None:
            raise InputError.for_file(
                self._file.path,
                f"its compression ({self.header.syntax.name}) is not supported. "
                "Export it uncompressed, or as JPEG, JPEG-LS, JPEG 2000 or RLE.",
            )
        size, position = stream.seek(0, os.SEEK_END), self._element.offset
        items: list[tuple[Span, bytes]] = []
        while stream.seek(position) and (start := stream.read(16)).startswith(_ITEM):
            (length,) = struct.unpack_from("<I", start, 4)
            items.append(((position + 8, length), start[8:]))
            position += 8 + length
        if position > size:
            raise ValueError("it stops in the middle of its pixel data")
        frames: list[list[Span]] = []
        for span, start in items[1:]:
            begins_frame = len(items) - 1 == self.frame_count or start.startswith(FRAME_STARTS)
            if begins_frame or not frames:
                frames.append([])
            frames[-1].append(span)
        if len(frames) < self.frame_count:
            raise ValueError(f"it has {len(frames)} of the {self.frame_count} frames announced")
        return frames

    def _decode(self, frame: int) -> tuple[Pixels, str]:
        return (self._decode_compressed if self._fragments else self._decode_uncompressed)(frame)

    def _decode_compressed(self, frame: int) -> tuple[Pixels, str]:
        fragments = []
        with self._open_stream() as stream:
            for offset, length in self._fragments[frame]:
                stream.seek(offset)
                fragments.append(stream.read(length))
        decode = find_frame_decoder(self.header.syntax)
        assert decode is not None
        samples, photometric = decode(b"".join(fragments), self._format)
        if self._is_signed and self._format.samples == 1:
            # Most codecs return unsigned samples: sign-extend from the highest stored bit.
            unused_bits = self._format.bits_allocated - self._bits_stored
            samples = (
                samples.astype(f"i{self._format.bits_allocated // 8}") << unused_bits
            ) >> unused_bits
        return samples, photometric

    def _decode_uncompressed(self, frame: int) -> tuple[Pixels, str]:
        if self._format.bits_allocated == 1:
            return self._unpack_bits(frame), self._format.photometric
        is_big_endian = self.header.syntax == uid.ExplicitVRBigEndian
        syntax = uid.ExplicitVRBigEndian if is_big_endian else uid.ExplicitVRLittleEndian
        expected = self._format
        options = {
            "rows": expected.rows,
            "columns": expected.columns,
            "number_of_frames": self.frame_count,
            "samples_per_pixel": expected.samples,
            "planar_configuration": int(get_number(self.header.dataset, "PlanarConfiguration")),
            "photometric_interpretation": expected.photometric,
            "bits_allocated": expected.bits_allocated,
            "bits_stored": self._bits_stored,
            "pixel_representation": int(self._is_signed),
            "pixel_keyword": self._element.keyword,
            "pixel_vr": self._element.vr,
        }
        with self._open_stream() as stream:
            stream.seek(self._element.offset)
            samples, _ = get_decoder(syntax).as_array(stream, index=frame, raw=True, **options)  # type: ignore[arg-type]
        return samples, expected.photometric

    def _unpack_bits(self, frame: int) -> Pixels:
        """Decode a 1-bit frame. pydicom misreads those that start or end within a byte."""
        rows, columns = self._format.rows, self._format.columns
        first_byte, first_bit = divmod(frame * rows * columns, 8)
        with self._open_stream() as stream:
            stream.seek(self._element.offset + first_byte)
            packed = np.frombuffer(stream.read(rows * columns // 8 + 2), np.uint8)
        bits = np.unpackbits(packed, bitorder="little")[first_bit : first_bit + rows * columns]
        return bits.reshape(rows, columns).view(bool)

    def _convert_colour(self, samples: Pixels, photometric: str) -> Pixels:
        if photometric == "PALETTE COLOR":
            return self._palette.take(samples, axis=0, mode="clip")
        if samples.ndim == 3 and samples.itemsize > 1:
            samples = (samples >> max(0, self._bits_stored - 8)).clip(0, 255).astype(np.uint8)
        if photometric.startswith("YBR_FULL"):
            as_stored = PIL.Image.fromarray(np.ascontiguousarray(samples))
            return np.asarray(as_stored.convert("RGB", _YBR_TO_RGB))
        return samples

    @cached_property
    def _palette(self) -> Pixels:
        return read_palette(self.header, self._format.bits_allocated)
