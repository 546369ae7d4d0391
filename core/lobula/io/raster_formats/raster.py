"""Reading PNG, JPEG, TIFF, BMP and other non-DICOM image files through Pillow."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageOps
import PIL.ImageSequence
from PIL.TiffImagePlugin import PHOTOMETRIC_INTERPRETATION, TiffImageFile

from lobula.errors import InputError
from lobula.io.image import MAX_PIXELS, Image, check_image_size, normalize_pixels
from lobula.io.input_files import UnchangedFile, translate_read_errors
from lobula.io.raster_formats import jpeg
from lobula.io.windowing import IDENTITY_PRESENTATION, Pixels, Presentation

_SIGNATURES = {
    b"\x89PNG": "PNG",
    b"\xff\xd8\xff": "JPEG",
    b"BM": "BMP",
    b"II*\0": "TIFF",
    b"MM\0*": "TIFF",
    b"II+\0": "TIFF",
    b"MM\0+": "TIFF",
    b"GIF8": "GIF",
    b"P5": "PPM",
    b"P6": "PPM",
    b"\0\0\0\x0cjP  ": "JPEG2000",
}

# Set in a page's `info` where Pillow has inverted the stored values for display.
WHITE_IS_ZERO = "lobula_white_is_zero"

# Pillow's own limit is lower than ours.
if PIL.Image.MAX_IMAGE_PIXELS is not None:
    PIL.Image.MAX_IMAGE_PIXELS = max(PIL.Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
warnings.filterwarnings("ignore", category=PIL.Image.DecompressionBombWarning, module="PIL")


def detect_raster_format(header_bytes: bytes) -> str | None:
    """Return Pillow's name for the format whose signature starts `header_bytes`, or None."""
    if header_bytes[:4] == b"RIFF" and header_bytes[8:12] == b"WEBP":
        return "WEBP"
    return next(
        (name for signature, name in _SIGNATURES.items() if header_bytes.startswith(signature)),
        None,
    )


