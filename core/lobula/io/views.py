"""A view: one delineation, with its image and the reading that it belongs to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import Any

from lobula.annotations.ids import derive_id
from lobula.annotations.readings import Caliper, Delineation, Findings, Link, Reading
from lobula.geometry.outline import Outline
from lobula.io.calibration import Calibration
from lobula.io.cases import Case
from lobula.io.image import Image
from lobula.io.outline_size import LesionSize, measure_outline_size
from lobula.io.reading_overrides import READER_SCALE_SOURCE
from lobula.lexicon import DEFAULT_EDITION, Edition, Modality


@dataclass(frozen=True, eq=False)
class View:
    """A lesion as outlined on one image and frame. Only `image` needs the pixels.

    `reading` is None for a reference outline and for a manifest's.
    """

    case: Case
    delineation: Delineation
    reading: Reading | None = None
    code: str = ""  # the case's code, which is never an identifier
    number: int = 1  # within its reading, from 1
    reader: str = ""  # the display name
    edition: Edition = DEFAULT_EDITION
    unblinded: bool | None = None  # None for a reference, and in a study that is not blinded
    declared_lesion: str = ""  # equal for the views that a data set declares to be one lesion
    open_image: Callable[[int], Image] | None = field(default=None, repr=False)  # by frame
    opened_image: Image | None = field(default=None, repr=False)

    @classmethod
    def from_image(cls, image: Image, delineation: Delineation, **fields: Any) -> "View":
        """Create the view of `delineation` on an `image` that belongs to no study."""
        case = Case.from_image(derive_id(image.path or id(image)), image)
        return cls(case, delineation, **fields).with_image(image)

    @property
    def is_aided(self) -> bool | None:
        """Whether a blinded study showed the model during the reading; otherwise None."""
        return self.reading.aided if self.reading and self.unblinded is not None else None

    def with_image(self, image: Image) -> "View":
        """Return a copy that holds `image`, and takes its scale from it."""
        frame = self.outline.frame
        return replace(self, opened_image=image if frame is None else image.at_frame(frame))

    @cached_property
    def image(self) -> Image:
        """The image at this frame, with the reading's overrides. It is opened on first use."""
        if self.opened_image:
            return self.opened_image
        assert self.open_image
        return self.open_image(self.delineation.frame)

    @property
    def address(self) -> Link:
        return Link(self.case.id, self.delineation.id)

    @property
    def outline(self) -> Outline:
        return self.delineation.outline

    @property
    def findings(self) -> Findings:
        return self.delineation.findings

    @property
    def is_mass(self) -> bool:
        return self.delineation.is_mass

    @property
    def side(self) -> str | None:
        return self.findings.side or self.case.side

    @property
    def modality(self) -> Modality | None:
        return self.case.modality or (self.reading.modality if self.reading else None)

    @property
    def label(self) -> str:
        return self.outline.label or f"Lesion {self.number}"

    @property
    def round(self) -> int | None:
        return self.reading.round if self.reading else None

    @property
    def read_on(self) -> date | None:
        time = self.reading and (self.reading.committed or self.reading.saved)
        return time.astimezone().date() if time else None

    @property
    def calipers(self) -> tuple[Caliper, ...]:
        return self.reading.get_frame_calipers(self.delineation.frame) if self.reading else ()

    @cached_property
    def scale(self) -> tuple[Calibration, float]:
        """The calibration of this frame, and the pixel aspect."""
        # Only the file can tell whether a stored 1 mm per pixel was a converter's default.
        if self.opened_image or (self.open_image and self.case.mm_per_pixel == (1, 1)):
            return self.image.calibration, self.image.pixel_aspect
        return get_stored_scale(self.case, self.reading, self.delineation.frame)

    @cached_property
    def size(self) -> LesionSize | None:
        return measure_outline_size(self.outline, *self.scale)


def get_stored_scale(case: Case, reading: Reading | None, frame: int) -> tuple[Calibration, float]:
    """Return the calibration and pixel aspect of `frame`: the reader's, or else the case's."""
    if spacing := reading and reading.plausible_mm_per_pixel:
        return Calibration(READER_SCALE_SOURCE, spacing), spacing[1] / spacing[0]
    return case.calibration.at_frame(frame), case.pixel_aspect


def create_views(
    case: Case, delineations: Sequence[Delineation], reading: Reading | None = None, **fields: Any
) -> list[View]:
    """Return the views of all `delineations` of one reading or reference, with `fields` set.

    The lesion that a data set declares for `case` is the reading's only mass, if it has one.
    """
    mass_ids = {item.lesion_id or item.id for item in delineations if item.is_mass}
    declared_lesion = derive_id(case.lesion) if case.lesion and len(mass_ids) == 1 else ""
    if reading:
        fields = {"reader": reading.reader.name, "edition": reading.edition} | fields
    return [
        View(
            case,
            item,
            reading,
            number=number,
            declared_lesion=declared_lesion if item.is_mass else "",
            **fields,
        )
        for number, item in enumerate(delineations, 1)
    ]
