"""Checks for the libraries and display that Qt requires on Linux.

Without them Qt aborts, with a message that names the wrong library or none.
"""

import ctypes
import os

# Debian's and Ubuntu's package for each library.
_BASE_LIBRARIES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libxkbcommon.so.0": "libxkbcommon0",
}
_X11_LIBRARIES = {
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
}
_NO_DISPLAY_MESSAGE = (
    "Lobula's window needs a screen, and DISPLAY is not set. "
    "The subcommands work without one: see lobula --help."
)


def describe_missing_requirements(needs_display: bool = True) -> str | None:
    """Return a message that names what is missing, or None if the window can open."""
    default_platform = "wayland" if os.environ.get("WAYLAND_DISPLAY") else "xcb"
    uses_x11 = needs_display and (os.environ.get("QT_QPA_PLATFORM") or default_platform).startswith(
        "xcb"
    )
    required_libraries = {**_BASE_LIBRARIES, **(_X11_LIBRARIES if uses_x11 else {})}
    if missing_libraries := [
        library for library in required_libraries if not _can_load_library(library)
    ]:
        packages = " ".join(required_libraries[library] for library in missing_libraries)
        return (
            f"Lobula's window needs these system libraries: {', '.join(missing_libraries)}.\n"
            f"On Debian or Ubuntu, install them with:\n  sudo apt-get install {packages}"
        )
    return _NO_DISPLAY_MESSAGE if uses_x11 and not os.environ.get("DISPLAY") else None


def _can_load_library(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True
