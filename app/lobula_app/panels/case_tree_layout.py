"""The rows of the case tree: patients, their examinations, and thumbnails."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import groupby

from lobula_app.session.navigation.entries import CaseEntry


class RowKind(Enum):
    """Each value is the row's height in pixels."""

    PATIENT = 40
    HEADING = 20  # an examination, or a subdirectory of pictures
    TILES = 76  # an examination's thumbnails, side by side
    IMAGE = 44  # one image that is listed by itself


@dataclass(frozen=True, slots=True)
class TreeRow:
    kind: RowKind
    entries: Sequence[CaseEntry]


def iter_rows(
    entries: Sequence[CaseEntry], expanded_key: str, column_count: int, is_grouped: bool
) -> Iterator[TreeRow]:
    """Yield the rows of `entries`. Only the patient with `expanded_key` shows thumbnails."""
    subdirectory = ""
    for key, group in groupby(
        entries, lambda entry: is_grouped and entry.patient and entry.patient_key
    ):
        members = list(group)
        if not key:
            for entry in members:
                if is_grouped and entry.examination != subdirectory:
                    subdirectory = entry.examination
                    yield TreeRow(RowKind.HEADING, (entry,))
                yield TreeRow(RowKind.IMAGE, (entry,))
            continue
        yield TreeRow(RowKind.PATIENT, members)
        for _, examination in groupby(
            members if key == expanded_key else (), lambda entry: entry.examination_key
        ):
            images = list(examination)
            yield TreeRow(RowKind.HEADING, images)
            for start in range(0, len(images), column_count):
                yield TreeRow(RowKind.TILES, images[start : start + column_count])
