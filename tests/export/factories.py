"""Synthetic data sets and studies."""

import csv
from dataclasses import replace
from functools import cache

import numpy as np

from lobula import Outline, open_image
from lobula.annotations.readings import Delineation, Findings, Reader
from lobula.datasets.examples import generate_synthetic_lesion
from lobula.geometry.raster import rasterize
from lobula.io.views import View
from lobula.study.cases import Settings
from lobula.study.study import Study
from tests.io.factories import make_dicom, make_ultrasound_region, save_dicom, save_image

get_example = cache(lambda shape="irregular": generate_synthetic_lesion(shape, seed=1))
READER = Reader(initials="=1+1")
FINDINGS = Findings(
    side="right",
    clock=2,
    nipple_distance_mm=35,
    shape="irregular",
    orientation="not parallel",
    margins=("angular", "spiculated"),
    echo_pattern="hypoechoic",
    posterior="shadowing",
    category="4C",
    probability=0.8,
    note="=SUM(A1) <b>$x^2$</b> Müller",
)


def make_ellipse(x, y, a, b, frame=None):
    angles = np.linspace(0, 2 * np.pi, 360, endpoint=False)
    return Outline(np.column_stack([x + a * np.cos(angles), y + b * np.sin(angles)]), frame=frame)


def make_manifest(directory, *extra_lines):
    lines = ["image,outline,modality,mm_per_pixel,pathology,site", *extra_lines]
    for index, (shape, pathology) in enumerate([("irregular", "M"), ("oval", "Benign")], 1):
        pixels = get_example(shape).pixels
        save_image(directory / "images" / f"{shape}.png", pixels, compress_level=1)
        mask = rasterize(get_example(shape).outline, pixels.shape) * np.uint8(255)
        save_image(directory / "masks" / f"{shape}.png", mask, compress_level=1)
        lines.insert(index, f"images/{shape}.png,masks/{shape}.png,ultrasound,0.07,{pathology},A")
    (directory / "list.csv").write_text("\n".join(lines))
    return directory / "list.csv"


def make_study(directory, mode="open", **header):
    """Create one DICOM case read by `READER`, with a patient name in its file name and header."""
    regions = [make_ultrasound_region((0, 0, 559, 439), (0.007, 0.007))]
    header = {"BodyPartExamined": "BREAST", "SequenceOfUltrasoundRegions": regions, **header}
    image = open_image(
        save_dicom(directory / "Example Patient.dcm", make_dicom(get_example().pixels, **header))
    )
    study = Study.create(directory / "study", Settings(organisers=(READER.id,)))
    case = study.get_or_create_case(image, "ID4711")
    study.save_reading(
        study.load_reading(case, READER).with_lesion(
            Delineation(get_example().outline, findings=FINDINGS)
        )
    )
    study.update_settings(lambda settings: replace(settings, mode=mode))
    return study


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def make_view(image, outline, code="", number=1, reader="", findings=None, is_assisted=False):
    delineation = Delineation(
        outline, "assisted" if is_assisted else "drawn", findings or Findings()
    )
    return View.from_image(image, delineation, code=code, number=number, reader=reader)
