"""Times launch to first image, against labelme. Requires Unix and a display.

The argument is a Python interpreter that has labelme; without it, only Lobula is timed.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.app.window_driver import write_synthetic_image

RUN_COUNT = 7
# Replaces the event loop, and reports when the image is painted and when all models are loaded.
STAGE_REPORTER_SCRIPT = """
import os, resource, sys, time
from PySide6.QtWidgets import QApplication

def report_stages(application):
    for ready in STAGES:
        while not any(ready(w) for w in application.topLevelWidgets() if w.inherits("QMainWindow")):
            application.processEvents()
            time.sleep(0.001)
        next(w for w in application.topLevelWidgets() if w.inherits("QMainWindow")).repaint()
        memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print("AT", time.time(), time.process_time(), memory / 1024, flush=True)
    os._exit(0)

QApplication.exec = report_stages
"""
LOBULA_SCRIPT = f"""{STAGE_REPORTER_SCRIPT}
def all_models_loaded(window):
    from lobula import suggest_outline
    document = window.session.document
    if document.needs_modality:
        document.declare_modality("ultrasound")
    if not document.lesions:
        from lobula_app.tools.base import Draft
        document.apply_draft(Draft(suggest_outline(document.image, (190, 90, 370, 280)), True), "")
    return window.session.live_analysis.explanation

STAGES = (lambda w: w.session.document.image and w.windowHandle().isExposed(), all_models_loaded)
from lobula_app.main import main
main()
"""
LABELME_SCRIPT = f"""{STAGE_REPORTER_SCRIPT}
STAGES = (lambda w: w.windowHandle().isExposed() and "scan" in w.windowTitle(),)
from labelme.__main__ import main
main()
"""


def time_launch(python, script, image):
    """Run `script` and return the seconds, CPU seconds and MiB at each stage."""
    with tempfile.TemporaryDirectory() as home:
        # labelme's onnxruntime would otherwise try to send telemetry.
        environment = {"HOME": home, "LOBULA_HOME": home, "ORT_DISABLE_TELEMETRY": "1"}
        start_time = time.time()
        output = subprocess.check_output(
            [python, "-c", script, image],
            env=os.environ | environment,
            stderr=subprocess.DEVNULL,
            text=True,
            timeout=90,
        )
    stages = [line.split()[1:] for line in output.splitlines() if line.startswith("AT")]
    return np.array(stages, float) - (start_time, 0, 0)


def main(image):
    write_synthetic_image(image)
    programs = {"Lobula": (sys.executable, LOBULA_SCRIPT)}
    if sys.argv[1:]:
        programs["labelme"] = sys.argv[1], LABELME_SCRIPT
    runs = [
        {name: time_launch(*command, image) for name, command in programs.items()}
        for _ in range(RUN_COUNT)
    ]
    for name in programs:
        stages = np.median([timings[name] for timings in runs], axis=0)
        for stage, (seconds, cpu, memory) in zip(
            ("image on screen", "all models at work"), stages, strict=False
        ):
            print(f"{name}, {stage}: {seconds:.2f} s ({cpu:.2f} CPU s), {memory:.0f} MiB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory, "scan.png"))
