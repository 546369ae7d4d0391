"""The base class and the shared widgets of the organiser's steps."""

from collections.abc import Callable

from PySide6.QtCore import QSize, Signal
from PySide6.QtWidgets import (
    QFrame,
    QLayout,
    QPushButton,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from lobula_app.dialogs.common import create_push_button
from lobula_app.dialogs.studies.flow.state import FlowState
from lobula_app.widgets import theme
from lobula_app.widgets.messages import create_label

_ROW_HEIGHT_PX = 30


class FlowPage(QWidget):
    """One step. `title` and `hint` head it, and `get_status` gives its line in the step list."""

    title = hint = ""
    status_changed = Signal()

    def __init__(self, state: FlowState) -> None:
        super().__init__()
        self.state = state
        self.column = QVBoxLayout(self)
        self.column.setContentsMargins(0, 0, 0, 0)
        self.column.setSpacing(10)

    def get_status(self) -> str:
        raise NotImplementedError

    def refresh(self) -> None:
        """Show the current overview."""

    def save_pending_edits(self) -> None:
        """Store typed text, before the step is left."""

    def stop(self) -> None:
        """Stop background workers."""


class ReaderTable(QTreeWidget):
    def __init__(self, column_widths: dict[str, int]) -> None:
        super().__init__()
        self.setAccessibleName("Readers")
        self.setHeaderLabels(list(column_widths))
        self.setRootIsDecorated(False)
        self.setAlternatingRowColors(True)
        for column, width in enumerate(column_widths.values()):
            self.setColumnWidth(column, width)

    def add_row(self, texts: list[str]) -> QTreeWidgetItem:
        item = QTreeWidgetItem(self, texts)
        item.setSizeHint(0, QSize(0, _ROW_HEIGHT_PX))
        return item


def create_card(heading: str, *items: QWidget | QLayout | None) -> QFrame:
    """Return a card that stacks `items` under `heading`. None adds a stretch."""
    card = QFrame()
    theme.set_role(card, "card")
    column = QVBoxLayout(card)
    column.setContentsMargins(14, 12, 14, 14)
    column.setSpacing(8)
    column.addWidget(create_label(heading.upper(), "section"))
    for item in items:
        if item is None:
            column.addStretch()
        elif isinstance(item, QLayout):
            column.addLayout(item)
        else:
            column.addWidget(item)
    return card


def create_primary_button(text: str, on_click: Callable[[], object]) -> QPushButton:
    button = create_push_button(text, on_click)
    theme.set_role(button, "primary")
    return button
