"""Install, upgrade, run and uninstall, in both scopes. Runs on Windows or under wine.

It needs an elevated account on which Lobula has never been used.
"""

import ctypes
import json
import os
import shutil
import subprocess
import sys
import time
import winreg
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile

from product import FILE_TYPES, NOTICES_FILE, RUNTIME_DIRECTORY, VERSION

PRODUCT_KEY = r"Software\Microsoft\Windows\CurrentVersion\Uninstall\Lobula"
SHORTCUT = r"Microsoft\Windows\Start Menu\Programs\Lobula.lnk"
USER_DATA_DIRECTORY = Path(os.environ["LOCALAPPDATA"], "Lobula")
SHARING_VIOLATION, WM_CLOSE = 32, 0x10


@dataclass(frozen=True)
class Scope:
    switch: str
    hive: int
    install_directory: Path
    shortcut: Path

    def read_registry(self, key: str, name: str = "") -> str | None:
        try:
            with winreg.OpenKey(self.hive, key) as opened:
                return winreg.QueryValueEx(opened, name)[0]
        except FileNotFoundError:
            return None


CURRENT_USER = Scope(
    "/CurrentUser",
    winreg.HKEY_CURRENT_USER,
    Path(os.environ["LOCALAPPDATA"], "Programs", "Lobula"),
    Path(os.environ["APPDATA"], SHORTCUT),
)
ALL_USERS = Scope(
    "/AllUsers",
    winreg.HKEY_LOCAL_MACHINE,
    Path(os.environ["PROGRAMFILES"], "Lobula"),
    Path(os.environ["PROGRAMDATA"], SHORTCUT),
)


def main(
    check_directory: Path, installer: Path, portable: Path, previous_installer: Path | None = None
) -> None:
    for existing_directory in (
        CURRENT_USER.install_directory,
        ALL_USERS.install_directory,
        USER_DATA_DIRECTORY,
    ):
        if existing_directory.exists():
            raise SystemExit(
                f"{existing_directory} exists. The trial needs an account without Lobula."
            )
    # Restrict PATH, so that the frozen program cannot load this Python's libraries.
    os.environ["PATH"] = str(Path(os.environ["SYSTEMROOT"], "System32"))
    os.environ.pop("LOBULA_HOME", None)

    try:
        check_all_users_install(installer)
        check_current_user_install(installer)
        check_portable_zip(portable, check_directory)
        if previous_installer:
            check_upgrade(previous_installer, installer, check_directory)
    finally:
        for scope in (CURRENT_USER, ALL_USERS):
            if scope.read_registry(PRODUCT_KEY, "DisplayName") and scope.install_directory.exists():
                run_uninstaller(scope)
        for created_directory in (
            CURRENT_USER.install_directory,
            ALL_USERS.install_directory,
            USER_DATA_DIRECTORY,
        ):
            shutil.rmtree(created_directory, ignore_errors=True)


def check_all_users_install(installer: Path) -> None:
    run_installer(installer, ALL_USERS)
    screenshot = installer.with_name("selftest-windows.png")
    selftest = (
        ALL_USERS.install_directory / "lobula.exe",
        "selftest",
        "--show",
        "--screenshot",
        screenshot,
    )
    assert_condition(subprocess.call(selftest) == 0, "the console program passes its self-test")
    run_uninstaller(ALL_USERS)
    wait_until(lambda: not ALL_USERS.install_directory.exists(), "its folder is gone")


def check_current_user_install(installer: Path) -> None:
    run_installer(installer, CURRENT_USER)
    user_files = check_first_launch(installer, CURRENT_USER)
    stale_file, adjacent_study = (
        CURRENT_USER.install_directory / RUNTIME_DIRECTORY / "old.dll",
        CURRENT_USER.install_directory / "study.json",
    )
    for path in (stale_file, adjacent_study):
        path.touch()
    run_installer(installer, CURRENT_USER, pass_scope_switch=False)
    assert_condition(not stale_file.exists(), "an upgrade in place removes the old version's files")
    run_uninstaller(CURRENT_USER)
    assert_condition(
        list(CURRENT_USER.install_directory.iterdir()) == [adjacent_study],
        "a study saved beside the program stays",
    )
    assert_condition(
        read_directory_contents(USER_DATA_DIRECTORY) == user_files,
        f"the user's {len(user_files)} files are untouched",
    )


