"""A synthetic DICOM examination with two lesions, two views of the first, and its prior."""

from dataclasses import replace
from functools import partial

from lobula.annotations.readings import Caliper, Delineation, Findings, Reader
from lobula.datasets.examinations import load_examination_report
from lobula.io.image_loading import open_image
from lobula.lesions.calipers import create_depth_caliper
from lobula.lesions.editing import apply_edits, join_lesions, set_prior
from lobula.study.cases import Settings
from lobula.study.lesions import load_lesions
from lobula.study.study import Study
from tests.export.factories import FINDINGS, get_example
from tests.io.factories import make_dicom, make_ultrasound_region, save_dicom

READER = Reader("b" * 16, "Åsa $1$")
IDENTIFIERS = ("Example", "ID4711", "1961-02-03", "ACC-77", "2026-09-14", "2026-03-14")
SECOND_FINDINGS = Findings(side="left", clock=9, shape="oval", category="3")
# The example's shape, its view, its date, its scale in cm per pixel, and its findings.
_IMAGES = (
    ("irregular", "radial", "20260914", 0.007, FINDINGS),
    ("lobulated", "antiradial", "20260914", 0.006, Findings()),
    ("round", "radial", "20260314", 0.007, Findings(side="right")),
    ("oval", "", "20260914", 0.005, SECOND_FINDINGS),
    ("round", "", "20260914", 0.01, None),
)


def make_examination_study(directory):
    study, readings = Study.create(directory / "study", Settings(organisers=(READER.id,))), []
    for index, (shape, view, date, scale, findings) in enumerate(_IMAGES):
        dataset = make_dicom(
            get_example(shape).pixels,
            SOPInstanceUID=f"1.2.826.0.1.1.1.{index}",
            BodyPartExamined="BREAST",
            PatientBirthDate="19610203",
            AccessionNumber="ACC-77",
            StudyDate=date,
            ViewPosition=view.upper(),
            SequenceOfUltrasoundRegions=[make_ultrasound_region((0, 0, 559, 439), (scale, scale))],
        )
        image = open_image(save_dicom(directory / f"Example {index}.dcm", dataset))
        reading, outline = study.load_reading(study.get_or_create_case(image), READER), None
        if findings:
            outline = get_example(shape).outline
            reading = reading.with_lesion(Delineation(outline, findings=findings))
        if index == 0:
            reading = reading.with_caliper(create_depth_caliper(image, outline))
            reading = reading.with_caliper(Caliper((220, 200), (320, 200), "Core $x$"))
        if findings is None:
            reading = reading.with_caliper(Caliper((0, 10), (30, 50), "Duct"))
        readings.append(study.save_reading(reading))
    for edit in (join_lesions, set_prior):
        lesions, _ = load_lesions(study, readings, None)
        changed = apply_edits(edit(lesions[0], lesions[1]), readings)
        saved = {reading.case: study.save_reading(reading) for reading in changed}
        readings = [saved.get(reading.case, reading) for reading in readings]
    return study


def load_report(study, case_index=0, **fields):
    load_reading = partial(study.load_reading, reader=READER)
    report = load_examination_report(study, load_reading(study.cases[case_index]), load_reading)
    return replace(report, **fields)
