"""The outline collector and helpers shared by all outline formats."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lobula.errors import InputError
from lobula.geometry.outline import MAX_COORDINATE, Outline, Points
from lobula.io.image import Image
from lobula.io.repair import repair_minor_intersections

# The key under which exports record the identity of their image.
IMAGE_KEY = "lobula_image"

_ELLIPSE_POINTS = 360


class NoOutlineError(InputError):
    """The file is valid but contains no outline: an empty mask, or no shapes."""


@dataclass
class OutlineCollector:
    """Collects a file's outlines, and records what was repaired or skipped."""

    path: Path
    image: Image | None
    outlines: list[Outline] = field(default_factory=list)
    holes_filled: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)

    def add_outline(self, points: ArrayLike, label: str = "", frame: int | None = None) -> None:
        if _is_degenerate(points):
            self.skipped["zero-area shape"] += 1
            return
        original = Outline(points, label, frame)
        self.outlines.append(repair_minor_intersections(original))
        if self.outlines[-1] is not original:
            self.warnings.append(
                "An outline touched or barely crossed itself; it was made one loop."
            )

    def add_line(self, points: Sequence[Any], label: str = "", frame: int | None = None) -> None:
        """Add a polyline if its last point repeats its first, and otherwise skip it."""
        if len(points) > 3 and points[0] == points[-1]:
            self.add_outline([position[:2] for position in points], label, frame)
        else:
            self.skipped["open line"] += 1

    def create_error(self, reason: str) -> InputError:
        return InputError.for_file(self.path, reason)

    def check_size(self, columns: int, rows: int) -> None:
        if self.image is not None and self.image.shape != (rows, columns):
            actual = f"{self.image.shape[1]} × {self.image.shape[0]}"
            raise self.create_error(
                f"it was made for an image of another size: {columns} × {rows} pixels, "
                f"but this image is {actual}."
            )

    def check_identity(self, identity: Mapping[str, Any]) -> None:
        """Raise InputError unless `identity`, from `get_image_identity`, matches the image."""
        self.check_size(int(identity["columns"]), int(identity["rows"]))
        if self.image is not None and identity["fingerprint"] != self.image.fingerprint:
            raise self.create_error("it was made for another image.")


def _is_degenerate(points: ArrayLike) -> bool:
    """Whether `points` lie on one line, as after a stray click; False if they are malformed."""
    try:
        ring = np.array(points, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        return False
    if ring.ndim != 2 or ring.shape[1] != 2 or not (np.abs(ring) <= MAX_COORDINATE).all():
        return ring.size == 0
    offsets = ring - ring[:1]
    dx, dy = offsets[np.abs(offsets).sum(axis=1).argmax()]
    return not (offsets[:, 0] * dy - offsets[:, 1] * dx).any()


def get_image_identity(image: Image) -> dict[str, Any]:
    rows, columns = image.shape
    return {"columns": columns, "rows": rows, "fingerprint": image.fingerprint}


def parse_frame_number(value: object) -> int | None:
    if value is None or value == "":
        return None
    number = float(str(value))
    if number < 0 or not number.is_integer():
        raise ValueError(f"{value!r} is not a frame number")
    return int(number)


def make_rectangle(x0: float, y0: float, x1: float, y1: float) -> Points:
    return np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], dtype=float)


def make_ellipse(x0: float, y0: float, x1: float, y1: float) -> Points:
    """Return the points of the ellipse inscribed in the box."""
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_POINTS, endpoint=False)
    unit = np.column_stack([np.cos(angles), np.sin(angles)])
    return (np.array([x0 + x1, y0 + y1]) + unit * (x1 - x0, y1 - y0)) / 2


def rotate_ring(ring: Points, angle: float) -> Points:
    """Rotate `ring` about its mean point by `angle` in radians, clockwise on screen."""
    if not angle:
        return ring
    centre, cosine, sine = ring.mean(axis=0), np.cos(angle), np.sin(angle)
    return np.asarray(centre + (ring - centre) @ np.array([[cosine, sine], [-sine, cosine]]))
