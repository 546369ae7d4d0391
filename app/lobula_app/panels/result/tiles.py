"""The live thumbnails of the hull, ellipse, skeleton and BD-RDP, which toggle those overlays."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QAction, QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QAbstractButton, QHBoxLayout, QSizePolicy, QWidget

from lobula_app.panels.result.live_refresh import GeometryThrottle
from lobula_app.session.overlay_settings import OVERLAYS, build_overlay_segments
from lobula_app.session.session import Session
from lobula_app.widgets import theme
from lobula_app.widgets.curves import Segments, get_ring_segments

TILE_NAMES = ("hull", "ellipse", "skeleton", "partition")
_HEIGHT_PX, _TITLE_HEIGHT_PX, _MARGIN_PX = 56, 15, 4
_MAX_RING_POINTS = 48

# Lines in square image pixels from the centre of the drawing, with their colour.
_Layer = tuple[list[QLineF], str]


class GeometryTile(QAbstractButton):
    def __init__(self, name: str, action: QAction) -> None:
        super().__init__()
        self.layers: list[_Layer] = []
        self._extent = (1.0, 1.0)
        self.setText(OVERLAYS[name].title)
        self.setToolTip(action.toolTip())
        self.setCheckable(True)
        self.setFont(theme.create_font(theme.FONT_SMALL))
        self.setFixedHeight(_HEIGHT_PX)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.clicked.connect(action.trigger)

    def nextCheckState(self) -> None:
        """Leave the state to the overlay settings."""

    def set_layers(self, layers: list[_Layer], extent: tuple[float, float]) -> None:
        if layers or self.layers:
            self.layers, self._extent = layers, extent
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        area = QRectF(self.rect())
        drawing_area = area.adjusted(_MARGIN_PX, _MARGIN_PX, -_MARGIN_PX, -_TITLE_HEIGHT_PX - 1)
        scale = min(drawing_area.width() / self._extent[0], drawing_area.height() / self._extent[1])
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QColor(theme.PRIMARY if self.isChecked() else theme.BUTTON))
            painter.setBrush(QColor(theme.FIELD))
            painter.drawRoundedRect(area.adjusted(0.5, 0.5, -0.5, -0.5), 6, 6)
            painter.setPen(QColor(theme.TEXT if self.isChecked() else theme.MUTED))
            area.adjust(0, area.height() - _TITLE_HEIGHT_PX - 2, 0, -2)
            painter.drawText(area, Qt.AlignmentFlag.AlignCenter, self.text())
            painter.translate(drawing_area.center())
            painter.scale(scale, scale)
            for lines, colour in self.layers:
                pen = QPen(QColor(colour), self.devicePixelRatioF())
                pen.setCosmetic(True)  # Its width is in device pixels, whatever the scale.
                painter.setPen(pen)
                painter.drawLines(lines)


class GeometryTiles(QWidget):
    def __init__(
        self, session: Session, throttle: GeometryThrottle, actions: Mapping[str, QAction]
    ) -> None:
        super().__init__()
        self._session = session
        self.tiles = {name: GeometryTile(name, actions[f"show {name}"]) for name in TILE_NAMES}
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.setSpacing(6)
        for name, tile in self.tiles.items():
            row.addWidget(tile)
            throttle.add_listener(partial(self._draw_tile, name))
        self._coarseness = session.overlays.coarseness
        session.overlays.changed.connect(self._on_overlays_changed)
        self._on_overlays_changed()

    def _on_overlays_changed(self) -> None:
        overlays = self._session.overlays
        for name, tile in self.tiles.items():
            tile.setChecked(name in overlays.visible_names)
        if overlays.coarseness != self._coarseness:
            self._coarseness = overlays.coarseness
            self._draw_tile("partition")

    def _draw_tile(self, name: str) -> None:
        live_analysis, colour = self._session.live_analysis, OVERLAYS[name].colour
        if (geometry := live_analysis.geometry) is None:
            self.tiles[name].set_layers([], (1, 1))
            return
        to_square_pixels = np.array([1, geometry.pixel_aspect])
        points = np.concatenate([geometry.hull, geometry.ellipse]) * to_square_pixels
        centre, extent = (points.min(axis=0) + points.max(axis=0)) / 2, np.ptp(points, axis=0)

        def build_lines(segments: Segments) -> list[QLineF]:
            coordinates = (segments * to_square_pixels - centre).reshape(-1, 4)
            return [QLineF(*line) for line in coordinates.tolist()]

        if name == "partition":
            squares = build_overlay_segments(live_analysis, "squares", self._coarseness)
            # The squares can extend past the lesion, and so past the tile's drawing.
            limits = (centre + np.array([[-0.5], [0.5]]) * extent) / to_square_pixels
            background = build_lines(squares.clip(*limits)), f"#50{colour[1:]}"
        else:
            outline = _simplify_ring(geometry.curve.to_image(geometry.curve.points))
            background = build_lines(outline), theme.GREY
        segments = (
            _simplify_ring(geometry.ellipse)
            if name == "ellipse"
            else build_overlay_segments(live_analysis, name, self._coarseness)
        )
        self.tiles[name].set_layers([background, (build_lines(segments), colour)], tuple(extent))


def _simplify_ring(ring: np.ndarray) -> Segments:
    return get_ring_segments(ring[:: 1 + len(ring) // _MAX_RING_POINTS])
