"""One frame of an image, with its metadata."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from lobula.errors import InputError
from lobula.io.age import validate_age
from lobula.io.calibration import NO_SCALE, Calibration, Spacing
from lobula.io.perceptual_hash import PerceptualHash, compute_perceptual_hash
from lobula.io.windowing import IDENTITY_PRESENTATION, Levels, Pixels, Presentation, Window
from lobula.lexicon import Modality, validate_modality

__all__ = ["Image"]

MAX_PIXELS = 200_000_000
FULL_RANGE = "Full range"
ROTATIONS = (0, 90, 180, 270)  # In degrees, anticlockwise.

_FULL_SLICE = slice(None)


class FrameReader(Protocol):
    """Decodes a file's frames on demand, and holds no file open in between."""

    def read_pixels(self, frame: int) -> Pixels: ...

    def read_presentation(self, frame: int) -> Presentation: ...


@dataclass(frozen=True, eq=False)
class Image:
    """One immutable frame of an image, with its metadata.

    Create it with `lobula.open_image` or `Image.from_array`.

    Attributes
    ----------
    pixels : ndarray
        The stored values, read-only: (rows, columns), or (rows, columns, 3) for colour.
    path : Path or None
        The source file.
    frame : int
        The index of this frame, from 0.
    frames : int
        The number of frames in the file.
    frame_seconds : float or None
        The time between frames, in seconds.
    modality : {"ultrasound", "mammography", "other"} or None
        From the header or the user; None if unknown.
    is_breast : bool or None
        Whether the organ is a breast; None if unknown.
    calibration : Calibration
        The scale and its `source`.
    pixel_aspect : float
        A pixel's height divided by its width.
    exam_date : datetime.date or None
        The date of the examination, from the header or a manifest.
    age : float or None
        The patient's age in years, from the header or the user; None if unknown.
    rotation : {0, 90, 180, 270}
        The anticlockwise rotation in degrees that puts the skin at the top of an ultrasound scan.
        The models apply it; pixels and coordinates remain the file's.
    """

    pixels: Pixels = field(repr=False)
    path: Path | None = None
    frame: int = 0
    frames: int = 1
    frame_seconds: float | None = None
    modality: Modality | None = None
    is_breast: bool | None = None
    calibration: Calibration = NO_SCALE
    pixel_aspect: float = 1.0  # height / width
    synthetic: bool = False
    is_dicom: bool = False
    side: str = ""
    view: str = ""
    exam_date: date | None = None
    presentation: Presentation = field(default=IDENTITY_PRESENTATION, repr=False)
    reader: FrameReader | None = field(default=None, repr=False)
    cine_fingerprint: str = field(default="", repr=False)
    other_fingerprints: tuple[str, ...] = field(default=(), repr=False)  # from before redaction
    age: float | None = None
    rotation: int = 0

    def __post_init__(self) -> None:
        validate_modality(self.modality)
        validate_age(self.age)
        if self.rotation not in ROTATIONS:
            raise InputError(f"rotation must be 0, 90, 180 or 270 degrees; got {self.rotation!r}.")

    @classmethod
    def from_array(
        cls,
        pixels: ArrayLike,
        modality: Modality | None = None,
        mm_per_pixel: float | Spacing | None = None,
        synthetic: bool = False,
    ) -> "Image":
        """Create an image from a copy of an array.

        Parameters
        ----------
        pixels : array_like
            Grey values (rows, columns) or RGB values (rows, columns, 3).
        modality : {"ultrasound", "mammography", "other"}, optional
            The modality. Unless it is "other", it also declares that the organ is a breast.
        mm_per_pixel : float or (float, float), optional
            A pixel's size, or its width and height, in mm.
        synthetic : bool
            Whether the image is synthetic.

        Returns
        -------
        Image
            A single-frame image.

        Raises
        ------
        InputError
            If `pixels` is empty, not numeric or of another shape, or if `mm_per_pixel` is not
            positive and finite.
        """
        image = cls(normalize_pixels(np.array(pixels)), synthetic=synthetic).with_modality(modality)
        return image if mm_per_pixel is None else image.with_scale(mm_per_pixel, "given")

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixels.shape[0], self.pixels.shape[1]

    @property
    def mm_per_pixel(self) -> Spacing | None:
        """A pixel's (width, height) in mm, or None if the image has no single scale."""
        return self.calibration.mm_per_pixel

    def get_mm_per_pixel(self, points: ArrayLike) -> Spacing | None:
        """Return the scale at `points`, taking ultrasound regions into account."""
        return self.calibration.get_mm_per_pixel(points)

    @cached_property
    def windows(self) -> Mapping[str, Window]:
        """The file's presets by name, then the full range."""
        return {
            **self.presentation.windows,
            FULL_RANGE: self.presentation.compute_full_range(self.pixels),
        }

    @property
    def window(self) -> Window:
        return next(iter((self.presentation.windows or self.windows).values()))

    def render(
        self, window: Window | None = None, rows: slice = _FULL_SLICE, columns: slice = _FULL_SLICE
    ) -> Levels:
        """Return the levels of a (strided) crop under `window`. Do not modify the result."""
        return self.presentation.render_levels(self.pixels[rows, columns], window or self.window)

    @cached_property
    def display(self) -> Levels:
        """The frame under its default window, as read-only uint8 grey or RGB values."""
        return _make_read_only(self.render())

    @cached_property
    def grey(self) -> Levels:
        """The luma (ITU-R 601) of `display`, which is the models' input."""
        if self.display.ndim == 2:
            return self.display
        luma = self.display @ np.array([19595, 38470, 7471], dtype=np.uint32)
        return _make_read_only(((luma + 32768) >> 16).astype(np.uint8))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the decoded pixels, independent of file name, header and encoding."""
        return self.cine_fingerprint or compute_fingerprint([self.pixels], 1)

    @cached_property
    def perceptual_hash(self) -> PerceptualHash:
        """A hash of `grey` that survives resizing, recompression and redaction."""
        return compute_perceptual_hash(self.grey)

    def has_fingerprint_in(self, fingerprints: Set[str]) -> bool:
        """Return whether any of the image's fingerprints is in `fingerprints`."""
        return not fingerprints.isdisjoint((self.fingerprint, *self.other_fingerprints))

    def at_frame(self, frame: int) -> "Image":
        """Return another frame of the same file.

        Parameters
        ----------
        frame : int
            The frame index, from 0 to ``frames - 1``.

        Returns
        -------
        Image
            That frame, with its own presentation and calibration.

        Raises
        ------
        InputError
            If `frame` is out of range, or the file has changed or cannot be decoded.
        """
        if frame == self.frame:
            return self
        if self.reader is None or not 0 <= frame < self.frames:
            reason = f"there is no frame {frame}: its frames are numbered 0 to {self.frames - 1}."
            raise InputError.for_file(self.path or "The image", reason)
        pixels, presentation = self.reader.read_pixels(frame), self.reader.read_presentation(frame)
        if not presentation.windows:
            # Keep the window constant across frames.
            presentation = replace(presentation, windows={FULL_RANGE: self.window})
        calibration = self.calibration.at_frame(frame)
        return replace(
            self,
            pixels=pixels,
            frame=frame,
            presentation=presentation,
            calibration=calibration,
        )

    def with_scale(self, mm_per_pixel: float | Spacing, source: str) -> "Image":
        """Return a copy with another scale.

        Parameters
        ----------
        mm_per_pixel : float or (float, float)
            A pixel's width and height in mm. A scalar is the width, and keeps the aspect ratio.
        source : str
            A description of the scale's origin, shown with measurements.

        Returns
        -------
        Image
            The calibrated copy.

        Raises
        ------
        InputError
            If `mm_per_pixel` is not positive and finite.
        """
        calibration = Calibration.from_spacing(mm_per_pixel, source, self.pixel_aspect)
        x, y = calibration.mm_per_pixel or (1, 1)
        return replace(self, calibration=calibration, pixel_aspect=y / x)

    def with_age(self, age: float | None) -> "Image":
        """Return a copy with the patient's `age` in years. None keeps the header's age."""
        validate_age(age)
        return self if age is None else replace(self, age=float(age))

    def with_rotation(self, rotation: int) -> "Image":
        """Return a copy that the models rotate anticlockwise by `rotation` degrees."""
        return self if rotation == self.rotation else replace(self, rotation=rotation)

    def with_modality(self, modality: Modality | None) -> "Image":
        """As the user declares it, which also confirms the organ. It never overrules a header.

        So a mammogram that is declared to be ultrasound stays a mammogram, and a CT a CT.
        """
        validate_modality(modality)
        header_modality = self.modality if self.is_dicom else None
        is_contradicted = header_modality is not None and modality not in (header_modality, "other")
        if modality is None or self.is_breast is False or is_contradicted:
            return self
        return replace(self, modality=modality, is_breast=modality != "other" or self.is_breast)


