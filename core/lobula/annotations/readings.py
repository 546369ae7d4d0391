"""Immutable values for what one reader recorded about one case in one round.

The fields of these classes are the stored schema: see docs/reference/study-format.md.
They have slots, because msgspec would otherwise leave default values out of a rewritten file.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from math import inf
from typing import Annotated, Literal, NamedTuple

import msgspec

from lobula.annotations.ids import Id, generate_id
from lobula.errors import InputError
from lobula.geometry.outline import MAX_COORDINATE, Outline
from lobula.geometry.spacing import is_plausible_spacing
from lobula.lexicon import (
    DEFAULT_EDITION,
    MASS,
    Edition,
    Modality,
    validate_edition,
    validate_modality,
)

MAX_ROUND = 26  # each round has its own initial letter for case codes

# These constraints are checked when a stored file is read.
Round = Annotated[int, msgspec.Meta(ge=1, le=MAX_ROUND)]
PositiveFloat = Annotated[float, msgspec.Meta(gt=0)]

Origin = Literal["drawn", "assisted", "imported"]
# A reader's answer in place of an outline. Both differ from leaving the case unread.
Answer = Literal["no lesion", "cannot assess"]
Status = Literal["unread", "started", "done", "committed"]


@dataclass(frozen=True, slots=True)
class Reader:
    """A reader, identified by `id`. `initials` may change and need not be unique."""

    id: Id = field(default_factory=generate_id)
    initials: str = field(default="", compare=False)

    @property
    def name(self) -> str:
        return self.initials or f"Reader {self.id[:4]}"


@dataclass(frozen=True, slots=True)
class Findings:
    """The reader's ratings of a lesion, in the terms of `lobula.lexicon`."""

    kind: str = MASS
    side: str | None = None
    clock: float | None = None  # hours: above 0, up to 12
    nipple_distance_mm: float | None = None
    shape: str | None = None
    orientation: str | None = None
    margins: tuple[str, ...] = ()
    echo_pattern: str | None = None
    posterior: str | None = None
    category: str | None = None
    probability: float | None = None  # of malignancy, 0 to 1
    note: str = ""
    accepted: tuple[str, ...] = ()  # the fields that were taken from a model's suggestion
    # The terms of each descriptor that has no field above: see `lexicon.DESCRIPTORS`.
    descriptors: Mapping[str, tuple[str, ...]] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        if self.clock is not None and not 0 < self.clock <= 12:
            raise InputError("A clock position is above 0 and at most 12.")
        if self.nipple_distance_mm is not None and not 0 <= self.nipple_distance_mm < inf:
            raise InputError("The distance from the nipple must be zero or more millimetres.")
        if self.probability is not None and not 0 <= self.probability <= 1:
            raise InputError("A probability lies between 0 and 1.")


@dataclass(frozen=True, slots=True)
class Suggestions:
    """The model output shown for this outline. It never counts as the reader's rating."""

    model: str = ""
    probability: float | None = None
    terms: Mapping[str, str] = field(default_factory=dict, hash=False)  # {"shape": "oval", ...}


class Link(NamedTuple):
    """The address of a delineation: its case's id and its own."""

    case: Id
    lesion: Id


@dataclass(frozen=True, slots=True)
class Delineation:
    """A lesion's outline on one image and frame, with a copy of the lesion's findings.

    `lobula.lesions.editing` sets `lesion_id`, `joined_cases` and `prior`. `link` is how format
    version 1 joined two views.
    """

    outline: Outline
    origin: Origin = "drawn"
    findings: Findings = Findings()
    suggestions: Suggestions | None = None
    link: Link | None = None
    id: Id = field(default_factory=generate_id)
    lesion_id: Id | None = None  # equal for all delineations of one lesion
    joined_cases: tuple[Id, ...] = ()  # the other cases that hold them, for loading
    prior: Link | None = None  # the same lesion in an earlier examination

    @property
    def frame(self) -> int:
        return self.outline.frame or 0

    @property
    def is_mass(self) -> bool:
        """Whether the finding is a mass. Only masses are scored."""
        return self.findings.kind == MASS

    def with_outline(self, outline: Outline) -> "Delineation":
        """Return a copy with `outline`, on the same frame and without stale suggestions."""
        if outline.frame != self.outline.frame:
            outline = Outline(outline.points, outline.label, self.outline.frame)
        return replace(self, outline=outline, suggestions=None)


@dataclass(frozen=True, slots=True)
class Caliper:
    """A labelled distance on one frame. A "depth" runs from the skin to a lesion."""

    start: tuple[float, float]  # (x, y) in pixels
    end: tuple[float, float]
    label: str = ""
    kind: Literal["distance", "depth"] = "distance"
    frame: Annotated[int, msgspec.Meta(ge=0)] = 0
    id: Id = field(default_factory=generate_id)

    def __post_init__(self) -> None:
        if not all(abs(value) <= MAX_COORDINATE for value in (*self.start, *self.end)):
            raise InputError(f"start and end must be finite points; got {self.start}, {self.end}.")


class EditSession(msgspec.Struct, frozen=True):
    """A version-vector entry: the number of consecutive saves of a reading by one window."""

    id: Id = msgspec.field(name="visit")
    saves: Annotated[int, msgspec.Meta(gt=0, lt=10**9)]


