"""The thumbnails of the case list."""

from functools import partial

from PySide6.QtCore import (
    QObject,
    QPointF,
    Signal,
)
from PySide6.QtGui import QColor, QPainter, QPixmap

from lobula.errors import USER_ERRORS
from lobula.io.directories.thumbnails import load_thumbnail
from lobula.io.windowing import Levels
from lobula_app.session.navigation.entries import CaseEntry
from lobula_app.session.navigation.sources import CaseSource
from lobula_app.widgets import theme
from lobula_app.widgets.painting import convert_to_qimage
from lobula_app.widgets.tasks import LatestWorker

THUMBNAIL_SIZE_PX = 56
_THUMBNAIL_PIXEL_RATIO = 2
_MAX_CACHED_THUMBNAILS = 200
_MAX_QUEUED_THUMBNAILS = 40


class ThumbnailCache(QObject):
    """Thumbnails of the visible rows, loaded one at a time in the background."""

    thumbnail_loaded = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._worker = LatestWorker(self)
        self._placeholder = _create_square_pixmap(None)
        self.reset(None)

    def reset(self, source: CaseSource | None) -> None:
        self._worker.cancel_pending_requests()
        self._source = source
        self._pixmaps: dict[CaseEntry, QPixmap] = {}
        self._queued_entries: list[CaseEntry] = []
        self._loading_entry: CaseEntry | None = None

    def stop(self) -> None:
        self._worker.close()

    def get_pixmap(self, entry: CaseEntry) -> QPixmap:
        if entry in self._pixmaps:
            return self._pixmaps[entry]
        if entry is not self._loading_entry and entry not in self._queued_entries:
            # Rows that were scrolled past are dropped.
            self._queued_entries = [*self._queued_entries[-_MAX_QUEUED_THUMBNAILS:], entry]
            self._load_next()
        return self._placeholder

    def _load_next(self) -> None:
        if self._loading_entry is None and self._queued_entries and self._source:
            self._loading_entry = entry = self._queued_entries.pop(0)
            self._worker.submit(
                partial(_load_thumbnail, self._source, entry),
                partial(self._on_thumbnail_loaded, entry),
            )

    def _on_thumbnail_loaded(self, entry: CaseEntry, levels: Levels | None) -> None:
        if len(self._pixmaps) >= _MAX_CACHED_THUMBNAILS:
            del self._pixmaps[next(iter(self._pixmaps))]
        self._pixmaps[entry], self._loading_entry = _create_square_pixmap(levels), None
        self.thumbnail_loaded.emit()
        self._load_next()


def _load_thumbnail(source: CaseSource, entry: CaseEntry) -> Levels | None:
    try:
        path = source.find_image_path(entry)
        return load_thumbnail(path, THUMBNAIL_SIZE_PX * _THUMBNAIL_PIXEL_RATIO) if path else None
    except USER_ERRORS:
        return None


def _create_square_pixmap(levels: Levels | None) -> QPixmap:
    size_px = THUMBNAIL_SIZE_PX * _THUMBNAIL_PIXEL_RATIO
    pixmap = QPixmap(size_px, size_px)
    pixmap.fill(QColor(theme.CANVAS))
    if levels is not None:
        corner = QPointF((size_px - levels.shape[1]) // 2, (size_px - levels.shape[0]) // 2)
        with QPainter(pixmap) as painter:
            painter.drawImage(corner, convert_to_qimage(levels))
    pixmap.setDevicePixelRatio(_THUMBNAIL_PIXEL_RATIO)
    return pixmap
