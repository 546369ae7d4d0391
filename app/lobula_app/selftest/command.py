"""Check that this installation works, on synthetic images. Your own work is not touched."""

import argparse
import os
import platform
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import lobula
from lobula_app.selftest.context import CheckContext, CheckError

# Each check is imported when it runs, so that a missing library fails only the checks that use it.
CHECKS = {
    "modules": "modules:check_modules",
    "dicom": "encodings:check_encodings",
    "models": "known_values:check_models",
    "window": "window:check_window",
    "batch": "subcommands:check_batch",
    "exports": "subcommands:check_exports",
    "agreement": "subcommands:check_agreement",
    "training": "subcommands:check_training",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--only", nargs="+", choices=CHECKS, metavar="CHECK", help=f"any of: {', '.join(CHECKS)}"
    )
    parser.add_argument("--show", action="store_true", help="open the window on the real screen")
    parser.add_argument("--screenshot", type=Path, metavar="PNG", help="save the window's picture")
    parser.add_argument("--report", type=Path, metavar="FILE", help="also write the results here")


def run(arguments: argparse.Namespace) -> int:
    lines: list[str] = []

    def write_line(line: str) -> None:
        print(line, flush=True)
        lines.append(line)
        if arguments.report:  # Rewritten after each line, so that it survives a crash.
            arguments.report.write_text("\n".join(lines) + "\n", "utf-8")

    build_type = "frozen" if getattr(sys, "frozen", False) else "installed"
    system = f"Python {platform.python_version()}, {sys.platform}"
    write_line(f"Lobula {lobula.__version__}, {build_type}, {system}")
    with _use_temporary_home() as directory:
        context = CheckContext(directory, arguments.show, arguments.screenshot)
        failed_checks = [
            name for name in arguments.only or CHECKS if not _run_check(name, context, write_line)
        ]
    write_line(f"Failed: {', '.join(failed_checks)}." if failed_checks else "Every check passed.")
    return 1 if failed_checks else 0


def _run_check(name: str, context: CheckContext, write_line: Callable[[str], None]) -> bool:
    module, function = CHECKS[name].split(":")
    start_time = time.monotonic()
    try:
        summary = getattr(import_module(f"{__package__}.{module}"), function)(context)
    except Exception as error:
        reason = str(error) if isinstance(error, CheckError) else traceback.format_exc().rstrip()
        write_line(f"FAILED  {name:<10} {reason}")
        return False
    write_line(f"ok      {name:<10} {summary} ({time.monotonic() - start_time:.1f} s)")
    return True


@contextmanager
def _use_temporary_home() -> Iterator[Path]:
    previous_home = os.environ.get("LOBULA_HOME")
    # The prefix has a space and an accent, as users' directory names do.
    with tempfile.TemporaryDirectory(prefix="lobula sélftest ", ignore_cleanup_errors=True) as name:
        os.environ["LOBULA_HOME"] = str(Path(name, "home"))
        try:
            yield Path(name)
        finally:
            if previous_home is None:
                del os.environ["LOBULA_HOME"]
            else:
                os.environ["LOBULA_HOME"] = previous_home
