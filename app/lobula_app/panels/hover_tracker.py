"""Reports which overlay belongs to the panel widget under the pointer."""

from PySide6.QtCore import QEvent, QObject, Signal
from PySide6.QtWidgets import QWidget


class HoverTracker(QObject):
    """Emits `changed` with the hovered widget's overlay name, or "" when the pointer leaves."""

    changed = Signal(str)

    def track_widget(self, widget: QWidget, overlay: str | None) -> None:
        widget.setProperty("overlay", overlay or "")
        widget.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Enter:
            self.changed.emit(watched.property("overlay"))
        elif event.type() == QEvent.Type.Leave:
            self.changed.emit("")
        return False
