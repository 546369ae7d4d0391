"""Build Lobula's installers. Needs uv. On Linux, `windows` builds under wine."""

import argparse
import hashlib
import shutil
import sys
from pathlib import Path

import linux
import macos
import windows
from interpreters import Interpreter, NativeInterpreter, WineInterpreter
from product import HERE, ROOT

SYSTEMS = {"windows": windows, "macos": macos, "linux": linux}
HOST_SYSTEM = {"win32": "windows", "darwin": "macos"}.get(sys.platform, "linux")
MAX_INSTALLER_BYTES = 140_000_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("system", choices=SYSTEMS)
    parser.add_argument("--work", type=Path, default=ROOT / "build", help="kept for the next build")
    parser.add_argument("--out", type=Path, default=ROOT / "dist", help="for the installers")
    parser.add_argument("--quick", action="store_true", help="compress less, to try a change")
    parser.add_argument(
        "--check", action="store_true", help="then install it and run its self-test"
    )
    parser.add_argument(
        "--previous", type=Path, help="with --check, an earlier Windows installer to upgrade from"
    )
    arguments = parser.parse_args()
    if arguments.previous and arguments.system != "windows":
        parser.error("--previous is for windows only")
    is_native = arguments.system == HOST_SYSTEM
    if not is_native and (arguments.system, HOST_SYSTEM) != ("windows", "linux"):
        parser.error(f"{arguments.system} cannot be built on {HOST_SYSTEM}")
    work_directory, output_directory = (
        arguments.work.resolve() / arguments.system,
        arguments.out.resolve(),
    )
    for directory in (work_directory, output_directory):
        directory.mkdir(parents=True, exist_ok=True)

    system, interpreter = (
        SYSTEMS[arguments.system],
        (NativeInterpreter if is_native else WineInterpreter)(work_directory),
    )
    interpreter.prepare_environment()
    frozen_directory = freeze_application(interpreter, work_directory)
    installer, *other_artifacts = system.build_packages(
        frozen_directory, output_directory, arguments.quick
    )
    for path in (installer, *other_artifacts):
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        Path(f"{path}.sha256").write_text(f"{digest}  {path.name}\n", "utf-8", newline="\n")
        print(f"Built {path} ({path.stat().st_size / 1e6:.1f} MB)", flush=True)
    if not arguments.quick and installer.stat().st_size > MAX_INSTALLER_BYTES:
        raise SystemExit(f"{installer.name} is over {MAX_INSTALLER_BYTES / 1e6:.0f} MB.")
    if arguments.check:
        check_directory = work_directory / "trial"
        shutil.rmtree(check_directory, ignore_errors=True)
        check_directory.mkdir()
        previous = [arguments.previous.resolve()] if arguments.previous else []
        system.check_packages(
            interpreter, [installer, *other_artifacts, *previous], check_directory
        )


def freeze_application(interpreter: Interpreter, work_directory: Path) -> Path:
    """Run PyInstaller and return the directory of the frozen application."""
    frozen_directory, convert_path = work_directory / "frozen", interpreter.convert_path
    path_options = (
        "--distpath",
        convert_path(frozen_directory),
        "--workpath",
        convert_path(work_directory / "pyinstaller"),
    )
    options = ("--noconfirm", "--clean", "--log-level", "WARN", *path_options)
    specification = convert_path(HERE / "lobula.spec")
    if interpreter.run_program(interpreter.python, "-m", "PyInstaller", *options, specification):
        raise SystemExit("PyInstaller failed.")
    return frozen_directory


if __name__ == "__main__":
    main()
