"""Native and wine build environments, with the locked dependencies, PyInstaller and Lobula."""

import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from product import MIN_MACOS_VERSION, ROOT, run_command

# Later Python versions abort under wine 8.
_WINE_PYTHON = "3.11"


class NativeInterpreter:
    def __init__(self, work_directory: Path) -> None:
        self._directory = work_directory / "environment"
        scripts = sysconfig.get_path("scripts", "venv", {"base": str(self._directory)})
        self.python = Path(scripts, "python.exe" if sys.platform == "win32" else "python")

    def prepare_environment(self) -> None:
        run_command(
            "uv", "venv", "--quiet", "--allow-existing", "--python", sys.executable, self._directory
        )
        options = ["--python", str(self.python)]
        if sys.platform == "darwin":
            # Otherwise uv takes the wheels for this Mac's own version, which older ones refuse.
            processor = platform.machine().replace("arm64", "aarch64")
            options += ["--python-platform", f"{processor}-apple-darwin"]
        _install_dependencies(self._directory.parent, options)

    def convert_path(self, path: Path) -> str:
        return str(path)

    def run_program(self, *command: str | Path) -> int:
        return subprocess.call(command)


class WineInterpreter:
    """A Windows Python under wine. Needs a display, such as that of xvfb-run."""

    def __init__(self, work_directory: Path) -> None:
        self._directory, self._prefix = work_directory / "python", work_directory / "wine"
        self.python = self._directory / "python.exe"
        self.environment_variables = {
            "WINEPREFIX": str(self._prefix),
            "WINEARCH": "win64",
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,mshtml=;winemenubuilder.exe,winedbg.exe=d;ucrtbase=n,b",
        }

    def prepare_environment(self) -> None:
        if not self.python.exists():
            channel = ("--override-channels", "--channel", "conda-forge", "--platform", "win-64")
            python = f"python={_WINE_PYTHON}"
            run_command(
                "micromamba", "create", "-qy", "--prefix", self._directory, *channel, python
            )
        if not (ready := self._prefix / "ready").exists():
            run_command("wineboot", "--init", **self.environment_variables)
            run_command("winecfg", "-v", "win10", **self.environment_variables)
            self.wait_for_server()
            # numpy needs functions that wine's own C runtime lacks.
            shutil.copy(self._directory / "ucrtbase.dll", self._prefix / "drive_c/windows/system32")
            ready.touch()
        target = ["--target", str(self._directory / "Lib" / "site-packages")]
        wheels = ["--python-platform", "x86_64-pc-windows-msvc", "--python-version", _WINE_PYTHON]
        _install_dependencies(self._directory.parent, [*target, *wheels])

    def convert_path(self, path: Path) -> str:
        return "Z:" + str(path).replace("/", "\\")

    def run_program(self, *command: str | Path) -> int:
        variables = {**os.environ, **self.environment_variables}
        variables.pop("PYTHONPYCACHEPREFIX", None)
        if command[0] == self.python:  # A frozen program must find its libraries by itself.
            directories = (self._directory, self._directory / "Library" / "bin")
            variables["WINEPATH"] = ";".join(map(self.convert_path, directories))
        # Python under wine fails to start unless all three streams are pipes.
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(["wine", *command], env=variables, **pipes) as process:
            for line in process.stdout:
                print(line.decode(errors="replace").rstrip(), flush=True)
        return process.returncode

    def wait_for_server(self) -> None:
        run_command("wineserver", "--wait", **self.environment_variables)


Interpreter = NativeInterpreter | WineInterpreter


def _install_dependencies(work_directory: Path, options: list[str]) -> None:
    requirements, wheels = work_directory / "requirements.txt", work_directory / "wheel"
    export_options = ("--no-dev", "--group", "freeze", "--no-emit-project")
    run_command(
        "uv",
        "export",
        "--quiet",
        "--project",
        ROOT,
        "--locked",
        *export_options,
        "-o",
        requirements,
    )
    shutil.rmtree(wheels, ignore_errors=True)
    run_command("uv", "build", "--quiet", "--wheel", "--out-dir", wheels, ROOT)
    options = ["--quiet", "--no-compile-bytecode", "--only-binary", ":all:", *options]
    run_command(
        "uv", "pip", "sync", *options, requirements, MACOSX_DEPLOYMENT_TARGET=MIN_MACOS_VERSION
    )
    run_command("uv", "pip", "install", *options, "--no-deps", *wheels.glob("*.whl"))
