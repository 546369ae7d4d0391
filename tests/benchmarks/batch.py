"""`lobula analyze` on one lesion, and on a tenth and all of BUS-BRA. Needs LOBULA_DATA; Unix."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from lobula.datasets.loading import load_dataset
from lobula.io.tables.table_writer import write_table

COMMAND = "import sys; from lobula_app.main import main; sys.exit(main())"


def time_command(*arguments):
    """Run `lobula` and format its wall time, CPU time and largest process's peak MiB."""
    start_time = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-c", COMMAND, *arguments], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    mebibytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    seconds, cpu = time.perf_counter() - start_time, usage.ru_utime + usage.ru_stime
    return f"{seconds:.1f} s ({cpu:.1f} CPU s), {mebibytes:.0f} MiB in the largest process"


def write_manifest(path, rows):
    cells = [{"image": row.image, "outline": row.outline, "modality": row.modality} for row in rows]
    write_table(path, cells)
    return path


def main(directory):
    data = Path(os.environ["LOBULA_DATA"], "BUSBRA").absolute()
    rows = load_dataset(data).rows
    single_lesion_arguments = (
        rows[0].image,
        "--outline",
        rows[0].outline,
        "--modality",
        "ultrasound",
    )
    print(
        "Analyse one lesion, with range and reasons:",
        time_command("analyze", *single_lesion_arguments),
    )
    subset_manifest = write_manifest(directory / "tenth.csv", rows[::10])
    print(
        "Analyse 188 lesions:",
        time_command("analyze", subset_manifest, "--out", directory / "some.csv"),
    )
    print(
        "Analyse all 1,875 of BUS-BRA:",
        time_command("analyze", data, "--out", directory / "all.csv"),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory))
