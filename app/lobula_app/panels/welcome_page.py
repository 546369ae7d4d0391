"""The page displayed in place of the image while no case is open."""

from collections.abc import Mapping

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFrame, QPushButton, QVBoxLayout

from lobula_app.widgets.messages import create_label

_COMMAND_NAMES = ("open", "open folder", "open study", "examples", "lesson")


class WelcomePage(QFrame):
    def __init__(self, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self.setProperty("role", "canvas")
        column = QVBoxLayout(self)
        centred = Qt.AlignmentFlag.AlignHCenter
        column.addStretch()
        prompt_label = create_label(
            "Drop an image, a folder or a reader study here", "title", wrap=False
        )
        column.addWidget(prompt_label, alignment=centred)
        column.addSpacing(12)
        for name in _COMMAND_NAMES:
            button = QPushButton(actions[name].text())
            button.setMinimumWidth(300)
            button.clicked.connect(actions[name].trigger)
            column.addWidget(button, alignment=centred)
        column.addStretch()
