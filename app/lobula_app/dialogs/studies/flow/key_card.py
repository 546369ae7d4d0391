"""The card that shows and edits one case's answers."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QVBoxLayout, QWidget

from lobula.io.cases import Case
from lobula.io.image import Image
from lobula.reports import colours
from lobula.reports.findings_text import format_findings
from lobula.study.cases import Reference
from lobula_app.dialogs.common import create_push_button, create_row_layout
from lobula_app.dialogs.studies.case_picker import PATHOLOGY_TEXTS
from lobula_app.dialogs.studies.flow.page import create_card
from lobula_app.dialogs.studies.flow.state import FlowState
from lobula_app.widgets.image_view import ImageView
from lobula_app.widgets.messages import ElidedLabel, create_label
from lobula_app.widgets.tasks import LatestWorker
from lobula_app.widgets.text_box import TextBox

_WIDTH_PX = 340
_MAX_FINDINGS_LENGTH = 200


class KeyCard(QWidget):
    reference_edited = Signal(object, object, str)  # the case, its reference and a description
    outline_requested = Signal(str)

    def __init__(self, state: FlowState) -> None:
        super().__init__()
        self.setFixedWidth(_WIDTH_PX)
        self._state = state
        self._case: Case | None = None
        self._reference, self._frame = Reference(), 0
        self.worker = LatestWorker(self)
        self.heading, self.findings = ElidedLabel("heading"), create_label(role="muted")
        self.view = ImageView()
        self.view.setMinimumSize(200, 150)
        self._curve = self.view.add_curve(colours.REFERENCE, 1.5)
        self.pathology = QComboBox()
        self.pathology.setAccessibleName("Pathology")
        for value, text in PATHOLOGY_TEXTS.items():
            self.pathology.addItem(text, value)
        self.note = TextBox(placeholderText="Teaching note, which readers see with the answer")
        self.note.setAccessibleName("Teaching note")
        self.note.setTabChangesFocus(True)
        self.note.setFixedHeight(72)
        self.outline_button = create_push_button(
            "&Outline it myself…",
            lambda: self.outline_requested.emit(self._case.id if self._case else ""),
            "Opens the case in the window. Outline it and record your findings, then come back.",
        )
        controls = create_row_layout(self.pathology, self.outline_button, stretch=self.pathology)
        card = create_card(
            "Answer key", self.heading, self.view, self.findings, controls, self.note
        )
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(card)
        self.pathology.activated.connect(self._save_pathology)

    def show_case(self, case: Case | None, reference: Reference, heading: str) -> None:
        """Show `case`. Call `save_note` first if it differs from the current one."""
        is_new = case is None or self._case is None or case.id != self._case.id
        if is_new or reference.teaching_note != self._reference.teaching_note:
            self.note.setPlainText(reference.teaching_note)
        lesions = reference.lesions or ()
        frame = lesions[0].frame if lesions else 0
        if is_new or frame != self._frame:
            self.worker.cancel_pending_requests()
            self.view.set_image(None)
            if case:
                task = partial(self._state.study.open_case_image, case, frame)
                self.worker.submit(task, self._show_image, self.findings.setText)
        self._case, self._reference, self._frame = case, reference, frame
        self.heading.setText(heading)
        self.pathology.setCurrentText(PATHOLOGY_TEXTS[reference.malignant])
        self.findings.setText(_describe_lesions(reference) if case else "")
        self._show_outlines()
        for widget in (self.pathology, self.note):
            widget.setEnabled(case is not None)
        self.outline_button.setEnabled(
            case is not None and not case.is_dropped and not self._state.study.settings.closed
        )

    def save_note(self) -> None:
        text = self.note.toPlainText().strip()
        if self._case and text != self._reference.teaching_note:
            self._reference = replace(self._reference, teaching_note=text)
            self.reference_edited.emit(self._case, self._reference, "teaching note")

    def _save_pathology(self) -> None:
        malignant = self.pathology.currentData()
        self.save_note()
        if self._case and malignant != self._reference.malignant:
            reference = replace(self._reference, malignant=malignant)
            self.reference_edited.emit(self._case, reference, "pathology")

    def _show_image(self, image: Image) -> None:
        self.view.set_image(image)
        self._show_outlines()

    def _show_outlines(self) -> None:
        lesions = (self._reference.lesions or ()) if self.view.image else ()
        self._curve.set_rings(
            [item.outline.points for item in lesions if item.frame == self._frame]
        )


def _describe_lesions(reference: Reference) -> str:
    if reference.lesions is None:
        return "No reference outline yet, so outlines of this case get no score."
    text = " ".join(format_findings(lesion.findings) for lesion in reference.lesions)
    return (
        (text or "A normal scan.")
        if len(text) < _MAX_FINDINGS_LENGTH
        else f"{text[:_MAX_FINDINGS_LENGTH]}…"
    )