def normalize_pixels(pixels: Pixels) -> Pixels:
    """Return `pixels` read-only and in canonical form, so that equal images are equal arrays."""
    is_rgb = pixels.ndim == 3 and pixels.shape[2] == 3
    if not (pixels.ndim == 2 or is_rgb) or pixels.dtype.kind not in "buif" or pixels.size == 0:
        raise InputError(
            "pixels must be non-empty numbers of shape (rows, columns) or (rows, columns, 3); "
            f"got shape {pixels.shape} and dtype {pixels.dtype}."
        )
    if is_rgb and _is_grey(pixels[::8, ::8]) and _is_grey(pixels):
        pixels = pixels[..., 0]
    if pixels.dtype.kind == "b":
        pixels = np.where(pixels, np.uint8(255), np.uint8(0))
    elif pixels.dtype.kind == "f":
        finite = np.isfinite(pixels)
        if not finite.all():
            pixels = np.where(finite, pixels, pixels[finite].min() if finite.any() else 0)
    elif pixels.dtype.itemsize > 2 and pixels.min() >= 0 and pixels.max() < 2**16:
        pixels = pixels.astype(np.uint16)
    return _make_read_only(np.ascontiguousarray(pixels, dtype=pixels.dtype.newbyteorder("=")))


def check_image_size(path: Path, rows: int, columns: int) -> None:
    if rows * columns > MAX_PIXELS:
        size = f"{columns:,} × {rows:,} pixels"
        raise InputError.for_file(path, f"the image is {size}; the limit is 200 megapixels.")


