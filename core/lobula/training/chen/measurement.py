"""One lesion's features: as drawn, under perturbations, and under simulated scanner settings."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
from PIL import Image as PILImage

from lobula.features.perturbations import PERTURBATIONS
from lobula.geometry.measure import Geometry, measure
from lobula.geometry.outline import Outline, OutlineError
from lobula.io.calibration import Spacing
from lobula.io.image import Image
from lobula.statistics.bootstrap import FloatArray
from lobula.training.chen.classifiers import get_standard_size_names
from lobula.training.chen.comparators import compute_comparator_features

_LEVELS = np.arange(256) / 255

# From brightness in 0..1 and depth in 0..1. The display is logarithmic, so gain adds to it.
GREY_CHANGES: dict[str, Callable[[FloatArray, FloatArray], FloatArray]] = {
    "gain down": lambda level, depth: level - 0.15,
    "gain up": lambda level, depth: level + 0.15,
    "gamma 0.6": lambda level, depth: level**0.6,
    "gamma 1.6": lambda level, depth: level**1.6,
    "depth gain down": lambda level, depth: level - 0.3 * depth,
    "depth gain up": lambda level, depth: level + 0.3 * depth,
}
RESOLUTIONS = {"resolution halved": 0.5, "resolution doubled": 2.0}

Features = Mapping[str, float]

AS_DRAWN = "as drawn"
SIMULATED_BOUNDARIES = {
    f"simulated: {name}": PERTURBATIONS[name] for name in ("clicks", "shaky", "smooth")
}
SETTINGS = (*GREY_CHANGES, *RESOLUTIONS)


def apply_grey_change(image: Image, change: str) -> Image:
    depth = np.linspace(0, 1, image.shape[0])[:, None]
    levels = np.clip(GREY_CHANGES[change](_LEVELS[None], depth), 0, 1)
    by_row = np.broadcast_to((levels * 255).round().astype(np.uint8), (image.shape[0], 256))
    pixels = np.take_along_axis(by_row, image.grey, axis=1)
    return replace(Image.from_array(pixels), calibration=image.calibration)


def rescale_lesion(image: Image, outline: Outline, factor: float) -> tuple[Image, Outline]:
    """Return `image` and `outline` resampled by `factor`."""
    size = np.array(image.shape[::-1])
    columns, rows = np.ceil(size * factor).astype(int).tolist()
    zoom = np.array([columns, rows]) / size
    resized = PILImage.fromarray(image.grey).resize((columns, rows), PILImage.Resampling.BILINEAR)
    scaled = Image.from_array(
        np.asarray(resized), mm_per_pixel=_scale_spacing(image, outline, zoom)
    )
    return replace(scaled, pixel_aspect=image.pixel_aspect), outline.with_points(
        outline.points * zoom
    )


def _scale_spacing(image: Image, outline: Outline, zoom: FloatArray) -> Spacing | None:
    spacing = image.get_mm_per_pixel(outline.points)
    return (spacing[0] / zoom[0], spacing[1] / zoom[1]) if spacing else None


def measure_lesion(
    image: Image, outline: Outline, perturb: bool = False, vary_settings: bool = False
) -> dict[str, Features]:
    """Return features keyed by `AS_DRAWN`, and optionally `SIMULATED_BOUNDARIES` and `SETTINGS`."""
    geometry = measure(outline, image.pixel_aspect, native=True)
    original = _compute_native_features(image, geometry) | compute_standard_size_features(
        image, outline
    )
    features: dict[str, Features] = {AS_DRAWN: original}
    if perturb:
        rng = np.random.default_rng(int(image.fingerprint, 16))
        for name, perturbation in SIMULATED_BOUNDARIES.items():
            try:
                perturbed = measure(perturbation(outline, rng), image.pixel_aspect, native=True)
            except OutlineError as error:
                raise OutlineError("The lesion is too small or thin to redraw.") from error
            features[name] = _compute_native_features(image, perturbed)
    if vary_settings:
        for name in GREY_CHANGES:
            features[name] = original | compute_comparator_features(
                apply_grey_change(image, name), geometry
            )
        for name, factor in RESOLUTIONS.items():
            resized, scaled = rescale_lesion(image, outline, factor)
            try:
                features[name] = measure_lesion(resized, scaled)[AS_DRAWN]
            except OutlineError as error:
                raise OutlineError(f"The lesion is too small to measure with {name}.") from error
    return features


def compute_standard_size_features(image: Image, outline: Outline) -> dict[str, float]:
    """Return the contour features as the window displays them, under `STANDARD_SIZE`'s names."""
    features = measure(outline, image.pixel_aspect).features
    return dict(zip(get_standard_size_names(features), features.values(), strict=True))


def _compute_native_features(image: Image, geometry: Geometry) -> dict[str, float]:
    return {**geometry.features, **compute_comparator_features(image, geometry)}
