"""The numbers of cases and readers that a study needs, from assumptions or from a pilot."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import (
    QDialogButtonBox,
    QDoubleSpinBox,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QVBoxLayout,
    QWidget,
)

from lobula.agreement.tables.planning_tables import Plan
from lobula.agreement.tables.table import Table
from lobula.errors import InputError
from lobula_app.dialogs.agreement.loader import AgreementLoader
from lobula_app.dialogs.agreement.table_view import TableBlock
from lobula_app.dialogs.agreement.topic_page import ScrollColumn
from lobula_app.dialogs.common import BaseDialog
from lobula_app.widgets.messages import create_label
from lobula_app.widgets.tasks import LatestWorker

# By section: each input's name, label and default.
_INPUTS = {
    "Targets": (
        ("margin", "Interval of kappa or ICC, ±", 0.1),
        ("difference", "Change in AUC to detect", 0.05),
        ("power", "Power", 0.8),
    ),
    "Aided reading": (
        ("auc", "A typical reader’s AUC", 0.85),
        ("prevalence", "Fraction of malignant cases", 0.5),
        ("correlation", "Correlation of a reader’s two AUCs", 0.6),
        ("reader_sd", "SD of the change among readers", 0.02),
    ),
    "Agreement": (("icc", "Expected ICC", 0.8), ("kappa", "Expected kappa", 0.6)),
}
_FORM_WIDTH_PX, _TABLE_WIDTH_PX = 370, 760


class PlanningPage(QWidget):
    """With a `loader`, it also plans from that study as a pilot."""

    def __init__(self, loader: AgreementLoader | None = None) -> None:
        super().__init__()
        self._loader, self._worker = loader, LatestWorker(self)
        self.inputs: dict[str, QDoubleSpinBox] = {}
        self.blocks: list[TableBlock] = []
        self.frequencies, self._tables = QLineEdit("50 30 20"), ScrollColumn()
        form_widget = QWidget()
        form_widget.setFixedWidth(_FORM_WIDTH_PX)
        form = QFormLayout(form_widget)
        for title, inputs in _INPUTS.items():
            form.addRow(create_label(title, "heading"))
            for name, label, default in inputs:
                box = self.inputs[name] = QDoubleSpinBox(maximum=0.99, singleStep=0.01)
                box.setValue(default)
                box.valueChanged.connect(self.refresh)
                form.addRow(label, box)
        form.addRow("Frequency of each class, %", self.frequencies)
        self.frequencies.textChanged.connect(self.refresh)
        layout = QHBoxLayout(self)
        layout.addWidget(form_widget)
        layout.addWidget(self._tables, stretch=1)

    def refresh(self) -> None:
        values = {name: box.value() for name, box in self.inputs.items()}
        plan = Plan(**{name: values[name] for name, *_ in _INPUTS["Targets"]})  # type: ignore[arg-type]
        frequencies = list(map(float, re.findall(r"\d*\.?\d+", self.frequencies.text())))
        builders: dict[str, Callable[[], Table]] = {
            "Cases for a change in AUC": partial(
                plan.tabulate_auc, *(values[name] for name, *_ in _INPUTS["Aided reading"])
            ),
            "Cases for an ICC": partial(plan.tabulate_icc, values["icc"]),
            "Cases for a kappa": partial(plan.tabulate_kappa, values["kappa"], frequencies),
        }
        if self._loader and (agreement := self._loader.agreement):
            builders["With this study as a pilot"] = partial(
                plan.tabulate_pilot, agreement.comparison
            )
        self._worker.submit(partial(_build_tables, builders), self._show_tables)

    def clear(self) -> None:
        self._tables.clear()

    def stop(self) -> None:
        self._worker.close()

    def _show_tables(self, tables: list[Table]) -> None:
        self._tables.clear()
        self.blocks = [TableBlock(table, _TABLE_WIDTH_PX) for table in tables]
        for block in self.blocks:
            self._tables.add_widget(block)


class PlanningDialog(BaseDialog):
    def __init__(self, parent: QWidget | None) -> None:
        super().__init__(parent, "Plan a reader study")
        self.resize(1260, 560)
        self.page = PlanningPage()
        self.buttons.addButton(QDialogButtonBox.StandardButton.Close)
        layout = QVBoxLayout(self)
        layout.addWidget(self.page)
        layout.addWidget(self.buttons)
        self.page.refresh()

    def done(self, result: int) -> None:
        self.page.stop()
        super().done(result)


def _build_tables(builders: dict[str, Callable[[], Table]]) -> list[Table]:
    tables = []
    for title, build in builders.items():
        try:
            tables.append(replace(build(), title=title))
        except InputError as error:
            tables.append(Table("planning", title, "", {}, empty_reason=str(error)))
    return tables
