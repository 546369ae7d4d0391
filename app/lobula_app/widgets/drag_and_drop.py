"""Handling of files dropped on a window."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QDropEvent


def accept_dropped_files(event: QDropEvent) -> list[Path]:
    """Accept the local files in `event` and return their paths.

    The drop action is always a copy: a move would let the file manager delete the originals.
    """
    paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
    if paths:
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
    return paths