def check_upgrade(previous_installer: Path, installer: Path, check_directory: Path) -> None:
    """Let the previous release save a study, install over it, and export that study again."""
    shutil.rmtree(USER_DATA_DIRECTORY)
    status = subprocess.call([previous_installer, "/S", CURRENT_USER.switch])
    assert_condition(status == 0, f"{previous_installer.name} installs")
    check_first_launch(previous_installer, CURRENT_USER)
    (study_file,) = USER_DATA_DIRECTORY.rglob("study.json")
    previous_outlines = export_outlines(study_file.parent, check_directory / "before")
    run_installer(installer, CURRENT_USER, pass_scope_switch=False)
    outlines = export_outlines(study_file.parent, check_directory / "after")
    assert_condition(
        outlines and outlines == previous_outlines,
        f"the previous release's study opens with the same {len(outlines)} outlines",
    )


def export_outlines(study_directory: Path, output_directory: Path) -> list[object]:
    program = CURRENT_USER.install_directory / "lobula.exe"
    subprocess.check_call(
        [program, "export", study_directory, "--out", output_directory, "--format", "geojson"]
    )
    return sorted(
        feature["geometry"]["coordinates"]
        for path in output_directory.rglob("*.geojson")
        for feature in json.loads(path.read_bytes())["features"]
    )


def check_portable_zip(portable: Path, check_directory: Path) -> None:
    with ZipFile(portable) as archive:
        archive.extractall(check_directory)
    report, checks = check_directory / "report.txt", ("--only", "dicom", "window", "batch")
    windowed = (
        check_directory / "Lobula" / "lobula-window.exe",
        "selftest",
        *checks,
        "--report",
        report,
    )
    status = subprocess.call(windowed, creationflags=subprocess.DETACHED_PROCESS)
    print(report.read_text("utf-8"), end="")
    assert_condition(status == 0, "the portable windowed program can start its child processes")


def run_installer(installer: Path, scope: Scope, pass_scope_switch: bool = True) -> None:
    switches = ["/S", scope.switch] if pass_scope_switch else ["/S"]
    assert_condition(
        subprocess.call([installer, *switches]) == 0, f"setup {' '.join(switches)} succeeds"
    )
    command = f'"{scope.install_directory / "lobula-window.exe"}" "%1"'
    file_types = [scope.read_registry(rf"Software\Classes\.{suffix}") for suffix in FILE_TYPES]
    open_commands = {
        scope.read_registry(rf"Software\Classes\{file_type}\shell\open\command")
        for file_type in file_types
    }
    assert_condition(
        scope.read_registry(PRODUCT_KEY, "DisplayVersion") == VERSION
        and open_commands == {command}
        and scope.shortcut.exists()
        and (scope.install_directory / NOTICES_FILE).exists(),
        f"{scope.install_directory} has its version, Start menu entry, file types and notices",
    )


def check_first_launch(installer: Path, scope: Scope) -> dict[Path, bytes]:
    """Launch and close the window, which saves the examples as a study; return the user's files."""
    with subprocess.Popen([scope.install_directory / "lobula-window.exe"]) as program:
        try:
            wait_until(find_example_window, "a first launch opens the examples in a window")
            status = subprocess.call([installer, "/S", scope.switch])
            assert_condition(
                status == SHARING_VIOLATION, "setup refuses to replace the running program"
            )
            ctypes.windll.user32.PostMessageW(find_example_window(), WM_CLOSE, 0, 0)
            assert_condition(program.wait(60) == 0, "the window closes cleanly")
        finally:
            program.kill()
    assert_condition(
        any(USER_DATA_DIRECTORY.rglob("study.json")), f"a study is saved in {USER_DATA_DIRECTORY}"
    )
    assert_condition(not (USER_DATA_DIRECTORY / "lobula.log").exists(), "no fault is logged")
    return read_directory_contents(USER_DATA_DIRECTORY)


def find_example_window() -> int:
    user32, title, window = ctypes.windll.user32, ctypes.create_unicode_buffer(200), 0
    while window := user32.FindWindowExW(0, window, None, None):
        if user32.GetWindowTextW(window, title, len(title)) and title.value.endswith("– Lobula"):
            break
    return window


def run_uninstaller(scope: Scope) -> None:
    # The uninstaller returns at once, and carries on from a copy of itself.
    subprocess.call(scope.read_registry(PRODUCT_KEY, "QuietUninstallString"))
    wait_until(lambda: not scope.read_registry(PRODUCT_KEY, "DisplayName"), "it uninstalls")
    file_types = [scope.read_registry(rf"Software\Classes\.{suffix}") for suffix in FILE_TYPES]
    assert_condition(
        not scope.shortcut.exists() and not any(file_types),
        "its Start menu entry and file types go",
    )


def read_directory_contents(directory: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def wait_until(condition: Callable[[], object], description: str) -> None:
    deadline = time.monotonic() + 180
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.5)
    assert_condition(condition(), description)


def assert_condition(condition: object, description: str) -> None:
    if not condition:
        raise SystemExit(f"FAILED  {description}")
    print(f"ok      {description}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
