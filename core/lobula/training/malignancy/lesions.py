"""A data set's lesions, loaded and measured once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike

import numpy as np
from numpy.typing import NDArray

from lobula.datasets.loading import load_dataset
from lobula.geometry.measure import Geometry, measure
from lobula.geometry.outline import Outline
from lobula.io.image import Image
from lobula.io.manifests.rows import Row

LesionMask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Lesion:
    row: Row
    image: Image
    outline: Outline

    @cached_property
    def geometry(self) -> Geometry:
        return measure(self.outline, self.image.pixel_aspect)


def load_lesions(data: str | PathLike[str]) -> list[Lesion]:
    loaded = ((row, *row.load()) for row in load_dataset(data).rows)
    return [Lesion(row, image, outlines[0]) for row, image, outlines in loaded]


def get_column(lesions: Sequence[Lesion], field: str) -> NDArray:
    return np.array([getattr(lesion.row, field) for lesion in lesions])


def get_official_folds(lesions: Sequence[Lesion]) -> dict[str, LesionMask]:
    folds = get_column(lesions, "fold")
    return {f"fold {fold}": folds == fold for fold in np.unique(folds)}


def group_by_scanner(lesions: Sequence[Lesion]) -> dict[str, LesionMask]:
    """Return a mask per scanner. BUS-BRA's two rare scanners are too small, and share a group."""
    models = np.array([scanner.split(" @")[0] for scanner in get_column(lesions, "scanner")])
    names, counts = np.unique(models, return_counts=True)
    rare = counts < 200
    groups = {str(name): models == name for name in names[~rare]}
    return groups | {" and ".join(names[rare]): np.isin(models, names[rare])}
