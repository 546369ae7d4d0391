"""Kills the window at random moments of random work, and checks what is on disk each time. Unix.

Every launch continues with the last one's files. The argument is the number of kills.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from lobula.export.writing import export_dataset
from lobula.study.study import Study
from lobula_app.application import get_qt_application
from tests.app.window_driver import WindowDriver
from tests.app.window_fuzzer import WindowFuzzer


def edit_until_killed(seed):
    """After each action, print the study's directory and the revisions that have been saved."""
    get_qt_application()
    driver = WindowDriver().open_path()
    fuzzer = WindowFuzzer(driver, seed)
    while True:
        fuzzer.perform_random_action()
        reading = driver.load_saved_reading()
        directory = str(driver.document.opened_case.study.directory)
        print(json.dumps([directory, reading.case, reading.revision]), flush=True)


def kill_once(seed):
    command = [sys.executable, "-m", "tests.benchmarks.kills", "--child", str(seed)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        first_line = child.stdout.readline()
        time.sleep(random.Random(seed).uniform(0.5, 3))
        assert child.poll() is None, "The window ended before the kill."
        child.kill()
        return [json.loads(line) for line in (first_line, *child.stdout) if line.endswith(b"\n")]


def main(home, kill_count):
    saved_revisions, action_count = {}, 0
    for seed in range(kill_count):
        log = kill_once(seed)
        action_count += len(log)
        saved_revisions |= {case: revision for _, case, revision in log}
        study = Study(log[0][0])
        stored_revisions = {reading.case: reading.revision for reading in study.load_readings()}
        assert all(stored_revisions.get(case, 0) >= n for case, n in saved_revisions.items())
        assert not (study.problems or study.find_conflicts())
    summary = export_dataset(study.directory, home / "export", by_lesion=True)
    assert not summary.problems, summary.problems
    print(f"{kill_count} kills in {action_count:,} actions: nothing saved was lost. {summary}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        edit_until_killed(int(sys.argv[2]))
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.environ["LOBULA_HOME"] = temporary_directory
        main(Path(temporary_directory), int(sys.argv[1]) if sys.argv[1:] else 50)
