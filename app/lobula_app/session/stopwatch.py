"""The time that a reader spends on a case."""

import time


class Stopwatch:
    """Measures the time spent on a case. It is paused while the window is inactive."""

    def __init__(self) -> None:
        self._start_time: float | None = time.monotonic()
        self._elapsed_seconds = 0.0

    def set_running(self, running: bool) -> None:
        now = time.monotonic()
        if self._start_time is not None:
            self._elapsed_seconds += now - self._start_time
        self._start_time = now if running else None

    def take_lap(self) -> float:
        """Return the seconds elapsed since the previous call, and reset the count."""
        self.set_running(self._start_time is not None)
        seconds, self._elapsed_seconds = self._elapsed_seconds, 0.0
        return seconds
