"""Detection of input unlike the masses that the mammogram model was trained on."""

import math
from collections.abc import Mapping

import shapely

from lobula.geometry.measure import Geometry
from lobula.io.image import Image
from lobula.models.applicability import MIN_DIAMETER_PX, SkipReason
from lobula.models.archive import Model
from lobula.models.mammography.crop import compute_crop_bounds, extract_crop
from lobula.models.mammography.model import compute_head_outputs, load_mammogram_model

# Masses at the chest wall touch the image's edge, so only the area beyond it counts.
MAX_AREA_OUTSIDE = 0.3
REJECTION_THRESHOLDS = "rejection_thresholds"  # A key of the card's settings.
REJECTION_REASONS = {
    "other_image": SkipReason.NOT_MAMMOGRAM,
    "inverted": SkipReason.INVERTED_MAMMOGRAM,
    "normal_tissue": SkipReason.NO_MASS_ON_MAMMOGRAM,
}


def get_mammogram_rejection_reason(image: Image, geometry: Geometry) -> SkipReason | None:
    """Return why the image's heads must not be read for this outline, or None."""
    if 2 * math.sqrt(geometry.outline.area / math.pi) < MIN_DIAMETER_PX:
        return SkipReason.TOO_SMALL
    lesion = shapely.make_valid(shapely.polygons(geometry.outline.points))
    area_on_image = shapely.intersection(lesion, shapely.box(0, 0, *image.shape[::-1])).area
    if area_on_image < (1 - MAX_AREA_OUTSIDE) * lesion.area:
        return SkipReason.CUT_OFF
    crop, is_valid = extract_crop(image, compute_crop_bounds(geometry))
    if not is_valid.any() or crop[is_valid].std() < 1:
        return SkipReason.BLANK
    if image.synthetic:  # Its result is labelled as an illustration.
        return None
    model = load_mammogram_model()
    input_class = find_rejected_class(model, compute_head_outputs(model, image, geometry))
    return REJECTION_REASONS[input_class] if input_class else None


def find_rejected_class(model: Model, outputs: Mapping[str, float]) -> str | None:
    """Return the key of `REJECTION_REASONS` whose output most exceeds its threshold, if any."""
    excess, input_class = max(
        (outputs[f"input_class:{name}"] - threshold, name)
        for name, threshold in model.card.settings[REJECTION_THRESHOLDS].items()
    )
    return input_class if excess > 0 else None
