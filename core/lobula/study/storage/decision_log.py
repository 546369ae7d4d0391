"""The files under a study's analysis/ directory: one for each decision of the organiser."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Literal

from lobula.annotations.ids import Id, generate_id
from lobula.io.atomic import write_atomically
from lobula.study.storage.records import encode_record, from_fields, read_record

Action = Literal["exclude", "include", "experience"]

_DIRECTORY, _RECORD_KIND = "analysis", "decision"


@dataclass(frozen=True, slots=True)
class Decision:
    """One entry of a study's analysis log.

    Attributes
    ----------
    action : {"exclude", "include", "experience"}
        "include" reverses an exclusion.
    kind : {"reader", "case"}
        What `subject` identifies.
    subject : str
        The reader's or the case's id.
    time : datetime
        When it was recorded.
    text : str
        The reason, or the reader's experience.
    """

    action: Action
    kind: Literal["reader", "case"]
    subject: Id
    time: datetime
    text: str = ""


def write_decision(study_directory: Path, decision: Decision) -> None:
    directory = study_directory / _DIRECTORY
    directory.mkdir(exist_ok=True)
    # The sequence number orders decisions within one tick of the clock.
    name = f"{len(list(directory.glob('*.json'))):06}-{generate_id()[:8]}.json"
    write_atomically(directory / name, encode_record(_RECORD_KIND, decision), replace=False)


def read_decisions(study_directory: Path) -> list[Decision]:
    paths = sorted((study_directory / _DIRECTORY).glob("[0-9]*.json"))
    parse = partial(from_fields, schema=Decision)
    return sorted((read_record(path, _RECORD_KIND, parse) for path in paths), key=lambda d: d.time)


def read_exclusions(study_directory: Path) -> dict[str, Decision]:
    latest = {d.subject: d for d in read_decisions(study_directory) if d.action != "experience"}
    return {subject: d for subject, d in latest.items() if d.action == "exclude"}
