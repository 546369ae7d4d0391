"""The lesson's cases: one mass for each kind of border, synthetic or from a data set."""

from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from typing import NamedTuple

import numpy as np

from lobula.agreement.lesson.simulated_readers import SIMULATED_READERS, simulate_outline
from lobula.datasets.examples import MM_PER_PIXEL, Appearance, generate_synthetic_lesion
from lobula.datasets.loading import load_dataset
from lobula.errors import InputError
from lobula.geometry.outline import Outline
from lobula.io.image import Image
from lobula.io.manifests.rows import Row
from lobula.utils.progress import Progress, ignore_progress

# A smaller mass is hard to trace with a mouse, and its outline is mostly pixel steps.
_MIN_AREA_PX = 4000


class Topic(NamedTuple):
    title: str
    teaching_point: str
    synthetic_shape: str
    synthetic_appearance: Appearance
    matches_labels: Callable[[str, str], bool]  # given a mass's margin terms and posterior feature


TOPICS = (
    Topic(
        "A circumscribed mass",
        "A sharp border leaves little to decide. What differs "
        "here is the hand: a shaky line, a few "
        "clicks or a sweeping curve.",
        "oval",
        Appearance(),
        lambda margin, posterior: margin == "circumscribed" and posterior != "shadowing",
    ),
    Topic(
        "An indistinct margin",
        "Where the mass fades into the tissue, each reader picks "
        "a grey level to stop at. Decide on "
        "a rule, such as halfway between mass and fat, and keep to it.",
        "lobulated",
        Appearance(indistinct_degrees=0),
        lambda margin, posterior: margin == "indistinct" and posterior != "shadowing",
    ),
    Topic(
        "A shadow behind the mass",
        "The shadow hides the deep border, so readers infer it. "
        "Continue the curve of the two sides; "
        "following the dark into the shadow makes the mass deeper than it is.",
        "round",
        Appearance(posterior_decibels=-30),
        lambda margin, posterior: posterior == "shadowing",
    ),
    Topic(
        "A spiculated mass",
        "Readers differ on how far to follow each spicule. That "
        "barely changes the overlap, but the "
        "contour features count exactly these details.",
        "irregular",
        Appearance(),
        lambda margin, posterior: "spiculated" in margin,
    ),
)


@dataclass(frozen=True, eq=False)
class LessonCase:
    topic: Topic
    image: Image
    reference: Outline
    simulated_outlines: tuple[Outline, ...]
    is_malignant: bool | None = None  # None for a synthetic mass, which has no pathology


def generate_synthetic_cases(progress: Progress = ignore_progress) -> list[LessonCase]:
    """Return one synthetic case for each of `TOPICS`."""
    cases = []
    for index, topic in enumerate(TOPICS):
        progress(index, len(TOPICS))
        example = generate_synthetic_lesion(topic.synthetic_shape, 7, topic.synthetic_appearance)
        image = Image.from_array(example.pixels, "ultrasound", MM_PER_PIXEL, synthetic=True)
        cases.append(_build_case(topic, image, example.outline, None))
    return cases


def load_dataset_cases(
    path: str | PathLike[str], progress: Progress = ignore_progress, seed: int | None = None
) -> list[LessonCase]:
    """Return one random mass for each of `TOPICS` from the data set at `path`.

    Raises InputError if the data set's `margin` and `posterior` labels cover no mass of a topic.
    """
    rows = [row for row in load_dataset(path).rows if row.outline and not row.other_outlines]
    rows = [rows[index] for index in np.random.default_rng(seed).permutation(len(rows))]
    cases = []
    for index, topic in enumerate(TOPICS):
        progress(index, len(TOPICS))
        for row in [row for row in rows if topic.matches_labels(*_get_labels(row))]:
            rows.remove(row)
            image, outlines = row.load()
            if len(outlines) == 1 and outlines[0].area >= _MIN_AREA_PX:
                cases.append(_build_case(topic, image, outlines[0], row.malignant))
                break
        else:
            reason = (
                f"it has no outlined mass for “{topic.title}”. The lesson needs a BrEaST download, "
                "or a manifest with 'margin' and 'posterior' columns."
            )
            raise InputError.for_file(path, reason)
    return cases


def _get_labels(row: Row) -> tuple[str, str]:
    return row.extra.get("margin", ""), row.extra.get("posterior", "")


def _build_case(
    topic: Topic, image: Image, reference: Outline, is_malignant: bool | None
) -> LessonCase:
    rng = np.random.default_rng(0)
    outlines = tuple(
        simulate_outline(reader, image, reference, rng) for reader in SIMULATED_READERS
    )
    return LessonCase(topic, image, reference, outlines, is_malignant)