@dataclass(frozen=True, slots=True)
class SecondDecision:
    """A reader's rating of a case after the unaided one was locked and the model was shown."""

    category: str | None = None
    probability: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    seconds: float = 0.0
    suggestions: Suggestions | None = None  # what the model showed for the selected lesion

    @classmethod
    def from_findings(cls, findings: Sequence[Findings]) -> "SecondDecision":
        """Return the highest category and the highest probability among `findings`."""
        categories = [item.category for item in findings if item.category]
        probabilities = [item.probability for item in findings if item.probability is not None]
        return cls(max(categories, default=None), max(probabilities, default=None))


class ReadingKey(NamedTuple):
    reader: str
    round: int
    case: str


@dataclass(frozen=True, slots=True)
class Reading:
    """One reader's record of one case in one round.

    Obtain it from `Study.load_reading` or `SaveQueue.load_reading`, and derive changed copies with
    its methods or `dataclasses.replace`.
    """

    case: Id
    reader: Reader
    round: Round = 1
    lesions: tuple[Delineation, ...] = ()
    answer: Answer | None = None
    done: bool = False
    committed: datetime | None = None
    seconds: float = 0.0  # time spent on the case
    mm_per_pixel: tuple[PositiveFloat, PositiveFloat] | None = None  # the reader's own calibration
    modality: Modality | None = None  # declared by the reader if the image has none
    edition: Edition = DEFAULT_EDITION
    unblinded: bool = False  # committed in a copy of the study that had shown its answers
    calipers: tuple[Caliper, ...] = ()
    aided: bool = False  # `lesions` were rated with the model's output displayed
    locked: bool = False  # `lesions` and `answer` are final, and `second_decision` follows
    second_decision: SecondDecision | None = None
    # The version vector and the save time, both set by the store when it saves.
    history: tuple[EditSession, ...] = field(default=(), compare=False)
    saved: datetime | None = field(default=None, compare=False)
    rotation: Annotated[int, msgspec.Meta(ge=0, le=270, multiple_of=90)] = (
        0  # declared by the reader: see `Image.rotation`
    )

    def __post_init__(self) -> None:
        validate_modality(self.modality)
        validate_edition(self.edition)

    @property
    def key(self) -> ReadingKey:
        return ReadingKey(self.reader.id, self.round, self.case)

    @property
    def plausible_mm_per_pixel(self) -> tuple[float, float] | None:
        """The reader's calibration, unless it is outside the limits, as version 0.1.0 allowed."""
        spacing = self.mm_per_pixel
        return spacing if spacing and is_plausible_spacing(spacing) else None

    @property
    def revision(self) -> int:
        return sum(session.saves for session in self.history)

    @property
    def status(self) -> Status:
        if self.committed:
            return "committed"
        if self.done:
            return "done"
        return "started" if self.lesions or self.answer or self.calipers else "unread"

    def get_lesion(self, lesion_id: str) -> Delineation | None:
        return next((lesion for lesion in self.lesions if lesion.id == lesion_id), None)

    def get_frame_lesions(self, frame: int) -> tuple[Delineation, ...]:
        return tuple(lesion for lesion in self.lesions if lesion.frame == frame)

    def with_lesion(self, lesion: Delineation) -> "Reading":
        """Return a copy with `lesion` replaced by id, or added. Adding clears the answer."""
        self._check_editable()
        if self.get_lesion(lesion.id) is None:
            return replace(self, lesions=(*self.lesions, lesion), answer=None)
        lesions = tuple(
            lesion if existing.id == lesion.id else existing for existing in self.lesions
        )
        return replace(self, lesions=lesions)

    def without_lesion(self, lesion_id: str) -> "Reading":
        self._check_editable()
        return replace(
            self, lesions=tuple(existing for existing in self.lesions if existing.id != lesion_id)
        )

    def get_frame_calipers(self, frame: int) -> tuple[Caliper, ...]:
        return tuple(caliper for caliper in self.calipers if caliper.frame == frame)

    def with_caliper(self, caliper: Caliper) -> "Reading":
        """Return a copy with `caliper` replaced by id, or added."""
        self._check_editable()
        calipers = {existing.id: existing for existing in self.calipers} | {caliper.id: caliper}
        return replace(self, calipers=tuple(calipers.values()))

    def without_caliper(self, caliper_id: str) -> "Reading":
        self._check_editable()
        calipers = tuple(caliper for caliper in self.calipers if caliper.id != caliper_id)
        return replace(self, calipers=calipers)

    def with_answer(self, answer: Answer | None) -> "Reading":
        self._check_editable()
        if answer and self.lesions:
            raise InputError(f"Delete this case’s outlines before answering “{answer}”.")
        return replace(self, answer=answer)

    def commit(self, unblinded: bool = False) -> "Reading":
        """The reading, locked for good. `unblinded`: the answers have been shown already."""
        self._check_editable()
        if not self.lesions and not self.answer:
            raise InputError("Outline a lesion, or answer “no lesion” or “cannot assess”, first.")
        return replace(self, done=True, committed=datetime.now(UTC), unblinded=unblinded)

    def lock(self) -> "Reading":
        """Return a copy whose unaided ratings are final, but which awaits `decide_again`."""
        return replace(self.commit(), done=False, committed=None, locked=True)

    def decide_again(self, decision: SecondDecision, unblinded: bool = False) -> "Reading":
        """Commit a locked reading with the aided `decision`."""
        if not self.locked:
            raise InputError("Lock the unaided reading before the second decision.")
        committed = replace(self, locked=False).commit(unblinded)
        return replace(committed, locked=True, second_decision=decision)

    def _check_editable(self) -> None:
        if self.committed or self.locked:
            raise CommittedError


class CommittedError(InputError):
    def __init__(self, message: str = "This reading is committed and cannot be changed.") -> None:
        super().__init__(message)
