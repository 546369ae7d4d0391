"""Reports the status of the save queue, and offers a retry or a fallback directory on failure."""

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from lobula.study.storage.save_queue import SaveQueue, SaveStatus
from lobula_app.widgets.banner import Banner

_CLOSE_TIMEOUT_SECONDS = 10


class SaveController(QObject):
    status_changed = Signal(SaveStatus)
    _status_reported = Signal()

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self._window = window
        self.banner = Banner()
        self._status_reported.connect(self._show_status, Qt.ConnectionType.QueuedConnection)
        self.queue = SaveQueue(lambda _: self._status_reported.emit())

    def confirm_close(self) -> bool:
        """Flush the queue; return True once all is saved or the reader chooses to discard it."""
        while not self.queue.flush(_CLOSE_TIMEOUT_SECONDS):
            reason = self.queue.status.message or "The disk is not answering."
            box = QMessageBox(QMessageBox.Icon.Warning, "Lobula", "", parent=self._window)
            box.setTextFormat(Qt.TextFormat.PlainText)
            box.setText(f"Some of your work is not saved. {reason}")
            role = QMessageBox.ButtonRole
            fallback_button = box.addButton("Save elsewhere…", role.AcceptRole)
            discard_button = box.addButton("Quit and lose it", role.DestructiveRole)
            box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
            box.exec()
            if box.clickedButton() is discard_button:
                return True
            if box.clickedButton() is not fallback_button or not self.choose_fallback_directory():
                return False
        return True

    def stop(self) -> None:
        self.queue.close(timeout=1)

    def choose_fallback_directory(self) -> bool:
        directory = QFileDialog.getExistingDirectory(
            self._window, "Save the work in another folder"
        )
        if directory:
            self.queue.set_fallback_directory(directory)
        return bool(directory)

    def _show_status(self) -> None:
        status = self.queue.status
        self.status_changed.emit(status)
        if status.state == "failed":
            text = f"Not saved. {status.message} Your work is kept in memory until you quit."
            actions = {
                "Try again": self.queue.retry,
                "Save elsewhere…": self.choose_fallback_directory,
            }
            if text != self.banner.text:
                self.banner.show_message(text, actions, urgent=True, persistent=True)
        elif status.state == "elsewhere":
            text = (
                f"{status.message}. It also goes to its own study as soon as that can be written."
            )
            if text != self.banner.text:
                self.banner.show_message(text, persistent=True)
        elif status.state == "saved":
            self.banner.clear()
