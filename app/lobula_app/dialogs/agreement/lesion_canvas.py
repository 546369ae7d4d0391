"""What is drawn of one lesion. It is prepared on a worker."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QColor, QIcon, QPixmap
from PySide6.QtWidgets import QToolBar, QVBoxLayout, QWidget

from lobula.agreement.consensus import CONSENSUS_TITLES, Votes
from lobula.agreement.lesions import MatchedLesion
from lobula.errors import USER_ERRORS
from lobula.geometry.outline import Outline
from lobula.geometry.rings import resample_ring
from lobula.io.image import Image
from lobula.reports import colours
from lobula_app.widgets import theme
from lobula_app.widgets.curves import NO_SEGMENTS, get_ring_segments
from lobula_app.widgets.disagreement_map import DisagreementItem
from lobula_app.widgets.image_view import ImageView
from lobula_app.widgets.messages import format_tooltip

UNSELECTED_READER_COLOUR = "#b9bec6"

# Each layer's colour, default visibility and description.
_LAYERS = {
    "All readers": (
        UNSELECTED_READER_COLOUR,
        True,
        "Every reader’s outline, in grey unless it is given a colour.",
    ),
    "Disagreement": (
        colours.DISAGREEMENT,
        False,
        "Clear where all readers agree, and strongest where they split evenly.",
    ),
    "Majority": (colours.CONSENSUS, True, "What at least half of the readers outlined."),
    "STAPLE": (
        colours.CONSENSUS,
        False,
        "Dotted: a consensus that weighs each reader by their reliability.",
    ),
    "Reference": (colours.REFERENCE, True, "The study’s reference outline."),
}


@dataclass(frozen=True)
class LesionScene:
    """The image, consensus outlines and disagreement map of a lesion, prepared on a worker."""

    lesion: "MatchedLesion"
    image: Image  # black if the file cannot be opened; see `error_message`
    error_message: str
    consensus: dict[str, Outline]  # by the name of its method
    votes: Votes | None  # None with fewer than two readers


def prepare_scene(lesion: MatchedLesion) -> LesionScene:
    columns, rows = np.clip(np.multiply(lesion.bounds[2:], 1.2), 1, 8000).astype(int)
    try:
        assert lesion.case.open_image
        image, error_message = lesion.case.open_image(lesion.frame), ""
    except USER_ERRORS as error:
        image, error_message = Image.from_array(np.zeros((rows, columns), np.uint8)), str(error)
    if len(lesion.first_round_members) < 2:
        return LesionScene(lesion, image, error_message, {}, None)
    votes = lesion.build_votes()
    masks = {title: votes.get_consensus_mask(method) for method, title in CONSENSUS_TITLES.items()}
    consensus = {
        name: ring for name, mask in masks.items() if (ring := votes.trace_smooth_outline(mask))
    }
    return LesionScene(lesion, image, error_message, consensus, votes)


def create_swatch_icon(colour: str) -> QIcon:
    pixmap = QPixmap(10, 10)
    pixmap.fill(QColor(colour))
    icon = QIcon(pixmap)
    icon.addPixmap(pixmap, QIcon.Mode.Selected)  # Prevents Qt's selection tint.
    return icon


class LesionCanvas(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.view, self.toolbar = ImageView(), QToolBar()
        self._scene: LesionScene | None = None
        self._colours: Mapping[int, str] = {}
        self.heatmap_item = DisagreementItem()
        self.view.add_item(self.heatmap_item)
        self._halo = self.view.add_curve(theme.CANVAS, 2.5)  # for contrast on grey tissue
        self.unselected_curve = self.view.add_curve(UNSELECTED_READER_COLOUR)
        self.curves = {
            name: self.view.add_curve(_LAYERS[name][0], 1.5)
            for name in ("Reference", "STAPLE", "Majority")
        }
        self.selected_curves = {
            colour: self.view.add_curve(colour, 1.5) for colour in colours.READERS
        }
        self.toolbar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.toolbar.setIconSize(create_swatch_icon(theme.GREY).availableSizes()[0])
        self.toggles: dict[str, QAction] = {}
        for name, (colour, is_enabled, description) in _LAYERS.items():
            self.toggles[name] = toggle = self.toolbar.addAction(create_swatch_icon(colour), name)
            toggle.setCheckable(True)
            toggle.setChecked(is_enabled)
            toggle.setToolTip(format_tooltip(description))
            toggle.setStatusTip(description)
            toggle.toggled.connect(self._draw_layers)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self.view, stretch=1)
        layout.addWidget(self.toolbar)

    def show_scene(self, scene: LesionScene | None) -> None:
        self._scene, self._colours = scene, {}
        self.view.set_image(scene.image if scene else None)
        self.view.set_layers_visible(True)
        self.heatmap_item.set_votes(scene.votes if scene else None)
        if scene:
            self.view.zoom_to(scene.lesion.bounds, margin=0.2)
        self._draw_layers()

    def highlight_readers(self, reader_colours: Mapping[int, str]) -> None:
        """Colour the readers' outlines; `reader_colours` is keyed by the lesion's member index."""
        self._colours = reader_colours
        self._draw_layers()

    def _draw_layers(self) -> None:
        scene = self._scene
        is_enabled = {name: toggle.isChecked() for name, toggle in self.toggles.items()}
        members = scene.lesion.members if scene else []
        rings = [
            (self._colours.get(index), member.round, member.mark.outline.points)
            for index, member in enumerate(members)
        ]
        unselected_rings = [ring for colour, round, ring in rings if not colour and round == 1]
        unselected_rings = unselected_rings if is_enabled["All readers"] else []
        self.unselected_curve.set_rings(unselected_rings)
        self._halo.set_rings(unselected_rings)
        for curve_colour, curve in self.selected_curves.items():
            curve.set_rings([ring for colour, _, ring in rings if colour == curve_colour])
        outlines = dict(scene.consensus) if scene else {}
        if scene and scene.lesion.reference:
            outlines["Reference"] = scene.lesion.reference.mark.outline
        for name, curve in self.curves.items():
            self.toggles[name].setEnabled(name in outlines)
            segments = NO_SEGMENTS
            if name in outlines and is_enabled[name]:
                segments = get_ring_segments(outlines[name].points)
                if name == "STAPLE":
                    segments = get_ring_segments(resample_ring(outlines[name].points, 200))[::2]
            curve.set_segments(segments)
        self.toggles["Disagreement"].setEnabled(bool(scene and scene.consensus))
        self.heatmap_item.setVisible(is_enabled["Disagreement"])
