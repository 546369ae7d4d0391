"""Window preferences that persist between launches."""

import hashlib
import json
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSettings

from lobula.io.calibration import Spacing
from lobula.lexicon import Modality
from lobula.utils.user_directories import get_data_directory

_RECENT_PATHS_KEY = "recent-paths"
_MAX_RECENT_PATHS = 8


class Preferences:
    """JSON values in QSettings, which writes atomically and merges several windows' changes."""

    def __init__(self) -> None:
        self._settings = QSettings(
            str(get_data_directory() / "window.ini"), QSettings.Format.IniFormat
        )

    def get(self, name: str, default: Any = None) -> Any:
        try:
            return json.loads(str(self._settings.value(name)))
        except ValueError:
            return default

    def set(self, name: str, value: Any) -> None:
        self._settings.setValue(name, json.dumps(value))

    def flush(self) -> None:
        self._settings.sync()

    def get_modality(self, directory: Path, is_dicom: bool) -> Modality | None:
        """Return the modality that the reader declared for the images in `directory`."""
        modality: Modality | None = self.get(_build_modality_key(directory, is_dicom))
        return modality

    def set_modality(self, directory: Path, is_dicom: bool, modality: Modality) -> None:
        self.set(_build_modality_key(directory, is_dicom), modality)

    def get_scale(self, directory: Path, shape: tuple[int, int]) -> Spacing | None:
        """Return the scale that the reader set for the pictures of `shape` in `directory`."""
        spacing = self.get(f"scale/{_hash_key(directory, shape)}")
        return (spacing[0], spacing[1]) if spacing else None

    def set_scale(self, directory: Path, shape: tuple[int, int], spacing: Spacing | None) -> None:
        self.set(f"scale/{_hash_key(directory, shape)}", spacing)

    def get_recent_paths(self) -> list[Path]:
        return [Path(path) for path in self.get(_RECENT_PATHS_KEY, [])]

    def add_recent_path(self, path: Path) -> None:
        paths = dict.fromkeys(map(str, [path, *self.get_recent_paths()]))
        self.set(_RECENT_PATHS_KEY, list(paths)[:_MAX_RECENT_PATHS])

    def clear_recent_paths(self) -> None:
        self.set(_RECENT_PATHS_KEY, [])


def _build_modality_key(directory: Path, is_dicom: bool) -> str:
    # DICOM and other images have separate keys: a declaration for one does not cover the other.
    return f"modality/{_hash_key(directory, is_dicom)}"


def _hash_key(directory: Path, qualifier: object) -> str:
    return hashlib.sha256(repr((str(directory), qualifier)).encode()).hexdigest()[:24]
