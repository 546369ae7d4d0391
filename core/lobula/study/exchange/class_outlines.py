"""The class's outlines of each case, without anything that names or links their readers."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lobula.annotations.readings import Reading
from lobula.geometry.outline import Outline
from lobula.io.atomic import write_atomically
from lobula.io.cases import Case
from lobula.study.analysis_log import load_exclusions
from lobula.study.exchange.archives import Archive
from lobula.study.storage.records import Fields, encode_record, from_fields, read_record
from lobula.study.study import Study, load_finished_readings

ReaderOutlines = tuple[Outline, ...]  # one reader's on one case


@dataclass(frozen=True)
class _StoredOutline:
    points: list[tuple[float, float]]
    frame: int = 0


@dataclass(frozen=True)
class _ClassRecord:
    readers: tuple[tuple[_StoredOutline, ...], ...] = ()


def collect_class_outlines(study: Study) -> dict[str, list[ReaderOutlines]]:
    """Return the current round's committed outlines by case id, from the organiser's `study`."""
    readings_by_case: dict[str, list[Reading]] = {}
    for reading in load_finished_readings(study):
        if reading.round == study.settings.round:
            readings_by_case.setdefault(reading.case, []).append(reading)
    return {case_id: _anonymize(readings) for case_id, readings in readings_by_case.items()}


def load_class_outlines(study: Study, case: Case) -> list[ReaderOutlines]:
    """Return the class's outlines. Display them only if `Permissions.other_readers` allows."""
    if not study.settings.is_handout:
        exclusions = load_exclusions(study)
        readers = [reader for reader in study.list_readers() if reader.id not in exclusions]
        readings = (study.load_reading(case, reader) for reader in readers)
        return _anonymize(reading for reading in readings if reading.committed)
    path = _get_stored_path(study, case, study.settings.round)
    return read_record(path, "class", _parse_class_outlines) if path.exists() else []


def get_class_entry_name(case: Case) -> str:
    return f"class/{case.id}.json"


def encode_class_outlines(class_outlines: Iterable[ReaderOutlines]) -> bytes:
    readers = tuple(
        tuple(_StoredOutline(outline.points.tolist(), outline.frame or 0) for outline in outlines)
        for outlines in class_outlines
    )
    return encode_record("class", _ClassRecord(readers))


def read_class_outlines(
    archive: Archive, cases: Iterable[Case]
) -> dict[Case, list[ReaderOutlines]]:
    read_entry = partial(archive.read_record, kind="class", parse=_parse_class_outlines)
    names = {case: get_class_entry_name(case) for case in cases}
    return {case: read_entry(name) for case, name in names.items() if name in archive.names}


def store_class_outlines(
    study: Study, round: int, outlines_by_case: dict[Case, list[ReaderOutlines]]
) -> None:
    for case, class_outlines in outlines_by_case.items():
        path = _get_stored_path(study, case, round)
        path.parent.mkdir(exist_ok=True)
        write_atomically(path, encode_class_outlines(class_outlines), sync=False)


def _anonymize(readings: Iterable[Reading]) -> list[ReaderOutlines]:
    """Keep only points and frames, in an order that does not follow a reader across cases."""
    class_outlines = [
        tuple(Outline(lesion.outline.points, frame=lesion.frame) for lesion in reading.lesions)
        for reading in readings
        if reading.lesions
    ]
    return sorted(
        class_outlines, key=lambda outlines: hashlib.sha256(outlines[0].points.tobytes()).digest()
    )


def _parse_class_outlines(fields: Fields) -> list[ReaderOutlines]:
    return [
        tuple(Outline(stored.points, frame=stored.frame) for stored in outlines)
        for outlines in from_fields(fields, _ClassRecord).readers
    ]


def _get_stored_path(study: Study, case: Case, round: int) -> Path:
    return study.directory / "class" / f"{case.id}.{round}.json"
