"""The training samples, as one compact archive that needs only numpy and Pillow to read."""

import io
import json
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from lobula.features.crops import Box

FOLD_COUNT = 5
FILM, DIGITAL = "CBIS-DDSM", "CMMD"
PUBLISHED = "published"  # The key of the crop bounds that the data set's own outline gives.


@dataclass(frozen=True, eq=False)
class Sample:
    """A mass, or an input that the model must decline. Unknown labels are None or empty."""

    pixels: NDArray[np.uint8]
    crop_bounds: dict[str, list[float]]  # By perturbation of the outline.
    source: str
    patient: str
    fold: int
    name: str = ""
    input_class: str = "mass"
    is_malignant: bool | None = None
    film_shape: str = ""
    digital_shape: str = ""
    margins: list[str] = field(default_factory=list)
    assessment: int | None = None
    jaggedness: float | None = None

    def get_bounds(self, perturbation: str = PUBLISHED) -> Box:
        x0, y0, x1, y1 = self.crop_bounds[perturbation]
        return x0, y0, x1, y1


def save_samples(path: Path, samples: Iterable[Sample]) -> None:
    records = []
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for index, sample in enumerate(samples):
            buffer = io.BytesIO()
            PIL.Image.fromarray(sample.pixels).save(buffer, "png")
            archive.writestr(f"{index}.png", buffer.getvalue())
            records.append({key: value for key, value in vars(sample).items() if key != "pixels"})
        archive.writestr("samples.json", json.dumps(records))


def load_samples(path: Path) -> list[Sample]:
    with zipfile.ZipFile(path) as archive:
        return [
            Sample(np.asarray(PIL.Image.open(io.BytesIO(archive.read(f"{index}.png")))), **record)
            for index, record in enumerate(json.loads(archive.read("samples.json")))
        ]
