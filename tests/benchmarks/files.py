"""Times opening large and cine images, rejecting oversized ones, and scanning a directory."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from pydicom import uid

from lobula import InputError, open_image
from lobula.datasets.examples import generate_synthetic_lesion
from lobula.io.directories.scanning import scan_directory
from lobula.io.directories.thumbnails import load_thumbnail
from tests.io.factories import (
    encapsulate_frames,
    encode_pixels,
    make_dicom,
    make_speckle,
    save_dicom,
    save_image,
)

FRAME_COUNT = 1500


def measure_median_ms(function, repeat_count=3):
    times = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        function()
        times.append(time.perf_counter() - start_time)
    return 1000 * statistics.median(times)


def write_mammograms(directory):
    """Yield a synthetic 4096 × 3072 mammogram, half air and half noisy tissue, per encoding."""
    rows, columns = np.ogrid[:4096, :3072]
    tissue = 2500 - columns // 4 + make_speckle((4096, 3072), upper_bound=48, dtype=np.uint16)
    pixels = np.where(np.hypot(rows - 2048, columns) < 2000, tissue, 0).astype(np.uint16)
    header = {"bits": 12, "Modality": "MG", "WindowCenter": 2200, "WindowWidth": 900}
    uncompressed_path = save_dicom(directory / "uncompressed", make_dicom(pixels, **header))
    yield uncompressed_path
    compressed_dataset = make_dicom(pixels, **header)
    compressed_dataset.compress(uid.JPEGLSLossless)
    yield save_dicom(directory / "JPEG-LS", compressed_dataset)
    stream = encode_pixels(pixels, "JPEG2000", no_jp2=True)
    yield save_dicom(
        directory / "JPEG 2000",
        encapsulate_frames(make_dicom(pixels), uid.JPEG2000Lossless, [stream]),
    )
    with suppress(FileNotFoundError):
        subprocess.run(
            ["dcmcjpeg", "+e1", uncompressed_path, directory / "lossless JPEG"], check=True
        )
        yield directory / "lossless JPEG"


def write_cine(directory):
    frame = np.pad(generate_synthetic_lesion("oval", 1).pixels, ((80, 80), (120, 120)))
    colour = np.dstack([frame, frame, frame // 2])
    dataset = make_dicom(colour, "YBR_FULL", NumberOfFrames=FRAME_COUNT)
    streams = [encode_pixels(colour, "JPEG", quality=90)] * FRAME_COUNT
    return save_dicom(
        directory / "loop", encapsulate_frames(dataset, uid.JPEGBaseline8Bit, streams)
    )


def assert_rejected(path):
    with suppress(InputError):
        open_image(path)
        raise AssertionError(f"open_image accepted the oversized file {path}")


def main(directory):
    for path in write_mammograms(directory):
        elapsed_ms = measure_median_ms(
            lambda path=path: ((opened_image := open_image(path)).display, opened_image.fingerprint)
        )
        print(f"Open a 12-megapixel DICOM, {path.name}: {elapsed_ms:.0f} ms")
    path = write_cine(directory)
    print(
        f"Open a loop of {FRAME_COUNT:,} frames: "
        f"{measure_median_ms(lambda: open_image(path)):.0f} ms"
    )
    image, frames = open_image(path), iter(range(7, FRAME_COUNT, 29))
    elapsed_ms = measure_median_ms(lambda: image.at_frame(next(frames)).display, 50)
    print(f"A frame of that loop, 800 × 600 colour JPEG: {elapsed_ms:.1f} ms")
    oversized_path = save_dicom(directory / "huge", Rows=60000, Columns=60000)
    print(
        "Refuse an oversized DICOM: "
        f"{measure_median_ms(lambda: assert_rejected(oversized_path)):.1f} ms"
    )

    png_path = save_image(directory / "scan.png", generate_synthetic_lesion("oval", 1).pixels)
    script = "import sys, lobula; lobula.open_image(sys.argv[1]).display"
    elapsed_ms = measure_median_ms(
        lambda: subprocess.run([sys.executable, "-c", script, png_path], check=True)
    )
    print(f"Start Python, import and open a PNG: {elapsed_ms:.0f} ms")
    content = save_dicom(directory / "pacs" / "0").read_bytes()
    for index in range(2000):
        (directory / "pacs" / str(index)).write_bytes(content)
    print(
        "List 2,000 DICOM files: "
        f"{measure_median_ms(lambda: scan_directory(directory / 'pacs'), 1):.0f} ms"
    )
    uncached_ms, cached_ms = (
        measure_median_ms(lambda: load_thumbnail(png_path), 1) for _ in range(2)
    )
    print(f"A thumbnail: {uncached_ms:.1f} ms, then {cached_ms:.1f} ms from the cache")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.environ["LOBULA_HOME"] = temporary_directory
        main(Path(temporary_directory))
