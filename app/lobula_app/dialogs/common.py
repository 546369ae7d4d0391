"""The base class, layout helpers and standard prompts that dialogs share."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QStandardPaths, Qt
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QHBoxLayout,
    QMessageBox,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from lobula_app.widgets.messages import create_label, format_tooltip
from lobula_app.widgets.tasks import ProgressTask
from lobula_app.widgets.text_box import TextBox


class BaseDialog(QDialog):
    """A dialog that is shown with `open()`, and stops its tasks and deletes itself on closing."""

    def __init__(self, parent: QWidget | None, title: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.buttons = QDialogButtonBox()
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)

    @property
    def has_running_task(self) -> bool:
        """Whether a task is running. Its modal progress dialog appears only after a delay."""
        return bool(self.findChildren(ProgressTask))

    def done(self, result: int) -> None:
        for task in self.findChildren(ProgressTask):
            task.stop()
        super().done(result)

    def add_accept_and_cancel(self, accept_text: str) -> QPushButton:
        self.buttons.addButton(QDialogButtonBox.StandardButton.Cancel).setAutoDefault(False)
        accept = self.buttons.addButton(accept_text, QDialogButtonBox.ButtonRole.AcceptRole)
        accept.setDefault(True)
        return accept


def create_push_button(text: str, on_click: Callable[[], object], tooltip: str = "") -> QPushButton:
    button = QPushButton(text)
    button.setAutoDefault(False)
    button.setToolTip(format_tooltip(tooltip))
    button.clicked.connect(on_click)
    return button


def create_row_layout(*widgets: QWidget | None, stretch: QWidget | None = None) -> QHBoxLayout:
    """Lay out `widgets` horizontally. None adds a stretch, and the `stretch` widget expands."""
    layout = QHBoxLayout()
    for widget in widgets:
        if widget is None:
            layout.addStretch()
        else:
            layout.addWidget(widget, stretch=int(widget is stretch))
    return layout


def show_message_list(parent: QWidget | None, text: str, lines: list[str]) -> None:
    """Show `text` above scrollable `lines`, which may be too long for a message box."""
    dialog = BaseDialog(parent, "Lobula")
    dialog.resize(720, 300)
    dialog.buttons.addButton(QDialogButtonBox.StandardButton.Ok)
    layout = QVBoxLayout(dialog)
    layout.addWidget(create_label(text))
    layout.addWidget(TextBox("\n\n".join(lines), readOnly=True))
    layout.addWidget(dialog.buttons)
    dialog.open()


def ask_confirmation(
    parent: QWidget,
    text: str,
    accept_text: str,
    on_confirmed: Callable[[], object],
    is_default: bool = False,
) -> None:
    cancel = QMessageBox.StandardButton.Cancel
    box = QMessageBox(QMessageBox.Icon.Question, "Lobula", "", cancel, parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(text)
    accept = box.addButton(accept_text, QMessageBox.ButtonRole.AcceptRole)
    box.setDefaultButton(cancel)
    if is_default:
        box.setDefaultButton(accept)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.accepted.connect(on_confirmed)
    box.open()


def get_documents_directory() -> Path:
    return Path(QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation))


def ask_save_path(parent: QWidget, title: str, default_path: Path) -> Path | None:
    """Return the path that the user selects, or None on cancel.

    The dialog appends the suffix itself, so that its overwrite prompt checks the final name.
    """
    dialog = QFileDialog(parent, title, str(default_path), f"Lobula file (*{default_path.suffix})")
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(default_path.suffix)
    selected_path = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
    dialog.deleteLater()
    return selected_path
