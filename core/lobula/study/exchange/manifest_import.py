"""Importing the manifest rows that name a reader as committed readings."""

from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from lobula.annotations.ids import derive_id, generate_id
from lobula.annotations.readings import EditSession, Reader, Reading, SecondDecision
from lobula.errors import InputError
from lobula.io.manifests.reading_rows import parse_aided, parse_answer, parse_round
from lobula.study.sources import LoadedRow, collect_lesions, load_rows, open_source
from lobula.study.study import Study
from lobula.utils.progress import Progress


def import_readings(
    study: Study, manifest: Path, progress: Progress
) -> tuple[list[Reading], list[str]]:
    """Return the readings in `manifest` that `study` lacks, and warnings for excluded rows."""
    rows = [row for row in open_source(manifest).dataset.rows if row.reader]
    if not rows:
        raise InputError.for_file(manifest, "no row has a name in a 'reader' column.")
    readings: list[Reading] = []
    notes: list[str] = []
    for image_rows in load_rows(rows, notes, progress):
        imported = image_rows[0].case
        cases = study.find_cases(imported.fingerprints[0])
        cases = [case for case in cases if case.header_digest == imported.header_digest] or cases
        if len(cases) == 1:
            readings += build_readings(study, cases[0].id, image_rows, notes)
        elif cases:
            notes.append(
                f"Left out: {image_rows[0].row.name} has the pixels of {len(cases)} of the study’s "
                "cases, and the header of none."
            )
        else:
            notes.append(f"Left out: {image_rows[0].row.name} is not one of the study’s images.")
    return [reading for reading in readings if not _is_stored(study, reading)], notes


def build_readings(
    study: Study, case_id: str, image_rows: list[LoadedRow], notes: list[str]
) -> list[Reading]:
    """Build one committed reading per reader and round from the rows of one image.

    An empty mask means "no lesion"; rows without any outline give no reading.
    """
    groups = defaultdict(list)
    for loaded in image_rows:
        if name := " ".join(loaded.row.reader.replace("\0", " ").split()):
            reader = Reader(derive_id(study.id, "reader", name.casefold()), name)
            try:
                groups[reader, parse_round(loaded.row), parse_aided(loaded.row)].append(loaded)
            except InputError as error:
                notes.append(f"Left out: {error}")
    now, readings = datetime.now(UTC), []
    for (reader, round, aided), rows in groups.items():
        if aided and (reader, round, False) in groups:
            continue  # It becomes the second decision of the unaided reading.
        decision = None if aided else _build_second_decision(groups.get((reader, round, True), []))
        try:
            answer = parse_answer([item.row for item in rows])
        except InputError as error:
            notes.append(f"Left out: {error}")
            continue
        if (lesions := () if answer else collect_lesions(rows)) is not None:
            readings.append(
                Reading(
                    case_id,
                    reader,
                    round,
                    tuple(
                        replace(item, id=derive_id(case_id, n)) for n, item in enumerate(lesions)
                    ),
                    answer=None if lesions else answer or "no lesion",
                    done=True,
                    committed=now,
                    edition=study.settings.edition,
                    history=(EditSession(generate_id(), 1),),
                    saved=now,
                    aided=aided,
                    locked=decision is not None,
                    second_decision=decision,
                )
            )
    return readings


def _build_second_decision(rows: list[LoadedRow]) -> SecondDecision | None:
    if not rows:
        return None
    return SecondDecision.from_findings([loaded.row.findings for loaded in rows])


def _is_stored(study: Study, reading: Reading) -> bool:
    def get_content(version: Reading) -> set[object]:
        return {version.answer, *((lesion.outline, lesion.findings) for lesion in version.lesions)}

    return any(
        get_content(stored.reading) == get_content(reading)
        for stored in study.store.load_versions(reading.key)
    )
