"""Times a synthetic study of 10,000 cases, each with a reading of one 200-point outline."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from lobula.annotations.ids import generate_id
from lobula.annotations.readings import Delineation, EditSession, Reader, Reading
from lobula.geometry.outline import Outline
from lobula.io.cases import Case, ImageFile
from lobula.io.image import Image
from lobula.study.blinding import get_case_labels, get_reading_order
from lobula.study.cases import Settings
from lobula.study.storage.reading_format import encode_reading
from lobula.study.study import Study

CASE_COUNT = 10_000
READER = Reader(initials="AB")


def build_study(study_directory: Path) -> None:
    """Create the study. Readings are written directly, to avoid 10,000 disk syncs."""
    cases = [
        Case(
            generate_id(),
            (generate_id() + generate_id(),),
            f"IM{index:05}.dcm",
            (
                ImageFile(
                    f"/scans/IM{index:05}.dcm", f"../scans/IM{index:05}.dcm", 9, 9, generate_id()
                ),
            ),
            (600, 800),
            modality="ultrasound",
            mm_per_pixel=(0.08, 0.08),
            patient=generate_id(),
        )
        for index in range(CASE_COUNT)
    ]
    study = Study.create(study_directory, Settings("Large", "research"), cases)
    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    lesion = Delineation(
        Outline(np.column_stack([400 + 90 * np.cos(angles), 300 + 60 * np.sin(angles)]))
    )
    version_vector, now = (EditSession(generate_id(), 1),), datetime.now(UTC)
    first = Reading(cases[0].id, READER, lesions=(lesion,), history=version_vector, saved=now)
    template = encode_reading(first)
    study.store.get_path(first.key).mkdir(parents=True)
    for case in cases:
        path = study.store.get_path(first.key, f"{case.id}.1.00000000.started.json")
        path.write_bytes(template.replace(first.case.encode(), case.id.encode()))


def reopen_study(study_directory: Path) -> Study:
    """Load everything that the window needs for its case list and first case."""
    study = Study(study_directory)
    order = get_reading_order(study, READER)
    assert len(get_case_labels(study)) == len(study.get_statuses(READER)) == CASE_COUNT
    assert not study.find_conflicts(READER)
    assert study.load_reading(order[0], READER).lesions
    return study


def print_timing(name: str, function: Callable[[], object], repeat_count: int) -> None:
    times = []
    for _ in range(repeat_count):
        wall, cpu = time.perf_counter(), time.process_time()
        function()
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    wall, cpu = 1000 * np.median(times, axis=0)
    print(f"{name}: {wall:.0f} ms ({cpu:.0f} ms of CPU), median of {repeat_count}")


def time_new_cases(case_count: int) -> float:
    """Return the CPU seconds to open `case_count` new images and save a reading of each."""
    delineation = Delineation(Outline([(1, 1), (6, 1), (6, 6)]))
    with tempfile.TemporaryDirectory() as temporary_directory:
        study, rng = Study.create(temporary_directory, Settings()), np.random.default_rng(0)
        start_time = time.process_time()
        for _ in range(case_count):
            case = study.get_or_create_case(Image.from_array(rng.integers(0, 255, (8, 8))))
            study.save_reading(study.load_reading(case, READER).with_lesion(delineation))
        return time.process_time() - start_time


def main() -> None:
    _, small, large = map(time_new_cases, (10, 300, 3000))
    print(f"Save 300 new cases: {small:.1f} s of CPU; 3,000: {large / small:.1f} times as long")
    with tempfile.TemporaryDirectory() as temporary_directory:
        study_directory, rng = Path(temporary_directory, "study"), np.random.default_rng(0)
        build_study(study_directory)
        print_timing(
            "Reopen a study of 10,000 cases (budget 2,000 ms)",
            lambda: reopen_study(study_directory),
            5,
        )
        study = Study(study_directory)
        study.update_settings(lambda settings: replace(settings, mode="open"))
        case = study.cases[0]
        reading = study.load_reading(case, READER)
        print_timing("Load one of its readings", lambda: study.load_reading(case, READER), 21)
        print_timing(
            "Save an edit, off the window's thread", lambda: study.save_reading(reading), 21
        )

        def add_case() -> None:
            new_case = study.get_or_create_case(Image.from_array(rng.integers(0, 255, (8, 8))))
            study.save_reading(
                replace(study.load_reading(new_case, READER), lesions=reading.lesions)
            )

        print_timing("Save the first edit of a new image, off the window's thread", add_case, 5)
        print_timing("Read all 10,000 readings", study.load_readings, 1)


if __name__ == "__main__":
    main()
