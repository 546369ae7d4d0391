"""Prompts for the image's modality, and displays the declared modality."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame, QPushButton, QToolButton, QVBoxLayout

from lobula.lexicon import Modality
from lobula_app.session.document import Document
from lobula_app.widgets.messages import create_label, format_tooltip
from lobula_app.widgets.theme import set_role

_MODALITY_LABELS: dict[Modality, str] = {
    "ultrasound": "Breast ultrasound",
    "mammography": "Mammogram",
    "other": "Another kind of image",
}


_SHORT_LABELS = {**_MODALITY_LABELS, "ultrasound": "Ultrasound", "other": "Other image"}


class ModalitySelector(QToolButton):
    """Names the modality. Its owner places `prompt`, and shows it while `is_prompting`."""

    modality_selected = Signal(str)
    prompting_changed = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self.is_prompting = False
        set_role(self, "small link")
        self.clicked.connect(self.show_prompt)
        self.question = create_label()
        self.prompt = QFrame()
        set_role(self.prompt, "card")
        choices = QVBoxLayout(self.prompt)
        choices.addWidget(self.question)
        self.buttons = {modality: QPushButton() for modality in _MODALITY_LABELS}
        for modality, button in self.buttons.items():
            button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            button.clicked.connect(partial(self._on_button_clicked, modality))
            choices.addWidget(button)
        choices.addWidget(create_label("The answer is remembered for this folder.", "small"))
        choices.setSpacing(4)
        document.opened.connect(self._refresh)
        document.image_changed.connect(self._refresh)
        self._refresh()

    def show_prompt(self) -> None:
        self._refresh(is_prompting=True)
        self.buttons["ultrasound"].setFocus()

    def _on_button_clicked(self, modality: Modality, _: bool = False) -> None:
        self.modality_selected.emit(modality)

    def _refresh(self, is_prompting: bool = False) -> None:
        document = self._document
        image, opened_case = document.image, document.opened_case
        is_prompting = is_prompting or document.needs_modality
        if is_prompting != self.is_prompting:
            self.is_prompting = is_prompting
            self.prompting_changed.emit()
        self.setEnabled(document.can_declare_modality)
        self.setText(_SHORT_LABELS[image.modality or "other"] if image else "")
        tip = "Say again what kind of image this is. (I)"
        self.setToolTip(format_tooltip(tip if self.isEnabled() else "As the file or study says."))
        if opened_case is None:
            return
        needs_organ_only = opened_case.image.modality == "ultrasound"
        self.question.setText(
            "The header says ultrasound, but names no organ. Is this a breast?"
            if needs_organ_only
            else "Breast ultrasound or mammogram?"
        )
        self.buttons["ultrasound"].setText(_MODALITY_LABELS["ultrasound"])
        self.buttons["mammography"].setText(_MODALITY_LABELS["mammography"])
        self.buttons["mammography"].setVisible(not needs_organ_only)
        self.buttons["other"].setText("Another organ" if needs_organ_only else "Neither")
