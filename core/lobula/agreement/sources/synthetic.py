"""A demonstration study with synthetic images and simulated readers."""

import io
import shutil
from dataclasses import replace
from os import PathLike
from pathlib import Path
from statistics import NormalDist

import numpy as np
from PIL import Image as Picture

from lobula.agreement.lesson.simulated_readers import SIMULATED_READERS, simulate_outline
from lobula.agreement.panel import SIMULATED_PREFIX
from lobula.annotations.ids import derive_id, generate_id
from lobula.annotations.readings import Delineation, Findings, Reader, Reading
from lobula.datasets.examples import MM_PER_PIXEL, Example, generate_synthetic_lesion
from lobula.geometry.outline import Outline
from lobula.io.cases import Case
from lobula.io.image import Image
from lobula.study.cases import Reference, Settings
from lobula.study.images.case_images import create_case
from lobula.study.images.image_files import describe_file
from lobula.study.readers import current_reader
from lobula.study.storage.study_file import is_study
from lobula.study.study import Study
from lobula.utils.progress import Progress, ignore_progress
from lobula.utils.user_directories import get_data_directory

TITLE = "Synthetic study with simulated readers"
# Each case's shape and synthetic pathology, which the shape only partly predicts.
_CASES = [
    *[("irregular", True)] * 5,
    *[("oval", False)] * 4,
    *[("lobulated", True), ("lobulated", False), ("round", False)] * 2,
    *[("irregular", False), ("lobulated", False), ("round", True)],
]
_SUSPICION = {"oval": 0.8, "round": 1.4, "lobulated": 2.2, "irregular": 3.9}
_CATEGORIES = ("2", "3", "4A", "4B", "4C", "5")
_CONFUSED_WITH = {"round": "oval", "oval": "lobulated", "lobulated": "irregular"}


# For each simulated reader, the probability of rating another shape.
_ERROR_RATES = (0.08, 0.2, 0.15, 0.3, 0.25)
# First-round missing data by (reader, case), so that every kind is demonstrated.
_MISSING_RESPONSES = {(1, 11): "no lesion", (3, 7): "cannot assess", (4, 16): "unread"}
_FALSE_POSITIVE_READING = (3, 2)


def open_synthetic_study(
    directory: str | PathLike[str] | None = None, progress: Progress = ignore_progress
) -> Study:
    """Open the synthetic study in `directory`, creating it if necessary.

    The default is a subdirectory of the user's data directory.
    """
    directory = Path(directory) if directory else get_data_directory() / "synthetic-study"
    if not is_study(directory):
        # Build in a sibling directory and rename it, so that a partial study never appears.
        staging_directory = directory.with_name(f".{generate_id()}.partial")
        try:
            _write_synthetic_study(staging_directory, progress)
            if directory.is_dir():
                directory.rmdir()  # raises unless the directory is empty
            staging_directory.rename(directory)
        finally:
            shutil.rmtree(staging_directory, ignore_errors=True)
    return Study(directory)


def _write_synthetic_study(directory: Path, progress: Progress) -> None:
    (directory / "images").mkdir(parents=True)
    examples, cases = [], []
    for number, (shape, _) in enumerate(_CASES):
        progress(number, 2 * len(_CASES))
        examples.append(generate_synthetic_lesion(shape, seed=100 + number))
        cases.append(_create_case(directory, number, examples[-1]))
    settings = Settings(TITLE, "research", organisers=(current_reader().id,), round=2, closed=True)
    study = Study.create(directory, settings, cases)
    for number, (case, example) in enumerate(zip(cases, examples, strict=True)):
        progress(len(_CASES) + number, 2 * len(_CASES))
        shape, malignant = _CASES[number]
        reference_lesion = Delineation(example.outline, findings=Findings(shape=shape))
        study.set_reference(
            case, Reference((reference_lesion,), malignant, "The synthetic lesion’s own border")
        )
        for reader in range(len(SIMULATED_READERS)):
            for round in (1, 2):
                if reading := _simulate_reading(case, example, number, reader, round):
                    study.save_reading(reading.commit())


def _create_case(directory: Path, number: int, example: Example) -> Case:
    path, content = directory / "images" / f"synthetic-{number + 1:02}.png", io.BytesIO()
    Picture.fromarray(example.pixels).save(content, "png", compress_level=1)
    path.write_bytes(content.getvalue())
    image = Image.from_array(example.pixels, "ultrasound", MM_PER_PIXEL, synthetic=True)
    case = create_case(derive_id(TITLE, number), replace(image, path=path))
    return replace(case, files=(describe_file(path, directory.absolute()),))


def _simulate_reading(
    case: Case, example: Example, number: int, reader: int, round: int
) -> Reading | None:
    simulated, rng = SIMULATED_READERS[reader], np.random.default_rng([number, reader, round])
    identity = Reader(derive_id(TITLE, "reader", reader), f"{SIMULATED_PREFIX} ({simulated.style})")
    reading = Reading(case.id, identity, round, seconds=float(rng.lognormal(3.4, 0.3)))
    missing_response = _MISSING_RESPONSES.get((reader, number)) if round == 1 else None
    if missing_response:
        return None if missing_response == "unread" else reading.with_answer(missing_response)  # type: ignore[arg-type]
    shape, malignant = _CASES[number]
    outline = simulate_outline(simulated, Image.from_array(example.pixels), example.outline, rng)
    # Part of the noise persists across rounds, so intra-reader agreement exceeds inter-reader.
    persistent_rng = np.random.default_rng([number, reader])
    noise = 0.8 * persistent_rng.normal(size=2) + 0.6 * rng.normal(size=2)
    suspicion = _SUSPICION[shape] + 0.8 * malignant + noise[0] * (0.4 + 1.5 * _ERROR_RATES[reader])
    is_misrated = NormalDist().cdf(noise[1]) < _ERROR_RATES[reader]
    findings = Findings(
        shape=_CONFUSED_WITH.get(shape, "lobulated") if is_misrated else shape,
        category=_CATEGORIES[int(np.clip(suspicion, 0, len(_CATEGORIES) - 1))],
    )
    reading = reading.with_lesion(Delineation(outline, findings=findings))
    if (reader, number) == _FALSE_POSITIVE_READING and round == 1:
        angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
        false_positive = Outline(
            np.column_stack([80 + 34 * np.cos(angles), 62 + 15 * np.sin(angles)])
        )
        reading = reading.with_lesion(
            Delineation(false_positive, findings=Findings(shape="oval", category="2"))
        )
    return reading
