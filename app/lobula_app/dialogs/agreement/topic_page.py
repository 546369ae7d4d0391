"""The page that shows the tables and plots of one agreement topic."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QFrame, QScrollArea, QSplitter, QVBoxLayout, QWidget

from lobula.agreement import reporting
from lobula.agreement.results import Agreement
from lobula.agreement.tables.table import TOPICS, Table
from lobula_app.dialogs.agreement.loader import AgreementLoader, Stage
from lobula_app.dialogs.agreement.plot_views import (
    BlandAltmanPanel,
    BlandAltmanSelection,
    PlotView,
    render_plot_image,
)
from lobula_app.dialogs.agreement.table_view import TableBlock
from lobula_app.widgets.messages import create_label
from lobula_app.widgets.tasks import LatestWorker

if TYPE_CHECKING:
    from lobula.agreement.reporting.plot_registry import Plot

_HINTS = {
    "cases": "Click a case to see it.",
    "features": "Click a measure for its Bland–Altman plot.",
}
_PENDING_MESSAGE = "Features and model results are still being worked out, and will fill in here."
_OUTLINE_ONLY_TOPICS = ("Outlines", "Readers")
_PLOTS_WIDTH, _TABLE_MARGINS = 450, 52


class TopicPage(QSplitter):
    """Builds and adds one table or plot per step, so that the GUI thread is never blocked."""

    case_selected = Signal(str)  # the case code

    def __init__(self, loader: AgreementLoader, topic: str) -> None:
        super().__init__()
        self._loader, self._topic = loader, topic
        self._displayed_agreement: Agreement | None = None
        self._worker = LatestWorker(self)
        self._tables, self._plots = ScrollColumn(), ScrollColumn()
        self.blocks: dict[str, TableBlock] = {}
        self.plots: list[PlotView] = []
        self.bland_altman: BlandAltmanPanel | None = None
        self._previous_selection: BlandAltmanSelection | None = None
        self._deferred_request: tuple[Callable[[], Any], Callable[[Any], None]] | None = None
        self.addWidget(self._tables)
        self.addWidget(self._plots)
        self.setChildrenCollapsible(False)
        self.setStretchFactor(0, 1)
        self.setSizes([2 * _PLOTS_WIDTH, _PLOTS_WIDTH])

    def refresh(self) -> None:
        agreement, displayed_agreement = self._loader.agreement, self._displayed_agreement
        same_outlines = (
            displayed_agreement and agreement and displayed_agreement.lesions is agreement.lesions
        )
        if agreement is displayed_agreement or (
            same_outlines and self._topic in _OUTLINE_ONLY_TOPICS
        ):
            if self._deferred_request:
                self._submit_or_defer(*self._deferred_request)
        elif agreement:
            self._displayed_agreement = agreement
            self._worker.cancel_pending_requests()
            self._request_table(agreement, 0)

    def clear(self) -> None:
        self._worker.cancel_pending_requests()
        self._displayed_agreement = self._deferred_request = None
        self._clear_columns()

    def _clear_columns(self) -> None:
        self._previous_selection = self.bland_altman.selection if self.bland_altman else None
        self.blocks, self.plots, self.bland_altman = {}, [], None
        self._tables.clear()
        self._plots.clear()

    def stop(self) -> None:
        self._worker.close()

    def _submit_or_defer(self, task: Callable[[], Any], on_done: Callable[[Any], None]) -> None:
        """Submit `task`, or defer it until the page is visible."""
        self._deferred_request = (task, on_done) if self.isHidden() else None
        if not self._deferred_request:
            self._loader.pause_briefly()
            self._worker.submit(task, on_done)

    def _request_table(self, agreement: Agreement, table_index: int) -> None:
        names = TOPICS[self._topic]
        if table_index < len(names):
            on_done = partial(self._add_table, agreement, table_index)
            self._submit_or_defer(partial(agreement.__getitem__, names[table_index]), on_done)
        else:
            add_plots = partial(self._add_plots, agreement)
            self._submit_or_defer(partial(_get_topic_plots, agreement, self._topic), add_plots)

    def _add_table(self, agreement: Agreement, table_index: int, table: Table) -> None:
        if table_index == 0:
            self._clear_columns()
            if self._loader.stage < Stage.MODEL and self._topic not in _OUTLINE_ONLY_TOPICS:
                self._tables.add_widget(create_label(_PENDING_MESSAGE, "accent"))
        available_width = self._tables.width() - _TABLE_MARGINS
        self.blocks[table.name] = block = TableBlock(
            table, available_width, _HINTS.get(table.name, "")
        )
        if table.name in _HINTS:
            block.view.row_selected.connect(self._on_row_selected)
        self._tables.add_widget(block)
        self._request_table(agreement, table_index + 1)

    def _add_plots(self, agreement: Agreement, plots: list["Plot"]) -> None:
        if "features" in self.blocks and agreement["features"].rows:
            self.bland_altman = BlandAltmanPanel(agreement, self._previous_selection)
            self.bland_altman.selection_changed.connect(self._render_next_plot)
            self.plots.append(self.bland_altman.view)
            self._plots.add_widget(self.bland_altman)
        for plot in plots:
            self.plots.append(PlotView(plot))
            self._plots.add_widget(self.plots[-1])
        self._plots.setVisible(bool(self.plots))
        self._render_next_plot()

    def _render_next_plot(self) -> None:
        if view := next((view for view in self.plots if view.image_widget.image is None), None):
            task = partial(render_plot_image, view.plot)
            self._submit_or_defer(task, partial(self._show_plot, view, view.plot))

    def _show_plot(self, view: PlotView, plot: "Plot", image: QImage) -> None:
        if view in self.plots and view.plot is plot:
            view.set_image(image)
            self._render_next_plot()

    def _on_row_selected(self, row: int) -> None:
        if "cases" in self.blocks:
            self.case_selected.emit(self.blocks["cases"].table.rows[row]["case"])
        elif self.bland_altman:
            self.bland_altman.measure.setCurrentIndex(row)
            self._plots.verticalScrollBar().setValue(0)


class ScrollColumn(QScrollArea):
    def __init__(self) -> None:
        super().__init__()
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setWidgetResizable(True)
        # An automatic scroll bar would resize the plots, which could toggle it again in a loop.
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumWidth(300)
        self.clear()

    def clear(self) -> None:
        self.setWidget(content := QWidget())
        self._layout = QVBoxLayout(content)
        self._layout.addStretch(1)

    def add_widget(self, widget: QWidget) -> None:
        self._layout.insertWidget(self._layout.count() - 1, widget)


def _get_topic_plots(agreement: Agreement, topic: str) -> list["Plot"]:
    """Return the plots of `topic`, except those that the Bland-Altman panel offers."""
    registry = reporting.plot_registry
    return [
        plot
        for name, plot in registry.get_plots(agreement, topic).items()
        if not (topic == "Measurements" and name.startswith(registry.BLAND_ALTMAN_PREFIX))
    ]