@dataclass(frozen=True)
class RasterFile:
    """A non-DICOM image file. `pages` are its frames, excluding a TIFF's smaller previews."""

    file: UnchangedFile
    format: str
    pages: tuple[int, ...] = (0,)
    size: tuple[int, int] = (0, 0)  # As stored, before any EXIF rotation.

    @classmethod
    def from_path(cls, path: Path, format_name: str, verify: bool = True) -> "RasterFile":
        with translate_read_errors(path, "file"):
            file = cls(UnchangedFile.from_path(path), format_name)
        if format_name == "TIFF" and (wide_file := _WideTiffFile.open_if_wide(file.file)):
            return wide_file
        with file._open_pil_image() as pil_image:
            sizes = [pil_image.size]
            if format_name == "PNG" and verify:
                pil_image.verify()  # Decoding alone skips the checksums.
            elif format_name == "GIF":
                pages = tuple(range(getattr(pil_image, "n_frames", 1)))
                return _GifFile(file.file, format_name, pages, pil_image.size)
            elif format_name == "TIFF":
                sizes = [page.size for page in PIL.ImageSequence.Iterator(pil_image)]
        pages = tuple(page for page, size in enumerate(sizes) if size == sizes[0])
        return cls(file.file, format_name, pages, sizes[0])

    def read_page(self, frame: int) -> PIL.Image.Image:
        """Decode the page of `frame` and apply its EXIF orientation."""
        with self._open_pil_image() as pil_image:
            pil_image.seek(self.pages[frame])
            pil_image.load()
            if self.format == "JPEG":
                jpeg.check_complete(self.file.path.read_bytes(), pil_image.getpixel((-1, -1)))
            if isinstance(pil_image, TiffImageFile) and pil_image.mode in ("1", "L"):
                pil_image.info[WHITE_IS_ZERO] = (
                    pil_image.tag_v2.get(PHOTOMETRIC_INTERPRETATION) == 0
                )
            return PIL.ImageOps.exif_transpose(pil_image)

    def is_flat(self) -> bool:
        """Return whether nearly every pixel equals its neighbour, as in a mask but not a scan."""
        if self.format == "PNG" and self.file.signature[0] > 100_000 + math.prod(self.size) / 10:
            return False  # A mask would compress far better.
        pixels = np.asarray(self.read_page(0))
        rows = pixels[:: max(1, len(pixels) // 64)]
        changes = np.count_nonzero(rows[:, 1:] != rows[:, :-1])
        return bool(changes < 0.03 * rows.size + 2 * rows[:, 0].size)

    def read_pixels(self, frame: int) -> Pixels:
        return normalize_pixels(flatten_image(self.read_page(frame)))

    def read_presentation(self, frame: int) -> Presentation:
        return IDENTITY_PRESENTATION

    @contextmanager
    def _open_pil_image(self) -> Iterator[PIL.Image.Image]:
        path = self.file.path
        with translate_read_errors(path, f"{self.format} file"), self.file.open() as file:
            try:
                pil_image = PIL.Image.open(file, formats=[self.format])
            except (PIL.Image.DecompressionBombError, PIL.Image.DecompressionBombWarning) as error:
                reason = "the image is larger than the limit of 200 megapixels."
                raise InputError.for_file(path, reason) from error
            except PIL.UnidentifiedImageError as error:
                raise ValueError("its header cannot be understood") from error
            check_image_size(path, pil_image.height, pil_image.width)
            yield pil_image


class _GifFile(RasterFile):
    """A GIF, whose frames can only be decoded in order. They are decoded once, and kept as PNG."""

    def read_page(self, frame: int) -> PIL.Image.Image:
        if frame == 0:
            return super().read_page(frame)
        return PIL.Image.open(io.BytesIO(self._encoded_pages[frame]), formats=["PNG"])

    @cached_property
    def _encoded_pages(self) -> list[bytes]:
        encoded_pages = []
        with self._open_pil_image() as pil_image:
            for page in PIL.ImageSequence.Iterator(pil_image):
                page.save(content := io.BytesIO(), "PNG", compress_level=1)
                encoded_pages.append(content.getvalue())
        return encoded_pages


class _WideTiffFile(RasterFile):
    """A grey TIFF with samples that Pillow lacks: 64-bit integers, and 16- or 64-bit floats."""

    @classmethod
    def open_if_wide(cls, file: UnchangedFile) -> "_WideTiffFile | None":
        with translate_read_errors(file.path, "TIFF file"), file.open() as stream:
            with suppress(SyntaxError):
                TiffImageFile(stream)
                return None
            import tifffile

            stream.seek(0)
            with tifffile.TiffFile(stream) as tiff:
                shapes = [page.shape for page in tiff.pages]
                if len(shapes[0]) != 2:
                    return None
                check_image_size(file.path, *shapes[0])
                compression = tiff.pages.first.compression
                if compression not in tifffile.TIFF.DECOMPRESSORS:
                    reason = (
                        f"its compression ({getattr(compression, 'name', compression)}) cannot be "
                        "read at this bit depth. Save it with 8 or 16 bits, or with Deflate."
                    )
                    raise InputError.for_file(file.path, reason)
        pages = tuple(index for index, shape in enumerate(shapes) if shape == shapes[0])
        return cls(file, "TIFF", pages, (shapes[0][1], shapes[0][0]))

    def read_page(self, frame: int) -> PIL.Image.Image:
        import tifffile

        with translate_read_errors(self.file.path, "TIFF file"), self.file.open() as stream:
            pixels = tifffile.imread(stream, key=self.pages[frame])
            fits_int32 = pixels.dtype.kind in "iu" and np.abs(pixels).max() < 2**31
            return PIL.Image.fromarray(pixels.astype(np.int32 if fits_int32 else np.float32))


def open_raster_image(path: Path, format_name: str) -> Image:
    file = RasterFile.from_path(path, format_name)
    return Image(file.read_pixels(0), path, frames=len(file.pages), reader=file)


def flatten_image(pil_image: PIL.Image.Image) -> Pixels:
    """Return full-depth grey or RGB pixels, with transparency composited onto black."""
    if pil_image.mode[0] in "IF":
        return np.asarray(pil_image)
    if pil_image.has_transparency_data:
        rgba = pil_image.convert("RGBA")
        pil_image = PIL.Image.new("RGB", rgba.size)
        pil_image.paste(rgba, mask=rgba)
    return np.asarray(
        pil_image if pil_image.mode in ("1", "L", "RGB") else pil_image.convert("RGB")
    )
