"""A table of results, which sorts by any column and copies as text."""

from collections.abc import Mapping, Sequence

from PySide6.QtCore import QModelIndex, Qt, Signal
from PySide6.QtGui import QAction, QColor, QIcon, QKeySequence, QStandardItemModel
from PySide6.QtWidgets import (
    QApplication,
    QHBoxLayout,
    QHeaderView,
    QTableView,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from lobula.agreement.tables.table import DisplayColumn, Table
from lobula.io.names import get_natural_sort_key
from lobula_app.dialogs.agreement.saving import save_table
from lobula_app.widgets import theme
from lobula_app.widgets.messages import create_label, format_tooltip, set_text_or_hide

MAX_ROW_COUNT = 250
_TEXT_ROLE = Qt.ItemDataRole.DisplayRole
_SORT_ROLE, _SOURCE_ROW_ROLE = Qt.ItemDataRole.UserRole, Qt.ItemDataRole.UserRole + 1
_PADDING_PX, _MAX_COLUMN_WIDTH_PX, _MEANING_COLUMN_WIDTH_PX = 12, 260, 230
_MAX_UNSCROLLED_ROWS, _VISIBLE_SCROLLED_ROWS = 26, 18


class TableView(QTableView):
    """A result table whose cells are stored in Qt, so that painting never waits for the GIL."""

    row_selected = Signal(int)  # the source row index, independent of the sort order

    def __init__(self) -> None:
        super().__init__()
        self.item_model = QStandardItemModel(self)
        self.item_model.setSortRole(_SORT_ROLE)
        self.setModel(self.item_model)
        self.setEditTriggers(self.EditTrigger.NoEditTriggers)
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        self.setSelectionMode(self.SelectionMode.SingleSelection)
        self.setAlternatingRowColors(True)
        self.setShowGrid(False)
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(1)
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        header = self.horizontalHeader()
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        header.setStretchLastSection(True)
        header.setHighlightSections(False)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        copy_action = QAction("Copy the table", self)
        copy_action.setShortcut(QKeySequence.StandardKey.Copy)
        copy_action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        copy_action.triggered.connect(self.copy_table)
        self.addAction(copy_action)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.clicked.connect(self._on_clicked)
        self.table: Table | None = None

    def show_table(self, table: Table, available_width: int) -> None:
        """Display `table`, wrapping headings and intervals if wider than `available_width`."""
        self.table, columns = table, table.format_columns(MAX_ROW_COUNT)
        for wrap_cells, wrap_headings in ((False, False), (False, True), (True, True)):
            headings = [
                _wrap_heading(column.heading) if wrap_headings else column.heading
                for column in columns
            ]
            texts = [_format_cells(column, wrap_cells) for column in columns]
            widths = list(map(self._compute_column_width, columns, headings, texts))
            if sum(widths) <= available_width:
                break
        self.item_model.clear()
        self.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        is_explained = any(column.key == "meaning" for column in columns)
        extra_width = (
            0
            if is_explained
            else min(max(available_width - sum(widths), 0) // max(len(widths), 1), 24)
        )
        tooltips = [format_tooltip(row.get("meaning", "")) for row in table.rows[:MAX_ROW_COUNT]]
        self.item_model.setRowCount(len(tooltips))
        self.item_model.setColumnCount(len(columns))
        for column_index, (column, column_texts) in enumerate(zip(columns, texts, strict=True)):
            self._populate_column(column_index, column, column_texts, tooltips)
            self.setColumnWidth(column_index, widths[column_index] + extra_width)
        self.item_model.setHorizontalHeaderLabels(headings)
        for column_index, column in enumerate(columns):
            self.item_model.horizontalHeaderItem(column_index).setToolTip(
                format_tooltip(column.description)
            )
        two_lines = wrap_cells or is_explained
        line_height = self.fontMetrics().lineSpacing()
        self.verticalHeader().setDefaultSectionSize(line_height * (1 + two_lines) + 6)

    def clear(self) -> None:
        self.table = None
        self.item_model.clear()

    def mark_rows(self, icons: Mapping[int, QIcon]) -> None:
        """Set `icons`, keyed by source row index, and scroll to a newly marked row."""
        for index in (self.item_model.index(row, 0) for row in range(self.item_model.rowCount())):
            icon, role = icons.get(index.data(_SOURCE_ROW_ROLE)), Qt.ItemDataRole.DecorationRole
            if icon and not index.data(role):
                self.scrollTo(index)
            self.item_model.setData(index, icon, role)

    def fit_height(self) -> None:
        row_count = self.item_model.rowCount()
        row_count = row_count if row_count <= _MAX_UNSCROLLED_ROWS else _VISIBLE_SCROLLED_ROWS
        height = row_count * self.verticalHeader().defaultSectionSize() + 2 * self.frameWidth()
        scroll_bar = self.horizontalScrollBar()
        scroll_bar_height = scroll_bar.sizeHint().height() * (scroll_bar.maximum() > 0)
        self.setFixedHeight(
            height + self.horizontalHeader().sizeHint().height() + scroll_bar_height
        )

    def copy_table(self) -> None:
        if self.table:
            lines = ("\t".join(map(_escape_formula, line)) for line in self.table.format_rows())
            QApplication.clipboard().setText("\n".join(lines))

    def _populate_column(
        self, column_index: int, column: DisplayColumn, texts: list[str], tooltips: list[str]
    ) -> None:
        # Avoid items created in Python: each would acquire the GIL when it is first painted.
        order = sorted(range(len(texts)), key=lambda row: _get_sort_key(column.values[row]))
        for rank, row in enumerate(order):
            roles: dict[int, object] = {
                _TEXT_ROLE: texts[row],
                _SORT_ROLE: rank,
                _SOURCE_ROW_ROLE: row,
            }
            if tooltips[row] or len(texts[row]) > 24:
                roles[Qt.ItemDataRole.ToolTipRole] = tooltips[row] or format_tooltip(texts[row])
            if column.key == "meaning":
                roles[Qt.ItemDataRole.ForegroundRole] = QColor(theme.MUTED)
            self.item_model.setItemData(self.item_model.index(row, column_index), roles)

    def _compute_column_width(
        self, column: DisplayColumn, heading: str, texts: Sequence[str]
    ) -> int:
        if column.key == "meaning":
            return _MEANING_COLUMN_WIDTH_PX
        lines = {line for text in texts for line in text.splitlines()}
        longest = [*sorted(lines, key=len)[-4:], *heading.splitlines()]
        return min(
            max(map(self.fontMetrics().horizontalAdvance, longest)) + _PADDING_PX,
            _MAX_COLUMN_WIDTH_PX,
        )

    def _on_clicked(self, index: QModelIndex) -> None:
        self.row_selected.emit(index.siblingAtColumn(0).data(_SOURCE_ROW_ROLE))


class TableBlock(QWidget):
    """A table with its title, its explanation and remarks on missing values."""

    def __init__(self, table: Table, available_width: int, hint: str = "") -> None:
        super().__init__()
        self.table, self.view = table, TableView()
        heading = QHBoxLayout()
        heading.addWidget(
            create_label(table.title, "title" if table.rows else "heading"), stretch=1
        )
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 10)
        layout.setSpacing(4)
        layout.addLayout(heading)
        layout.addWidget(explanation := create_label(role="muted"))
        layout.addWidget(self.view)
        layout.addWidget(remarks := create_label(role="muted"))
        set_text_or_hide(remarks, "\n".join([*get_truncation_remarks(table), *table.remarks]))
        set_text_or_hide(explanation, f"{table.explanation} {hint}" if table.rows else "")
        self.view.setVisible(bool(table.rows))
        if table.rows:
            heading.addWidget(
                save_button := create_tool_button("Save…", "Save this table as xlsx or CSV")
            )
            save_button.clicked.connect(self._save_table)
            self.view.show_table(table, available_width)
            self.view.fit_height()
            self.view.horizontalScrollBar().rangeChanged.connect(self.view.fit_height)

    def _save_table(self) -> None:
        save_table(self, self.table)


def get_truncation_remarks(table: Table) -> list[str]:
    message = (
        f"These are the first {MAX_ROW_COUNT} of {len(table):,} rows. A saved table has them all."
    )
    return [message] if len(table) > MAX_ROW_COUNT else []


def create_tool_button(text: str, tooltip: str) -> QToolButton:
    button = QToolButton()
    button.setText(text)
    button.setToolTip(tooltip)
    button.setProperty("role", "button")
    return button


def _get_sort_key(value: object) -> tuple[int, object]:
    if isinstance(value, str):
        return 1, get_natural_sort_key(value)
    return (2, 0) if value is None else (0, value)


def _escape_formula(cell: str) -> str:
    """Return `cell` on one line, quoted if a spreadsheet would evaluate it, as with "=1+1"."""
    cell = " ".join(cell.split())
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", '"')) else cell


def _format_cells(column: DisplayColumn, wrap: bool) -> list[str]:
    if wrap and not any(isinstance(value, str) for value in column.values):
        return [text.replace(" (", "\n(") for text in column.texts]
    return column.texts


def _wrap_heading(heading: str) -> str:
    spaces = [index for index, character in enumerate(heading) if character == " "]
    if not spaces:
        return heading
    middle = min(spaces, key=lambda index: abs(2 * index - len(heading)))
    middle = heading.find(" (") if " (" in heading else middle
    return f"{heading[:middle]}\n{heading[middle + 1 :]}"
