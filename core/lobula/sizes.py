"""A lesion's diameters and area, in millimetres where the image is calibrated."""

from lobula.geometry.outline import Outline
from lobula.io.image import Image
from lobula.io.outline_size import LesionSize, measure_outline_size

__all__ = ["lesion_size"]


def lesion_size(image: Image, outline: Outline) -> LesionSize | None:
    """Measure a lesion's diameters and area.

    Parameters
    ----------
    image : Image
        Supplies the pixel spacing at the lesion.
    outline : Outline
        The lesion's boundary, in pixels.

    Returns
    -------
    LesionSize or None
        In millimetres if the image has a scale at the outline, otherwise in pixels. None if
        `outline` self-intersects or has zero area.
    """
    frame = image.frame if outline.frame is None else outline.frame
    return measure_outline_size(outline, image.calibration.at_frame(frame), image.pixel_aspect)
