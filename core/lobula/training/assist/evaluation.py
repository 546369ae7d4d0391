"""Evaluation of assisted outlines from simulated clicks, boxes and corrections."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import shapely

from lobula.errors import InputError
from lobula.features.crops import Box, FloatImage
from lobula.geometry.outline import Outline, Points
from lobula.geometry.raster import rasterize
from lobula.geometry.regions import build_region, compute_dice
from lobula.io.image import Image
from lobula.models.assist.outliner import Outliner
from lobula.training.assist.surrounds import embed_in_tissue, render_screen_text
from lobula.training.evaluation.label_metrics import round_for_json
from lobula.training.evaluation.metrics import compute_weighted_mean, estimate_metric

CORRECTION_COUNT = 2
# A simulated click is at least this fraction of the mass's inscribed radius from its border.
MIN_CLICK_DEPTH = 1 / 3
TISSUE_CLICK = "click on other tissue"

# The Dice coefficient by method: NaN where no mass was found. For `TISSUE_CLICK`, 0 otherwise.
Scores = dict[str, float]


def create_rng(name: str, purpose: str) -> np.random.Generator:
    """Return a generator seeded by an image's `name`, so that no result depends on row order."""
    return np.random.default_rng(zlib.crc32(f"{name} {purpose}".encode()))


def jitter_box(outline: Outline, error: float, rng: np.random.Generator) -> Box:
    """Return the bounds of `outline`, each side shifted by up to `error` of the width or height."""
    x0, y0, x1, y1 = outline.bounds
    offsets = rng.uniform(-error, error, 4) * np.tile([x1 - x0, y1 - y0], 2)
    x0, y0, x1, y1 = (outline.bounds + offsets).tolist()
    return x0, y0, x1, y1


def inscribe_ellipse(box: Box) -> Outline:
    """Return the ellipse that fills `box`: the baseline that ignores the image."""
    low, high = np.reshape(box, (2, 2))
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    return Outline(low + (high - low) * (1 + np.column_stack([np.cos(angles), np.sin(angles)])) / 2)


def sample_mass_click(outline: Outline, rng: np.random.Generator) -> Points:
    """Return a uniformly random point of the inner part of `outline`."""
    region = build_region(outline)
    radius = shapely.maximum_inscribed_circle(region, 0.25).length
    return _sample_point(region.buffer(-MIN_CLICK_DEPTH * radius), rng)


def sample_tissue_click(image: Image, outline: Outline | None, rng: np.random.Generator) -> Points:
    """Return a random point in the upper three quarters of `image`, clear of `outline`."""
    rows, columns = image.shape
    region = shapely.box(0.05 * columns, 0.05 * rows, 0.95 * columns, 0.75 * rows)
    if outline is not None:
        region -= build_region(outline).buffer(0.04 * min(rows, columns))
    return _sample_point(region, rng)


def embed_in_screen(
    image: Image, outline: Outline, rng: np.random.Generator
) -> tuple[Image, Outline]:
    """Put a scan on a synthetic scanner screen, 1.8 times as wide and 1.4 times as high."""
    rows, columns = image.shape
    screen = render_screen_text((round(1.4 * rows), round(1.8 * columns)), 150, rng).copy()
    top, left = round(rows * rng.uniform(0.1, 0.3)), round(columns * rng.uniform(0.2, 0.6))
    screen[top : top + rows, left : left + columns] = image.grey
    return Image.from_array(screen, image.modality), Outline(outline.points + np.array([left, top]))


def embed_mammogram(
    image: Image, outline: Outline, mosaic: FloatImage, rng: np.random.Generator
) -> tuple[Image, Outline]:
    """Put a tight crop in synthetic tissue three times its size."""
    mask = rasterize(outline, image.shape)
    grey, corner = embed_in_tissue(image.grey, mask, mosaic, 3 * max(image.shape), rng)
    embedded = Image.from_array(grey, image.modality, image.mm_per_pixel)
    return embedded, Outline(outline.points + corner)


def score_boxes(outliner: Outliner, name: str, image: Image, reference: Outline) -> Scores:
    box = jitter_box(reference, 0.1, create_rng(name, "box"))
    return {
        "10% box": _score(reference, _try(outliner.outline_box, image, box)),
        "10% box, ellipse": compute_dice(reference, inscribe_ellipse(box)),
    }


def score_click(
    outliner: Outliner,
    name: str,
    image: Image,
    reference: Outline,
    correction_count: int = CORRECTION_COUNT,
) -> Scores:
    """Score one click, and then corrections at the centre of the thickest remaining error.

    Where no mass was found, repeating the click takes the place of one correction.
    """
    click = sample_mass_click(reference, create_rng(name, "click"))
    outline = _try(next, outliner.iter_candidates(image, click))
    scores = {"click": _score(reference, outline)}
    inside, region = [click], build_region(reference)
    outside: list[Points] = []
    for _ in range(correction_count):
        if outline is None:
            outline = _try(next, outliner.iter_candidates(image, click, is_confirmed=True))
        else:
            predicted = build_region(outline)
            errors = [error for error in (region - predicted, predicted - region) if error.area > 0]
            thickest = max(shapely.maximum_inscribed_circle(errors, 0.25), key=shapely.length)
            click = np.clip(thickest.coords[0], 0, image.shape[::-1])
            (inside if shapely.contains_xy(region, *click) else outside).append(click)
            outline = _try(outliner.correct, image, outline, inside, outside) or outline
        scores["click, corrected"] = _score(reference, outline)
    return scores


def score_tissue_click(
    outliner: Outliner, name: str, image: Image, reference: Outline | None
) -> Scores:
    click = sample_tissue_click(image, reference, create_rng(name, "tissue"))
    return {TISSUE_CLICK: 0 if _try(next, outliner.iter_candidates(image, click)) else np.nan}


def summarise_scores(patient_scores: Iterable[tuple[str, Scores]]) -> dict[str, dict[str, Any]]:
    """Summarise each method, with intervals over patients. No mass found counts as a Dice of 0."""
    by_method = defaultdict(list)
    for patient, scores in patient_scores:
        for method, score in scores.items():
            by_method[method].append((patient, score))
    return {
        method: _summarise_method(method, *zip(*pairs, strict=True))
        for method, pairs in by_method.items()
    }


def _summarise_method(
    method: str, patients: Sequence[str], scores: Sequence[float]
) -> dict[str, Any]:
    def estimate_mean(values: np.ndarray) -> Any:
        return round_for_json(estimate_metric(compute_weighted_mean, patients, values * 1.0))

    summary = {"count": len(scores), "no_mass_fraction": estimate_mean(np.isnan(scores))}
    if method == TISSUE_CLICK:
        return summary
    overlaps = np.nan_to_num(scores)
    return summary | {
        "dice": estimate_mean(overlaps),
        "dice_fifth_percentile": round_for_json(np.percentile(overlaps, 5)),
        "fraction_under_half": round_for_json(np.mean(overlaps < 0.5)),
    }


def _sample_point(region: shapely.Geometry, rng: np.random.Generator) -> Points:
    points = rng.uniform(region.bounds[:2], region.bounds[2:], (1000, 2))
    return points[shapely.contains_xy(region, points).argmax()]


def _score(reference: Outline, outline: Outline | None) -> float:
    return np.nan if outline is None else compute_dice(reference, outline)


def _try(suggest: Callable[..., Outline], *arguments: Any) -> Outline | None:
    try:
        return suggest(*arguments)
    except InputError:
        return None
