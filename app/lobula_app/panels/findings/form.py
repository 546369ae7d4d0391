"""The form for the selected lesion's findings."""

from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import (
    QApplication,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QWidget,
)

from lobula.annotations.field_rules import FIELD_TITLES
from lobula.lexicon import DESCRIPTORS
from lobula_app.panels.findings.category_row import CategoryRow
from lobula_app.panels.findings.chips import (
    BADGE_OVERHANG_PX,
    CHIP_HEIGHT_PX,
    CHIP_SPACING_PX,
    Chip,
    MenuChip,
)
from lobula_app.panels.findings.descriptor_rows import MenuRow, TermRow
from lobula_app.panels.findings.fields import NumberEdit, ShortcutGuard
from lobula_app.panels.findings.location import (
    LOCATION_FIELDS,
    LocationPopup,
    format_short_location,
)
from lobula_app.session.findings_editor import FindingsEditor
from lobula_app.widgets.messages import create_label, format_tooltip
from lobula_app.widgets.text_box import TextBox
from lobula_app.widgets.theme import FONT_SMALL, create_font, set_role

# The rows between "Finding" and "Other": a descriptor as chips, or several as menus.
_DESCRIPTOR_ROWS: dict[str, str | tuple[str, ...]] = {
    "Shape": "shape",
    "Orientation": "orientation",
    "Margin": "margin",
    "Density": "density",
    "Echo": ("echo_pattern", "echogenic_rind"),
    "Posterior": "posterior",
}
_LABEL_WIDTH_PX = 62
_NOTE_HEIGHT_PX = 44


class _FindingRow(QWidget):
    """The kind of finding and its location."""

    fields = ("kind", *LOCATION_FIELDS)

    def __init__(self, editor: FindingsEditor) -> None:
        super().__init__()
        self._editor = editor
        self.kind_chip = MenuChip(FIELD_TITLES["kind"])
        self.kind_chip.setToolTip(format_tooltip("The kind of finding, or a special case."))
        self.kind_chip.value_clicked.connect(lambda kind: editor.set_fields(kind=kind))
        self.location_chip = Chip(has_menu=True)
        self.location_chip.setAccessibleName("Location")
        self.location_chip.setToolTip(
            format_tooltip("Side, clock position and distance from the nipple. (F)")
        )
        line = _create_line(self)
        line.addWidget(self.kind_chip, stretch=1)
        line.addWidget(self.location_chip, stretch=1)

    def refresh(self) -> bool:
        editor, findings = self._editor, self._editor.findings
        labels = {kind: kind.capitalize() for kind in editor.get_visible_kinds()}
        self.kind_chip.set_values(labels, [findings.kind])
        self.kind_chip.setText(findings.kind.capitalize())
        self.kind_chip.setHidden(editor.is_hidden("kind"))
        has_position = findings.clock is not None or findings.nipple_distance_mm is not None
        location = format_short_location(findings)
        self.location_chip.setText(location if has_position else f"{location or 'Side'}, clock…")
        self.location_chip.set_state(has_position)
        self.location_chip.setHidden(all(map(editor.is_hidden, LOCATION_FIELDS)))
        return not all(map(editor.is_hidden, self.fields))


class _AdviceRow(QWidget):
    """The recommendation, the reader's own probability and the switch for the note."""

    fields = ("recommendation", "probability", "note")

    def __init__(self, editor: FindingsEditor) -> None:
        super().__init__()
        self._editor = editor
        self.recommendation = MenuRow(editor, ["recommendation"])
        self.probability = NumberEdit(
            "Your probability of malignancy in percent",
            r"100|[0-9]{0,2}([.,][0-9]?)?",
            display_factor=100,
        )
        self.probability.setPlaceholderText("Your %")
        self.probability.setToolTip(format_tooltip("Your own probability of malignancy, in %."))
        self.probability.setFixedSize(54, CHIP_HEIGHT_PX - BADGE_OVERHANG_PX)
        self.probability.value_edited.connect(
            lambda value: editor.set_fields("probability", probability=value)
        )
        self.note_chip = Chip("Note")
        line = _create_line(self)
        line.addWidget(self.recommendation, stretch=9)
        line.addWidget(self.probability, alignment=Qt.AlignmentFlag.AlignBottom)
        line.addWidget(self.note_chip, stretch=2)

    def refresh(self) -> bool:
        editor = self._editor
        self.recommendation.setVisible(self.recommendation.refresh())
        self.probability.set_value(editor.findings.probability)
        self.probability.setHidden(editor.is_hidden("probability"))
        self.note_chip.set_state(bool(editor.findings.note))
        self.note_chip.setHidden(editor.is_hidden("note"))
        return not all(map(editor.is_hidden, self.fields))


_Row = _FindingRow | TermRow | MenuRow | CategoryRow | _AdviceRow


