"""The last-used export directories and formats, stored between launches."""

from PySide6.QtCore import QSettings

from lobula.utils.user_directories import get_data_directory


def get_export_setting(name: str, default: str = "") -> str:
    return str(_open_settings().value(name, default))


def set_export_setting(name: str, value: str) -> None:
    _open_settings().setValue(name, value)


def _open_settings() -> QSettings:
    return QSettings(str(get_data_directory() / "exporting.ini"), QSettings.Format.IniFormat)
