"""Stage 1: build the training samples from the data sets."""

import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import PIL.Image
import shapely
import skimage.data
from scipy import ndimage

from lobula.features import perturbations
from lobula.features.crops import scale_box
from lobula.geometry.measure import Geometry, measure
from lobula.geometry.outline import Outline, OutlineError
from lobula.geometry.validation import repair_outline
from lobula.io.image import Image
from lobula.io.manifests.rows import Row
from lobula.models.mammography.crop import compute_crop_bounds
from lobula.training.evaluation.folds import assign_patient_folds
from lobula.training.mammography.samples import DIGITAL, FILM, FOLD_COUNT, PUBLISHED, Sample

SEED = 0
_MAX_CROP_SIDE = 150  # In stored pixels. Larger masses are reduced.
_CONTEXT_SCALE = 1.45
_ULTRASOUND_COUNT = 200
_MIN_TISSUE_SIDE = 64
_TISSUE_STRIDE, _INVERTED_STRIDE = 3, 16  # Every n-th candidate becomes a sample.
_PHOTOGRAPHS = (
    *("astronaut", "brick", "camera", "cell", "chelsea", "coffee", "coins", "grass", "gravel"),
    *("immunohistochemistry", "moon", "page", "retina", "rocket", "text"),
)
_CROPS_PER_PHOTOGRAPH = 8


def replace_with_ellipse(outline: Outline, rng: np.random.Generator) -> Outline:
    return outline.with_points(measure(outline).ellipse)


def replace_with_box_ellipse(outline: Outline, rng: np.random.Generator) -> Outline:
    """Return the upright ellipse that a reader drags across the mass's bounding box."""
    x0, y0, x1, y1 = outline.bounds
    angles = np.linspace(0, 2 * np.pi, 96, endpoint=False)
    fractions = (1 + np.column_stack([np.cos(angles), np.sin(angles)])) / 2
    return outline.with_points((x0, y0) + fractions * (x1 - x0, y1 - y0))


PERTURBATIONS: dict[str, Callable[[Outline, np.random.Generator], Outline]] = {
    **perturbations.PERTURBATIONS,
    "ellipse": replace_with_ellipse,
    "box_ellipse": replace_with_box_ellipse,
}


def load_mass(row: Row) -> tuple[Image, Geometry]:
    image, (outline, *_) = row.load()
    return image, measure(repair_outline(outline))


def perturb_geometry(row: Row, geometry: Geometry) -> dict[str, Geometry]:
    """Return the published geometry and one redrawing for each of `PERTURBATIONS`."""
    rng = np.random.default_rng([SEED, zlib.crc32(row.name.encode())])
    geometries = {PUBLISHED: geometry}
    for name, perturb in PERTURBATIONS.items():
        try:
            geometries[name] = measure(perturb(geometry.outline, rng))
        except OutlineError:
            geometries[name] = geometry
    return geometries


def build_samples(
    film_rows: Sequence[Row], digital_rows: Sequence[Row], ultrasound_rows: Sequence[Row]
) -> Iterator[Sample]:
    patients, labels = (
        [row.patient for row in film_rows],
        [bool(row.malignant) for row in film_rows],
    )
    folds = assign_patient_folds(patients, labels, FOLD_COUNT, SEED).tolist()
    samples = [_build_film_sample(row, fold) for row, fold in zip(film_rows, folds, strict=True)]
    samples += [sample for row in digital_rows for sample in _build_digital_samples(row)]
    masses = [sample for sample in samples if sample.input_class == "mass"]
    yield from masses
    yield from [sample for sample in samples if sample.input_class != "mass"][::_TISSUE_STRIDE]
    for mass in masses[::_INVERTED_STRIDE]:
        bounds = {PUBLISHED: mass.crop_bounds[PUBLISHED]}
        sample = Sample(255 - mass.pixels, bounds, mass.source, mass.patient, mass.fold)
        yield _reduce_sample(replace(sample, input_class="inverted"), 112, 1.2)
    rng = np.random.default_rng(SEED)
    first_rows = list({row.patient: row for row in ultrasound_rows}.values())
    for index, row_index in enumerate(rng.permutation(len(first_rows))[:_ULTRASOUND_COUNT]):
        row = first_rows[row_index]
        image, geometry = load_mass(row)
        bounds = {PUBLISHED: list(compute_crop_bounds(geometry))}
        sample = Sample(image.grey, bounds, "BUS-BRA", row.patient, index % FOLD_COUNT)
        yield _reduce_sample(replace(sample, input_class="other_image"), 112, 1.2)
    yield from _build_photograph_samples(rng)


