"""Small synthetic data sets on disk, whose pathology is determined by the shape."""

import csv
import json
from functools import cache

import numpy as np
from PIL import Image

from lobula.datasets.examples import generate_synthetic_lesion

SHAPES = ("oval", "irregular")


@cache
def make_lesion(shape, index):
    """Return the pixels and outline points of lesion `index`, cropped from one of three images."""
    example, rng = _get_example(shape, index % 3), np.random.default_rng(index)
    left, top = 100 + index % 20, 30 + index // 20
    points = example.outline.points[::2] - (left, top)
    points = points.mean(axis=0) + (points - points.mean(axis=0)) * rng.uniform(0.9, 1.05, 2)
    return example.pixels[top : top + 340, left : left + 340], points


@cache
def _get_example(shape, seed):
    return generate_synthetic_lesion(shape, seed)


def write_lesions(directory, count_per_shape=12, shapes=SHAPES, first_index=0):
    """Write images and outlines into `directory`, and return their manifest rows."""
    rows = []
    for shape in shapes:
        for index in range(first_index, first_index + count_per_shape):
            name, (pixels, points) = f"{shape}{index}", make_lesion(shape, index)
            Image.fromarray(pixels).save(directory / f"{name}.png", compress_level=0)
            ring = [*points.tolist(), points[0].tolist()]
            polygon = {"type": "Polygon", "coordinates": [ring]}
            (directory / f"{name}.geojson").write_text(json.dumps(polygon))
            rows.append(
                {
                    "image": f"{name}.png",
                    "outline": f"{name}.geojson",
                    "modality": "ultrasound",
                    "patient": f"Patient {name}",
                    "pathology": "malignant" if shape == "irregular" else "benign",
                    "shape": shape,
                }
            )
    return rows


def write_manifest(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
