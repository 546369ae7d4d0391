"""Valid and invalid inputs for the input validation model, derived from real images."""

import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import shapely
from scipy import ndimage
from skimage import data as skimage_data
from sklearn.datasets import load_sample_image

from lobula.features.patch import GreyImage, get_pixel_slices
from lobula.features.perturbations import PERTURBATIONS
from lobula.features.rotation import rotate_points
from lobula.geometry.outline import Outline, OutlineError
from lobula.io.image import Image
from lobula.models.malignancy.input_classifier import (
    INVERTED,
    MAMMOGRAM,
    MASS,
    NORMAL_TISSUE,
    PHOTOGRAPH,
    SIDEWAYS,
    UPSIDE_DOWN,
)
from lobula.training.malignancy.image_perturbations import MARKINGS, SETTINGS, Scan
from lobula.training.malignancy.lesions import Lesion

# The valid kinds of sample besides `MASS`: a mass with a perturbed image and outline, a mass cut
# out of its scan, and a synthetic mass as in the bundled examples.
VARIED, CROPPED, PHANTOM = "varied", "cropped", "phantom"
VARIED_STRIDE = 3  # Recipes share one stride, and so their cached tokens.

# The images that scikit-image and scikit-learn install, which need no download.
TRAINING_PHOTOGRAPHS = (
    *("astronaut", "brick", "cell", "clock", "coffee", "coins", "grass", "gravel", "moon", "page"),
    *("hubble_deep_field", "immunohistochemistry", "retina", "flower.jpg"),
)
TEST_PHOTOGRAPHS = ("camera", "chelsea", "rocket", "china.jpg")
_SAMPLES_PER_PHOTOGRAPH = 16
_MAX_PLACEMENT_ATTEMPTS = 60
_MIN_TISSUE_LEVEL = 20
_MIN_TISSUE_RADIUS_PX = 10


@dataclass(frozen=True, eq=False)
class Sample:
    kind: str
    group: str  # The patient or the photograph. A group is never split between folds.
    image: Image
    outline: Outline
    lesion_index: int = -1  # The source lesion's, if there is one.


def rotate_scan(
    grey: GreyImage, outline: Outline, rng: np.random.Generator, quarter_turns: int
) -> Scan:
    """Rotate anticlockwise by `quarter_turns`; by 1 or 3 at random if it is 0."""
    quarter_turns = quarter_turns or int(rng.choice([1, 3]))
    points = rotate_points(outline.points, grey.shape, 90 * quarter_turns)
    return np.rot90(grey, quarter_turns), Outline(points)


def invert_scan(grey: GreyImage, outline: Outline, rng: np.random.Generator) -> Scan:
    return 255 - grey, outline


def vary_scan(grey: GreyImage, outline: Outline, rng: np.random.Generator) -> Scan:
    """Apply a random outline perturbation or a loose ellipse, then a random image perturbation."""
    if rng.random() < 0.4:
        x0, y0, x1, y1 = outline.bounds
        semi_axes = np.array([x1 - x0, y1 - y0]) / 2 * rng.uniform(0.8, 1.25, 2)
        centre = np.array([x0 + x1, y0 + y1]) / 2 + rng.normal(0, 0.08, 2) * semi_axes
        outline = _build_ellipse(centre, semi_axes)
    else:
        outline = PERTURBATIONS[rng.choice(list(PERTURBATIONS))](outline, rng)
    image_perturbations = SETTINGS | MARKINGS
    return image_perturbations[rng.choice(list(image_perturbations))](grey, outline, rng)


def crop_scan(grey: GreyImage, outline: Outline, rng: np.random.Generator) -> Scan:
    """Keep the mass and a random margin on each side, as in a figure or a region of interest."""
    margins = math.sqrt(outline.area / math.pi) * rng.uniform(0.3, 1.5, 4) * (-1, -1, 1, 1)
    rows, columns = get_pixel_slices(tuple(outline.bounds + margins), grey.shape)
    return grey[rows, columns], Outline(outline.points - (columns.start, rows.start))


