"""Exceptions whose messages are written for the user."""

from os import PathLike

__all__ = ["InputError"]


class InputError(ValueError):
    """Raised when a file or value that the user supplied cannot be used.

    The message names the cause and the remedy, and is suitable for display.
    """

    @classmethod
    def for_file(cls, path: str | PathLike[str], reason: str) -> "InputError":
        """Return an error whose message is `reason`, prefixed with `path`."""
        return cls(f"{path}: {reason}")


# Front ends display these as a plain message; any other exception is a bug in Lobula.
USER_ERRORS = (InputError, OSError)
