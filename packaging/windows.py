"""The Windows installer and portable zip, signed if the environment supplies a command."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from interpreters import Interpreter
from product import FILE_TYPES, HERE, NOTICES_FILE, RUNTIME_DIRECTORY, VERSION, run_command


def build_packages(frozen_directory: Path, output_directory: Path, quick: bool) -> list[Path]:
    """Build the installer and the zip. LOBULA_SIGN_COMMAND, if set, is run on each program."""
    program_directory = frozen_directory / "Lobula"
    shutil.copy(program_directory / RUNTIME_DIRECTORY / NOTICES_FILE, program_directory)
    installer = output_directory / f"Lobula-{VERSION}-windows-setup.exe"
    portable = output_directory / f"Lobula-{VERSION}-windows-portable.zip"
    if sign_command := os.environ.get("LOBULA_SIGN_COMMAND"):
        for program in program_directory.glob("*.exe"):
            subprocess.run(f'{sign_command} "{program}"', shell=True, check=True)
    files = sorted(path for path in program_directory.rglob("*") if path.is_file())
    nsis_defines = {
        "VERSION": VERSION,
        "SOURCE": program_directory,
        "OUT": installer,
        "PICTURES": frozen_directory.parent / "pyinstaller" / "lobula",
        "RUNTIME": RUNTIME_DIRECTORY,
        "NOTICES": NOTICES_FILE,
        "KILOBYTES": sum(path.stat().st_size for path in files) // 1024,
        "COMPRESSOR": "zlib" if quick else "/SOLID lzma",
        # NSIS for Windows makes only 32-bit installers, and 64-bit wine cannot run those.
        "TARGET": "x86-unicode" if sys.platform == "win32" else "amd64-unicode",
        **{f"KIND_{suffix}": title for suffix, title in FILE_TYPES.items()},
        **({"SIGN": sign_command} if sign_command else {}),
    }
    definitions = (f"-D{name}={value}" for name, value in nsis_defines.items())
    run_command("makensis", "-V2", "-WX", *definitions, HERE / "installer.nsi")
    with ZipFile(portable, "w", ZIP_DEFLATED, compresslevel=1 if quick else 6) as archive:
        for path in files:
            archive.write(path, path.relative_to(frozen_directory))
    return [installer, portable]


def check_packages(interpreter: Interpreter, artifacts: list[Path], check_directory: Path) -> None:
    arguments = (HERE / "windows_trial.py", check_directory, *artifacts)
    if interpreter.run_program(interpreter.python, "-u", *map(interpreter.convert_path, arguments)):
        raise SystemExit("The installer failed its trial.")
