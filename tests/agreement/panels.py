from dataclasses import replace

import numpy as np
from PIL import Image as Picture

from lobula.agreement.comparison import Comparison
from lobula.agreement.panel import Mark, Panel, PanelCase, Response
from lobula.agreement.results import Agreement, compare_outlines
from lobula.agreement.scoring import Score
from lobula.annotations.ids import derive_id
from lobula.annotations.readings import Delineation, Findings, Reader, Reading
from lobula.datasets.examples import MM_PER_PIXEL, generate_synthetic_lesion
from lobula.features.perturbations import add_radial_offset
from lobula.io.image import Image
from lobula.study.cases import Reference, Settings
from lobula.study.images.case_images import create_case
from lobula.study.images.image_files import describe_file
from lobula.study.study import Study
from tests.agreement.shapes import make_box

SQUARE = make_box(0, 0, 20, 20)
TEACHER = Reader(derive_id("teacher"), "Teacher")
# Names that a spreadsheet, Qt or matplotlib would interpret as a formula, HTML or TeX.
STUDENTS = [Reader(derive_id(name), name) for name in ("=1+1", "<b>Bo</b>", "$x^2$ Zoë")]


def make_panel_case(name, reference=(), **readers):
    """Build a case. Each reader passes an outline, a mark, a list, or None ("cannot assess")."""
    options = {key: readers.pop(key) for key in list(readers) if key.islower()}
    responses = []
    for reader, answer in readers.items():
        items = answer if isinstance(answer, list) else [answer] * (answer is not None)
        marks = [item if isinstance(item, Mark) else Mark(item) for item in items]
        round = int(reader[-1]) if reader[-1] in "23" else 1
        responses.append(Response(reader.rstrip("23"), marks, round, assessable=answer is not None))
    return PanelCase(name, responses, reference=reference, **options)


def compare_panel_cases(*cases, **options):
    return compare_outlines(Panel("Test", cases, **options))


def attach_scores(agreement, get_score_fields):
    """Replace the model: `get_score_fields(lesion, member)` returns each score's fields."""
    scores = {
        lesion: [Score(**get_score_fields(lesion, member)) for member in lesion.members]
        for lesion in agreement.lesions
    }
    return Agreement(Comparison(agreement.panel, agreement.lesions, scores))


def create_small_study(directory, mode="exercise", **settings):
    """Create two cases committed by three students; the first has a reference outline."""
    directory.mkdir()
    examples, cases = [generate_synthetic_lesion(shape, 3) for shape in ("irregular", "oval")], []
    for example, name in zip(examples, ("cancer-Smith.png", "benign-Jones.png"), strict=True):
        Picture.fromarray(example.pixels).save(directory / name, compress_level=0)
        image = Image.from_array(example.pixels, "ultrasound", MM_PER_PIXEL, synthetic=True)
        case = create_case(derive_id(name), replace(image, path=directory / name))
        cases.append(replace(case, files=(describe_file(directory / name, directory),)))
    study = Study.create(
        directory, Settings("Class", mode, organisers=(TEACHER.id,), **settings), cases
    )
    reference_lesion = Delineation(examples[0].outline, findings=Findings(shape="irregular"))
    study.set_reference(cases[0], Reference((reference_lesion,), malignant=True))
    study.set_reference(cases[1], Reference(malignant=False))
    rng = np.random.default_rng(0)
    for case, example, category, radial_offset in zip(
        cases, examples, "53", (0.12, 0.02), strict=True
    ):
        for index, student in enumerate(STUDENTS):
            outline = add_radial_offset(example.outline, rng, radial_offset * (index - 1))
            lesion = Delineation(outline, findings=Findings(shape="oval", category=category))
            study.save_reading(Reading(case.id, student, lesions=(lesion,), seconds=30).commit())
    return study
