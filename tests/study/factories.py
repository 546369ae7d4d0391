"""Factories for small synthetic images, outlines and studies."""

import csv
from dataclasses import replace

import numpy as np
import PIL.Image

from lobula.annotations.readings import Delineation, Reader
from lobula.geometry.outline import Outline
from lobula.study.cases import Settings
from lobula.study.creating import create_study
from lobula.study.sources import open_source

TEACHER, ANN, BEN = Reader(initials="Teacher"), Reader(initials="Ann"), Reader(initials="Ben")
SHAPE = (48, 64)


def make_speckle(seed, shape=SHAPE):
    return np.random.default_rng(seed).integers(1, 256, shape, dtype=np.uint8)


def save_image(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(pixels).save(path, **options)
    return path


def save_mask(path, x0=20, y0=15, x1=40, y1=35):
    mask = np.zeros(SHAPE, np.uint8)
    mask[y0:y1, x0:x1] = 255
    return save_image(path, mask)


def make_box(x0=20, y0=15, x1=40, y1=35, **options):
    return Outline([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], **options)


def save_manifest(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list({name: None for row in rows for name in row}))
        writer.writeheader()
        writer.writerows(rows)
    return path


def save_identifying_manifest(directory, count=4):
    """Save a manifest whose file names reveal the diagnosis and the patient, as real ones do."""
    rows = []
    for number in range(count):
        pathology = "malignant" if number % 2 else "benign"
        name = f"{pathology}/Kowalska_{number}"
        save_image(directory / f"{name}.png", make_speckle(number))
        save_mask(directory / f"{name}_mask.png")
        rows.append(
            {
                "image": f"{name}.png",
                "outline": f"{name}_mask.png",
                "pathology": pathology,
                "patient": f"MRN-7731{number // 2}",
                "mm_per_pixel": 0.1,
                "modality": "ultrasound",
            }
        )
    return save_manifest(directory / "cases.csv", rows)


def make_study(directory, mode="exercise", count=4, **settings):
    source = open_source(save_identifying_manifest(directory / "images", count))
    study_settings = Settings("Week 3", mode, organisers=(TEACHER.id,), **settings)
    return create_study(directory / "study", source, study_settings).study


def make_outlined_reading(study, case, reader, outline=None):
    return replace(study.load_reading(case, reader), lesions=(Delineation(outline or make_box()),))


def commit_reading(study, case, reader, outline=None):
    return study.save_reading(make_outlined_reading(study, case, reader, outline).commit())


def read_directory_contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}
