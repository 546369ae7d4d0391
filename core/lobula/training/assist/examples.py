"""Training examples, downscaled to what the network can resolve."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image as PILImage

from lobula.features.crops import Mask

# The official fold of BUS-BRA and of CMMD that the bundled model is not trained on.
VALIDATION_FOLD = 5
CANVAS_SIZE = 448
_MAX_MAMMOGRAM_SIZE = 192
# The geometric mean of a mass's width and height, in pixels. The network sees about 75.
_MAX_MASS_SIZE = 130


class Example(NamedTuple):
    grey: NDArray[np.uint8]
    mask: Mask
    is_mammogram: bool
    fold: int

    def resize(self, scale: float) -> "Example":
        size = (round(scale * self.grey.shape[1]), round(scale * self.grey.shape[0]))
        grey, coverage = (
            np.asarray(PILImage.fromarray(plane).resize(size))
            for plane in (self.grey, self.mask * np.uint8(255))
        )
        return self._replace(grey=grey, mask=coverage > 127)


def downscale_example(example: Example) -> Example:
    """Return `example` at the largest scale that fits the canvas and `_MAX_MASS_SIZE`."""
    mass_size = np.sqrt(example.mask.any(axis=0).sum() * example.mask.any(axis=1).sum())
    max_size = _MAX_MAMMOGRAM_SIZE if example.is_mammogram else CANVAS_SIZE
    return example.resize(min(1, max_size / max(example.grey.shape), _MAX_MASS_SIZE / mass_size))
