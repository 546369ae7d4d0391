"""The controls of a blinded study: instructions, answer buttons and the commit button."""

from collections.abc import Mapping

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QGridLayout, QSizePolicy, QToolButton, QVBoxLayout, QWidget

from lobula.study.unblinding import is_round_unblinded
from lobula_app.session.document import Document
from lobula_app.widgets.messages import create_label, set_text_or_hide

_MAX_INSTRUCTIONS_LENGTH = 240


class BlindedControls(QWidget):
    def __init__(self, document: Document, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._document = document
        self.state = create_label(role="heading")
        self.instructions = create_label(role="muted")
        self._answer_buttons = QWidget()
        grid = QGridLayout(self._answer_buttons)
        grid.setContentsMargins(0, 0, 0, 0)
        grid_positions = {
            "no lesion": (0, 0, 1, 1),
            "cannot assess": (0, 1, 1, 1),
            "finish": (1, 0, 1, 2),
        }
        self.buttons = {name: create_action_button(actions[name]) for name in grid_positions}
        for name, position in grid_positions.items():
            grid.addWidget(self.buttons[name], *position)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        for widget in (self.state, self.instructions, self._answer_buttons):
            column.addWidget(widget)
        document.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        document = self._document
        settings = document.opened_case.study.settings if document.opened_case else None
        self.setVisible(settings is not None and settings.blinded)
        if settings is None or document.reading is None:
            return
        is_editable = document.permissions.edit
        if is_editable and is_round_unblinded(settings):
            state = f"Round {settings.round}: the answers are out, so this reading is not blinded"
        elif document.permissions.decide:
            state = "Your unaided reading is locked"
        elif is_editable and document.permissions.model:
            state = f"Reading with the model, round {settings.round}"
        elif is_editable:
            state = f"Blinded reading, round {settings.round}"
        elif document.reading.committed:
            state = "Committed" + (f": {answer}" if (answer := document.reading.answer) else "")
        else:
            state = "This study is closed"
        self.state.setText(state)
        text = settings.instructions
        if len(text) > _MAX_INSTRUCTIONS_LENGTH:
            text = f"{text[:_MAX_INSTRUCTIONS_LENGTH]}… (Reader study > Instructions has the rest)"
        if not is_editable:
            is_waiting = not (document.permissions.reference or document.permissions.decide)
            text = "" if not is_waiting else "The answers are not released yet."
        set_text_or_hide(self.instructions, text)
        self._answer_buttons.setVisible(is_editable)


def create_action_button(action: QAction) -> QToolButton:
    button = QToolButton()
    button.setDefaultAction(action)
    button.setProperty("role", "button")
    button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextOnly)
    button.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    return button
