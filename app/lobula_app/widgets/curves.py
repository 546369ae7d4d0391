"""Thin lines and markers over an image, in image coordinates."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from itertools import count
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QObject
from PySide6.QtWidgets import QGraphicsItem, QGraphicsRectItem, QGraphicsScene

from lobula.geometry.outline import Points
from lobula.geometry.rings import close_ring
from lobula_app import widgets

if TYPE_CHECKING:
    from lobula_app.widgets.curve_item import CurveItem

Segments = NDArray[np.float64]  # (n, 2, 2)

NO_SEGMENTS = np.empty((0, 2, 2))
_MAX_SEGMENT_COUNT = 4000

# Marker shapes, with a radius of 1.
CROSS = np.array([[(-1.0, 0.0), (1.0, 0.0)], [(0.0, -1.0), (0.0, 1.0)]])
MINUS = CROSS[:1]


def get_path_segments(path: Points) -> Segments:
    return np.stack([path[:-1], path[1:]], axis=1)


def get_ring_segments(ring: Points) -> Segments:
    return get_path_segments(close_ring(ring[:: 1 + len(ring) // _MAX_SEGMENT_COUNT]))


def build_regular_polygon(side_count: int, rotation_radians: float = 0.0) -> Segments:
    angles = rotation_radians + np.arange(side_count) * (2 * np.pi / side_count)
    return get_ring_segments(np.column_stack([np.sin(angles), -np.cos(angles)]))


def build_markers(centres: Points, shape: Segments, radius: NDArray[np.float64]) -> Segments:
    """Return the segments of one `shape` at each centre; `radius` is (x, y) in image pixels."""
    return (centres[:, None, None] + shape * radius).reshape(-1, 2, 2)


def initialize_qt_classes() -> Iterator[None]:
    """Access each Qt class, one per step, after which a worker thread may import pyqtgraph.

    That import accesses them all, and PySide's creation of a class on first access is not
    thread-safe.
    """
    for name in ("Core", "Gui", "Widgets", "Svg", "Test", "OpenGL", "OpenGLWidgets"):
        module = import_module(f"PySide6.Qt{name}")
        for attribute in dir(module):
            getattr(module, attribute)
            yield


class Curve:
    """A set of line segments in one colour.

    The graphics item is created with the first segments, so that an image can be shown
    before pyqtgraph is imported, which takes a third of the launch time.
    """

    def __init__(
        self, layer: QGraphicsItem, creation_index: int, colour: str, width: float, z_level: int
    ) -> None:
        self._layer, self._creation_index = layer, creation_index
        self._item: CurveItem | None = None
        self.segments: Segments = NO_SEGMENTS
        self.set_style(colour, width, z_level)

    @property
    def is_empty(self) -> bool:
        return len(self.segments) == 0

    def set_style(self, colour: str, width: float = 1.0, z_level: int = 0) -> None:
        """Set the pen and stacking order: by `z_level`, then by creation order within a level."""
        self._style = colour, width, z_level + self._creation_index / 1000
        if self._item is not None:
            self._item.set_style(*self._style)

    def set_segments(self, segments: Segments) -> None:
        if self.is_empty and not len(segments):
            return
        if self._item is None:
            self._item = widgets.curve_item.CurveItem(self._layer, *self._style)
        self.segments = segments.reshape(-1, 2, 2)
        self._item.setData(*segments.reshape(-1, 2).T)

    def set_rings(self, rings: Sequence[Points]) -> None:
        self.set_segments(np.concatenate([NO_SEGMENTS, *map(get_ring_segments, rings)]))


class CurveLayer:
    """A group of curves and other items in image coordinates, in a scene of its own."""

    def __init__(self, parent: QObject) -> None:
        self.item = QGraphicsRectItem()
        self.item.setFlag(QGraphicsItem.GraphicsItemFlag.ItemHasNoContents)
        self.scene = QGraphicsScene(parent)
        self.scene.setItemIndexMethod(QGraphicsScene.ItemIndexMethod.NoIndex)
        self.scene.addItem(self.item)
        self._curve_counter = count(1)

    def add_curve(self, colour: str, width: float = 1.0, z_level: int = 0) -> Curve:
        return Curve(self.item, next(self._curve_counter), colour, width, z_level)

    def add_item(self, item: QGraphicsItem) -> None:
        item.setParentItem(self.item)
