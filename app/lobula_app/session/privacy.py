"""The switch that hides patient and file names throughout the window."""

from PySide6.QtCore import QObject, Signal

from lobula_app.session.preferences import Preferences

_NAMES_HIDDEN_KEY = "names-hidden"


class Privacy(QObject):
    changed = Signal()

    def __init__(self, preferences: Preferences, parent: QObject) -> None:
        super().__init__(parent)
        self._preferences = preferences
        self.are_names_hidden: bool = preferences.get(_NAMES_HIDDEN_KEY, False)

    def set_names_hidden(self, hidden: bool) -> None:
        self.are_names_hidden = hidden
        self._preferences.set(_NAMES_HIDDEN_KEY, hidden)
        self.changed.emit()