class FindingsForm(QWidget):
    """A labelled row of chips for each part of the findings. A required row's label has a star."""

    def __init__(self, editor: FindingsEditor) -> None:
        super().__init__()
        self._editor = editor
        self._displayed_state: object = None
        self.finding_row, self.advice_row = _FindingRow(editor), _AdviceRow(editor)
        self.category_row = CategoryRow(editor)
        self.descriptor_rows = self._create_descriptor_rows()
        self.location_popup = LocationPopup(editor, self)
        self.note = TextBox()
        self.note.setTabChangesFocus(True)
        self.note.setUndoRedoEnabled(False)
        self.note.setPlaceholderText("Note")
        self.note.setAccessibleName("Note")
        set_role(self.note, "note")
        self.note.setFont(create_font(FONT_SMALL))
        self.note.setFixedHeight(_NOTE_HEIGHT_PX)
        self._rows: dict[str, _Row] = {
            "Finding": self.finding_row,
            **self.descriptor_rows,
            "Category": self.category_row,
            "Advice": self.advice_row,
        }
        self.labels = {title: create_label(title, "small", wrap=False) for title in self._rows}
        self._build_layout()
        self.finding_row.location_chip.clicked.connect(self.edit_location)
        self.advice_row.note_chip.clicked.connect(self._edit_note)
        self.note.textChanged.connect(
            lambda: editor.set_fields("note", note=self.note.toPlainText())
        )
        guard = ShortcutGuard(self)
        for widget in (self.advice_row.probability, self.note, *self.findChildren(Chip)):
            widget.installEventFilter(guard)
            if isinstance(widget, Chip):
                widget.pressed.connect(partial(self._release_text_focus, widget))
        editor.changed.connect(self._refresh)
        self._refresh()

    def edit_location(self) -> None:
        if not self.finding_row.location_chip.isHidden():
            self.location_popup.show_below(self.finding_row.location_chip)

    def focus_first_field(self) -> None:
        if chip := next(filter(Chip.isVisible, self.findChildren(Chip)), None):
            chip.setFocus(Qt.FocusReason.TabFocusReason)

    def _create_descriptor_rows(self) -> dict[str, TermRow | MenuRow]:
        """Return `_DESCRIPTOR_ROWS`, and a row "Other" with every remaining descriptor."""
        rows = {
            title: TermRow(self._editor, names)
            if isinstance(names, str)
            else MenuRow(self._editor, names)
            for title, names in _DESCRIPTOR_ROWS.items()
        }
        used_names = {name for row in (*rows.values(), self.advice_row) for name in row.fields}
        other_names = [name for name in DESCRIPTORS if name not in used_names]
        return {**rows, "Other": MenuRow(self._editor, other_names)}

    def _build_layout(self) -> None:
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(0)
        grid.setColumnStretch(1, 1)
        for index, (title, row) in enumerate(self._rows.items()):
            label = self.labels[title]
            label.setFixedSize(_LABEL_WIDTH_PX, CHIP_HEIGHT_PX)
            label.setContentsMargins(0, BADGE_OVERHANG_PX, 0, 0)
            grid.addWidget(label, index, 0, Qt.AlignmentFlag.AlignTop)
            grid.addWidget(row, index, 1)
        grid.addWidget(self.note, len(self._rows), 0, 1, 2)
        grid.setRowStretch(len(self._rows) + 1, 1)

    def _refresh(self) -> None:
        editor, findings = self._editor, self._editor.findings
        self.setEnabled(editor.is_editable)
        state = (
            findings,
            editor.is_editable,
            editor.modality,
            editor.edition,
            editor.rules,
            editor.suggestions,
        )
        if state == self._displayed_state:
            return
        self._displayed_state = state
        for title, row in self._rows.items():
            is_visible = row.refresh()
            row.setVisible(is_visible)
            self.labels[title].setVisible(is_visible)
            self._mark_required_fields(self.labels[title], title, row.fields)
        if self.note.toPlainText() != findings.note:
            with QSignalBlocker(self.note):
                self.note.setPlainText(findings.note)
        is_note_needed = findings.note or self.note.hasFocus() or "note" in editor.rules.required
        self.note.setVisible(bool(is_note_needed) and not editor.is_hidden("note"))

    def _mark_required_fields(self, label: QLabel, title: str, fields: tuple[str, ...]) -> None:
        required = [field for field in fields if field in self._editor.rules.required]
        is_incomplete = bool(required) and not set(required).isdisjoint(self._editor.missing_fields)
        label.setText(f"{title}*" if required else title)
        titles = ", ".join(FIELD_TITLES[field].lower() for field in required)
        label.setToolTip(format_tooltip(f"Required: {titles}." if required else ""))
        set_role(label, "small warning" if is_incomplete else "small")

    def _edit_note(self) -> None:
        self.note.show()
        self.note.setFocus()

    def _release_text_focus(self, chip: Chip) -> None:
        """End typing when `chip` is clicked, so that the next key is a command again."""
        focused = QApplication.focusWidget()
        if chip.window() is self.window() and focused in (self.note, self.advice_row.probability):
            focused.clearFocus()


def _create_line(parent: QWidget) -> QHBoxLayout:
    line = QHBoxLayout(parent)
    line.setContentsMargins(0, 0, 0, 0)
    line.setSpacing(CHIP_SPACING_PX)
    return line
