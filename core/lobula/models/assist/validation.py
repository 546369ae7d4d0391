"""Validation of the boxes, points and clicks that assisted outlining takes."""

import numpy as np
from numpy.typing import ArrayLike

from lobula.errors import InputError
from lobula.features.crops import Box, crop_box, scale_box
from lobula.geometry.outline import Points
from lobula.geometry.validation import MIN_DIAMETER_PX
from lobula.io.image import Image

# In grey levels. A smaller standard deviation is a blank region or rounding noise.
_MIN_GREY_STD = 0.5
_BLANK_TEST_SIZE = 40


def validate_box(box: ArrayLike, image: Image) -> Box:
    """Return `box` with sorted corners, clipped to `image`; raise `InputError` if unusable."""
    corners = _to_finite_array(box)
    if corners is None or corners.size != 4:
        raise InputError(f"box must be four finite numbers (x0, y0, x1, y1); got {box!r}.")
    rows, columns = image.shape
    low, high = np.sort(corners.reshape(2, 2), axis=0)
    if (high <= 0).any() or (low >= (columns, rows)).any():
        raise InputError("The box lies outside the image.")
    x0, y0, x1, y1 = np.clip([low, high], 0, (columns, rows)).ravel().tolist()
    if min(x1 - x0, y1 - y0) < MIN_DIAMETER_PX:
        raise InputError(
            f"The box is too small: it must cover at least {MIN_DIAMETER_PX:.0f} px each way."
        )
    if is_blank(image, scale_box((x0, y0, x1, y1), 1.1)):
        raise InputError("There is nothing in this box: it is all one shade.")
    return x0, y0, x1, y1


def validate_point(point: ArrayLike, image: Image) -> Points:
    """Return `point` as an array of shape (2,); raise `InputError` unless it is on `image`."""
    position = _to_finite_array(point)
    if position is None or position.shape != (2,):
        raise InputError(f"point must be two finite numbers (x, y); got {point!r}.")
    if not _is_on_image(position, image):
        rows, columns = image.shape
        raise InputError(f"point must lie on the {columns} × {rows} px image; got {point!r}.")
    return position


def validate_clicks(inside: ArrayLike, outside: ArrayLike, image: Image) -> tuple[Points, Points]:
    """Return `inside` and `outside` with shape (n, 2); raise `InputError` if malformed."""
    arrays = []
    for clicks in (inside, outside):
        points = _to_finite_array(clicks)
        if points is None or (points.size and points.shape[-1:] != (2,)):
            raise InputError(f"clicks must be (x, y) pairs of finite numbers; got {clicks!r}.")
        arrays.append(points.reshape(-1, 2))
    if not _is_on_image(arrays[0], image):
        raise InputError("A click inside the lesion must lie on the image.")
    return arrays[0], arrays[1]


def is_blank(image: Image, box: Box) -> bool:
    return bool(crop_box(image.grey, box, _BLANK_TEST_SIZE)[0].std() < _MIN_GREY_STD)


def _is_on_image(points: Points, image: Image) -> bool:
    return bool(((points >= 0) & (points <= image.shape[::-1])).all())


def _to_finite_array(values: ArrayLike) -> Points | None:
    try:
        numbers = np.asarray(values, float)
    except (TypeError, ValueError):
        return None
    return numbers if np.isfinite(numbers).all() else None
