"""Cached thumbnails for the case list."""

import hashlib
import io
from contextlib import suppress
from os import PathLike
from pathlib import Path

import numpy as np
import PIL.Image

from lobula.io.atomic import write_atomically
from lobula.io.image import Image
from lobula.io.image_loading import open_first_frame
from lobula.io.input_files import UnchangedFile, translate_read_errors
from lobula.io.windowing import Levels
from lobula.utils.user_directories import get_cache_directory


def load_thumbnail(path: str | PathLike[str], size: int = 96) -> Levels:
    """Return frame 0, grey or RGB, in its true aspect ratio and `size` pixels at its longest."""
    with translate_read_errors(Path(path), "file"):
        file = UnchangedFile.from_path(Path(path))
    name = hashlib.sha256(ascii((file, size)).encode()).hexdigest()[:32]
    cached = get_cache_directory() / "thumbnails" / f"{name}.png"
    with suppress(OSError, SyntaxError), PIL.Image.open(cached, formats=["PNG"]) as pil_image:
        return np.asarray(pil_image)
    levels = downscale_image(open_first_frame(Path(path)), size)
    content = io.BytesIO()
    PIL.Image.fromarray(levels).save(content, "PNG", compress_level=1)
    with suppress(OSError):  # A cache write failure only costs time.
        cached.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(cached, content.getvalue(), sync=False)
    return levels


def downscale_image(image: Image, size: int) -> Levels:
    rows, columns = image.shape
    scale = size / max(columns, rows * image.pixel_aspect)
    target = (max(1, round(columns * scale)), max(1, round(rows * image.pixel_aspect * scale)))
    stride = slice(None, None, max(1, max(rows, columns) // (4 * size)))
    pil_image = PIL.Image.fromarray(image.render(rows=stride, columns=stride))
    return np.asarray(pil_image.resize(target, PIL.Image.Resampling.BILINEAR))
