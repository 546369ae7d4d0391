"""A dialog for adjusting one outline, such as a consensus that is to become a reference."""

from collections.abc import Sequence

from PySide6.QtWidgets import QDialog, QDialogButtonBox, QVBoxLayout, QWidget

from lobula.geometry.outline import Outline
from lobula.io.image import Image
from lobula_app.dialogs.agreement.legend import create_legend
from lobula_app.tools.outline_pad import OutlinePad

Guide = tuple[str, str, Outline]  # a reader's name, colour and outline


class OutlineEditor(QDialog):
    def __init__(
        self,
        parent: QWidget | None,
        image: Image,
        outline: Outline,
        title: str,
        guides: Sequence[Guide] = (),
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.resize(900, 640)
        self.pad = OutlinePad()
        self.canvas = self.pad.canvas
        button = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(button.Ok | button.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        layout = QVBoxLayout(self)
        layout.addWidget(self.pad, stretch=1)
        for _, colour, guide_outline in guides:
            self.canvas.add_curve(colour).set_rings([guide_outline.points])
        layout.addWidget(create_legend({name: colour for name, colour, _ in guides}))
        layout.addWidget(buttons)
        self.pad.open_image(image, outline)
        self.canvas.zoom_to(outline.bounds)

    def accept(self) -> None:
        if self.canvas.is_busy:
            self.canvas.finish_pending_edit()
        else:
            super().accept()

    def reject(self) -> None:
        if self.canvas.is_busy:
            self.canvas.cancel_edit()
        else:
            super().reject()


def edit_outline(
    parent: QWidget | None, image: Image, outline: Outline, title: str, guides: Sequence[Guide] = ()
) -> Outline | None:
    """Run the editor modally and return the edited outline, or None if the user cancels."""
    editor = OutlineEditor(parent, image, outline, title, guides)
    accepted = editor.exec() == QDialog.DialogCode.Accepted
    editor.deleteLater()
    return editor.pad.outline if accepted else None
