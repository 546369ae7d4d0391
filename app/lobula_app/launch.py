"""Process set-up and start of the main window."""

import gc
import os
import signal
import sys
from pathlib import Path

import lobula_app
from lobula_app.linux_requirements import describe_missing_requirements


def run_window(path: Path | None, outline: Path | None) -> int:
    if sys.platform == "linux" and (error_message := describe_missing_requirements()):
        print(error_message, file=sys.stderr)
        return 1
    configure_process()
    gc.disable()  # Imports create no garbage. `GarbageCollector` takes over afterwards.
    # Python's handler would wait for the next Qt event. Finished edits are already saved.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if lobula_app.application.report_unusable_data_directory():
        return 1
    return lobula_app.application.Application().run(path, outline)


def configure_process() -> None:
    """Limit BLAS threads and shorten the GIL switch interval. Call before importing numpy."""
    # The models' matrices are small, so a busy-waiting thread pool would only starve the GUI.
    for name in ("OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ.setdefault(name, "1")
    # A worker thread then releases the GIL to the GUI thread within 1 ms.
    sys.setswitchinterval(0.001)
