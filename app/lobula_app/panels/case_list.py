"""The case list, with its search field, filter, sort order and progress bar."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QActionGroup
from PySide6.QtWidgets import (
    QHBoxLayout,
    QLineEdit,
    QMenu,
    QProgressBar,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from lobula_app.panels.case_tree import CaseTree
from lobula_app.panels.recent_menu import RecentMenu
from lobula_app.session.analysis.prediction_index import FILTERS, SORT_ORDERS
from lobula_app.session.navigation.worklist import ALL_CASES_FILTER, DEFAULT_ORDER, STATUS_FILTERS
from lobula_app.session.session import Session
from lobula_app.widgets import theme
from lobula_app.widgets.icons import load_icon
from lobula_app.widgets.messages import ElidedLabel, create_label, format_tooltip, set_text_or_hide


class CaseList(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._worklist = worklist = session.worklist
        self.title = ElidedLabel("section")
        self.recent_button = _create_menu_button(
            "history", "Recent directories", RecentMenu(session, self)
        )
        self.search = QLineEdit(placeholderText="Search patients")
        self.search.setAccessibleName("Search")
        self.search.setToolTip(
            format_tooltip("Names, dates, sides, views, or a report’s case code. (Ctrl+F)")
        )
        self.search.textChanged.connect(worklist.set_search_text)
        self.filter_button = _create_menu_button(
            "list-filter", "Filter and sort (Ctrl+Shift+F)", QMenu(self)
        )
        self.filter_button.menu().aboutToShow.connect(self._populate_menu)
        self.filter_summary = create_label(role="accent")
        self.tree = CaseTree(session)
        self.progress = QProgressBar(format="%v of %m done", textVisible=False)
        self.progress.setFixedHeight(4)
        self._progress_label = create_label(role="small", wrap=False)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(4)
        column.addLayout(_create_row(self.title, self.recent_button))
        column.addLayout(_create_row(self.search, self.filter_button))
        column.addWidget(self.filter_summary)
        column.addWidget(self.tree, stretch=1)
        column.addLayout(_create_row(self.progress, self._progress_label))
        worklist.entries_changed.connect(self._show_entries)
        worklist.status_changed.connect(self._show_progress)
        worklist.source_changed.connect(self._show_progress)
        self._show_entries()
        self._show_progress()

    def _show_entries(self) -> None:
        worklist = self._worklist
        if self.search.text() != worklist.search_text:
            self.search.setText(worklist.search_text)
        labels = [
            label
            for label in (worklist.filter, worklist.order)
            if label not in (ALL_CASES_FILTER, DEFAULT_ORDER)
        ]
        if len(worklist.entries) < len(worklist.all_entries):
            labels.append(f"{len(worklist.entries)} of {len(worklist.all_entries)}")
        summary = " · ".join(labels)
        if worklist.filter in FILTERS or worklist.order in SORT_ORDERS:
            summary += "\nBy the outlines as they were when you chose this."
        set_text_or_hide(self.filter_summary, summary)
        self.title.setText(worklist.title)
        self.progress.setVisible(worklist.source is not None)

    def _populate_menu(self) -> None:
        menu = self.filter_button.menu()
        for child in (*menu.findChildren(QMenu), *menu.findChildren(QActionGroup)):
            child.deleteLater()
        menu.clear()
        can_use_model = self._session.document.permissions.model
        filters, orders, submenus = QActionGroup(menu), QActionGroup(menu), {"": menu}
        for name in (*STATUS_FILTERS, *(FILTERS if can_use_model else ())):
            heading, _, term = name.rpartition(": ")
            if heading not in submenus:
                submenus[heading] = menu.addMenu(f"Suggested {heading.lower()}")
            action = submenus[heading].addAction(term[0].upper() + term[1:])
            action.triggered.connect(partial(self._on_menu_action, name, self._worklist.order))
            action.setCheckable(True)
            filters.addAction(action).setChecked(name == self._worklist.filter)
        menu.addSeparator()
        for name in (DEFAULT_ORDER, *SORT_ORDERS) if can_use_model else ():
            action = menu.addAction(name)
            action.triggered.connect(partial(self._on_menu_action, self._worklist.filter, name))
            action.setCheckable(True)
            orders.addAction(action).setChecked(name == self._worklist.order)

    def _on_menu_action(self, filter_name: str, order: str, _: bool = False) -> None:
        self._worklist.set_filter_and_order(filter_name, order)

    def _show_progress(self) -> None:
        self.progress.setMaximum(max(len(self._worklist.all_entries), 1))
        self.progress.setValue(self._worklist.finished_count)
        self._progress_label.setText(self.progress.text() if self._worklist.source else "")


def _create_menu_button(icon_name: str, description: str, menu: QMenu) -> QToolButton:
    button = QToolButton()
    button.setIcon(load_icon(icon_name, theme.MUTED))
    button.setAccessibleName(description)
    button.setToolTip(format_tooltip(description))
    button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    button.setMenu(menu)
    button.setFixedSize(26, 24)
    return button


def _create_row(stretching: QWidget, other: QWidget) -> QHBoxLayout:
    row = QHBoxLayout()
    row.addWidget(stretching, stretch=1)
    row.addWidget(other)
    return row
