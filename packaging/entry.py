"""The entry point of the frozen program and of its child processes."""

import multiprocessing
import os
import sys

from lobula.io.dicom import gdcm_worker
from lobula.utils.user_directories import get_cache_directory


def start_program() -> int:
    if sys.argv[1:] == [gdcm_worker.FROZEN_ARGUMENT]:
        return gdcm_worker.serve_requests()
    if sys.stdout is None or sys.stderr is None:  # A windowed program on Windows has neither.
        null_stream = open(os.devnull, "w", encoding="utf-8")  # noqa: PTH123, SIM115
        sys.stdout, sys.stderr = sys.stdout or null_stream, sys.stderr or null_stream
    # PyInstaller gives matplotlib a new directory at each start, which would rebuild its font
    # cache.
    os.environ["MPLCONFIGDIR"] = str(get_cache_directory() / "matplotlib")
    multiprocessing.freeze_support()

    from lobula_app.main import main

    return main()


if __name__ == "__main__":
    sys.exit(start_program())
