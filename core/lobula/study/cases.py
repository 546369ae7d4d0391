"""A study's settings and reference answers. Field names are the stored keys."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, get_args

from lobula.annotations.field_rules import FieldRules
from lobula.annotations.readings import Delineation, Round
from lobula.errors import InputError
from lobula.lexicon import DEFAULT_EDITION, Edition, validate_edition

__all__ = ["Settings"]

# "open" is the unblinded mode of the default study; the other three are blinded.
Mode = Literal["open", "practice", "exercise", "research"]
# When the readers of a blinded study see the model: see `lobula.study.aided`.
Aid = Literal["none", "sequential", "second round", "crossover"]


@dataclass(frozen=True, slots=True)
class Settings:
    """The configuration and state of a study.

    Parameters
    ----------
    title : str
        The study's name.
    mode : {"open", "practice", "exercise", "research"}
        "open" is unblinded. The others reveal the answers after each commit, on release, and
        on closing, respectively.
    instructions : str
        Text shown to readers.
    credit : str
        The attribution that the images' licence requires.
    edition : str
        The BI-RADS edition.
    allow_assistance : bool
        Whether readers of a blinded study may use assisted outlining.
    organisers : tuple of str
        The organisers' reader ids.
    roster : tuple of str
        The names of the expected readers.
    round : int
        The current round, from 1 to 26.
    released_round : int
        The last round whose answers readers may see; 0 for none.
    closed : bool
        Whether reading has ended.
    is_handout : bool
        Whether this is a reader's copy, unpacked from a handout.
    revision : int
        The number of changes to the settings, so that an old handout cannot revert them.
    aid : {"none", "sequential", "second round", "crossover"}
        When readers of a blinded study see the model: never; after locking each unaided reading;
        throughout round 2; or on a random half of the cases in round 1 and the rest in round 2.
    required_fields, hidden_fields : tuple of str
        The findings fields that a commit needs, and those that readers do not see: descriptor
        names, "category", "side", "clock", "nipple_distance_mm" and "probability".
    reader_names, merged_readers : mapping of str to str
        By reader id, the organiser's corrections: a name, and the id of the reader to count as.
    """

    title: str = ""
    mode: Mode = "open"
    instructions: str = ""
    credit: str = ""  # for the images, where their licence asks for it
    edition: Edition = DEFAULT_EDITION
    allow_assistance: bool = False  # applies to blinded studies
    organisers: tuple[str, ...] = ()  # reader ids
    roster: tuple[str, ...] = ()  # the names of those expected to read
    round: Round = 1
    released_round: int = 0  # the last round whose answers readers may see
    closed: bool = False
    release_times: tuple[tuple[int, datetime], ...] = ()  # (round, time of its release)
    first_close_time: datetime | None = None  # kept when the study is reopened
    is_handout: bool = False  # a reader's copy, unpacked from a hand-out
    revision: int = 0  # incremented on each change, so that an old handout cannot revert it
    required_fields: tuple[str, ...] = ()
    hidden_fields: tuple[str, ...] = ()
    reader_names: Mapping[str, str] = field(default_factory=dict, hash=False)
    merged_readers: Mapping[str, str] = field(default_factory=dict, hash=False)
    aid: Aid = "none"

    def __post_init__(self) -> None:
        validate_edition(self.edition)
        if self.aid not in get_args(Aid):
            raise InputError(f"aid must be one of {get_args(Aid)}; got {self.aid!r}.")
        if self.aid != "none" and {"category", "probability"} <= set(self.hidden_fields):
            raise InputError("An aided study cannot hide both the category and the probability.")
        if self.aid != "none" and not self.blinded:
            raise InputError(f"aid={self.aid!r} needs a blinded mode; got mode={self.mode!r}.")
        FieldRules(self.required_fields, self.hidden_fields)  # Validates the names.

    @property
    def field_rules(self) -> FieldRules:
        return FieldRules(self.required_fields, self.hidden_fields)

    def get_merged_ids(self, reader_id: str) -> list[str]:
        """Return `reader_id` and the ids of all readers merged into it, directly or not."""
        ids = [reader_id]
        for target in ids:  # Breadth-first: the list grows during the loop.
            ids += [id for id, to in self.merged_readers.items() if to == target and id not in ids]
        return ids

    @property
    def blinded(self) -> bool:
        return self.mode != "open"


@dataclass(frozen=True, slots=True)
class Reference:
    """A case's reference answers. `lesions` is None if unknown, and empty for a normal scan."""

    lesions: tuple[Delineation, ...] | None = None
    malignant: bool | None = None
    source: str = ""  # describes the origin of the outlines
    teaching_note: str = ""  # shown to readers with the answers
