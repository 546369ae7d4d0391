"""The organiser's grading scheme and comments. They never leave the organiser's directory."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from math import inf
from pathlib import Path

from lobula.annotations.readings import Reader
from lobula.errors import InputError
from lobula.io.atomic import write_atomically
from lobula.study.storage.records import encode_record, from_fields, read_record
from lobula.study.study import Study

GRADING_FILE = "grading.json"
# The parts of a grade, with their titles.
COMPONENTS = {
    "outline": "Outline",
    "boundary": "Boundary",
    "descriptors": "Descriptors",
    "category": "Category",
    "on_time": "On time",
}
DEFAULT_WEIGHTS = {
    "outline": 2.0,
    "boundary": 2.0,
    "descriptors": 2.0,
    "category": 3.0,
    "on_time": 1.0,
}
# The key of a student's overall comment, in place of a case id.
OVERALL_COMMENT_KEY = "overall"


@dataclass(frozen=True)
class Grading:
    weights: Mapping[str, float] = field(default_factory=DEFAULT_WEIGHTS.copy)
    tolerance_mm: float = 1.0
    deadline: datetime | None = None
    counts_unblinded: bool = False  # whether readings committed after the release earn marks

    def __post_init__(self) -> None:
        if not all(0 <= weight < inf for weight in self.weights.values()):
            raise InputError(f"weights must be zero or positive; got {dict(self.weights)}.")
        if not 0 < self.tolerance_mm < inf:
            raise InputError(f"tolerance_mm must be positive; got {self.tolerance_mm}.")
        if self.deadline and self.deadline.tzinfo is None:
            object.__setattr__(self, "deadline", self.deadline.astimezone())


@dataclass(frozen=True)
class _CommentsRecord:
    comments: Mapping[str, str] = field(default_factory=dict)


def load_grading(study: Study) -> Grading:
    path = study.directory / GRADING_FILE
    parse = partial(from_fields, schema=Grading)
    return read_record(path, "grading", parse) if path.exists() else Grading()


def save_grading(study: Study, grading: Grading) -> None:
    study.file.check_reachable()
    load_grading(study)  # Raises for a damaged or newer file, which must be kept.
    write_atomically(study.directory / GRADING_FILE, encode_record("grading", grading))


def load_comments(study: Study, reader: Reader, round: int) -> Mapping[str, str]:
    """Return the comments for `reader` and readers merged into it, by case id or overall key."""
    texts = defaultdict(list)
    for reader_id in study.settings.get_merged_ids(reader.id):
        for key, text in _read_comments(_get_comments_path(study, reader_id, round)).items():
            texts[key].append(text)
    return {key: "\n".join(dict.fromkeys(parts)) for key, parts in texts.items()}


def save_comment(study: Study, reader: Reader, round: int, key: str, text: str) -> None:
    """Store `text` under `key`, a case id or `OVERALL_COMMENT_KEY`. Blank text removes it.

    It also replaces that comment of the readers who were merged into `reader`.
    """
    study.file.check_reachable()
    for reader_id in study.settings.get_merged_ids(reader.id):
        path = _get_comments_path(study, reader_id, round)
        comments = dict(_read_comments(path))
        if reader_id == reader.id or key in comments:
            comments[key] = text.strip() if reader_id == reader.id else ""
            record = _CommentsRecord({name: entry for name, entry in comments.items() if entry})
            path.parent.mkdir(exist_ok=True)
            write_atomically(path, encode_record("comments", record))


def _read_comments(path: Path) -> Mapping[str, str]:
    parse = partial(from_fields, schema=_CommentsRecord)
    return read_record(path, "comments", parse).comments if path.exists() else {}


def _get_comments_path(study: Study, reader_id: str, round: int) -> Path:
    return study.directory / "comments" / f"{reader_id}.{round}.json"
