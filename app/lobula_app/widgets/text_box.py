"""The multi-line text field."""

from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPlainTextEdit


class TextBox(QPlainTextEdit):
    """A `QPlainTextEdit` that always reserves its scroll bar, which is invisible when not needed.

    Text that just fills a `QPlainTextEdit` makes it show and hide the bar in an endless loop.
    """

    def __init__(self, *args: Any, **properties: Any) -> None:
        super().__init__(*args, **properties)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.verticalScrollBar().rangeChanged.connect(self._update_scroll_bar)
        self._update_scroll_bar()

    def _update_scroll_bar(self) -> None:
        self.verticalScrollBar().setEnabled(self.verticalScrollBar().maximum() > 0)