def move_to_normal_tissue(grey: GreyImage, outline: Outline, rng: np.random.Generator) -> Scan:
    """Move `outline`, shrunk as needed, onto tissue clear of the mass and of its shadow."""
    x0, y0, x1, y1 = outline.bounds
    rows, columns = grey.shape
    radius = math.sqrt(outline.area / math.pi)
    excluded = shapely.box(x0, y0, x1, y1 + radius).buffer(0.25 * radius)
    offsets = outline.points - ((x0 + x1) / 2, (y0 + y1) / 2)
    for attempt in range(_MAX_PLACEMENT_ATTEMPTS):
        scale = rng.uniform(0.7, 1.1) * 0.98**attempt
        centre = rng.uniform((0, 0), (columns, 0.8 * rows))
        moved = Outline(centre + scale * offsets)
        left, top, right, bottom = (round(bound) for bound in moved.bounds)
        if (
            scale * radius >= _MIN_TISSUE_RADIUS_PX
            and min(left, top, columns - right, rows - bottom) >= 4
            and not excluded.intersects(shapely.box(*moved.bounds))
            and np.median(grey[top:bottom, left:right]) >= _MIN_TISSUE_LEVEL
        ):
            return grey, moved
    raise OutlineError("The scan has no region of normal tissue that is large enough.")


TRANSFORMS: dict[str, Callable[[GreyImage, Outline, np.random.Generator], Scan]] = {
    MASS: lambda grey, outline, rng: (grey, outline),
    VARIED: vary_scan,
    CROPPED: crop_scan,
    SIDEWAYS: partial(rotate_scan, quarter_turns=0),
    UPSIDE_DOWN: partial(rotate_scan, quarter_turns=2),
    INVERTED: invert_scan,
    NORMAL_TISSUE: move_to_normal_tissue,
    MAMMOGRAM: lambda grey, outline, rng: (grey, outline),
}


def generate_samples(lesions: Sequence[Lesion], kind: str, stride: int = 1) -> Iterator[Sample]:
    """Yield a sample of `kind` from every `stride`-th lesion that allows one, deterministically."""
    seed = zlib.crc32(kind.encode())
    for index in range(seed % stride, len(lesions), stride):
        lesion = lesions[index]
        try:
            grey, outline = TRANSFORMS[kind](
                lesion.image.grey, lesion.outline, np.random.default_rng([seed, index])
            )
        except OutlineError:
            continue
        image = Image.from_array(grey, "ultrasound")
        yield Sample(kind, lesion.row.patient, image, outline, index)


def generate_photograph_samples(names: Sequence[str]) -> Iterator[Sample]:
    """Yield random ellipses on grey copies of photographs."""
    for name in names:
        pixels = load_sample_image(name) if "." in name else getattr(skimage_data, name)()
        image = Image.from_array(Image.from_array(pixels).grey, "ultrasound")
        size = np.array(image.shape[::-1])
        rng = np.random.default_rng(zlib.crc32(name.encode()))
        for _ in range(_SAMPLES_PER_PHOTOGRAPH):
            semi_axes = size.min() * rng.uniform(0.05, 0.2) * rng.uniform((0.9, 0.6), (1.3, 1.1))
            outline = _build_ellipse(rng.uniform(0.3, 0.7, 2) * size, semi_axes)
            yield Sample(PHOTOGRAPH, name, image, outline)


def generate_phantom_samples(count: int) -> Iterator[Sample]:
    """Yield synthetic dark masses on backgrounds from flat to speckled and layered."""
    y, x = np.mgrid[:240, :280] + 0.5
    angles = np.linspace(0, 2 * np.pi, 128, endpoint=False)
    for index in range(count):
        rng = np.random.default_rng([zlib.crc32(PHANTOM.encode()), index])
        radii = 1 + rng.choice([0, 0.1, 0.25]) * np.cos(rng.integers(3, 11) * angles)
        offsets = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
        outline = Outline((140, 110) + offsets * rng.uniform(10, 65) * rng.uniform(0.6, 1, 2))
        is_inside = shapely.contains_xy(shapely.polygons(outline.points), x, y)
        is_behind = np.logical_or.accumulate(is_inside, axis=0)
        tissue = rng.uniform(90, 180) + rng.choice([0, 25]) * np.sin(y / rng.uniform(2, 12))
        tissue += is_behind * rng.choice([-50, 0, 0, 40])
        levels = ndimage.gaussian_filter(
            np.where(is_inside, rng.uniform(0, 70), tissue), rng.uniform(0, 2)
        )
        noise = ndimage.gaussian_filter(
            rng.normal(size=x.shape), rng.choice([0, 1]) * np.array([1, rng.uniform(1, 3)])
        )
        noise *= rng.uniform(0, 0.3) / noise.std() * (levels if rng.random() < 0.5 else 100)
        pixels = np.clip(levels + noise, 0, 255).astype(np.uint8)
        yield Sample(PHANTOM, f"phantom {index}", Image.from_array(pixels, "ultrasound"), outline)


def _build_ellipse(centre: np.ndarray, semi_axes: np.ndarray) -> Outline:
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    return Outline(centre + semi_axes * np.column_stack([np.cos(angles), np.sin(angles)]))
