"""Measure how the perceptual hash matches altered copies, and other patients' images.

python -m tests.benchmarks.perceptual_hash DATA [DATA ...]
"""

import sys

import numpy as np

from lobula.datasets.loading import load_dataset
from lobula.io.perceptual_hash import compute_perceptual_hash
from tests.io.test_perceptual_hash import ALTERATIONS

COPY_STRIDE = 8


def report_matches(path):
    rows = load_dataset(path).rows
    scans = [row.open_image().grey for row in rows]
    hashes = [compute_perceptual_hash(scan) for scan in scans]
    table, patients = np.array([h.bits for h in hashes]), np.array([row.patient for row in rows])
    false_matches = [
        row.name
        for row, image_hash in zip(rows, hashes, strict=True)
        if image_hash.has_match_in(table[patients != row.patient])
    ]
    print(f"{path}: {len(false_matches)} of {len(rows)} match another patient's", false_matches[:6])
    for name, alter in ALTERATIONS.items():
        matches = [
            compute_perceptual_hash(alter(scan)).has_match_in(table)
            for scan in scans[::COPY_STRIDE]
        ]
        print(f"  {name}: {sum(matches)} of {len(matches)} copies recognised")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        report_matches(argument)
