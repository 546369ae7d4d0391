"""A small read-only table of labels, whose text wraps."""

from collections.abc import Collection, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QWidget

from lobula_app.widgets.messages import create_label


def create_table(
    headings: Sequence[str], rows: Sequence[Sequence[str]], highlighted_rows: Collection[int] = ()
) -> QWidget:
    """Return a grid of labels whose first column holds the rows' titles."""
    table = QWidget()
    layout = QGridLayout(table)
    layout.setContentsMargins(0, 4, 0, 4)
    layout.setHorizontalSpacing(10)
    for row_index, cells in enumerate([headings, *rows], start=-1):
        role = "muted" if row_index < 0 else "accent" if row_index in highlighted_rows else None
        for column_index, text in enumerate(cells):
            label = create_label(text, role)
            label.setAlignment(Qt.AlignmentFlag.AlignTop)
            layout.addWidget(label, row_index + 1, column_index)
            layout.setColumnStretch(column_index, 2 if column_index else 4)
    return table
