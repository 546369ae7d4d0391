"""Builds the actions and menus from the command registry."""

from collections.abc import Iterable
from functools import cache, partial

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from lobula_app.commands.context import CommandContext
from lobula_app.commands.registry import COMMANDS, MENUS, Command
from lobula_app.panels.recent_menu import RecentMenu
from lobula_app.session.session import Session
from lobula_app.widgets.messages import format_shortcuts, format_tooltip

# Without explicit roles, macOS moves commands that start with "About" or "Set" to the app menu.
_MAC_ROLES = {"quit": QAction.MenuRole.QuitRole, "about": QAction.MenuRole.AboutRole}


class Menus:
    def __init__(self, window: QMainWindow, session: Session) -> None:
        self._window, self._session = window, session
        self.actions = {name: self._create_action(command) for name, command in COMMANDS.items()}
        self.actions_by_menu: dict[str, list[QAction]] = {}
        self.menus: dict[str, QMenu] = {}
        for title, commands in MENUS.items():
            menu = self.menus[title] = window.menuBar().addMenu(title)
            self.actions_by_menu[title] = [
                self.actions[command.name] for command in commands if command
            ]
            for command in commands:
                menu.addAction(self.actions[command.name]) if command else menu.addSeparator()
        self.recent_menu = RecentMenu(session, window)
        self.menus["&File"].insertMenu(self.actions["examples"], self.recent_menu)

    def refresh(self, context: CommandContext, names: Iterable[str] = COMMANDS) -> None:
        """Update whether the actions of the commands `names` are enabled and checked."""
        evaluate = cache(lambda predicate: bool(predicate(context)))  # Many share a predicate.
        for name in names:
            command, action = COMMANDS[name], self.actions[name]
            action.setEnabled(evaluate(command.enabled))
            if command.checked is not None:
                action.setChecked(bool(command.checked(context)))

    def _create_action(self, command: Command) -> QAction:
        action = QAction(command.title, self._window)
        keys = command.keys
        if keys:
            action.setShortcuts(
                QKeySequence.listFromString(keys) if isinstance(keys, str) else [QKeySequence(keys)]
            )
        action.setCheckable(command.checked is not None)
        action.setAutoRepeat(command.auto_repeat)
        action.setMenuRole(_MAC_ROLES.get(command.name, QAction.MenuRole.NoRole))
        shortcut = f" ({format_shortcuts(action)})" if keys else ""
        action.setToolTip(format_tooltip(f"{command.tip or command.title}{shortcut}"))
        action.triggered.connect(partial(self._trigger_command, command.name))
        return action

    def _trigger_command(self, name: str, _: bool = False) -> None:
        self._session.request_command(name)
