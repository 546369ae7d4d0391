"""A grid of captioned thumbnails, which are loaded in the background as they come into view."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen
from PySide6.QtWidgets import (
    QListWidget,
    QStyledItemDelegate,
    QStyleOptionViewItem,
)

from lobula.errors import USER_ERRORS
from lobula.io.windowing import Levels
from lobula_app.widgets import theme
from lobula_app.widgets.painting import convert_to_qimage
from lobula_app.widgets.tasks import LatestWorker

THUMBNAIL_SIZE_PX = 256  # Twice the drawn size, for HiDPI screens.
_TILE_SIZE = QSize(143, 158)
_IMAGE_HEIGHT_PX, _LINE_HEIGHT_PX = 104, 18
_MAX_CACHED_THUMBNAILS, _MAX_QUEUED_THUMBNAILS = 400, 60


@dataclass(frozen=True)
class Tile:
    key: Hashable
    title: str
    detail: str
    load_thumbnail: Callable[[], Levels]
    detail_colour: str = theme.MUTED
    is_dimmed: bool = False


class ThumbnailGrid(QListWidget):
    def __init__(self, selection_mode: QListWidget.SelectionMode) -> None:
        super().__init__()
        self.setViewMode(QListWidget.ViewMode.IconMode)
        self.setMovement(QListWidget.Movement.Static)
        self.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.setSelectionMode(selection_mode)
        self.setUniformItemSizes(True)
        self.setAccessibleName("Cases")
        self.setItemDelegate(_TileDelegate(self))
        theme.set_role(self, "plain")
        self.tiles: Sequence[Tile] = ()
        self._images: dict[Hashable, QImage | None] = {}
        self._queue: dict[Hashable, Tile] = {}
        self._is_loading = False
        self._worker = LatestWorker(self)

    def stop(self) -> None:
        self._worker.close()

    def get_selected_keys(self) -> list[Hashable]:
        return [self.tiles[row].key for row in sorted(i.row() for i in self.selectedIndexes())]

    def select_keys(self, keys: set[Hashable]) -> None:
        self.blockSignals(True)
        for row, tile in enumerate(self.tiles):
            self.item(row).setSelected(tile.key in keys)
        self.blockSignals(False)
        self.itemSelectionChanged.emit()

    def set_tiles(self, tiles: Sequence[Tile]) -> None:
        """Replace the tiles, keeping the selection and the scroll position."""
        selected_keys = set(self.get_selected_keys())
        self.blockSignals(True)
        while self.count() > len(tiles):
            self.takeItem(self.count() - 1)
        self.tiles = tiles
        self.addItems([""] * (len(tiles) - self.count()))
        for row, tile in enumerate(tiles):
            self.item(row).setText(f"{tile.title}, {tile.detail}")  # For screen readers.
        self.select_keys(selected_keys)
        self.viewport().update()

    def request_image(self, tile: Tile) -> QImage | None:
        """Return the tile's thumbnail if it is loaded, and otherwise queue it."""
        if tile.key not in self._images:
            self._queue[tile.key] = tile
            if len(self._queue) > _MAX_QUEUED_THUMBNAILS:  # The oldest was scrolled past.
                del self._queue[next(iter(self._queue))]
            self._load_next()
        return self._images.get(tile.key)

    def _load_next(self) -> None:
        if self._queue and not self._is_loading:
            tile, self._is_loading = next(iter(self._queue.values())), True
            self._worker.submit(partial(_load_image, tile), partial(self._on_loaded, tile.key))

    def _on_loaded(self, key: Hashable, image: QImage | None) -> None:
        if len(self._images) >= _MAX_CACHED_THUMBNAILS:
            del self._images[next(iter(self._images))]
        self._images[key], self._is_loading = image, False
        self._queue.pop(key, None)
        self.viewport().update()
        self._load_next()


def _load_image(tile: Tile) -> QImage | None:
    try:
        return convert_to_qimage(tile.load_thumbnail()).copy()
    except USER_ERRORS:
        return None


class _TileDelegate(QStyledItemDelegate):
    def __init__(self, grid: ThumbnailGrid) -> None:
        super().__init__(grid)
        self._grid = grid

    def sizeHint(
        self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> QSize:
        return _TILE_SIZE

    def paint(
        self,
        painter: QPainter,
        option: QStyleOptionViewItem,
        index: QModelIndex | QPersistentModelIndex,
    ) -> None:
        tile, card = (
            self._grid.tiles[index.row()],
            self._grid.visualRect(index).adjusted(1, 1, -6, -6),
        )
        is_selected = self._grid.selectionModel().isSelected(index)
        painter.save()
        painter.setRenderHints(
            QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
        )
        painter.setPen(QPen(QColor(theme.ACCENT if is_selected else theme.CARD), 1.5))
        painter.setBrush(QColor(theme.SELECTED if is_selected else theme.CARD))
        painter.drawRoundedRect(card, 6, 6)
        frame = QRect(card.left() + 5, card.top() + 5, card.width() - 10, _IMAGE_HEIGHT_PX)
        painter.fillRect(frame, QColor(theme.CANVAS))
        if image := self._grid.request_image(tile):
            size = image.size().scaled(frame.size(), Qt.AspectRatioMode.KeepAspectRatio)
            target = QRectF(0, 0, size.width(), size.height())
            target.moveCenter(QRectF(frame).center())
            painter.setOpacity(0.3 if tile.is_dimmed else 1)
            painter.drawImage(target, image)
            painter.setOpacity(1)
        line = QRect(frame.left() + 2, frame.bottom() + 4, frame.width() - 4, _LINE_HEIGHT_PX)
        for text, font, colour in (
            (tile.title, theme.create_font(bold=True), theme.TEXT),
            (tile.detail, theme.create_font(theme.FONT_SMALL), tile.detail_colour),
        ):
            painter.setFont(font)
            painter.setPen(QColor(theme.TEXT if is_selected else colour))
            elided = painter.fontMetrics().elidedText(
                text, Qt.TextElideMode.ElideMiddle, line.width()
            )
            painter.drawText(line, Qt.AlignmentFlag.AlignVCenter, elided)
            line.translate(0, _LINE_HEIGHT_PX)
        painter.restore()
