"""Constants and the command runner shared by every build."""

import os
import subprocess
import tomllib
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]

RUNTIME_DIRECTORY = "lobula-runtime"
NOTICES_FILE = "THIRD-PARTY-NOTICES.txt"
MIN_MACOS_VERSION = "12.3"  # scipy for Apple silicon needs it.
FILE_TYPES = {
    "lobula-study": "Lobula hand-out",
    "lobula-answers": "Lobula answers",
    "lobula-readings": "Lobula readings",
}


def run_command(*command: str | Path, **variables: str) -> None:
    """Run `command` with extra environment `variables`, and exit if it fails.

    Arguments may be secret, so the error message omits them.
    """
    if status := subprocess.call(command, env={**os.environ, **variables}):
        raise SystemExit(f"{Path(command[0]).name} failed with status {status}.")
