"""Descriptions of the blinded modes, and the instructions shown when a reader opens a study."""

from typing import NamedTuple

from PySide6.QtWidgets import QDialogButtonBox, QVBoxLayout, QWidget

from lobula.study.aided import AID_DESIGNS
from lobula.study.cases import Mode
from lobula.study.study import Study
from lobula.utils.formatting import format_count
from lobula_app.dialogs.common import BaseDialog
from lobula_app.widgets.messages import create_label
from lobula_app.widgets.text_box import TextBox


class ModeDescription(NamedTuple):
    for_organiser: str
    for_reader: str


MODE_DESCRIPTIONS: dict[Mode, ModeDescription] = {
    "practice": ModeDescription(
        "after each case, the reference, a score and where the reader strayed",
        "After you commit a case, you see its reference outline, your score and where you strayed.",
    ),
    "exercise": ModeDescription(
        "no answers until you release them",
        "You see the answers once the organiser has released them.",
    ),
    "research": ModeDescription(
        "nothing is shown until you close the study",
        "You see no answers until the study has closed.",
    ),
}


class InstructionsDialog(BaseDialog):
    def __init__(self, parent: QWidget | None, study: Study) -> None:
        super().__init__(parent, "Instructions")
        self.setMinimumWidth(520)
        settings = study.settings
        layout = QVBoxLayout(self)
        layout.setSpacing(10)
        layout.addWidget(create_label(settings.title, "title"))
        summary = f"{settings.mode.capitalize()} · {format_count(len(study.cases), 'case')}"
        layout.addWidget(create_label(f"{summary} · round {settings.round}", "muted"))
        if settings.instructions:
            instructions = TextBox(settings.instructions)
            instructions.setReadOnly(True)
            instructions.setMaximumHeight(170)
            layout.addWidget(instructions)
        if settings.closed:
            layout.addWidget(create_label("This study is closed: its readings no longer change."))
        elif settings.blinded:
            paragraphs = [
                "Outline each lesion, or answer “no lesion” or “cannot assess”. Then commit the "
                "case, which locks it. The time you spend on each case is recorded.",
                AID_DESIGNS[settings.aid].for_reader,
                _describe_feedback(study),
            ]
            if settings.is_handout:
                paragraphs.append("When you have finished, press “Hand in” and send the file back.")
            layout.addWidget(create_label("\n\n".join(filter(None, paragraphs))))
        if settings.credit:
            layout.addWidget(create_label(settings.credit, "muted"))
        self.buttons.addButton(QDialogButtonBox.StandardButton.Ok).setFocus()
        layout.addWidget(self.buttons)


def _describe_feedback(study: Study) -> str:
    references = map(study.load_reference, study.cases)
    if study.settings.mode == "practice" and all(
        reference.lesions is None for reference in references
    ):
        return "This study has no reference outlines, so your outlines get no score."
    return MODE_DESCRIPTIONS[study.settings.mode].for_reader
