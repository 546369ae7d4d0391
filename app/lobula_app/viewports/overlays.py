"""The selected outline and its geometry overlays, drawn in the active viewport."""

import numpy as np
from PySide6.QtCore import QObject

from lobula_app.session.overlay_settings import OVERLAYS, build_overlay_segments
from lobula_app.session.session import Session
from lobula_app.viewports.evidence_overlay import EvidenceItem
from lobula_app.widgets import theme
from lobula_app.widgets.curves import (
    NO_SEGMENTS,
    CurveLayer,
    build_markers,
    build_regular_polygon,
)

OUTLINE_WIDTH_PX = 1.5
UNSELECTED_COLOUR = "#b9bfc7"
# Translucent, so that the margin stays visible beneath them.
_OVERLAY_ALPHA, _SQUARE_ALPHA = "c8", "50"
_TRIANGLE, _CIRCLE = build_regular_polygon(3), build_regular_polygon(12)
_MARKER_RADIUS_FRACTION = 0.025  # of the outline's larger side


class Overlays(QObject):
    def __init__(self, session: Session, layer: CurveLayer, parent: QObject) -> None:
        super().__init__(parent)
        self._document, self._live_analysis = session.document, session.live_analysis
        self._settings = session.overlays
        self.outline_curve = layer.add_curve(theme.OUTLINE, OUTLINE_WIDTH_PX, z_level=10)
        self._unselected_curve = layer.add_curve(UNSELECTED_COLOUR)
        self.curves = {
            "squares": layer.add_curve(theme.VERMILION + _SQUARE_ALPHA, z_level=-2),
            **{name: layer.add_curve(kind.colour) for name, kind in OVERLAYS.items()},
            "diameters": layer.add_curve(theme.WHITE),
        }
        self.evidence_item = EvidenceItem()
        layer.add_item(self.evidence_item)
        self._live_analysis.predicted.connect(self._draw_evidence)
        self._document.changing.connect(self._draw_outlines)
        self._document.changed.connect(self._draw_outlines)
        self._live_analysis.measured.connect(self._draw_geometry)
        self._settings.changed.connect(self._apply_settings)
        self._apply_settings()

    def _apply_settings(self) -> None:
        for name, kind in OVERLAYS.items():
            if name == self._settings.highlighted_name:
                self.curves[name].set_style(kind.colour, 2.0, 11)
            else:
                self.curves[name].set_style(kind.colour + _OVERLAY_ALPHA)
        self._draw_geometry()

    def _draw_outlines(self) -> None:
        draft, selected = self._document.draft, self._document.outline
        active_outline = None if draft and draft.is_new else selected
        self._unselected_curve.set_rings(
            [outline.points for outline in self._document.outlines if outline is not active_outline]
        )
        emphasised_outline = (draft.outline if draft.is_closed else None) if draft else selected
        self.outline_curve.set_rings([emphasised_outline.points] if emphasised_outline else [])

    def _draw_evidence(self) -> None:
        explanation = self._live_analysis.explanation
        is_drawn = "evidence" in self._settings.drawn_names
        self.evidence_item.set_evidence(explanation.evidence if explanation and is_drawn else None)

    def _draw_geometry(self) -> None:
        self._draw_evidence()
        settings, geometry = self._settings, self._live_analysis.geometry
        names = settings.drawn_names | (
            {"squares"} if "partition" in settings.drawn_names else set()
        )
        coarseness = None if settings.highlighted_name else settings.coarseness
        for name, curve in self.curves.items():
            segments = NO_SEGMENTS
            if name in names:
                segments = build_overlay_segments(self._live_analysis, name, coarseness)
            # The markers lie on the margin, so they appear only while the hull is highlighted.
            if geometry and name == settings.highlighted_name == "hull":
                radius = _MARKER_RADIUS_FRACTION * np.ptp(geometry.hull, axis=0).max()
                radii = radius / np.array([1, geometry.pixel_aspect])
                protuberances = build_markers(geometry.convex_points, _TRIANGLE, radii * 1.2)
                depressions = build_markers(geometry.concave_points, _CIRCLE, radii * 0.8)
                segments = np.concatenate([segments, protuberances, depressions])
            curve.set_segments(segments)
