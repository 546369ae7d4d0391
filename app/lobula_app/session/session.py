"""The state of one reading window, which views subscribe to and commands change."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from lobula.errors import USER_ERRORS
from lobula_app.session.analysis.lesion_analysis import LesionAnalysis
from lobula_app.session.analysis.live_analysis import LiveAnalysis
from lobula_app.session.document import Document
from lobula_app.session.findings_editor import FindingsEditor
from lobula_app.session.lesion_model import LesionModel
from lobula_app.session.navigation.directory_defaults import DirectoryDefaults
from lobula_app.session.navigation.hanging import Hanging
from lobula_app.session.navigation.navigator import Navigator
from lobula_app.session.navigation.worklist import Worklist
from lobula_app.session.overlay_settings import OverlaySettings
from lobula_app.session.preferences import Preferences
from lobula_app.session.privacy import Privacy
from lobula_app.session.save_controller import SaveController
from lobula_app.session.second_decision import SecondDecisionEditor
from lobula_app.session.study_monitor import StudyMonitor
from lobula_app.widgets.banner import NotificationBanner, format_error

if TYPE_CHECKING:
    from lobula.analysis import SelectedModel

_MAX_STATUS_MESSAGE_LENGTH = 110


class Session(QObject):
    """Owns the document, navigation, save queue, selected model and privacy switch.

    `dialog_parent` is the parent of progress dialogs and prompts.
    """

    status_message = Signal(str)  # an empty message restores the tool's hint
    command_requested = Signal(str)  # a key of `commands.registry.COMMANDS`
    model_changed = Signal()

    def __init__(self, dialog_parent: QWidget) -> None:
        super().__init__(dialog_parent)
        self.model_name = ""  # a published model's short name, "file", or "" for the bundled ones
        self.preferences = Preferences()
        self.privacy = Privacy(self.preferences, self)
        self.overlays = OverlaySettings(self.preferences, self)
        self.notifications = NotificationBanner()
        self.save_controller = SaveController(dialog_parent)
        self.document = document = Document(self.save_controller.queue, self)
        self.live_analysis = LiveAnalysis(document, self)
        self.worklist = Worklist(dialog_parent, document, self.live_analysis, self.privacy)
        self.directory_defaults = DirectoryDefaults(document, self.worklist, self.preferences)
        self.hanging = hanging = Hanging(document, self.directory_defaults)
        self.lesions = LesionModel(document, hanging, self)
        self.lesion_analysis = LesionAnalysis(
            document, hanging, self.lesions, self.live_analysis, self
        )
        self.second_decision = SecondDecisionEditor(
            document, self.live_analysis, self.lesion_analysis
        )
        self.findings = FindingsEditor(document, self.lesions, self.live_analysis, self)
        self.navigator = Navigator(
            dialog_parent,
            document,
            self.worklist,
            hanging,
            self.directory_defaults,
            self.preferences,
        )
        self.navigator.source_opened.connect(self._apply_field_rules)
        self.navigator.find_related_delineation = self.lesions.find_delineation_id
        self.navigator.source_opened.connect(self.notifications.clear)
        self.study_monitor = StudyMonitor(
            self.navigator, document, self.privacy, self.notifications, self
        )
        self.study_monitor.resolution_requested.connect(lambda: self.request_command("conflicts"))
        document.opened.connect(self.notifications.clear_transient_message)
        for signal in (
            document.failed,
            self.navigator.status_message,
        ):
            signal.connect(self.status_message)

    def _apply_field_rules(self) -> None:
        assert self.navigator.source
        self.findings.set_rules(self.navigator.source.settings.field_rules)

    def select_model(self, model: "SelectedModel | None", name: str) -> None:
        self.model_name = name
        self.live_analysis.set_model(model)
        self.model_changed.emit()

    def request_command(self, name: str) -> None:
        self.command_requested.emit(name)

    def show_status(self, text: str) -> None:
        self.status_message.emit(text)

    def run_guarded(self, function: Callable[[], object]) -> None:
        """Call `function`, and show a user error in the status line or, if long, the banner."""
        try:
            function()
        except USER_ERRORS as error:
            if len(text := format_error(error)) <= _MAX_STATUS_MESSAGE_LENGTH:
                self.show_status(text)
            else:
                self.notifications.show_error(error)

    def stop(self) -> None:
        """Stop the workers and the save queue, and store the preferences."""
        for component in (
            self.navigator,
            self.study_monitor,
            self.lesion_analysis,
            self.live_analysis,
            self.document,
            self.save_controller,
        ):
            component.stop()
        self.preferences.flush()
