"""Another attempt at a practice case. It is not saved: the committed attempt is what counts."""

from dataclasses import replace

from PySide6.QtWidgets import QDialogButtonBox, QHBoxLayout, QVBoxLayout, QWidget

from lobula.agreement.feedback import compute_feedback
from lobula.annotations.readings import Delineation, Findings, Reading
from lobula.geometry.outline import Outline
from lobula.io.cases import Case
from lobula.io.image import Image
from lobula.reports import colours
from lobula.study.cases import Reference
from lobula_app.dialogs.common import BaseDialog, create_push_button
from lobula_app.tools.outline_pad import OutlinePad
from lobula_app.widgets.messages import create_label

_INSTRUCTIONS = "The reference is hidden. Outline the mass anew, and then check it."


class RetryDialog(BaseDialog):
    def __init__(
        self,
        parent: QWidget | None,
        case: Case,
        image: Image,
        reading: Reading,
        reference: Reference,
    ) -> None:
        super().__init__(parent, "Try again")
        self.resize(1080, 660)
        self._case, self._image, self._reading = case, image, reading
        # Only the outline is attempted again, so findings and pathology are left out.
        self._references = tuple(
            replace(lesion, findings=Findings(kind=lesion.findings.kind))
            for lesion in reference.lesions or ()
            if lesion.frame == image.frame
        )
        first_score = compute_feedback(case, reading, reference).score or 0
        self.pad = OutlinePad()
        self.reference_curve = self.pad.canvas.add_curve(colours.REFERENCE, 1.5)
        self.headline, self._sentences = create_label(role="title"), create_label()
        self.check_button = create_push_button("Check", self._check_or_restart)
        self.buttons.addButton(self.check_button, QDialogButtonBox.ButtonRole.ActionRole)
        self.buttons.addButton(QDialogButtonBox.StandardButton.Close).setAutoDefault(False)
        self.check_button.setDefault(True)
        panel = QWidget()
        panel.setFixedWidth(300)
        column = QVBoxLayout(panel)
        column.addWidget(self.headline)
        column.addWidget(self._sentences)
        column.addStretch()
        column.addWidget(
            create_label(
                f"Your first attempt, at {first_score:.0%}, is the one that counts.", "muted"
            )
        )
        column.addWidget(self.buttons)
        layout = QHBoxLayout(self)
        layout.addWidget(self.pad, stretch=1)
        layout.addWidget(panel)
        self._restart()

    def reject(self) -> None:
        if self.pad.canvas.is_busy:
            self.pad.canvas.cancel_edit()
        else:
            super().reject()

    def _restart(self) -> None:
        self._is_checked = False
        self.pad.open_image(self._image, None)
        self.reference_curve.set_rings([])
        self.headline.setText("Try again")
        self._sentences.setText(_INSTRUCTIONS)
        self.check_button.setText("Check")

    def _check_or_restart(self) -> None:
        if self._is_checked:
            self._restart()
        elif self.pad.canvas.is_busy:
            self.pad.canvas.finish_pending_edit()
        elif outline := self.pad.outline:
            lesion = Delineation(Outline(outline.points, frame=self._image.frame))
            attempt = replace(self._reading, lesions=(lesion,), answer=None)
            feedback = compute_feedback(self._case, attempt, Reference(self._references))
            self._is_checked = True
            self.pad.canvas.set_lock_reason("Yellow is your outline, and green the reference.")
            self.reference_curve.set_rings([lesion.outline.points for lesion in self._references])
            self.headline.setText(feedback.headline)
            self._sentences.setText("\n\n".join(feedback.sentences))
            self.check_button.setText("Try again")
