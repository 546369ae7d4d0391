"""The synthetic examples, stored as a separate study so that they never mix with real readings."""

import io
from dataclasses import dataclass, replace
from datetime import date
from functools import cache
from pathlib import Path

import PIL.Image

from lobula.annotations.ids import derive_id, generate_id
from lobula.annotations.readings import Delineation, Findings, Link, Reader
from lobula.datasets.examples import (
    MM_PER_PIXEL,
    Example,
    generate_synthetic_view,
)
from lobula.geometry.outline import Outline
from lobula.io.atomic import write_atomically
from lobula.io.cases import Case
from lobula.io.image_loading import open_image
from lobula.study.cases import Settings
from lobula.study.images.case_images import create_case
from lobula.study.images.image_files import describe_file
from lobula.study.storage.study_file import is_study
from lobula.study.study import Study
from lobula.utils.user_directories import get_data_directory

_CURRENT_DATE, _PRIOR_DATE = date(2026, 7, 10), date(2026, 1, 9)


@dataclass(frozen=True)
class _ExampleImage:
    patient: int
    shape: str
    scale: tuple[float, float]  # a negative x shows the lesion from the other side
    view: str = "radial"
    exam_date: date = _CURRENT_DATE
    side: str = "left"
    age: int = 58

    @property
    def name(self) -> str:
        return f"{self.shape.capitalize()} mass, {self.view}, {self.exam_date}"

    def generate_example(self) -> Example:
        return generate_synthetic_view(self.shape, self.patient, self.scale)


# The first patient's lesion is outlined, joined and compared. The others are for practice.
_OUTLINED_IMAGES = (
    _ExampleImage(1, "irregular", (1.25, 1.0)),
    _ExampleImage(1, "irregular", (-1.05, 0.95), "antiradial"),
    _ExampleImage(1, "irregular", (0.95, 0.78), exam_date=_PRIOR_DATE),
)
_PRACTICE_IMAGES = (
    _ExampleImage(2, "oval", (1.1, 1.0), side="right", age=34),
    _ExampleImage(2, "oval", (-0.85, 1.0), "antiradial", side="right", age=34),
    _ExampleImage(3, "lobulated", (1.0, 1.0), age=47),
    _ExampleImage(3, "lobulated", (0.9, 0.9), exam_date=_PRIOR_DATE, age=47),
)


def prepare_example_study(reader: Reader) -> Path:
    """Create the example study if necessary, and return its directory.

    A new `reader` is given the first patient's lesion, in two views and with its prior.
    """
    study_directory = get_data_directory() / "synthetic-examinations"
    generate_example = cache(_ExampleImage.generate_example)
    if not is_study(study_directory):
        study_directory.mkdir(parents=True, exist_ok=True)
        cases = [
            _write_example_case(item, generate_example(item), study_directory)
            for item in (*_OUTLINED_IMAGES, *_PRACTICE_IMAGES)
        ]
        Study.create(study_directory, Settings(title="Synthetic examples"), cases)
    study = Study(study_directory)
    if not study.get_statuses(reader):
        _save_example_readings(
            study, reader, [generate_example(item).outline for item in _OUTLINED_IMAGES]
        )
    return study_directory


def _write_example_case(item: _ExampleImage, example: Example, study_directory: Path) -> Case:
    path, content = study_directory / f"{item.name}.png", io.BytesIO()
    PIL.Image.fromarray(example.pixels).save(content, "PNG", compress_level=1)
    write_atomically(path, content.getvalue())
    image = open_image(path).with_modality("ultrasound").with_scale(MM_PER_PIXEL, "given")
    return replace(
        create_case(derive_id(image.fingerprint), image),
        name=item.name,
        synthetic=True,
        files=(describe_file(path, study_directory),),
        patient=derive_id("patient", item.patient),
        examination=derive_id("examination", item.patient, str(item.exam_date)),
        exam_date=item.exam_date,
        side=item.side,
        view=item.view,
        age=item.age,
    )


def _save_example_readings(study: Study, reader: Reader, outlines: list[Outline]) -> None:
    radial, antiradial, earlier = study.cases[: len(outlines)]
    findings = Findings(side="left", clock=2, nipple_distance_mm=40)
    prior = Delineation(outlines[2], "imported", findings)
    study.save_reading(replace(study.load_reading(earlier, reader).with_lesion(prior), done=True))
    lesion_id = generate_id()
    for case, other, outline in zip(
        (radial, antiradial), (antiradial, radial), outlines, strict=False
    ):
        delineation = Delineation(
            outline,
            "imported",
            findings,
            lesion_id=lesion_id,
            joined_cases=(other.id,),
            prior=Link(earlier.id, prior.id),
        )
        study.save_reading(study.load_reading(case, reader).with_lesion(delineation))
