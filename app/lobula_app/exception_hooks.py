"""Hooks that log and display unhandled exceptions while the program keeps running."""

import logging
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from types import TracebackType

import lobula
from lobula.utils.user_directories import get_data_directory

_logger = logging.getLogger("lobula")


def get_log_path() -> Path:
    return get_data_directory() / "lobula.log"


def install_exception_hooks(show_message: Callable[[str], None]) -> None:
    """Log unhandled exceptions and pass a message to `show_message`, on the failing thread."""
    with suppress(OSError):  # Exceptions are still displayed without a log file.
        get_data_directory().mkdir(parents=True, exist_ok=True)
        handler = RotatingFileHandler(get_log_path(), "a", 500_000, 1, "utf-8", delay=True)
        handler.setFormatter(logging.Formatter(f"%(asctime)s {lobula.__version__} %(message)s"))
        _logger.addHandler(handler)

    def report_exception(
        error_type: type[BaseException], error: BaseException | None, _: object
    ) -> None:
        _logger.error("%s", format_redacted_traceback(error) if error else error_type.__name__)
        show_message(f"A fault in Lobula interrupted that step ({error_type.__name__}: {error}).")

    sys.excepthook = report_exception
    threading.excepthook = lambda hook_args: report_exception(
        hook_args.exc_type, hook_args.exc_value, None
    )


def format_redacted_traceback(error: BaseException) -> str:
    """Format `error` with only exception types, modules, functions and line numbers.

    Messages and file paths are omitted, because they may identify a patient.
    """
    lines = [type(error).__name__, *_format_stack_frames(error.__traceback__)]
    if cause := error.__cause__ or error.__context__:
        lines += [f"after {type(cause).__name__}", *_format_stack_frames(cause.__traceback__)]
    return "\n".join(lines)


def _format_stack_frames(trace: TracebackType | None) -> list[str]:
    return [
        f"  {frame.f_globals.get('__name__')}:{line_number} in {frame.f_code.co_name}"
        for frame, line_number in traceback.walk_tb(trace)
    ]
