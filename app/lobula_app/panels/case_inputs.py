"""The inputs of the probability that a reader can set: the patient's age and the rotation."""

from PySide6.QtCore import QRegularExpression, Qt
from PySide6.QtGui import QRegularExpressionValidator
from PySide6.QtWidgets import QHBoxLayout, QLineEdit, QPushButton, QWidget

from lobula_app.session.analysis.live_analysis import LiveAnalysis
from lobula_app.session.document import Document
from lobula_app.widgets.messages import create_label, format_tooltip
from lobula_app.widgets.theme import set_role

_AGE_TOOLTIP = (
    "The patient's age at this examination, in years. It applies to all of the examination's "
    "images. Without it, the file's header or else the image alone decides."
)
_SKIN_POSITIONS = {0: "at the top", 90: "on the right", 180: "at the bottom", 270: "on the left"}


class AgeField(QWidget):
    """Shows the patient's age, and stores it for the case when editing ends."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self.editor = QLineEdit()
        self.editor.setValidator(QRegularExpressionValidator(QRegularExpression(r"\d{0,3}"), self))
        set_role(self.editor, "compact")
        self.editor.setPlaceholderText("unknown")
        self.editor.setAccessibleName("Patient's age in years")
        self.editor.setFixedWidth(self.fontMetrics().horizontalAdvance("unknown") + 8)
        self.editor.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setToolTip(format_tooltip(_AGE_TOOLTIP))
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(create_label("Age", "small", wrap=False))
        row.addWidget(self.editor)
        self.editor.editingFinished.connect(self._store_age)
        # Without this, an age that is being typed would be stored for the next patient.
        document.about_to_leave.connect(self._store_age)
        document.opened.connect(self._refresh)
        document.image_changed.connect(self._refresh)
        self._refresh()

    def _store_age(self) -> None:
        if self.editor.isModified():
            self.editor.setModified(False)
            self._document.set_age(float(self.editor.text()) if self.editor.text() else None)
            self._refresh()

    def _refresh(self) -> None:
        opened_case, image = self._document.opened_case, self._document.image
        age = image.age if image else None
        is_editable = self._document.can_set_age
        # The readers of a blinded study see an age only if the organiser handed it out.
        is_handed_out = bool(opened_case and opened_case.study.settings.is_handout and age)
        self.setVisible(is_editable or is_handed_out)
        self.editor.setReadOnly(not is_editable)
        self.editor.setText(str(int(age)) if age else "")


class RotationButton(QPushButton):
    """Offers the rotation that a declined scan needs, and then offers to undo it."""

    def __init__(self, document: Document, live_analysis: LiveAnalysis) -> None:
        super().__init__()
        self._document, self._live_analysis = document, live_analysis
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setToolTip(
            format_tooltip("The models read a rotated copy. The file and the display don't change.")
        )
        self.clicked.connect(lambda: document.set_rotation(self._get_suggested_rotation() or 0))
        live_analysis.predicted.connect(self._refresh)
        document.changed.connect(self._refresh)
        self._refresh()

    def _get_suggested_rotation(self) -> int | None:
        result = self._live_analysis.result
        return result.suggested_rotation if result else None

    def _refresh(self) -> None:
        image, suggested = self._document.image, self._get_suggested_rotation()
        current = image.rotation if image else 0
        self.setVisible(suggested is not None or bool(current))
        self.setEnabled(self._document.permissions.edit)
        if suggested is None:
            self.setText(f"Read with the skin {_SKIN_POSITIONS[current]}: undo")
        else:
            self.setText(f"Rotate and score (skin {_SKIN_POSITIONS[suggested]})")
