"""A lesion's outline: one closed ring in image coordinates.

Coordinates are float (x, y), with (0, 0) at the top-left corner of the first pixel.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lobula.errors import InputError

__all__ = ["Outline", "OutlineError"]

Points = NDArray[np.float64]  # (n, 2) of x, y

MAX_POINTS = 200_000
MAX_COORDINATE = 1e7


class OutlineError(InputError):
    """Raised when an outline is invalid or cannot be measured. The message gives the remedy."""


@dataclass(frozen=True, init=False, eq=False)
class Outline:
    """A lesion's boundary: an immutable closed ring, stored as given.

    Parameters
    ----------
    points : array_like, shape (n, 2)
        The (x, y) vertices in pixels, with (0, 0) at the top-left corner of the first pixel. A last
        vertex that repeats the first is dropped.
    label : str
        The outline's name in its source.
    frame : int, optional
        The zero-based frame of a multiframe image; None if the source names no frame.

    Raises
    ------
    OutlineError
        If `points` is not 3 to 200,000 pairs of finite coordinates.
    """

    points: Points
    label: str
    frame: int | None

    def __init__(self, points: ArrayLike, label: str = "", frame: int | None = None) -> None:
        object.__setattr__(self, "points", _validate_ring(points))
        object.__setattr__(self, "label", label)
        object.__setattr__(self, "frame", frame)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Outline)
            and (self.label, self.frame) == (other.label, other.frame)
            and np.array_equal(self.points, other.points)
        )

    def __hash__(self) -> int:
        return hash((self.label, self.frame, len(self.points)))

    def __repr__(self) -> str:
        return f"Outline({len(self.points)} points, label={self.label!r}, frame={self.frame})"

    @cached_property
    def area(self) -> float:
        """The enclosed area in px²."""
        return abs(compute_signed_area(self.points))

    @cached_property
    def bounds(self) -> tuple[float, float, float, float]:
        """The bounding box as (x0, y0, x1, y1)."""
        x, y = self.points.T
        return float(x.min()), float(y.min()), float(x.max()), float(y.max())

    def with_points(self, points: ArrayLike) -> "Outline":
        """Return an outline with the same label and frame, and the vertices `points`."""
        return Outline(points, self.label, self.frame)


def compute_signed_area(ring: Points) -> float:
    """Return the area of `ring`, positive if it runs clockwise on screen, where y points down."""
    x, y = (ring - ring[0]).T
    return float(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2


def _validate_ring(points: ArrayLike) -> Points:
    try:
        ring = np.array(points, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise OutlineError("An outline's points must be pairs of numbers (x, y).") from error
    if ring.ndim != 2 or ring.shape[1] != 2:
        raise OutlineError(f"An outline's points must have shape (n, 2), not {ring.shape}.")
    if len(ring) > 1 and np.array_equal(ring[0], ring[-1]):
        ring = ring[:-1]
    if len(ring) < 3:
        raise OutlineError("An outline needs at least three points.")
    if len(ring) > MAX_POINTS:
        raise OutlineError(f"An outline may have {MAX_POINTS:,} points; this has {len(ring):,}.")
    if not (np.abs(ring) <= MAX_COORDINATE).all():
        raise OutlineError("An outline's coordinates must be finite positions in pixels.")
    ring.flags.writeable = False
    return ring
