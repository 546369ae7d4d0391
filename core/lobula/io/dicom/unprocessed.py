"""A first view for "For Processing" X-ray images, which hold the detector's raw signal."""

import numpy as np
import skimage
from pydicom import Dataset
from pydicom.uid import UID

from lobula.io.dicom.header import get_number, get_text
from lobula.io.windowing import LookupTable, Pixels, Presentation, Window

TISSUE_WINDOW = "Tissue"

_SAMPLE_SIDE_PX = 256
_TISSUE_PERCENTILES = (0.5, 99.5)
_CURVE_ENTRY_COUNT = 4096


def is_for_processing(dataset: Dataset) -> bool:
    """Return whether the intent type or the storage class says "For Processing"."""
    intent = get_text(dataset, "PresentationIntentType").upper()
    return (
        intent == "FOR PROCESSING" or "For Processing" in UID(get_text(dataset, "SOPClassUID")).name
    )


def compute_tissue_window(dataset: Dataset, presentation: Presentation, pixels: Pixels) -> Window:
    """Return a window that spans the tissue in `pixels` and is linear in attenuation.

    Directly exposed background receives many times the tissue's signal, so a full-range window
    leaves the tissue a few grey levels. Otsu's threshold separates the two.
    """
    step = max(1, max(pixels.shape) // _SAMPLE_SIDE_PX)
    sample = presentation.rescale_values(presentation.remove_padding(pixels[::step, ::step]))
    if sample.min() == sample.max():
        return presentation.compute_full_range(pixels)
    # A sign of +1 means that the stored value rises with the X-ray intensity (PS3.3 C.8.11.3).
    sign = get_number(dataset, "PixelIntensityRelationshipSign") or (
        1 if presentation.inverted else -1
    )
    is_below = sample <= skimage.filters.threshold_otsu(sample)
    low, high = np.percentile(sample[is_below if sign > 0 else ~is_below], _TISSUE_PERCENTILES)
    if low == high:
        return presentation.compute_full_range(pixels)
    if sign < 0 or low <= 0 or get_text(dataset, "PixelIntensityRelationship").upper() == "LOG":
        return Window.from_range(float(low), float(high))
    curve = np.log(np.linspace(1, high / low, _CURVE_ENTRY_COUNT)) / np.log(high / low)
    return Window.from_range(float(low), float(high), LookupTable(0, curve.astype(np.float32)))
