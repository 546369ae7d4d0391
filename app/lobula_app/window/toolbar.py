"""The toolbar: labelled icons for the tools and frequent commands, and the primary button."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QSizePolicy, QToolBar, QToolButton, QWidget

from lobula_app.session.session import Session
from lobula_app.widgets.icons import ICON_SIZE_PX, load_icon
from lobula_app.widgets.theme import set_role
from lobula_app.window.menus import Menus

# The icon of each command that has a button.
_TOOL_ICONS = {
    "outline": "pen-tool",
    "assist": "wand-sparkles",
    "redraw": "pencil",
    "brush": "brush",
    "points": "spline",
    "ellipse": "circle",
    "measure": "ruler",
}
_VIEW_ICONS = {"invert": "contrast", "loupe": "search", "overlays": "eye"}
_HISTORY_ICONS = {"undo": "undo-2", "redo": "redo-2"}
_OUTPUT_ICONS = {"reader": "user", "report": "file-text", "export": "download"}
_OPEN_COMMANDS = ("open", "open folder", "examples", "import")
_LAYOUT_COMMANDS = ("layout 0", "layout 1", "layout 2", "layout 4", "show prior", "link zoom")
_ZOOM_COMMANDS = ("fit", "zoom to lesion", "actual pixels", "flip", "next window", "reset window")
_MAX_READER_LABEL_LENGTH = 12


class Toolbar(QToolBar):
    def __init__(self, session: Session, menus: Menus) -> None:
        super().__init__("Tools")
        self._session, self._actions = session, menus.actions
        self.buttons: dict[str, QToolButton] = {}
        self.setMovable(False)
        self.setIconSize(QSize(ICON_SIZE_PX, ICON_SIZE_PX))
        self.toggleViewAction().setVisible(False)
        open_menu = self._create_menu(_OPEN_COMMANDS)
        open_menu.insertMenu(self._actions["examples"], menus.recent_menu)
        self._add_menu_button("Open", "folder-open", open_menu)
        self._add_menu_button("Reader study", "users", menus.menus["&Reader study"])
        self.addSeparator()
        self._add_command_buttons(_TOOL_ICONS)
        self.addSeparator()
        self._add_menu_button("Layout", "columns-2", self._create_menu(_LAYOUT_COMMANDS))
        self._add_menu_button("Display", "scan", self._create_menu(_ZOOM_COMMANDS))
        self._add_command_buttons(_VIEW_ICONS)
        self.addSeparator()
        self._add_command_buttons(_HISTORY_ICONS)
        spacer = QWidget()
        spacer.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.addWidget(spacer)
        self._add_command_buttons(_OUTPUT_ICONS)
        self._submit_action = self._add_command_buttons({"hand in": "send"})
        self.addSeparator()
        self.primary_button = QToolButton()
        self.primary_button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.primary_button.setMinimumWidth(112)
        set_role(self.primary_button, "primary")
        self._primary_command = "done"
        self.primary_button.clicked.connect(lambda: session.request_command(self._primary_command))
        self.addWidget(self.primary_button)

    def refresh(self) -> None:
        """Update the buttons that depend on the case. Call it after `Menus.refresh`."""
        actions, navigator = self._actions, self._session.navigator
        self._submit_action.setVisible(actions["hand in"].isEnabled())
        label = navigator.reader.initials[:_MAX_READER_LABEL_LENGTH] or "Reader"
        # An ampersand would underline the next letter.
        actions["reader"].setIconText(label.replace("&", "&&"))
        if actions["finish"].isEnabled():
            self._primary_command, text = "finish", "Commit"
        elif actions["done"].isEnabled() and not actions["done"].isChecked():
            self._primary_command, text = "done", "Done, next"
        else:
            self._primary_command, text = "next", "Next"
        self.primary_button.setText(text)
        self.primary_button.setToolTip(actions[self._primary_command].toolTip())
        self.primary_button.setEnabled(actions[self._primary_command].isEnabled())

    def _create_menu(self, names: tuple[str, ...]) -> QMenu:
        menu = QMenu(self)
        menu.addActions([self._actions[name] for name in names])
        return menu

    def _add_command_buttons(self, icons: dict[str, str]) -> QAction:
        """Add a button for each command, and return the toolbar's action for the last."""
        for name, icon_name in icons.items():
            action = self._actions[name]
            action.setIcon(load_icon(icon_name))
            action.setIconVisibleInMenu(False)
            action.setIconText(action.text().removesuffix("…"))
            button = self._create_button(name)
            button.setDefaultAction(action)
            toolbar_action = self.addWidget(button)
        return toolbar_action

    def _add_menu_button(self, title: str, icon_name: str, menu: QMenu) -> None:
        button = self._create_button(title)
        button.setText(title)
        button.setIcon(load_icon(icon_name))
        button.setMenu(menu)
        button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.addWidget(button)

    def _create_button(self, name: str) -> QToolButton:
        button = self.buttons[name] = QToolButton()
        button.setProperty("role", "tool")
        button.setIconSize(self.iconSize())
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
        button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        return button
