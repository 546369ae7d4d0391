"""Redaction of image regions before a study is handed out."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import shapely

from lobula.annotations.ids import Id
from lobula.io.atomic import write_atomically
from lobula.io.cases import Case
from lobula.io.windowing import Pixels
from lobula.study.cases import Reference
from lobula.study.storage.records import Fields, encode_record, from_fields, read_record, to_fields
from lobula.study.study import Study

__all__ = ["Blanking", "Margins"]

REDACTION_FILE = "blanking.json"

Box = tuple[float, float, float, float]  # x0, y0, x1, y1 in pixels


class Margins(NamedTuple):
    """The image borders to redact, each as a fraction from 0 to 1.

    Parameters
    ----------
    top, bottom : float
        Fractions of the image's height.
    left, right : float
        Fractions of the image's width.
    """

    top: float = 0.0
    bottom: float = 0.0
    left: float = 0.0
    right: float = 0.0


@dataclass(frozen=True)
class Blanking:
    """The image regions that are set to black in a handout, to hide burned-in text.

    Parameters
    ----------
    margins : Margins
        The borders to redact in every image.
    boxes : mapping of str to tuple of (x0, y0, x1, y1)
        Further rectangles in pixels, by case id.
    """

    margins: Margins = field(default_factory=Margins)
    boxes: Mapping[str, tuple[Box, ...]] = field(default_factory=dict)  # by case id

    def with_box(self, box: Box, cases: Iterable[Case]) -> "Blanking":
        added = {case.id: (*self.boxes.get(case.id, ()), box) for case in cases}
        return replace(self, boxes={**self.boxes, **added})

    def without_boxes(self, case: Case) -> "Blanking":
        return replace(
            self, boxes={id: case_boxes for id, case_boxes in self.boxes.items() if id != case.id}
        )

    def get_boxes(self, case: Case) -> list[Box]:
        """Return the non-empty rectangles to redact in `case`, including the margins."""
        rows, columns = case.shape
        top, bottom, left, right = self.margins
        boxes = [
            (0, 0, columns, top * rows),
            (0, rows - bottom * rows, columns, rows),
            (0, 0, left * columns, rows),
            (columns - right * columns, 0, columns, rows),
            *self.boxes.get(case.id, ()),
        ]
        return [(x0, y0, x1, y1) for x0, y0, x1, y1 in boxes if x0 < x1 and y0 < y1]

    def covers_lesion(self, case: Case, reference: Reference) -> bool:
        boxes = [shapely.box(*box) for box in self.get_boxes(case)]
        lesions = (shapely.Polygon(lesion.outline.points) for lesion in reference.lesions or ())
        return any(box.intersects(lesion) for lesion in lesions for box in boxes)


@dataclass(frozen=True)
class _StoredBox:
    case: Id
    bounds: Box


def redact_pixels(pixels: Pixels, boxes: Iterable[Box]) -> Pixels:
    """Return a copy of `pixels` in which every pixel that a box touches is zero."""
    pixels = pixels.copy()
    for x0, y0, x1, y1 in boxes:
        pixels[_get_covering_slice(y0, y1), _get_covering_slice(x0, x1)] = 0
    return pixels


def _get_covering_slice(low: float, high: float) -> slice:
    return slice(max(0, math.floor(low)), max(0, math.ceil(high)))


def load_redaction(study: Study) -> Blanking:
    """Load the last saved redaction, so that later handouts hide the same regions."""
    path = study.directory / REDACTION_FILE
    return read_record(path, "blanking", _parse_redaction) if path.exists() else Blanking()


def save_redaction(study: Study, redaction: Blanking) -> None:
    load_redaction(study)  # raises for a corrupt or newer file, to keep it
    boxes = [
        _StoredBox(case, box) for case, case_boxes in redaction.boxes.items() for box in case_boxes
    ]
    fields = {"margins": redaction.margins._asdict(), "boxes": boxes}
    write_atomically(study.directory / REDACTION_FILE, encode_record("blanking", to_fields(fields)))


def _parse_redaction(fields: Fields) -> Blanking:
    fractions = from_fields(fields.get("margins", {}), Fields)
    margins = from_fields([fractions.get(side, 0.0) for side in Margins._fields], Margins)
    if not all(0 <= fraction <= 1 for fraction in margins):
        raise ValueError("a margin is not between 0 and 1")
    boxes: dict[str, tuple[Box, ...]] = {}
    for box in from_fields(fields.get("boxes", []), list[_StoredBox]):
        boxes[box.case] = (*boxes.get(box.case, ()), box.bounds)
    return Blanking(margins, boxes)
