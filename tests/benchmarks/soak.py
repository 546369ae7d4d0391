"""10,000 random actions and 1,000 case changes through the window. Linux; needs LOBULA_DATA.

It stops at any exception, or any difference between screen and disk. Arguments: a seed, and the
number of actions.
"""

import ctypes
import gc
import os
import resource
import sys
import tempfile
from pathlib import Path

from lobula_app.launch import configure_process

configure_process()

from PySide6.QtGui import QUndoStack

from lobula.study.study import Study
from lobula_app.application import get_qt_application
from lobula_app.commands import opening
from tests.app.window_driver import WindowDriver
from tests.app.window_fuzzer import WindowFuzzer


def get_resident_memory_mib():
    gc.collect()
    ctypes.CDLL("libc.so.6").malloc_trim(0)  # Leave out memory that is free.
    return round(
        int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20
    )


def main(seed=0, action_count=10_000):
    exceptions = []
    sys.excepthook = lambda error_type, error, trace: exceptions.append(error)
    data = Path(os.environ["LOBULA_DATA"])
    driver = WindowDriver()
    image_paths = sorted((data / "BrEaST").rglob("case00?.png"))
    opening.open_paths(
        driver.window.context, [data / "formats" / "us", data / "formats" / "mg", *image_paths]
    )
    driver.wait_until_idle()
    fuzzer, entries, memory_samples_mib = (
        WindowFuzzer(driver, seed),
        driver.session.navigator.source.entries,
        [],
    )
    for number in range(1, action_count + 1):
        fuzzer.perform_random_action()
        if exceptions:
            raise exceptions[0]
        if number % 20 == 0:
            fuzzer.assert_disk_matches_document()
        if number % 100 == 0:
            driver.session.navigator.go_to_entry(fuzzer.random.choice(entries))
        if number % (action_count // 5) == 0:
            memory_samples_mib.append(get_resident_memory_mib())
    assert not Study(driver.document.opened_case.study.directory).find_conflicts()
    print(
        f"{action_count:,} random actions: no fault. MiB after each fifth: {memory_samples_mib}",
        flush=True,
    )
    stacks = driver.document.findChildren(QUndoStack)
    step_count = sum(stack.count() for stack in stacks)
    for stack in stacks:
        stack.clear()
    print(f"Without their {step_count:,} undo steps: {get_resident_memory_mib()} MiB", flush=True)

    driver.open_path(data / "BUSBRA")
    memory_samples_mib = []
    for number in range(1, action_count // 10 + 1):
        driver.press_key_and_wait("PgDown")
        if number % (action_count // 50) == 0:
            memory_samples_mib.append(get_resident_memory_mib())
    assert (
        not exceptions
        and driver.session.navigator.entry is driver.session.navigator.source.entries[number]
    )
    print(f"{number:,} case changes: no fault. MiB after each fifth: {memory_samples_mib}")
    driver.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.environ["LOBULA_HOME"] = temporary_directory
        application = get_qt_application()
        main(*map(int, sys.argv[1:]))
