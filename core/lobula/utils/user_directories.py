"""The user's data and cache directories. `LOBULA_HOME` relocates both into one directory."""

import os
from pathlib import Path

import platformdirs


def get_data_directory() -> Path:
    """Return the directory of the default study, the settings and the log."""
    home = os.environ.get("LOBULA_HOME")
    return Path(home) if home else platformdirs.user_data_path("Lobula", appauthor=False)


def get_cache_directory() -> Path:
    """Return the directory of cached thumbnails and analyses, which may be deleted at any time."""
    home = os.environ.get("LOBULA_HOME")
    return Path(home, "cache") if home else platformdirs.user_cache_path("Lobula", appauthor=False)
