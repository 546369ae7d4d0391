"""The context that each self-test check receives, and the error that it raises."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class CheckContext:
    directory: Path  # temporary, and shared by the checks of one run
    on_screen: bool = False
    screenshot_path: Path | None = None


class CheckError(Exception):
    """A check ran to completion and produced a wrong result."""


def require_condition(condition: object, message: str) -> None:
    if not condition:
        raise CheckError(message)
