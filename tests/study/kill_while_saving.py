"""Repeatedly kills a process that is saving edits, and prints what was on disk each time."""

import json
import os
import random
import signal
import sys
import time
from dataclasses import replace
from itertools import count
from pathlib import Path

import filelock  # noqa: F401 (imported before forking, so that no kill is spent on imports)

from lobula.annotations.readings import Delineation, Reader
from lobula.geometry.outline import Outline
from lobula.io.image import Image
from lobula.study.cases import Settings
from lobula.study.storage.save_queue import SaveQueue
from lobula.study.study import Study

READER = Reader(initials="AB")
GESTURES_PER_RUN = 1000


def edit_until_killed(directory, run, pipe):
    """Save outlines labelled by gesture number. Every third `run` adds a new image."""
    study, queue = Study(directory), SaveQueue()
    for gesture in count(run * GESTURES_PER_RUN):
        pixel_value = run // 3 if gesture % 2 == 0 else gesture % 3
        case = study.get_or_create_case(Image.from_array([[pixel_value, 0]]))
        outline = Outline([(0, 0), (9, 0), *((9 - n / 50, 9) for n in range(300))], str(gesture))
        reading = replace(queue.load_reading(study, case, READER), lesions=(Delineation(outline),))
        os.write(pipe, f"begun {case.id} {gesture}\n".encode())
        queue.save(study, reading)
        if queue.flush():
            os.write(pipe, f"saved {case.id} {gesture}\n".encode())


def kill_once(directory, run, delay):
    source, pipe = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            edit_until_killed(directory, run, pipe)
        finally:
            os._exit(1)
    os.close(pipe)
    with os.fdopen(source) as log:
        lines = [log.readline()]
        time.sleep(delay)
        os.kill(child, signal.SIGKILL)
        status = os.waitpid(child, 0)[1]
        return [line.split() for line in [*lines, *log]], os.waitstatus_to_exitcode(status)


def main(directory, kill_count):
    Study.create(directory, Settings())
    rng = random.Random(0)
    # Adapt the delay to span a few saves, whatever the disk's speed.
    max_delay = 0.01
    for run in range(kill_count):
        log, exit_code = kill_once(directory, run, rng.uniform(0, max_delay))
        max_delay = min(max_delay * (1.1 if len(log) < 4 else 0.9), 0.3)
        study = Study(directory)
        for name in ("study.json", "study.copy.json"):
            json.loads((directory / name).read_bytes())
        stored = {
            reading.case: reading.lesions[0].outline.label for reading in study.load_readings()
        }
        errors = [*study.problems, *map(str, study.find_conflicts())]
        print(json.dumps({"log": log, "exit": exit_code, "stored": stored, "faults": errors}))
        sys.stdout.flush()


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
