"""Collection of reference cycles on the GUI thread only.

Python collects on whichever thread happens to allocate. A worker would then destroy the widgets of
a closed dialog, which Qt allows only on the GUI thread.
"""

import gc

from PySide6.QtCore import QObject, Qt, QTimer
from PySide6.QtWidgets import QApplication

_INTERVAL_MS = 200
# The number of collections of each generation that precede one of the next.
_GENERATION_RATIO = 20


class GarbageCollector(QObject):
    """Replaces automatic collection, and never interrupts a drag."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        gc.disable()
        self._timer = QTimer(self, interval=_INTERVAL_MS)
        self._timer.timeout.connect(self._collect_due_generation)
        self._timer.start()

    def _collect_due_generation(self) -> None:
        allocation_count, *collection_counts = gc.get_count()
        is_dragging = QApplication.mouseButtons() != Qt.MouseButton.NoButton
        if allocation_count > gc.get_threshold()[0] and not is_dragging:
            due = [n for n, count in enumerate(collection_counts, 1) if count >= _GENERATION_RATIO]
            gc.collect(max(due, default=0))