def parse_margins(row: Row) -> list[str]:
    terms = row.extra.get("margins", "").lower().replace("ill_defined", "indistinct")
    return terms.split("-") if terms else []


def _build_film_sample(row: Row, fold: int) -> Sample:
    image, geometry = load_mass(row)
    # Compound labels such as IRREGULAR-ARCHITECTURAL_DISTORTION have no `row.shape`.
    return Sample(
        image.grey,
        {PUBLISHED: list(compute_crop_bounds(geometry))},
        FILM,
        row.patient,
        fold,
        row.name,
        is_malignant=row.malignant,
        film_shape=row.shape,
        margins=parse_margins(row),
        assessment=int(row.extra["assessment"]),
    )


def _build_digital_samples(row: Row) -> Iterator[Sample]:
    image, geometry = load_mass(row)
    geometries = perturb_geometry(row, geometry)
    bounds = {name: list(compute_crop_bounds(value)) for name, value in geometries.items()}
    sample = Sample(image.grey, bounds, DIGITAL, row.patient, (row.fold or 1) - 1, row.name)
    mass = replace(
        sample,
        is_malignant=row.malignant,
        digital_shape=row.extra.get("shape_as_published", ""),
        jaggedness=math.log(geometry.features["enc"] - 0.95),
    )
    yield _reduce_sample(mass, _MAX_CROP_SIDE, _CONTEXT_SCALE)
    if tissue_bounds := _find_tissue_bounds(image, geometry):
        tissue = replace(
            sample, crop_bounds={PUBLISHED: tissue_bounds}, input_class="normal_tissue"
        )
        yield _reduce_sample(tissue, 126, 1.0)


def _find_tissue_bounds(image: Image, geometry: Geometry) -> list[float] | None:
    """Return the largest square of breast tissue outside the outline, if it is large enough."""
    y, x = np.ogrid[: image.shape[0], : image.shape[1]]
    is_mass = shapely.contains_xy(shapely.polygons(geometry.outline.points), x + 0.5, y + 0.5)
    is_tissue = ~is_mass & (ndimage.uniform_filter(image.grey, 9) > 8)
    distances = ndimage.distance_transform_cdt(np.pad(is_tissue, 1))[1:-1, 1:-1]
    row, column = map(int, np.unravel_index(distances.argmax(), distances.shape))
    radius = int(distances.max()) - 2
    if 2 * radius < _MIN_TISSUE_SIDE:
        return None
    return [column - radius, row - radius, column + radius, row + radius]


def _build_photograph_samples(rng: np.random.Generator) -> Iterator[Sample]:
    for index, name in enumerate(_PHOTOGRAPHS):
        grey = Image.from_array(getattr(skimage.data, name)()).grey
        for _ in range(_CROPS_PER_PHOTOGRAPH):
            side = rng.uniform(0.2, 0.9) * min(grey.shape)
            x, y = rng.uniform(0, np.subtract(grey.shape[::-1], side))
            bounds = {PUBLISHED: [x, y, x + side, y + side]}
            sample = Sample(grey, bounds, "photographs", name, index % FOLD_COUNT)
            yield _reduce_sample(replace(sample, input_class="other_image"), 112, 1.2)


def _reduce_sample(sample: Sample, max_crop_side: int, context_scale: float) -> Sample:
    """Keep `context_scale` times the crop, at no more than `max_crop_side` pixels per crop."""
    x0, y0, x1, y1 = sample.crop_bounds[PUBLISHED]
    limits = np.tile(sample.pixels.shape[::-1], 2)
    region = np.clip(np.round(scale_box((x0, y0, x1, y1), context_scale)), 0, limits).astype(int)
    extent = region[2:] - region[:2]
    size = np.round(extent * min(1, max_crop_side / (x1 - x0))).astype(int)
    cropped = PIL.Image.fromarray(sample.pixels).crop(tuple(region.tolist()))
    pixels = np.asarray(cropped.resize(tuple(size.tolist()), PIL.Image.Resampling.LANCZOS))
    bounds = {
        name: ((np.reshape(value, (2, 2)) - region[:2]) * size / extent).ravel().round(2).tolist()
        for name, value in sample.crop_bounds.items()
    }
    return replace(sample, pixels=pixels, crop_bounds=bounds)