def compute_fingerprint(sampled_frames: Iterable[Pixels], frame_count: int) -> str:
    """Hash `sampled_frames` as docs/reference/formats.md specifies. Studies store the result."""
    digest = hashlib.sha256(f"{frame_count}".encode())
    for pixels in sampled_frames:
        little_endian = pixels.astype(pixels.dtype.newbyteorder("<"), copy=False)
        digest.update(f";{little_endian.dtype.str};{','.join(map(str, pixels.shape))};".encode())
        digest.update(little_endian.data)
    return digest.hexdigest()[:32]


def compute_cine_fingerprint(first_frame: Image, read_frame: Callable[[int], Pixels]) -> str:
    """Hash evenly spaced frames, about four megapixels in all, so long cines open quickly."""
    rows, columns = first_frame.shape
    sample_count = min(first_frame.frames, 32, max(3, 4_000_000 // (rows * columns)))
    frame_indices = (
        step * (first_frame.frames - 1) // (sample_count - 1) for step in range(sample_count)
    )
    return compute_fingerprint(
        (read_frame(i) if i else first_frame.pixels for i in frame_indices), first_frame.frames
    )


def _is_grey(rgb: Pixels) -> bool:
    return np.array_equal(rgb[..., 0], rgb[..., 1]) and np.array_equal(rgb[..., 0], rgb[..., 2])


def _make_read_only(array: Pixels) -> Pixels:
    array.flags.writeable = False
    return array
