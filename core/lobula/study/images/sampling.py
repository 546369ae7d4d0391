"""Random selection of a study's images."""

import random
from itertools import chain, zip_longest
from pathlib import Path

from lobula.errors import InputError
from lobula.io.manifests.rows import Row


def get_diagnoses(rows: list[Row]) -> dict[Path, bool]:
    """Return whether each image is malignant. Images without one known pathology are omitted."""
    benign, malignant = ({r.image for r in rows if r.malignant is value} for value in (False, True))
    return {image: image in malignant for image in benign ^ malignant}


def sample_images(
    rows: list[Row],
    count: int | None,
    seed: int | None = None,
    by_lesion: bool = False,
    balanced: bool = False,
) -> set[Path]:
    """Return `count` random images, or with `by_lesion` all views of that many lesions.

    A `balanced` sample has only images of known pathology. Without `count` it is the largest that
    has equal numbers; if `count` needs more of one pathology than exist, the other fills it.
    """
    keys: dict[Path, object] = {}
    for row in rows:
        is_named = by_lesion and row.patient and row.lesion
        keys.setdefault(
            row.image, (row.patient, row.lesion, row.exam_date) if is_named else row.image
        )
    units, generator = list(dict.fromkeys(keys.values())), random.Random(seed)
    if balanced:
        diagnoses = get_diagnoses(rows)
        labels = {key: diagnoses[image] for image, key in keys.items() if image in diagnoses}
        strata = [[key for key in labels if labels[key] is value] for value in (True, False)]
        if not all(strata):
            raise InputError("A balanced sample needs both benign and malignant cases.")
        shuffled = [generator.sample(stratum, len(stratum)) for stratum in strata]
        alternating = list(filter(None, chain.from_iterable(zip_longest(*shuffled))))
        selected = set(alternating[: count or 2 * min(map(len, strata))])
    else:
        selected = set(generator.sample(units, min(count or len(units), len(units))))
    return {image for image, key in keys.items() if key in selected}
