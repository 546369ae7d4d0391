"""The assessment category's chips, its name, and the question about a contradicting one."""

from functools import partial

from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QHBoxLayout, QToolButton, QVBoxLayout, QWidget

from lobula.annotations.categories import CATEGORY_DEFINITIONS, find_implied_category
from lobula_app.panels.findings.chips import Chip, ChipGroup
from lobula_app.session.findings_editor import FindingsEditor
from lobula_app.widgets.messages import ElidedLabel, format_tooltip
from lobula_app.widgets.theme import set_role

_CHIP_WIDTH_PX = 20
_CAPTION_HEIGHT_PX = 17
_KEYS_HINT = "Keys 0 to 6; 4 and then A, B or C"
_SUBDIVISIONS = ("4", "4A", "4B", "4C")
# For this long after the key 4, the keys A, B and C subdivide it instead of running commands.
_SUBDIVISION_TIMEOUT_MS = 2000


class CategoryRow(QWidget):
    fields = ("category",)

    def __init__(self, editor: FindingsEditor) -> None:
        super().__init__()
        self._editor = editor
        self._hovered_category: str | None = None
        self.chips = {category: Chip(category) for category in CATEGORY_DEFINITIONS}
        for category, chip in self.chips.items():
            chip.setAccessibleName(f"Category {_describe_category(category)}")
            chip.clicked.connect(partial(self._on_chip_clicked, category))
            chip.hovered.connect(partial(self._on_chip_hovered, category))
        group = ChipGroup()
        group.set_chips(dict.fromkeys(self.chips.values(), _CHIP_WIDTH_PX))
        self.caption = ElidedLabel("small")
        self.caption.setFixedHeight(_CAPTION_HEIGHT_PX)
        self.change_button = QToolButton()
        set_role(self.change_button, "small link")
        self.change_button.setFixedHeight(_CAPTION_HEIGHT_PX)
        self.change_button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.change_button.clicked.connect(self._record_implied_category)
        line = QHBoxLayout()
        line.addWidget(self.caption, stretch=1)
        line.addWidget(self.change_button)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addWidget(group)
        column.addLayout(line)
        self._subdivision_keys = _SubdivisionKeys(editor, self)

    def refresh(self) -> bool:
        for category, chip in self.chips.items():
            chip.set_state(category == self._editor.findings.category)
        self._refresh_caption()
        return not self._editor.is_hidden("category")

    def record_from_key(self, category: str) -> None:
        """Record `category`. Repeating the key 4 steps through its subdivisions."""
        recorded_category = self._editor.findings.category
        if category == "4":
            if recorded_category in _SUBDIVISIONS:
                index = _SUBDIVISIONS.index(recorded_category) + 1
                category = _SUBDIVISIONS[index % len(_SUBDIVISIONS)]
            self._subdivision_keys.start()
        self._editor.set_category(category)

    def _refresh_caption(self) -> None:
        findings = self._editor.findings
        implied_category = find_implied_category(findings.category, findings.probability)
        if implied_category and findings.probability is not None:
            text = f"Your {findings.probability * 100:g}% does not fit {findings.category}."
            self.change_button.setText(f"Change to {implied_category}?")
            self.change_button.setToolTip(format_tooltip(_describe_category(implied_category)))
        else:
            text = _describe_category(self._hovered_category or findings.category)
            text = text or (_KEYS_HINT if self._editor.is_editable else "")
        self.caption.setText(text)
        set_role(self.caption, "small warning" if implied_category else "small")
        self.change_button.setVisible(implied_category is not None)

    def _record_implied_category(self) -> None:
        findings = self._editor.findings
        self._editor.set_category(find_implied_category(findings.category, findings.probability))

    def _on_chip_clicked(self, category: str, _: bool = False) -> None:
        self._editor.set_category(None if category == self._editor.findings.category else category)

    def _on_chip_hovered(self, category: str, is_hovered: bool) -> None:
        self._hovered_category = category if is_hovered and self.isEnabled() else None
        self._refresh_caption()


class _SubdivisionKeys(QObject):
    """Takes the next key press if it is A, B or C, and records that subdivision of category 4."""

    def __init__(self, editor: FindingsEditor, parent: QObject) -> None:
        super().__init__(parent)
        self._editor = editor
        self._timer = QTimer(self, singleShot=True, interval=_SUBDIVISION_TIMEOUT_MS)
        self._timer.timeout.connect(self._stop)

    def start(self) -> None:
        if application := QApplication.instance():
            application.installEventFilter(self)
            self._timer.start()

    def _stop(self) -> None:
        if application := QApplication.instance():
            application.removeEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.MouseButtonPress:
            self._stop()
        if not isinstance(event, QKeyEvent) or event.key() == Qt.Key.Key_Shift:
            return False
        is_subdivision = Qt.Key.Key_A <= event.key() <= Qt.Key.Key_C and not (
            event.modifiers() & ~Qt.KeyboardModifier.ShiftModifier
        )
        if event.type() == QEvent.Type.ShortcutOverride:
            if not is_subdivision:
                self._stop()
                return False
            event.accept()
            return True
        if event.type() == QEvent.Type.KeyPress and is_subdivision:
            self._stop()
            self._editor.set_category(f"4{chr(event.key())}")
            return True
        return False


def _describe_category(category: str | None) -> str:
    if (definition := CATEGORY_DEFINITIONS.get(category or "")) is None:
        return category or ""
    name = definition.name.removesuffix(" for malignancy")
    return f"{category}: {name}" + (f", {definition.range_text}" if definition.range_text else "")
