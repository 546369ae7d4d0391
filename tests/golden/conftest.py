"""Comparison with the recorded outputs in `expected`.

After an intended change of an output, run these tests with `LOBULA_UPDATE_GOLDEN=1` and review the
difference before committing it.
"""

import os
import re
from pathlib import Path

import pytest

EXPECTED_DIRECTORY = Path(__file__).with_name("expected")
NUMBER_PATTERN = re.compile(r"(?<![\w.:])-?\d+\.\d+(?:e[-+]?\d+)?")
# Linear algebra libraries round differently on different processors.
TOLERANCE = 2e-3


def split_numbers(line):
    return NUMBER_PATTERN.sub("#", line), [float(text) for text in NUMBER_PATTERN.findall(line)]


@pytest.fixture
def assert_matches_golden():
    def compare_text(name, text):
        path = EXPECTED_DIRECTORY / name
        lines = text.splitlines()
        if os.environ.get("LOBULA_UPDATE_GOLDEN"):
            rounded = NUMBER_PATTERN.sub(lambda match: repr(float(f"{float(match[0]):.5e}")), text)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("\n".join(rounded.splitlines()) + "\n", encoding="utf-8")
        expected_lines = path.read_text(encoding="utf-8").splitlines()
        for line, expected_line in zip(lines, expected_lines, strict=True):
            template, numbers = split_numbers(line)
            expected_template, expected_numbers = split_numbers(expected_line)
            assert template == expected_template, name
            assert numbers == pytest.approx(expected_numbers, rel=TOLERANCE, abs=TOLERANCE), name

    return compare_text
