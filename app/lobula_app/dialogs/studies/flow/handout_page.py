"""The Hand out step: the instructions, the rules for findings fields, and the file for readers."""

from PySide6.QtWidgets import (
    QCheckBox,
    QGridLayout,
    QLineEdit,
    QScrollArea,
    QWidget,
)

from lobula.annotations.field_rules import FIELD_TITLES
from lobula.errors import USER_ERRORS
from lobula.lexicon import DESCRIPTORS, MASS
from lobula.study.blanking import REDACTION_FILE
from lobula.study.study import Study
from lobula_app.dialogs.common import create_push_button, create_row_layout
from lobula_app.dialogs.studies.flow.page import FlowPage, create_card, create_primary_button
from lobula_app.dialogs.studies.flow.state import FlowState
from lobula_app.dialogs.studies.handout_dialog import HandoutDialog
from lobula_app.widgets.messages import create_label, show_error
from lobula_app.widgets.text_box import TextBox

# A cropped image has no body marker or annotation that gives these.
_LOCATION_FIELDS = ("side", "clock", "nipple_distance_mm")


class HandoutPage(FlowPage):
    title = "Hand out"
    hint = (
        "Readers open one file. After any change, send a new one: it updates their copy and "
        "keeps their work."
    )

    def __init__(self, state: FlowState) -> None:
        super().__init__(state)
        settings = state.study.settings
        self.study_title = QLineEdit(settings.title, maxLength=200)
        self.study_title.setAccessibleName("Title")
        self.instructions = TextBox(settings.instructions)
        self.instructions.setAccessibleName("Instructions")
        self.instructions.setTabChangesFocus(True)
        self.assistance = QCheckBox("Readers may use &assisted outlining")
        self.assistance.setChecked(settings.allow_assistance)
        self.required: dict[str, QCheckBox] = {}
        self.hidden: dict[str, QCheckBox] = {}
        self.handout_button = create_primary_button(
            "&Check the images and save…", self._show_handout_dialog
        )
        self._contents = create_label(role="muted")
        text_card = create_card(
            "Title and instructions", self.study_title, self.instructions, self.assistance
        )
        self.location_button = create_push_button(
            "Hide the &location: the images are cropped", self._hide_location
        )
        fields_card = create_card("Findings", self._create_field_table(), self.location_button)
        fields_card.setFixedWidth(420)
        self.column.addLayout(
            create_row_layout(text_card, fields_card, stretch=text_card), stretch=1
        )
        self.column.addWidget(
            create_card(
                "The file for readers",
                create_row_layout(self._contents, self.handout_button, stretch=self._contents),
            )
        )

    def _create_field_table(self) -> QScrollArea:
        settings, table = self.state.study.settings, QWidget()
        grid = QGridLayout(table)
        grid.setColumnStretch(0, 1)
        grid.setHorizontalSpacing(20)
        grid.setContentsMargins(0, 0, 0, 0)
        for row, name in enumerate(_list_fields(self.state.study)):
            grid.addWidget(create_label(FIELD_TITLES[name], wrap=False), row, 0)
            required = self.required[name] = QCheckBox("Required")
            hidden = self.hidden[name] = QCheckBox("Hidden")
            required.setChecked(name in settings.required_fields)
            hidden.setChecked(name in settings.hidden_fields)
            for column, (box, other) in enumerate(((required, hidden), (hidden, required)), 1):
                box.setAccessibleName(f"{FIELD_TITLES[name]}: {box.text()}")
                box.toggled.connect(
                    lambda is_checked, other=other: is_checked and other.setChecked(False)
                )
                grid.addWidget(box, row, column)
        area = QScrollArea(widgetResizable=True)
        area.setFrameShape(QScrollArea.Shape.NoFrame)
        area.setWidget(table)
        table.setAutoFillBackground(False)
        area.viewport().setAutoFillBackground(False)
        return area

    def get_status(self) -> str:
        is_saved = (self.state.study.directory / REDACTION_FILE).exists()
        return "Instructions and file" if is_saved else "No file saved yet"

    def refresh(self) -> None:
        settings = self.state.study.settings
        answers = "the key, as practice needs" if settings.mode == "practice" else "no answers"
        self._contents.setText(
            "The study is closed. Reopen it to hand it out."
            if settings.closed
            else f"It holds the images without names or headers, the class list, and {answers}."
        )
        self.handout_button.setEnabled(not settings.closed)

    def save_pending_edits(self) -> None:
        self.state.update_settings(
            title=self.study_title.text().strip() or self.state.study.settings.title,
            instructions=self.instructions.toPlainText().strip(),
            allow_assistance=self.assistance.isChecked(),
            required_fields=tuple(name for name, box in self.required.items() if box.isChecked()),
            hidden_fields=tuple(name for name, box in self.hidden.items() if box.isChecked()),
        )

    def _hide_location(self) -> None:
        for name in _LOCATION_FIELDS:
            self.hidden[name].setChecked(True)

    def _show_handout_dialog(self) -> None:
        self.save_pending_edits()
        try:
            dialog = HandoutDialog(self.window(), self.state.study)
        except USER_ERRORS as error:
            show_error(self, str(error))
        else:
            dialog.handout_saved.connect(self.state.mark_modified)
            dialog.open()


def _list_fields(study: Study) -> list[str]:
    """Return the fields that have a rule already, or apply to a mass in the study's images."""
    settings, modalities = study.settings, {case.modality for case in study.cases}

    def is_offered(name: str) -> bool:
        if descriptor := DESCRIPTORS.get(name):
            return any(descriptor.get_offered_terms(m, settings.edition, MASS) for m in modalities)
        return name != "kind"

    ruled_names = (*settings.required_fields, *settings.hidden_fields)
    names = [name for name in FIELD_TITLES if name in ruled_names or is_offered(name)]
    return sorted(names, key=lambda name: name != "category")
