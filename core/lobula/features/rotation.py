"""Rotation of an image and its lesion by a multiple of 90 degrees, anticlockwise as displayed."""

from dataclasses import replace

import numpy as np

from lobula.geometry.measure import Geometry, measure
from lobula.geometry.outline import Outline, Points
from lobula.io.image import Image


def rotate_points(points: Points, shape: tuple[int, ...], degrees: int) -> Points:
    """Return the positions of `points` after an image of `shape` is rotated by `degrees`."""
    rows, columns = shape[:2]
    for _ in range(degrees // 90 % 4):
        points = np.column_stack([points[:, 1], columns - points[:, 0]])
        rows, columns = columns, rows
    return points


def rotate_lesion(image: Image, geometry: Geometry, degrees: int) -> tuple[Image, Geometry]:
    """Return the displayed pixels of `image`, and `geometry`, rotated by `degrees`."""
    if not degrees:
        return image, geometry
    rotated = replace(
        Image.from_array(np.rot90(image.display, degrees // 90), image.modality),
        pixel_aspect=1 / image.pixel_aspect if degrees % 180 else image.pixel_aspect,
        synthetic=image.synthetic,
        age=image.age,
    )
    outline = Outline(rotate_points(geometry.outline.points, image.shape, degrees))
    return rotated, measure(outline, rotated.pixel_aspect)
