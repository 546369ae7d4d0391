"""Labels, tooltips and message boxes that never interpret user text as markup."""

import html

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence, QPainter, QPaintEvent
from PySide6.QtWidgets import QLabel, QMessageBox, QSizePolicy, QWidget


def create_label(text: str = "", role: str | None = None, wrap: bool = True) -> QLabel:
    """Create a plain-text label.

    `role` selects a style: muted, small, section, heading, accent, warning, title or figure.
    """
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(wrap)
    label.setProperty("role", role)
    label.setText(text)
    return label


class ElidedLabel(QLabel):
    """A single-line label that takes the available width and elides longer text."""

    def __init__(self, role: str) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setProperty("role", role)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.contentsRect()
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, area.width())
        with QPainter(self) as painter:
            painter.drawText(area, Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine, text)


def set_text_or_hide(label: QLabel, text: str) -> None:
    """Set the text of `label`, and hide the label if `text` is empty."""
    label.setText(text)
    if label.isHidden() == bool(text) or not text:
        label.setVisible(bool(text))


def format_tooltip(text: str) -> str:
    """Escape `text` as HTML, because Qt wraps a tooltip only if it is rich text."""
    return f"<p>{html.escape(text).replace(chr(10), '<br>')}</p>" if text else ""


def format_shortcuts(action: QAction) -> str:
    native = QKeySequence.SequenceFormat.NativeText
    return " or ".join(keys.toString(native) for keys in action.shortcuts()[:2])


def show_error(parent: QWidget | None, text: str) -> None:
    _show_message_box(parent, text, QMessageBox.Icon.Warning)


def show_notice(parent: QWidget | None, text: str) -> None:
    _show_message_box(parent, text, QMessageBox.Icon.Information)


def _show_message_box(parent: QWidget | None, text: str, icon: QMessageBox.Icon) -> None:
    box = QMessageBox(icon, "Lobula", "", QMessageBox.StandardButton.Ok, parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(text)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    # exec() would start a nested event loop, which runs other slots before the caller returns.
    box.open()
