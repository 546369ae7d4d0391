"""The bundled Lucide icons, drawn in the theme's colours."""

from functools import cache

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtGui import QGuiApplication, QIcon, QPainter, QPixmap
from PySide6.QtSvg import QSvgRenderer

from lobula_app.widgets import theme
from lobula_resources import ICONS

ICON_SIZE_PX = 18


@cache
def load_icon(name: str, colour: str = theme.TEXT) -> QIcon:
    """Return the icon `name`.svg in `colour`, rendered for the pixel ratio of every screen."""
    icon = QIcon()
    for ratio in {screen.devicePixelRatio() for screen in QGuiApplication.screens()}:
        icon.addPixmap(render_icon(name, colour, ratio))
        icon.addPixmap(render_icon(name, theme.DISABLED, ratio), QIcon.Mode.Disabled)
    return icon


def render_icon(name: str, colour: str, pixel_ratio: float) -> QPixmap:
    source = (ICONS / f"{name}.svg").read_bytes().replace(b"currentColor", colour.encode())
    size_px = round(ICON_SIZE_PX * pixel_ratio)
    pixmap = QPixmap(size_px, size_px)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        QSvgRenderer(QByteArray(source)).render(painter)
    pixmap.setDevicePixelRatio(pixel_ratio)
    return pixmap
