"""Rate limiting of the panel's updates during a drag, which share the image's frame budget."""

from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer

from lobula_app.session.session import Session

_DRAG_INTERVAL_MS = 16


class GeometryThrottle(QObject):
    """Calls its listeners for new geometry: all at once, or one for each frame during a drag."""

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self._document = session.document
        self._listeners: list[Callable[[], None]] = []
        self._next_index = self._stale_count = 0
        self._timer = QTimer(self, interval=_DRAG_INTERVAL_MS)
        self._timer.timeout.connect(self._call_next_listener)
        session.live_analysis.measured.connect(self._on_measured)

    def add_listener(self, listener: Callable[[], None]) -> None:
        self._listeners.append(listener)

    def _on_measured(self) -> None:
        self._stale_count = len(self._listeners)
        if self._document.draft is None:
            while self._stale_count:
                self._call_next_listener()
        elif not self._timer.isActive():
            self._timer.start()

    def _call_next_listener(self) -> None:
        self._next_index = (self._next_index + 1) % len(self._listeners)
        self._stale_count -= 1
        if not self._stale_count:
            self._timer.stop()
        self._listeners[self._next_index]()
