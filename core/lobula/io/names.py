"""Portable file names and natural sorting."""

import re
import unicodedata

_MAX_BYTES = 100
_FORBIDDEN = re.compile(r'[<>:"/\\|?*]')
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|com\d|lpt\d) *(\.|$)", re.I)


def sanitize_file_name(text: str) -> str:
    """Return `text` as a single path component that is valid on every platform."""
    composed = unicodedata.normalize("NFC", text)
    printable = "".join(letter if letter.isprintable() else "_" for letter in composed)
    truncated = _FORBIDDEN.sub("_", printable).encode()[:_MAX_BYTES].decode(errors="ignore")
    name = truncated.strip(" .") or "unnamed"
    return f"_{name}" if _WINDOWS_DEVICE.match(name) else name


class UniqueNames:
    """Allocates sanitized names that are unique even on a case-insensitive file system."""

    def __init__(self) -> None:
        self._last_number: dict[str, int] = {}

    def allocate_name(self, text: str) -> str:
        name = stem = sanitize_file_name(text)
        while name.casefold() in self._last_number:
            self._last_number[stem.casefold()] += 1
            name = f"{stem}-{self._last_number[stem.casefold()]}"
        self._last_number[name.casefold()] = 1
        return name


def get_natural_sort_key(text: str) -> tuple[str | int, ...]:
    """Return a sort key under which "IM2" precedes "im10"."""
    parts = re.split(r"([0-9]{1,30})", text.casefold())
    return tuple(int(part) if index % 2 else part for index, part in enumerate(parts))
