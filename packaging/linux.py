"""The portable Linux archive, and a system call trace that verifies that it stays offline."""

import platform
import re
import shutil
from pathlib import Path

from interpreters import Interpreter
from product import NOTICES_FILE, RUNTIME_DIRECTORY, VERSION, run_command

# Matches a system call with any address family but AF_UNIX, which the display uses.
_NETWORK_CALL = re.compile(r"\bAF_(?!UNIX)")


def build_packages(frozen_directory: Path, output_directory: Path, quick: bool) -> list[Path]:
    shutil.copy(
        frozen_directory / "Lobula" / RUNTIME_DIRECTORY / NOTICES_FILE, frozen_directory / "Lobula"
    )
    archive = output_directory / f"Lobula-{VERSION}-linux-{platform.machine()}.tar.xz"
    tar_command = ("tar", "--create", "--xz", "--owner=0", "--group=0", "--file", archive)
    run_command(
        *tar_command, "--directory", frozen_directory, "Lobula", XZ_OPT="-0" if quick else "-9"
    )
    return [archive]


def check_packages(interpreter: Interpreter, artifacts: list[Path], check_directory: Path) -> None:
    """Run the self-test under strace and fail on any network socket. Needs strace and a display."""
    run_command("tar", "--extract", "--file", artifacts[0], "--directory", check_directory)
    log = check_directory / "network-calls.txt"
    strace = ("strace", "--follow-forks", "--seccomp-bpf", "--trace=%network,execve", "-o", log)
    selftest = ("selftest", "--show", "--screenshot", artifacts[0].with_name("selftest-linux.png"))
    run_command(
        *strace,
        check_directory / "Lobula" / "lobula",
        *selftest,
        LOBULA_HOME=str(check_directory / "home"),
    )
    calls = log.read_text(errors="replace").splitlines()
    if network_calls := [call for call in calls if _NETWORK_CALL.search(call)]:
        raise SystemExit("\n".join(["The program used the network:", *network_calls]))
    if not any("AF_UNIX" in call for call in calls):
        raise SystemExit(f"{log} lacks even the connection to the screen, so it shows nothing.")
    process_count = sum(" execve(" in call for call in calls)
    print(f"None of its {process_count} processes opened a network socket.")
