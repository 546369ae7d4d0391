"""The metrics and ROC curve of a trained model, compared with those of the bundled model."""

from typing import TYPE_CHECKING

import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QFrame,
    QGridLayout,
    QHBoxLayout,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from lobula_app.widgets import theme
from lobula_app.widgets.messages import create_label
from lobula_app.widgets.text_box import TextBox

if TYPE_CHECKING:
    from lobula.training.user.comparison import GroupComparison
    from lobula.training.user.training import Training

_PLOT_SIZE_PX = 270


class ResultsView(QScrollArea):
    def __init__(self, message: str) -> None:
        super().__init__()
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.show_message(message)

    def show_message(self, text: str, role: str = "muted") -> None:
        label = create_label(text, role)
        label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        label.setContentsMargins(90, 0, 90, 0)
        self.setWidget(label)

    def show_training(self, training: "Training") -> None:
        comparison, card = training.comparison, training.model.card
        page = QWidget()
        layout = QVBoxLayout(page)
        layout.setContentsMargins(0, 8, 4, 0)
        layout.addWidget(create_label(card.title, "title"))
        layout.addWidget(create_label(card.data, "muted"))
        layout.addWidget(create_label(comparison.verdict))
        tables = QVBoxLayout()
        tables.addSpacing(8)
        tables.addLayout(
            _build_metrics_grid([comparison.format_table(group) for group in comparison.groups])
        )
        tables.addWidget(create_label(training.legend, "muted"))
        tables.addWidget(create_label(" ".join(training.warnings), "warning"))
        tables.addStretch()
        metrics_row = QHBoxLayout()
        metrics_row.addLayout(tables, stretch=1)
        metrics_row.addWidget(
            _build_roc_plot(comparison.groups[-1]), alignment=Qt.AlignmentFlag.AlignTop
        )
        layout.addLayout(metrics_row, stretch=1)
        if training.left_out:
            lines = "\n".join(f"{image}: {reason}" for image, reason in training.left_out)
            excluded_list = TextBox(lines, readOnly=True)
            excluded_list.setFixedHeight(4 * self.fontMetrics().lineSpacing())
            layout.addWidget(create_label(f"Left out ({len(training.left_out):,})", "heading"))
            layout.addWidget(excluded_list)
        self.setWidget(page)


def _build_metrics_grid(tables: list[list[list[str]]]) -> QGridLayout:
    grid = QGridLayout()
    grid.setHorizontalSpacing(16)
    for table in tables:
        for row in table:
            row_index, is_heading = grid.rowCount(), row is table[0]
            for column, text in enumerate(row):
                label = create_label(text, "heading" if is_heading else None, wrap=is_heading)
                grid.addWidget(label, row_index, column)
        grid.setRowMinimumHeight(grid.rowCount(), 4)
    return grid


def _build_roc_plot(group: "GroupComparison") -> QWidget:
    plot = pg.PlotWidget(background=theme.PANEL, enableMenu=False)
    plot.setFixedSize(_PLOT_SIZE_PX, _PLOT_SIZE_PX)
    plot.setAntialiasing(True)
    plot.setMouseEnabled(False, False)
    plot.hideButtons()
    plot.setTitle(group.title, size="9pt")
    plot.setRange(xRange=(0, 1), yRange=(0, 1), padding=0.03)
    for side, title in (("bottom", "1 − specificity"), ("left", "Sensitivity")):
        axis = plot.getAxis(side)
        axis.enableAutoSIPrefix(False)
        axis.setLabel(title)
        axis.setTicks([[(0, "0"), (0.5, "0.5"), (1, "1")]])
    plot.addLegend(offset=(-4, -4))
    plot.plot([0, 1], [0, 1], pen=pg.mkPen(theme.BORDER))
    plot.plot(*group.new_curve, pen=pg.mkPen(theme.YELLOW, width=2), name="New", antialias=True)
    if group.other_curve:
        pen = pg.mkPen(theme.SKY_BLUE, width=2)
        plot.plot(*group.other_curve, pen=pen, name="Bundled", antialias=True)
    return plot
