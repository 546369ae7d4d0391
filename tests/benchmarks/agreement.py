"""Times the agreement statistics and window for 20 simulated readers on 200 synthetic cases.

An optional directory argument stores the study for reuse between runs.
"""

import gc
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
from PIL import Image as PillowImage

from lobula.annotations.ids import generate_id
from lobula.annotations.readings import Delineation, Findings, Reader, Reading
from lobula.datasets.examples import MM_PER_PIXEL, generate_synthetic_lesion
from lobula.features import perturbations
from lobula.io.image import Image
from lobula.lexicon import SHAPES
from lobula.study.cases import Reference, Settings
from lobula.study.images.case_images import create_case
from lobula.study.images.image_files import describe_file
from lobula.study.study import Study

READER_COUNT, CASE_COUNT = 20, 200

# Run in a subprocess, so that the time includes the imports, as it does for a user.
OUTLINE_STATISTICS_SCRIPT = """
import sys
from lobula.agreement.results import compare_outlines
agreement = compare_outlines(sys.argv[1])
for name in ("outlines", "readers", "reader_pairs", "coverage", "cases"):
    assert agreement[name].rows
"""


def make_study(study_directory):
    study_directory.mkdir(parents=True)
    examples = [
        generate_synthetic_lesion(shape, seed) for shape in SHAPES for seed in range(2)
    ] * 25
    cases = []
    for index, example in enumerate(examples[:CASE_COUNT]):
        pixels, path = example.pixels.copy(), study_directory / f"{index}.bmp"
        pixels[0, 0] = index
        PillowImage.fromarray(pixels).save(path)
        image = Image.from_array(pixels, "ultrasound", MM_PER_PIXEL, synthetic=True)
        case = create_case(generate_id(), replace(image, path=path))
        cases.append(replace(case, files=(describe_file(path, study_directory),)))
    study = Study.create(study_directory, Settings("Benchmark", "research", closed=True), cases)
    readers, rng = (
        [Reader(initials=f"Simulated {index}") for index in range(READER_COUNT)],
        np.random.default_rng(0),
    )
    for case, example in zip(cases, examples, strict=False):
        study.set_reference(case, Reference(malignant=bool(rng.integers(2))))
        for reader in readers:
            findings = Findings(shape=SHAPES[rng.integers(4)], category=str(rng.integers(2, 6)))
            lesion = Delineation(
                perturbations.add_radial_offset(example.outline, rng), findings=findings
            )
            study.save_reading(Reading(case.id, reader, lesions=(lesion,)).commit())


def time_statistics(label, study_directory):
    before, start = os.times(), time.perf_counter()
    subprocess.run([sys.executable, "-c", OUTLINE_STATISTICS_SCRIPT, study_directory], check=True)
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    print(f"{label}: {time.perf_counter() - start:.2f} s ({cpu:.2f} CPU s)")


def time_window(study_directory):
    """Time the GUI thread's stalls on each tab while features and model results load."""
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    from PySide6.QtCore import QEventLoop, Qt, QTimer
    from PySide6.QtWidgets import QApplication

    from lobula_app.dialogs.agreement.agreement_window import AgreementWindow

    # Reproduce the state of the application after it has shown its first image.
    sys.setswitchinterval(0.001)
    import_module("lobula_app.widgets.curve_item")
    gc.freeze()
    application, start = QApplication([]), time.perf_counter()
    window = AgreementWindow(None, Study(study_directory))
    window.resize(1366, 768)
    window.show()
    # Wall time, the GUI thread's CPU time and the process's: the last two suit a busy machine.
    ticks, tabs, heartbeat_timer = [], [], QTimer(interval=5)
    heartbeat_timer.setTimerType(Qt.TimerType.PreciseTimer)

    def record_tick():
        ticks.append((time.perf_counter(), time.thread_time(), time.process_time()))
        tabs.append(window.tabs.tabText(window.tabs.currentIndex()))

    heartbeat_timer.timeout.connect(record_tick)

    def run_event_loop(milliseconds):
        QTimer.singleShot(milliseconds, (event_loop := QEventLoop()).quit)
        event_loop.exec()

    while not window.summary_page.findings.text():
        run_event_loop(20)
    print(f"window reopened, to the findings: {time.perf_counter() - start:.2f} s")
    heartbeat_timer.start()
    for tab in filter(window.tabs.isTabVisible, range(window.tabs.count())):
        window.tabs.setCurrentIndex(tab)
        end_time = time.process_time() + 1
        while time.process_time() < end_time and len(ticks) < 400 * (tab + 1):
            run_event_loop(100)
    names = ("wall time", "GUI thread's CPU", "process's CPU")
    for name, pauses in zip(names, 1000 * np.diff(ticks, axis=0).T, strict=True):
        longest = ", ".join(f"{pauses[i]:.0f} ({tabs[i + 1]})" for i in np.argsort(-pauses)[:4])
        print(f"pauses, {name}: p99 {np.percentile(pauses, 99):.0f} ms, longest {longest}")
    heartbeat_timer.stop()
    window.close()
    application.processEvents()


def main():
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.environ["LOBULA_HOME"] = temporary_directory
        study_directory = Path(
            sys.argv[1] if sys.argv[1:] else f"{temporary_directory}/study"
        ).absolute()
        if not study_directory.exists():
            make_study(study_directory)
        time_statistics(
            f"outline statistics, {READER_COUNT} readers x {CASE_COUNT} cases", study_directory
        )
        time_statistics("the same, reopened", study_directory)
        time_window(study_directory)


if __name__ == "__main__":
    main()
