"""The selected outline's features, with their percentiles among the training masses."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QColor, QShowEvent
from PySide6.QtWidgets import (
    QHBoxLayout,
    QHeaderView,
    QSlider,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from lobula.features.catalogue import CONTOUR_FEATURES, FEATURES
from lobula.features.percentiles import PATHOLOGIES, ReferencePopulation, get_reference_population
from lobula_app.panels.hover_tracker import HoverTracker
from lobula_app.panels.result.gauge import HIGHER_COLOUR, LOWER_COLOUR
from lobula_app.panels.result.live_refresh import GeometryThrottle
from lobula_app.session.overlay_settings import COARSEST_LEVEL
from lobula_app.session.session import Session
from lobula_app.widgets import theme
from lobula_app.widgets.messages import create_label, format_tooltip

_OVERLAY_ROLE = Qt.ItemDataRole.UserRole
_HEADINGS = ("", "Value", "Benign", "Malig.")
_COLUMN_WIDTHS_PX = {1: 56, 2: 54, 3: 50}
_ROW_HEIGHT_PX = 22
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class FeaturePage(QWidget):
    """A table of features. Hovering over one highlights its overlay."""

    def __init__(self, session: Session, throttle: GeometryThrottle, hover: HoverTracker) -> None:
        super().__init__()
        self._session = session
        self.table = self._create_table()
        self.rows: dict[str, QTreeWidgetItem] = {}
        self.beamlets = QTreeWidgetItem(["Beamlet features"])
        self.beamlets.setData(0, _OVERLAY_ROLE, "partition")
        for name in FEATURES:
            self._add_feature_row(name)
        self.table.addTopLevelItem(self.beamlets)
        self.legend = create_label(role="small")
        self.coarseness_slider = QSlider(Qt.Orientation.Horizontal)
        self.coarseness_slider.setRange(0, COARSEST_LEVEL)
        self.coarseness_slider.setPageStep(1)
        self.coarseness_slider.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.coarseness_slider.setAccessibleName("BD-RDP coarseness")
        self.coarseness_slider.setToolTip(
            format_tooltip("How coarse the BD-RDP is drawn. The features don't change. (G)")
        )
        line = QHBoxLayout()
        line.addWidget(create_label("BD-RDP drawing: fine", "small", wrap=False))
        line.addWidget(self.coarseness_slider, stretch=1)
        line.addWidget(create_label("coarse", "small", wrap=False))
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 4, 0, 0)
        column.addWidget(self.table, stretch=1)
        column.addWidget(self.legend)
        column.addLayout(line)
        hover.track_widget(self.table.viewport(), None)
        self.table.itemEntered.connect(lambda row: hover.changed.emit(row.data(0, _OVERLAY_ROLE)))
        self.table.itemExpanded.connect(self._refresh)
        throttle.add_listener(self._refresh)
        self._show_coarseness()
        session.overlays.changed.connect(self._show_coarseness)
        self.coarseness_slider.valueChanged.connect(session.overlays.set_coarseness)

    def _create_table(self) -> QTreeWidget:
        table = QTreeWidget()
        table.setHeaderLabels(list(_HEADINGS))
        table.setFont(theme.create_font(12))
        table.header().setFont(theme.create_font(theme.FONT_SMALL))
        table.setUniformRowHeights(True)
        table.setIndentation(12)
        table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        table.setSelectionMode(QTreeWidget.SelectionMode.NoSelection)
        table.setMouseTracking(True)
        table.header().setStretchLastSection(False)
        table.header().setSectionsMovable(False)
        table.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        for index, width in _COLUMN_WIDTHS_PX.items():
            table.setColumnWidth(index, width)
            table.headerItem().setTextAlignment(index, _RIGHT)
        return table

    def _add_feature_row(self, name: str) -> None:
        feature = FEATURES[name]
        row = self.rows[name] = QTreeWidgetItem([feature.plain_name or feature.title])
        row.setData(0, _OVERLAY_ROLE, feature.overlay or "")
        title = f"{feature.title}, in {feature.unit}" if feature.unit else feature.title
        for index in range(len(_HEADINGS)):
            row.setToolTip(index, format_tooltip(f"{title}. {feature.meaning}"))
        for index in _COLUMN_WIDTHS_PX:
            row.setTextAlignment(index, _RIGHT)
        row.setSizeHint(0, QSize(0, _ROW_HEIGHT_PX))
        row.setForeground(2, QColor(LOWER_COLOUR))
        row.setForeground(3, QColor(HIGHER_COLOUR))
        if name not in CONTOUR_FEATURES:
            self.beamlets.addChild(row)
        elif name.startswith("nspd_"):
            self.rows["nspd"].addChild(row)
        else:
            self.table.addTopLevelItem(row)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _show_coarseness(self) -> None:
        self.coarseness_slider.setValue(self._session.overlays.coarseness)

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        live_analysis, image = self._session.live_analysis, self._session.document.image
        values = dict(live_analysis.geometry.features) if live_analysis.geometry else {}
        if values and self.beamlets.isExpanded():
            values |= live_analysis.get_partition().features
        # Only a breast mass can be compared with breast masses.
        is_comparable = image is not None and live_analysis.is_breast_mass
        population = get_reference_population(image.modality) if image and is_comparable else None
        self.legend.setText(_format_legend(population) if population else "")
        for name, row in self.rows.items():
            value = values.get(name)
            row.setText(1, "–" if value is None else _format_feature_value(name, value))
            percentiles = (
                population.get_percentiles(name, value) if population and value is not None else {}
            )
            for index, pathology in enumerate(PATHOLOGIES, 2):
                row.setText(
                    index, _format_percentile(percentiles[pathology]) if percentiles else ""
                )


def _format_legend(population: ReferencePopulation) -> str:
    benign_count, malignant_count = (population.counts[pathology] for pathology in PATHOLOGIES)
    return (
        f"Percentiles among {population.name}’s outlines of {benign_count:,} benign and "
        f"{malignant_count:,} malignant masses: 90th is higher than 90% of them."
    )


def _format_percentile(percentile: float) -> str:
    number = min(max(round(percentile), 1), 99)
    suffix = "th" if 10 < number < 14 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{suffix}"


def _format_feature_value(name: str, value: float) -> str:
    is_integer = name.startswith("nspd") or name == "area_px"
    return f"{value:,.{0 if is_integer else 2}f}"
