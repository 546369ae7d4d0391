"""The Qt application: its theme, its main window, and file-open events from the macOS Finder."""

import gc
import sys
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtGui import QFileOpenEvent, QIcon
from PySide6.QtWidgets import QApplication, QMessageBox

import lobula
from lobula.study.readers import current_reader
from lobula.utils.user_directories import get_data_directory
from lobula_app.commands.opening import open_initial_source, open_paths
from lobula_app.exception_hooks import get_log_path, install_exception_hooks
from lobula_app.widgets.garbage_collection import GarbageCollector
from lobula_app.widgets.theme import apply_theme
from lobula_app.window.main_window import MainWindow
from lobula_resources import ROOT


def get_qt_application() -> QApplication:
    """Return the running QApplication, or create one with Lobula's theme."""
    if isinstance(instance := QApplication.instance(), QApplication):
        return instance
    # The theme is the same on every platform, and Wine has no desktop settings to read.
    QApplication.setDesktopSettingsAware(sys.platform != "win32")
    # A pen sends events at a much higher rate than the screen refreshes.
    QApplication.setAttribute(Qt.ApplicationAttribute.AA_CompressTabletEvents)
    # `setStyle` would make PySide build the hundreds of enum members of QStyle during the launch.
    application = QApplication([*sys.argv[:1], "-style", "Fusion"])
    application.setApplicationName("Lobula")
    application.setApplicationVersion(lobula.__version__)
    if sys.platform != "darwin":  # On macOS the bundle provides the icon.
        application.setWindowIcon(QIcon(str(ROOT / "icon.png")))
    # By default, Tab on macOS skips lists and check boxes.
    application.styleHints().setTabFocusBehavior(Qt.TabFocusBehavior.TabFocusAllControls)
    apply_theme(application)
    GarbageCollector(application)
    return application


def report_unusable_data_directory() -> bool:
    """Show an error and return True if the reader's identity can be neither read nor stored.

    Readings made under an identity that is not stored would be missing at the next launch.
    """
    try:
        current_reader()
    except OSError as error:
        text = (
            "Lobula cannot start, because it cannot use its data "
            f"directory, {get_data_directory()} "
            f"({error.strerror}). Free some space there or make it writable, or set the "
            "environment variable LOBULA_HOME to another directory."
        )
        print(text, file=sys.stderr)
        get_qt_application()
        box = QMessageBox(QMessageBox.Icon.Critical, "Lobula", text)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.exec()
        return True
    return False


class Application(QObject):
    _exception_raised = Signal(str)

    def __init__(self) -> None:
        self._qt_application = get_qt_application()
        super().__init__()
        self.window = MainWindow()
        self._finder_paths: list[Path] = []
        self._exception_raised.connect(
            self._show_unhandled_exception, Qt.ConnectionType.QueuedConnection
        )
        install_exception_hooks(self._exception_raised.emit)
        if sys.platform == "darwin":
            self._qt_application.installEventFilter(self)

    def run(self, path: Path | None, outline: Path | None) -> int:
        open_initial_source(self.window.context, path, outline)
        self.window.resize(self.window.size().boundedTo(self.window.screen().availableSize()))
        self.window.showMaximized()
        gc.freeze()  # Collections skip the modules and the window, which are permanent.
        exit_code = self._qt_application.exec()
        # Delete the window now: at interpreter exit, the order of Qt's destructors causes a crash.
        self.window.deleteLater()
        self._qt_application.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        return exit_code

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QFileOpenEvent):
            return False
        # The Finder sends one event for each file of a selection.
        self._finder_paths.append(Path(event.file()))
        QTimer.singleShot(100, self._open_finder_paths)
        return True

    def _open_finder_paths(self) -> None:
        paths, self._finder_paths = self._finder_paths, []
        if paths:
            open_paths(self.window.context, paths)

    def _show_unhandled_exception(self, text: str) -> None:
        advice = f"Finished edits are saved, and you can carry on. Details are in {get_log_path()}."
        self.window.session.notifications.show_message(f"{text} {advice}", urgent=True)
