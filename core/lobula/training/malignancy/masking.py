"""The test of the evidence map: masking its strongest region must move the score most."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from lobula.features.patch import get_pixel_slices
from lobula.io.image import Image
from lobula.models.malignancy.model import MalignancyModel
from lobula.training.malignancy.lesions import Lesion

# "mirrored" is the region at the same depth and distance from the lesion, on its other side.
MASKING_CONDITIONS = ("evidence", "a random region", "the mirrored region")
_WINDOW_FRACTION = 1 / 3  # Of the map's side.


def measure_masking_effects(
    model: MalignancyModel, lesion: Lesion, rng: np.random.Generator
) -> list[float]:
    """Return how far masking each of `MASKING_CONDITIONS` moves the image's score towards 0.

    A region is masked by blurring it. The effects are in log odds, and negative if the score
    moves away from 0.
    """
    evidence = model.predict(lesion.image, lesion.geometry).evidence
    assert evidence is not None
    sign, grid_size = np.sign(evidence.score), len(evidence.contributions)
    side = round(_WINDOW_FRACTION * grid_size)
    sums = sliding_window_view(sign * evidence.contributions, (side, side)).sum(axis=(2, 3))
    row, column = np.unravel_index(sums.argmax(), sums.shape)
    corners = np.argwhere(np.ones_like(sums))
    disjoint_corners = corners[np.abs(corners - (row, column)).max(axis=1) >= side]
    # A central region would overlap its mirror image, so the nearest disjoint one is used.
    distances = np.hypot(*(disjoint_corners - (row, len(sums) - 1 - column)).T)
    x0, y0, x1, y1 = evidence.bounds
    cell_size = np.array([x1 - x0, y1 - y0]) / grid_size
    grey, effects = lesion.image.grey, []
    for corner in (
        (row, column),
        rng.choice(disjoint_corners),
        disjoint_corners[distances.argmin()],
    ):
        low = (x0, y0) + cell_size * corner[::-1]
        window = get_pixel_slices((*low, *(low + side * cell_size)), grey.shape)
        masked = grey.copy()
        masked[window] = ndimage.uniform_filter(grey, (side * cell_size[::-1]).astype(int))[window]
        masked_score = model.predict(Image.from_array(masked), lesion.geometry).image_score
        effects.append(float(sign * (evidence.score - masked_score)))
    return effects
