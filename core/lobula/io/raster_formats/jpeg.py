"""Detecting a truncated JPEG that still ends with the end-of-image marker."""

import io

import numpy as np
import PIL.Image

END_MARKER = b"\xff\xd9"

_MID_GREY = 128


def check_complete(encoded: bytes, last_pixel: object) -> None:
    """Raise ValueError if the decoder ran out of data, which it hides by filling with grey.

    Bytes inserted before the end marker change the decoded image only if data was missing.
    """
    if np.abs(np.asarray(last_pixel, dtype=int) - _MID_GREY).max() > 1:
        return
    end = encoded.rfind(END_MARKER)
    padded = encoded[:end] + bytes(range(1, 255)) * 4 + END_MARKER
    if end > 0 and _decode_to_bytes(encoded) != _decode_to_bytes(padded):
        raise ValueError("the JPEG data ends before the picture does")


def _decode_to_bytes(encoded: bytes) -> bytes:
    return PIL.Image.open(io.BytesIO(encoded), formats=["JPEG"]).tobytes()
