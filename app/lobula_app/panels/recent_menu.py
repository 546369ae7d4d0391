"""The menu of recently opened directories."""

from PySide6.QtWidgets import QMenu, QWidget

from lobula_app.session.session import Session


class RecentMenu(QMenu):
    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__("Open recent", parent)
        self._session = session
        self.aboutToShow.connect(self._populate)

    def _populate(self) -> None:
        session = self._session
        self.clear()
        paths = session.preferences.get_recent_paths()
        if session.privacy.are_names_hidden or not paths:
            text = "Show names (N) to list recent directories" if paths else "No recent directories"
            self.addAction(text).setEnabled(False)
            return
        for path in paths:
            # An ampersand would underline the next letter.
            action = self.addAction(f"{path.name}  ({path.parent.name})".replace("&", "&&"))
            action.triggered.connect(
                lambda _=False, path=path: session.navigator.open_paths([path])
            )
        self.addSeparator()
        self.addAction("Clear this list").triggered.connect(session.preferences.clear_recent_paths)
