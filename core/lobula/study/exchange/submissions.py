"""The archive in which a reader submits their readings."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from os import PathLike
from typing import NamedTuple

from lobula.annotations.ids import Id
from lobula.annotations.readings import Reader, Reading
from lobula.errors import InputError
from lobula.study.exchange.archives import create_archive, open_archive
from lobula.study.storage.reading_format import encode_reading, parse_reader, parse_reading
from lobula.study.storage.records import Fields, encode_record, from_fields
from lobula.study.storage.versions import get_head_versions
from lobula.study.study import Study

_READING_ENTRY_PATTERN = re.compile(r"readings/\d+\.json")


class Submission(NamedTuple):
    study: str  # the id
    title: str
    reader: Reader
    readings: list[Reading]
    time: datetime | None = None  # when it was written; version 0.1.0 does not say


@dataclass(frozen=True)
class _SubmissionHeader:
    """The contents of handin.json."""

    study: Id
    reader: Reader
    readings: int
    title: str = ""
    time: datetime | None = None


class SubmissionSummary(NamedTuple):
    """What a written hand-in holds."""

    committed_count: int  # cases of the current round
    problems: list[str]  # the reader's files that could not be read, and are left out


def write_submission(study: Study, reader: Reader, path: str | PathLike[str]) -> SubmissionSummary:
    """Write all readings of `reader`, including drafts and earlier rounds, to `path`."""
    versions = [
        version
        for key, names in study.store.iter_reading_files(reader.id)
        for version in get_head_versions(study.store.load_versions(key, names))
    ]
    with create_archive(path) as add_entry:
        header = _SubmissionHeader(
            study.id, reader, len(versions), study.settings.title, datetime.now(UTC)
        )
        add_entry("handin.json", encode_record("handin", header))
        for number, version in enumerate(versions):
            add_entry(f"readings/{number}.json", encode_reading(version.reading))
    committed = {
        reading.case
        for reading in (version.reading for version in versions)
        if reading.committed and reading.round == study.settings.round
    }
    problems = [problem for problem in study.problems if reader.id in problem]
    return SubmissionSummary(len(committed.intersection(case.id for case in study.cases)), problems)


def read_submission(path: str | PathLike[str]) -> Submission:
    with open_archive(path, "handin") as archive:
        header = archive.read_record("handin.json", "handin", _parse_header)
        names = sorted(filter(_READING_ENTRY_PATTERN.fullmatch, archive.names))
        readings = [archive.read_record(name, "reading", parse_reading) for name in names]
    if len(readings) != header.readings or any(
        reading.reader != header.reader for reading in readings
    ):
        raise InputError.for_file(path, "the file is damaged (its readings are not as listed).")
    return Submission(header.study, header.title, header.reader, readings, header.time)


def _parse_header(fields: Fields) -> _SubmissionHeader:
    return from_fields(fields | {"reader": parse_reader(fields["reader"])}, _SubmissionHeader)
