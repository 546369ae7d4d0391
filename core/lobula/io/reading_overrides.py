"""Applying a reader's calibration and modality to an image."""

from lobula.annotations.readings import Reading
from lobula.io.image import Image
from lobula.lexicon import Modality

READER_SCALE_SOURCE = "a line of known length"


def apply_reading_overrides(
    image: Image, reading: Reading, default_modality: Modality | None = None
) -> Image:
    """Return `image` with the scale, rotation and modality that `reading` records.

    `default_modality` applies if neither the file nor the reading specifies one.
    """
    if spacing := reading.plausible_mm_per_pixel:
        image = image.with_scale(spacing, READER_SCALE_SOURCE)
    if can_declare_modality(image):
        image = image.with_modality(reading.modality or default_modality)
    return image.with_rotation(reading.rotation)


def can_declare_modality(image: Image) -> bool:
    """Return whether the modality or the organ of `image` needs the reader's confirmation.

    Ultrasound headers rarely name the organ.
    """
    if image.is_breast is False:
        return False
    return image.modality is None or (image.modality == "ultrasound" and image.is_breast is None)
