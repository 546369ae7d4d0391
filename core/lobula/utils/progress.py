"""The progress callback of long-running tasks, and their cancellation."""

from collections.abc import Callable

# Called with (completed steps, total steps). A front end cancels by raising `Cancelled` in it.
Progress = Callable[[int, int], None]


class Cancelled(Exception):
    """Raised by a progress callback when the user cancels the task."""


def ignore_progress(done: int, total: int) -> None:
    """Do nothing: the default progress callback."""
