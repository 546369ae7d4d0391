"""A legend of colours, which wraps to the available width."""

from collections.abc import Mapping
from html import escape

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel

from lobula_app.widgets.messages import create_label


def create_legend(colours_by_name: Mapping[str, str]) -> QLabel:
    label = create_label(role="muted")
    label.setTextFormat(Qt.TextFormat.RichText)
    set_legend(label, colours_by_name)
    return label


def set_legend(label: QLabel, colours_by_name: Mapping[str, str]) -> None:
    entries = (
        f'<span style="color: {colour}">■</span>&nbsp;{escape(name).replace(" ", "&nbsp;")}'
        for name, colour in colours_by_name.items()
    )
    label.setText("&nbsp;&nbsp;&nbsp; ".join(entries))
