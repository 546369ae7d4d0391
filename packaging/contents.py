"""Filters that exclude modules and files that PyInstaller would collect but Lobula does not use."""

import re
import sys
from collections.abc import Iterable
from pathlib import Path

# PyInstaller's (name in the bundle, source, kind).
Entry = tuple[str, str, str]

# Reached only as attributes of a lazily loading package, which static analysis cannot follow.
LAZY_MODULES = ["scipy.interpolate", "scipy.ndimage", "skimage.feature", "skimage.filters"]
UNUSED_MODULES = [
    # These load GPL libraries.
    *("readline", "_gdbm", "_dbm"),
    # Nothing is fetched, so there is no use for Qt's networking or for TLS.
    *("PySide6.QtNetwork", "ssl", "_ssl"),
    # For training the bundled models, or optional to a library that would find them.
    *("torch", "safetensors", "huggingface_hub", "networkx", "imageio", "PIL.AvifImagePlugin"),
    *("PySide6.QtUiTools", "pyqtgraph.opengl", "setuptools", "pkg_resources", "_distutils_hack"),
    *("tkinter", "curses", "_curses", "_uuid", "_crypt", "pydoc_data"),
]

_QT_MODULES = {
    *("Core", "Gui", "Widgets", "DBus", "XcbQpa", "WaylandClient", "WlShellIntegration"),
    *("OpenGL", "OpenGLWidgets", "Svg", "Test"),  # pyqtgraph imports these.
}
_QT_PLUGINS = {
    *("qwindows", "qcocoa", "qxcb", "qoffscreen", "qwayland-generic", "xdg-shell", "bradient"),
    *("composeplatforminputcontextplugin", "ibusplatforminputcontextplugin", "qxdgdesktopportal"),
}
_UNUSED_FILES = re.compile(
    r"^PySide6/(Qt/)?translations/|opengl32sw\.dll$"
    # Windows 10 and later always load their own C runtime.
    r"|(^|/)(api-ms-win-[^/]*|ucrtbase)\.dll$"
    r"|^(sklearn/datasets/(data|descr|images)|matplotlib/mpl-data/sample_data)/"
)
# Python's own needs, and what Qt needs that a desktop often lacks. The rest of a Linux system's
# libraries must match its drivers and fonts, and some of them are GPL.
_LINUX_LIBRARIES = re.compile(
    r"lib(python3[\d.]*|z|bz2|lzma|ffi|crypto|expat|sqlite3"
    r"|xcb-(cursor|icccm|image|keysyms|render-util|util))\.so"
)


def filter_required_entries(entries: Iterable[Entry]) -> list[Entry]:
    return [entry for entry in entries if _is_required(*entry)]


def get_qt_module(path: str) -> str | None:
    """Return the Qt module, such as "Core", of a library, framework or binding, or None."""
    match = re.search(r"(?:^|/)(?:lib)?Qt6?([A-Z3]\w+)(?:\.[^/]*|\.framework/.*)?$", path)
    return match[1] if match else None


def _is_required(name: str, source: str, kind: str) -> bool:
    name, source = name.replace("\\", "/"), source.replace("\\", "/")
    # A symbolic link outside Qt's directory is kept or dropped with its target.
    path = source if kind == "SYMLINK" and "PySide6/" not in name else name
    if "PySide6/" in path:
        if "/plugins/" in path:
            return Path(path).stem.removeprefix("lib") in _QT_PLUGINS
        if module := get_qt_module(path):
            return module in _QT_MODULES
    if sys.platform == "linux" and kind == "BINARY" and "site-packages" not in source:
        return bool(_LINUX_LIBRARIES.match(Path(name).name))
    return not _UNUSED_FILES.search(path)
