"""A read-only dialog of titled paragraphs and two-column tables."""

from collections.abc import Iterable
from html import escape

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QTextBrowser, QVBoxLayout, QWidget

from lobula_app.widgets import theme

Section = tuple[str, str | list[tuple[str, str]]]  # A title, then a paragraph or two columns.


class TextDialog(QDialog):
    def __init__(self, parent: QWidget, title: str, sections: Iterable[Section]) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(640, 600)
        self.text = QTextBrowser(openLinks=False)
        self.text.document().setDocumentMargin(12)
        self.text.setHtml("".join(_format_section_html(*section) for section in sections))
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        buttons.rejected.connect(self.reject)
        column = QVBoxLayout(self)
        column.addWidget(self.text)
        column.addWidget(buttons)


def _format_section_html(title: str, body: str | list[tuple[str, str]]) -> str:
    heading = f"<h3 style='color: {theme.ACCENT}'>{escape(title)}</h3>"
    if isinstance(body, str):
        return f"{heading}<p style='white-space: pre-wrap'>{escape(body)}</p>"
    rows = (
        f"<tr><td width=210>{escape(left)}</td><td>{escape(right)}</td></tr>"
        for left, right in body
    )
    return f"{heading}<table cellspacing=3>{''.join(rows)}</table>"
