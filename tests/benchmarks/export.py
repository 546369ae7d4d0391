"""`lobula export` of 2,000 lesions: all of BUS-BRA, and 125 of BrEaST. Needs LOBULA_DATA; Unix."""

import os
import sys
import tempfile
from pathlib import Path

from lobula.datasets.loading import load_dataset
from tests.benchmarks.batch import time_command, write_manifest


def main(directory, formats):
    data = Path(os.environ["LOBULA_DATA"]).absolute()
    rows = [*load_dataset(data / "BUSBRA").rows, *load_dataset(data / "BrEaST").rows][:2000]
    manifest = write_manifest(directory / "manifest.csv", rows)
    for name in formats or ("csv", "xlsx", "masks", "geojson", "labelme", "imagej"):
        timing_text = time_command("export", manifest, "--out", directory / "out", "--format", name)
        print(f"Export 2,000 lesions as {name}: {timing_text}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory), sys.argv[1:])
