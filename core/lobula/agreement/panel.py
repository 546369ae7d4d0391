"""The responses of a panel of readers to a set of cases: the input to every comparison."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property, lru_cache
from typing import Any, Literal

from lobula.annotations.readings import Findings
from lobula.errors import InputError
from lobula.geometry.boundary_distances import Scale
from lobula.geometry.outline import Outline
from lobula.io.image import Image
from lobula.io.names import get_natural_sort_key
from lobula.lexicon import (
    CATEGORIES,
    DEFAULT_EDITION,
    DESCRIPTORS,
    MASS,
    SHAPES,
    Edition,
    validate_edition,
)
from lobula.study.blanking import Box

__all__ = ["Exclusion", "Mark", "Panel", "PanelCase", "Response"]

REFERENCE_ROUND = 0
# Prefix of `Reference.source`, and so of a reference's origin, if it derives from the readers.
CONSENSUS_PREFIX = "Consensus"
SIMULATED_PREFIX = "Simulated"  # starts the name of every simulated reader


@dataclass(frozen=True)
class Mark:
    """One outlined lesion with the reader's ratings.

    Parameters
    ----------
    outline : Outline
        The lesion's boundary, in pixels.
    shape : str, optional
        A BI-RADS shape term.
    category : str, optional
        A BI-RADS assessment category, such as "4A".
    probability : float, optional
        The reader's probability of malignancy, from 0 to 1.
    is_mass : bool
        Whether the finding is a mass. Only masses are scored.
    origin : str
        How the outline was made, such as "drawn", "assisted" or "imported".
    accepted : tuple of str
        The names of the ratings that were accepted from the model.
    descriptors : mapping of str to str or sequence of str
        The terms of the other `lobula.lexicon.DESCRIPTORS`, such as
        ``{"margin": ["angular", "spiculated"], "orientation": "parallel"}``.

    Raises
    ------
    InputError
        If `shape`, `category` or a descriptor is not a term of the lexicon.
    """

    outline: Outline
    shape: str | None = None
    category: str | None = None
    probability: float | None = None
    is_mass: bool = True
    origin: str = ""
    accepted: tuple[str, ...] = ()  # ratings accepted from the model
    descriptors: Mapping[str, Sequence[str]] = field(default_factory=dict, hash=False)

    @classmethod
    def from_findings(cls, outline: Outline, findings: Findings, origin: str) -> "Mark":
        """Return the mark with the ratings of `findings` that are in the lexicon."""
        descriptors = {
            name: terms
            for name, descriptor in DESCRIPTORS.items()
            if (terms := [t for t in descriptor.get_terms(findings) if t in descriptor.terms])
            and descriptor.are_compatible(terms)
        }
        return cls(
            outline,
            descriptors.pop("shape", [None])[0],
            findings.category if findings.category in CATEGORIES else None,
            findings.probability,
            findings.kind == MASS,
            origin,
            findings.accepted,
            descriptors,
        )

    def get_terms(self, name: str) -> Sequence[str]:
        """Return the recorded terms of the descriptor `name`."""
        if name == "shape":
            return (self.shape,) if self.shape else ()
        return self.descriptors.get(name, ())

    def get_independent_terms(self, name: str) -> Sequence[str]:
        """Return the terms of the descriptor `name`; none if they were accepted from the model."""
        return () if DESCRIPTORS[name].stored_key in self.accepted else self.get_terms(name)

    def get_independent_rating(self, field_name: str) -> Any:
        """Return the rating `field_name`, or None if it was accepted from the model."""
        return None if field_name in self.accepted else getattr(self, field_name)

    def __post_init__(self) -> None:
        for rating, terms in ((self.shape, SHAPES), (self.category, CATEGORIES)):
            if rating is not None and rating not in terms:
                raise InputError(f"{rating!r} is not one of {', '.join(terms)}.")
        descriptors = {
            name: (terms,) if isinstance(terms, str) else tuple(terms)
            for name, terms in self.descriptors.items()
        }
        for name, terms in descriptors.items():
            descriptor = DESCRIPTORS.get(name) if name != "shape" else None
            if not (descriptor and {*terms} <= {*descriptor.terms}):
                raise InputError(f"descriptors[{name!r}] is not in the lexicon; got {terms}.")
            if not descriptor.are_compatible(terms):
                raise InputError(f"descriptors[{name!r}] has contradictory terms; got {terms}.")
        object.__setattr__(self, "descriptors", descriptors)


@dataclass(frozen=True)
class Response:
    """One reader's finished reading of one case.

    Parameters
    ----------
    reader : str
        The reader's name.
    marks : sequence of Mark
        The outlined lesions. Empty means "no lesion" or "cannot assess".
    round : int
        The reading round, from 1.
    assessable : bool
        False for the answer "cannot assess".
    seconds : float, optional
        The reading time, in seconds.
    aided : bool
        Whether the reader could see the model's output. Only the `mrmc` tables use such readings.
    read_on : date, optional
        The date of the reading, for the washout interval between rounds.
    attributes : mapping of str to str
        Further columns, such as the reader's experience, for subgroups.
    """

    reader: str
    marks: Sequence[Mark] = ()
    round: int = 1
    assessable: bool = True
    seconds: float | None = None
    aided: bool = False
    read_on: date | None = None
    attributes: Mapping[str, str] = field(default_factory=dict, hash=False)

    @property
    def answer(self) -> str:
        if not self.assessable:
            return "cannot assess"
        return "outlined" if self.marks else "no lesion"


@dataclass(frozen=True, eq=False)
class PanelCase:
    """One image with its responses. A reader without a response has not read it.

    Parameters
    ----------
    name : str
        The case's name in tables.
    responses : sequence of Response
        At most one unaided and one aided for each reader and round. The aided ones are moved to
        `aided_responses`, and rounds that had only an aided one are not counted, so that round 1
        is each reader's first unaided reading.
    patient : str
        The bootstrap's cluster key. Empty makes the case its own patient.
    mm_per_pixel : (float, float), optional
        A pixel's width and height in mm. Without it, distances are in pixels.
    pixel_aspect : float
        A pixel's height over its width, used if `mm_per_pixel` is None.
    malignant : bool, optional
        The pathology, if known.
    reference : sequence of Mark
        The reference lesions.
    open_image : callable, optional
        Returns the image for a frame index. Without it, the model is not run.
    image_key : str
        Identifies the image's content, so that model results can be cached.
    fingerprints : sequence of str
        The pixel fingerprints of every known version of the image.
    code : str
        Replaces `name` in reports.
    id : str
        The case's id in its study.
    attributes : mapping of str to str
        Further columns, such as the scanner, for subgroups.
    redacted_boxes : sequence of (x0, y0, x1, y1)
        Rectangles, in pixels, that figures show in black.

    Raises
    ------
    InputError
        If a reader has more than one response in a round.
    """

    name: str
    responses: Sequence[Response]
    patient: str = ""
    mm_per_pixel: Scale | None = None
    pixel_aspect: float = 1.0  # height / width, where there is no scale
    malignant: bool | None = None
    reference: Sequence[Mark] = ()
    open_image: Callable[[int], Image] | None = field(default=None, repr=False)  # by frame
    image_key: str = ""  # identifies the image's content, so that model results can be cached
    fingerprints: Sequence[str] = ()  # of every known version of the image
    code: str = ""
    id: str = ""  # the case's id in its study
    attributes: Mapping[str, str] = field(default_factory=dict)
    aided_responses: Sequence[Response] = ()
    redacted_boxes: Sequence[Box] = ()

    def __post_init__(self) -> None:
        counts = Counter((r.reader, r.round, r.aided) for r in self.all_responses)
        for (reader, round, _), count in counts.items():
            if count > 1:
                raise InputError(f"{self.name}: {reader} has {count} responses in round {round}.")
        if aided := [response for response in self.responses if response.aided]:
            skipped = [(r.reader, r.round) for r in aided if not counts[r.reader, r.round, False]]
            unaided = [
                replace(r, round=r.round - sum(n == r.reader and k < r.round for n, k in skipped))
                for r in self.responses
                if not r.aided
            ]
            object.__setattr__(self, "responses", unaided)
            object.__setattr__(self, "aided_responses", [*self.aided_responses, *aided])

    @property
    def all_responses(self) -> list[Response]:
        return [*self.responses, *self.aided_responses]

    @property
    def pathology(self) -> str:
        return {True: "malignant", False: "benign", None: ""}[self.malignant]

    @property
    def unit(self) -> str:
        return "mm" if self.mm_per_pixel else "px"

    @property
    def scale(self) -> Scale:
        return self.mm_per_pixel or (1.0, self.pixel_aspect)

    @cached_property
    def comparable_responses(self) -> list[Response]:
        """The assessable responses, sorted by round and reader, followed by the reference."""
        assessed = [response for response in self.responses if response.assessable]
        assessed.sort(key=lambda response: (response.round, get_reader_sort_key(response.reader)))
        reference = Response("Reference", self.reference, REFERENCE_ROUND)
        return [*assessed, reference]


@dataclass(frozen=True)
class Exclusion:
    """A reader or a case that is left out of the analysis, on the record.

    Parameters
    ----------
    kind : {"reader", "case"}
        What `name` identifies.
    name : str
        The reader's name, or the case's code or image name.
    reason : str
        The reason, which the methods state.
    recorded_on : date, optional
        The date of the decision, if a study stores it.
    reading_count : int
        The number of readings removed. It is set when the exclusion is applied.
    """

    kind: Literal["reader", "case"]
    name: str
    reason: str
    recorded_on: date | None = None
    reading_count: int = 0


@dataclass(frozen=True, eq=False)
class Panel:
    """A set of cases read by several readers.

    Parameters
    ----------
    name : str
        The title of reports.
    cases : sequence of PanelCase
        The cases, with their responses.
    same_readers : bool
        False if a reader's name does not identify the same person across cases.
    enrolled : sequence of str
        Readers to count even if they have no response.
    edition : str
        The BI-RADS edition of the ratings.
    synthetic : bool
        Whether any image is synthetic.
    problems : sequence of str
        The reasons for which readings were excluded.
    notes : sequence of str
        Warnings from importing the outline files.
    conditions : str
        A sentence on blinding, for the methods paragraph.
    source : str
        The origin or credit of the images, for the methods paragraph.
    exclusions : sequence of Exclusion
        The readers and cases that have been removed from `cases`.
    subgroup : str
        The subgroup that `cases` has been restricted to, if any.
    """

    name: str
    cases: Sequence[PanelCase]
    same_readers: bool = True
    enrolled: Sequence[str] = ()  # readers to count even if they have read nothing
    edition: Edition = DEFAULT_EDITION
    synthetic: bool = False
    problems: Sequence[str] = ()  # why any reading was left out
    notes: Sequence[str] = ()  # what was filled, repaired or skipped in the outline files
    conditions: str = ""  # what readers could see, as a sentence for the methods
    unblinded_count: int = 0  # readings committed after the answers had been shown
    includes_unblinded: bool = False  # whether `cases` holds those readings
    source: str = ""
    exclusions: Sequence[Exclusion] = ()
    subgroup: str = ""
    all_readers: Sequence[str] = ()  # before any restriction

    def __post_init__(self) -> None:
        validate_edition(self.edition)

    @cached_property
    def readers(self) -> list[str]:
        names = {response.reader for case in self.cases for response in case.all_responses}
        return sorted(names.union(self.enrolled), key=get_reader_sort_key)

    def get_colour_index(self, reader: str) -> int:
        """Return the index of `reader`'s colour, which exclusions and subgroups do not change."""
        return list(self.all_readers or self.readers).index(reader)

    @cached_property
    def aided_count(self) -> int:
        return sum(len(case.aided_responses) for case in self.cases)

    @cached_property
    def rounds(self) -> list[int]:
        return sorted({1} | {response.round for case in self.cases for response in case.responses})

    @property
    def later_rounds(self) -> list[int]:
        """The rounds that are compared with the first; `[2]` if there are none."""
        return self.rounds[1:] or [2]

    @cached_property
    def codes(self) -> dict[PanelCase, str]:
        digits = max(3, len(str(len(self.cases))))
        return {case: case.code or f"{n:0{digits}}" for n, case in enumerate(self.cases, 1)}

    @property
    def notice(self) -> str:
        """The synthetic-data disclaimer that accompanies every output; empty for real data."""
        simulated = any(reader.startswith(SIMULATED_PREFIX) for reader in self.readers)
        flags = (("synthetic images", self.synthetic), ("simulated readers", simulated))
        description = " and ".join(text for text, is_set in flags if is_set)
        return f"Illustration only: {description}." if description else ""


@lru_cache(maxsize=4096)
def get_reader_sort_key(name: str) -> tuple[object, ...]:
    return get_natural_sort_key(name), name
