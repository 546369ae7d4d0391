"""The kinds of geometry overlay, their line segments, and which of them are visible."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QObject, Signal

from lobula.geometry.hull import measure_diameters
from lobula_app.session.analysis.live_analysis import LiveAnalysis
from lobula_app.session.preferences import Preferences
from lobula_app.widgets import theme
from lobula_app.widgets.curves import NO_SEGMENTS, Segments, get_ring_segments

COARSEST_LEVEL = 4
_OVERLAYS_KEY = "overlays"
_DEFAULT_NAMES = ("hull", "ellipse", "skeleton", "partition")
# A box's four sides, as indices into (x0, y0, x1, y1).
_BOX_SIDE_INDICES = np.array(
    [[(0, 1), (2, 1)], [(2, 1), (2, 3)], [(2, 3), (0, 3)], [(0, 3), (0, 1)]]
)


@dataclass(frozen=True)
class OverlayKind:
    title: str
    colour: str
    description: str


OVERLAYS = {
    "hull": OverlayKind(
        "Hull",
        theme.SKY_BLUE,
        "The convex hull: a rubber band around the lesion. "
        "Triangles mark protuberances, and circles mark depressions.",
    ),
    "ellipse": OverlayKind(
        "Ellipse",
        theme.GREEN,
        "The equivalent ellipse: it has the lesion's area, centre, direction and elongation.",
    ),
    "skeleton": OverlayKind(
        "Skeleton",
        theme.PURPLE,
        "The skeleton: the lesion's midline, with a branch into each protuberance.",
    ),
    "partition": OverlayKind(
        "BD-RDP",
        theme.VERMILION,
        "The beamlet partition: squares that are split until one straight line, a beamlet, "
        "fits the border in each.",
    ),
    "lobes": OverlayKind(
        "Lobes",
        theme.VIOLET,
        "The lobes: the parts of the lesion between neighbouring depressions.",
    ),
    # A heat map, so it has no segments.
    "evidence": OverlayKind(
        "Evidence",
        theme.VERMILION,
        "Where the image moved the probability: orange raised it, and blue lowered it.",
    ),
}


class OverlaySettings(QObject):
    changed = Signal()

    def __init__(self, preferences: Preferences, parent: QObject) -> None:
        super().__init__(parent)
        self._preferences = preferences
        self.visible_names = set(preferences.get(_OVERLAYS_KEY, _DEFAULT_NAMES))
        self._cleared_names = set(_DEFAULT_NAMES)
        self.highlighted_name = ""
        self._is_suppressed = False
        # Index into COARSENESS_LEVELS. At finer levels the outline covers the beamlets.
        self.coarseness = 3

    @property
    def drawn_names(self) -> set[str]:
        if self.highlighted_name:
            return {self.highlighted_name}
        return set() if self._is_suppressed else self.visible_names

    def toggle(self, name: str) -> None:
        self._set_visible_names(self.visible_names ^ {name})

    def toggle_all(self) -> None:
        """Hide every overlay or, if none is visible, restore those that this method hid."""
        if self.visible_names:
            self._cleared_names = self.visible_names
        self._set_visible_names(set() if self.visible_names else self._cleared_names)

    def set_coarseness(self, level: int) -> None:
        self.coarseness = level
        self.changed.emit()

    def step_coarseness(self) -> None:
        self.set_coarseness((self.coarseness + 1) % (COARSEST_LEVEL + 1))

    def set_highlighted(self, name: str) -> None:
        """Draw only overlay `name` (or "diameters"), in bold; "" restores the visible ones."""
        if name != self.highlighted_name:
            self.highlighted_name = name
            self.changed.emit()

    def set_suppressed(self, suppressed: bool) -> None:
        """Hide the visible overlays while `suppressed`, leaving only the outlines."""
        if suppressed != self._is_suppressed:
            self._is_suppressed = suppressed
            self.changed.emit()

    def _set_visible_names(self, names: set[str]) -> None:
        self.visible_names = names
        self._preferences.set(_OVERLAYS_KEY, sorted(names))
        self.changed.emit()


def build_overlay_segments(
    live_analysis: LiveAnalysis, name: str, coarseness: int | None = None
) -> Segments:
    """Return the segments of `name`: a key of `OVERLAYS`, "squares" or "diameters".

    "squares" are the BD-RDP's squares that hold a beamlet. With `coarseness` None, the partition
    is the one that the features use.
    """
    if (geometry := live_analysis.geometry) is None:
        return NO_SEGMENTS
    match name:
        case "hull":
            return get_ring_segments(geometry.hull)
        case "ellipse":
            return get_ring_segments(geometry.ellipse)
        case "skeleton":
            return geometry.skeleton
        case "lobes" if len(geometry.lobes) > 1:
            return np.array([lobe[[0, -1]] for lobe in geometry.lobes])
        case "partition":
            return live_analysis.get_partition(coarseness).beamlets
        case "squares":
            partition = live_analysis.get_partition(coarseness)
            squares, midpoints = partition.squares[:, None], partition.beamlets.mean(axis=1)
            is_inside = (squares[..., :2] <= midpoints) & (midpoints < squares[..., 2:])
            occupied_squares = partition.squares[is_inside.all(axis=2).any(axis=1)]
            return occupied_squares[:, _BOX_SIDE_INDICES].reshape(-1, 2, 2)
        case "diameters":
            diameters = measure_diameters(geometry.outline, geometry.pixel_aspect)
            return np.array([diameters.longest_ends, diameters.perpendicular_ends])
    return NO_SEGMENTS
