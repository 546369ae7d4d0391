"""Encoding a case's pixels for a handout: windowed, redacted and without metadata."""

import io
from collections.abc import Iterator
from functools import reduce

import numpy as np
import PIL.Image
from PIL.TiffImagePlugin import AppendingTiffWriter

from lobula.io.image import Image
from lobula.io.windowing import Levels, Pixels
from lobula.study.blanking import Box, redact_pixels
from lobula.study.exchange.archives import check_archive_size
from lobula.utils.progress import Progress, ignore_progress

_UINT16_MAX = 65535


def encode_handout_image(
    image: Image, boxes: list[Box], progress: Progress = ignore_progress
) -> bytes:
    """Return a PNG, or a TIFF of all frames, built from the pixels alone with no metadata."""
    stream = io.BytesIO()
    pil_images = (
        PIL.Image.fromarray(redact_pixels(_apply_default_window(frame), boxes))
        for frame in _iter_frames(image, progress)
    )
    if image.frames == 1:
        next(pil_images).save(stream, "PNG", compress_level=3)
        return stream.getvalue()
    with AppendingTiffWriter(stream, new=True) as pages:
        for pil_image in pil_images:
            pil_image.save(pages, "TIFF", compression="tiff_adobe_deflate")
            check_archive_size(stream.tell())
            pages.newFrame()
    return stream.getvalue()


def compute_max_projection(image: Image, progress: Progress = ignore_progress) -> Levels:
    """Return the per-pixel maximum over frames, which shows text burned into any frame."""
    if image.frames == 1:
        return image.display
    displays = (np.atleast_3d(frame.display) for frame in _iter_frames(image, progress))
    brightest = reduce(np.maximum, displays)
    return brightest[..., 0] if brightest.shape[2] == 1 else brightest


def _iter_frames(image: Image, progress: Progress) -> Iterator[Image]:
    for frame in range(image.frames):
        progress(frame, image.frames)
        yield image.at_frame(frame)


def _apply_default_window(image: Image) -> Pixels:
    """Clip to the default window, so readers cannot reveal what the organiser did not see."""
    pixels, presentation = image.pixels, image.presentation
    if pixels.dtype.itemsize == 1:
        return image.display

    def compute_levels(stored: Pixels) -> Pixels:
        return presentation.compute_levels(stored, image.window, np.uint16)

    return (
        compute_levels(np.arange(_UINT16_MAX + 1))[pixels]
        if pixels.dtype == np.uint16
        else compute_levels(pixels)
    )
