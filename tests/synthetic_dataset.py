"""A small synthetic data set with several readers, for tests that run whole commands."""

import csv
import json

import PIL.Image

from lobula.datasets.examples import generate_synthetic_lesion

SHAPES = ("oval", "irregular")
CROP_SIZE = 340
# Each simulated reader scales the true outline about its centre by this factor.
READER_SCALES = {"reference": 1.0, "AB": 0.94, "CD": 1.08}


def write_polygon(path, points):
    ring = [*points.tolist(), points[0].tolist()]
    path.write_text(json.dumps({"type": "Polygon", "coordinates": [ring]}))


def write_manifest(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_dataset(directory, case_count, readers=("reference",), top=30):
    """Write images and outlines into `directory`, and return the rows of their manifest.

    Data sets with different values of `top`, the crop's first row, have no image in common.
    """
    directory.mkdir(parents=True, exist_ok=True)
    examples = [generate_synthetic_lesion(SHAPES[index % 2], seed=index // 2) for index in range(4)]
    rows = []
    for index in range(case_count):
        example, shape = examples[index % 4], SHAPES[index % 2]
        left = 100 + index
        pixels = example.pixels[top : top + CROP_SIZE, left : left + CROP_SIZE]
        PIL.Image.fromarray(pixels).save(directory / f"{index:02}.png", compress_level=0)
        points = example.outline.points[::2] - (left, top)
        centre = points.mean(axis=0)
        is_malignant = shape == "irregular"
        for reader_index, reader in enumerate(readers):
            scale = READER_SCALES[reader] + 0.005 * ((index * (reader_index + 1)) % 7)
            outline_name = f"{index:02}-{reader}.geojson"
            write_polygon(directory / outline_name, centre + (points - centre) * scale)
            disagrees = reader != "reference" and (index + reader_index) % 5 == 0
            rows.append(
                {
                    "image": f"{index:02}.png",
                    "outline": outline_name,
                    "reader": reader,
                    "modality": "ultrasound",
                    "mm_per_pixel": 0.07,
                    "patient": f"P{index:02}",
                    "pathology": "malignant" if is_malignant else "benign",
                    "shape": "lobulated" if disagrees else shape,
                    "category": "4A" if disagrees else "4C" if is_malignant else "3",
                }
            )
    return rows
