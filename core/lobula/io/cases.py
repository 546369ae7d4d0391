"""The description of one image without its pixels. Field names are keys in study.json."""

from dataclasses import dataclass
from datetime import date
from typing import Annotated

from msgspec import Meta

from lobula.annotations.ids import Id
from lobula.annotations.readings import PositiveFloat
from lobula.geometry.spacing import is_plausible_spacing
from lobula.io.age import validate_age
from lobula.io.calibration import Calibration, Region, Spacing
from lobula.io.image import Image
from lobula.lexicon import Modality

_PositiveInt = Annotated[int, Meta(gt=0)]


@dataclass(frozen=True, slots=True)
class ImageFile:
    """Where a case's image was last seen. A hint only: its pixels and header decide."""

    path: str = ""  # absolute; empty for an image inside the study directory
    relative: str = ""  # to the study directory; empty if on another drive
    size: int = 0
    modified_ns: int = 0
    sample: str = ""  # see `compute_sample_digest`


@dataclass(frozen=True, slots=True)
class Case:
    """One image file's pixels, with all its frames, and its header."""

    id: Id
    fingerprints: tuple[str, ...] = ()
    name: str = ""  # the file name, which may reveal the diagnosis: see `get_case_labels`
    files: tuple[ImageFile, ...] = ()
    shape: tuple[_PositiveInt, _PositiveInt] = (1, 1)  # rows, columns
    frames: int = 1
    frame_seconds: float | None = None
    modality: Modality | None = None
    is_breast: bool | None = None
    mm_per_pixel: Spacing | None = None
    regions: tuple[Region, ...] = ()
    pixel_aspect: PositiveFloat = 1.0
    patient: str = ""  # equal for one patient's cases; never an identifier from a header
    lesion: str = ""  # equal for views of one lesion, where a data set says so
    side: str | None = None
    synthetic: bool = False
    header_digest: str | None = None  # see `lobula.io.identity`; None if it was not stored
    examination: str = ""  # equal for one patient's images of one date
    mm_per_pixel_by_frame: tuple[Spacing, ...] = ()  # empty unless the frames differ in scale
    age: float | None = None  # in years, from a manifest or a user; it overrides the header's
    view: str = ""  # such as "CC" or "radial"
    exam_date: date | None = None
    group: str = ""  # equal for images that a blinded study presents as one case
    added_round: int = 0  # the study's round and revision, if the case was added after its start
    added_revision: int = 0
    is_dropped: bool = False  # no longer read or counted; it keeps its code and its readings

    def __post_init__(self) -> None:
        validate_age(self.age)

    @classmethod
    def from_image(cls, case_id: str, image: Image) -> "Case":
        """Describe `image`, without its fingerprint and identity, which are slower to compute."""
        return cls(
            id=case_id,
            name=image.path.name if image.path else "",
            shape=image.shape,
            frames=image.frames,
            frame_seconds=image.frame_seconds,
            modality=image.modality,
            is_breast=image.is_breast,
            mm_per_pixel=image.calibration.at_frame(0).mm_per_pixel,
            mm_per_pixel_by_frame=image.calibration.by_frame,
            regions=image.calibration.regions,
            pixel_aspect=float(image.pixel_aspect),
            side=image.side or None,
            synthetic=image.synthetic,
            view=image.view,
            exam_date=image.exam_date,
        )

    @property
    def calibration(self) -> Calibration:
        """The stored scale. One outside the limits, as version 0.1.0 allowed, counts as none."""
        if self.regions or (self.mm_per_pixel and is_plausible_spacing(self.mm_per_pixel)):
            by_frame = self.mm_per_pixel_by_frame if self.mm_per_pixel else ()
            return Calibration("the study", self.mm_per_pixel, self.regions, by_frame)
        return Calibration("the study holds no scale")
