"""Banners that show a message and action buttons without covering the image."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication, QFrame, QHBoxLayout, QPushButton, QSizePolicy

from lobula_app.widgets.messages import create_label
from lobula_app.widgets.theme import set_role

BannerActions = Mapping[str, Callable[[], object]]

NAME_HIDDEN_ERROR_MESSAGE = (
    "A file cannot be used. To see which and why, show names (N) and open it again."
)


class Banner(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self._label = create_label()
        self._label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._label.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._row = QHBoxLayout(self)
        self._row.setContentsMargins(10, 5, 6, 5)
        self._row.addWidget(self._label, stretch=1)
        self.buttons: dict[str, QPushButton] = {}
        self._retry_timer = QTimer(self, singleShot=True, interval=100)
        self._retry_timer.timeout.connect(self._update_visibility)
        self.hide()

    @property
    def text(self) -> str:
        return self._label.text()

    def show_message(
        self,
        text: str,
        actions: BannerActions | None = None,
        urgent: bool = False,
        persistent: bool = False,
    ) -> None:
        """Show `text` with a button for each item of `actions`, and Close unless `persistent`."""
        for button in self.buttons.values():
            button.hide()
            button.deleteLater()
        self.buttons = {}
        for title, callback in {
            **(actions or {}),
            **({} if persistent else {"Close": self.clear}),
        }.items():
            button = self.buttons[title] = QPushButton(title)
            button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            button.clicked.connect(lambda _=False, callback=callback: callback())
            self._row.addWidget(button)
        set_role(self, "alert" if urgent else "notice")
        self._label.setText(text)
        self._update_visibility()

    def clear(self) -> None:
        self._label.clear()
        self._update_visibility()

    def _update_visibility(self) -> None:
        # Showing or hiding resizes the image, so defer it while a mouse button is pressed.
        if QApplication.mouseButtons() != Qt.MouseButton.NoButton:
            self._retry_timer.start()
        else:
            self.setVisible(bool(self.text))


class NotificationBanner(Banner):
    """The banner for errors and for messages that need the reader's attention."""

    _transient_text = ""

    def show_error(self, error: Exception) -> None:
        self.show_message(format_error(error), urgent=True)

    def show_transient_message(self, text: str, actions: BannerActions | None) -> None:
        """Show an urgent message that is cleared when another case opens."""
        self.show_message(text, actions, urgent=True)
        self._transient_text = text

    def clear_transient_message(self) -> None:
        if self.text == self._transient_text:
            self.clear()

    def show_error_list(self, messages: list[str]) -> None:
        suffix = f" And {len(messages) - 2:,} more." if len(messages) > 2 else ""
        self.show_message("\n".join(messages[:2]) + suffix, urgent=True)


def format_error(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}."
    return str(error)
