"""Text fields of the findings form, and their priority over the window's single-key shortcuts."""

from PySide6.QtCore import QEvent, QObject, QRegularExpression, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QRegularExpressionValidator
from PySide6.QtWidgets import QAbstractButton, QLineEdit

from lobula.reports.findings_text import format_clock_position
from lobula_app.widgets.theme import set_role

_WINDOW_SHORTCUT_KEYS = (
    Qt.Key.Key_Escape,
    Qt.Key.Key_Return,
    Qt.Key.Key_Enter,
    Qt.Key.Key_PageUp,
    Qt.Key.Key_PageDown,
)


class ShortcutGuard(QObject):
    """An event filter that gives a field its keys, such as D and Backspace."""

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() != QEvent.Type.ShortcutOverride or not isinstance(event, QKeyEvent):
            return False
        standard_key = QKeySequence.StandardKey
        if event.matches(standard_key.Undo) or event.matches(standard_key.Redo):
            # The field's own undo history could restore another lesion's text.
            event.ignore()
            return True
        is_command = event.modifiers() & Qt.KeyboardModifier.ControlModifier
        is_function_key = Qt.Key.Key_F1 <= event.key() <= Qt.Key.Key_F12
        if isinstance(watched, QAbstractButton):
            # With the focus in the form, these keys must not delete the lesion.
            event.setAccepted(event.key() in (Qt.Key.Key_Backspace, Qt.Key.Key_Delete))
        elif not (is_command or is_function_key or event.key() in _WINDOW_SHORTCUT_KEYS):
            event.accept()
        return False


class NumberEdit(QLineEdit):
    """A numeric field that accepts a decimal point or comma. Empty means not recorded."""

    value_edited = Signal(object)

    def __init__(self, name: str, pattern: str, display_factor: float = 1.0) -> None:
        super().__init__()
        self._display_factor = display_factor
        set_role(self, "compact")
        self.setAccessibleName(name)
        self.setValidator(QRegularExpressionValidator(QRegularExpression(pattern), self))
        self.textEdited.connect(lambda _: self.value_edited.emit(self.value))

    @property
    def value(self) -> float | None:
        return self._parse_text(self.text().replace(",", "."))

    def set_value(self, value: float | None) -> None:
        if value != self.value:
            self.setText("" if value is None else self._format_value(value))

    def _parse_text(self, text: str) -> float | None:
        return round(float(text) / self._display_factor, 6) if text.strip(".") else None

    def _format_value(self, value: float) -> str:
        return f"{value * self._display_factor:g}"


class ClockEdit(NumberEdit):
    """A field for a clock position, such as "2" or "10:30"."""

    def __init__(self) -> None:
        super().__init__("Clock position", r"((1[0-2]|[1-9])([:.,]([0-5][0-9]?)?)?)?")

    def _parse_text(self, text: str) -> float | None:
        hours, _, minutes = text.replace(".", ":").partition(":")
        if not hours:
            return None
        # "2.5" is half past two, whereas "2.30" and "2:30" give minutes.
        fraction = 0.5 if text.endswith(".5") else int(minutes.ljust(2, "0")) / 60
        return round(int(hours) % 12 + fraction, 6) or 12.0

    def _format_value(self, value: float) -> str:
        return format_clock_position(value)
