"""Work in a study's directory that is not used, mostly left by OneDrive, Dropbox and the like.

These services keep the losing side of a conflict under the original name plus a suffix, such as
"-LAPTOP" or " (conflicted copy)". `StudyFile` merges such copies' cases and `ReadingStore` merges
readings. This module reports what cannot be merged.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from lobula.annotations.ids import ID_PATTERN
from lobula.errors import InputError
from lobula.study.blinding import get_case_codes
from lobula.study.readers import get_unique_names
from lobula.study.storage.records import read_record
from lobula.study.storage.study_file import STUDY_FILE
from lobula.study.storage.study_format import parse_reference
from lobula.study.study import Study
from lobula.utils.formatting import format_count

_REFERENCE_COPY = re.compile(rf"(?P<case>{ID_PATTERN}).+\.json")


def find_sync_problems(study: Study, case_ids: Collection[str] | None = None) -> list[str]:
    """Return a message for each conflict copy that was not merged. `case_ids` limits references."""
    return [
        *_find_settings_copies(study),
        *find_reference_copies(study, case_ids),
        *_find_directory_copies(study.directory),
        *_find_readings_without_case(study),
    ]


def describe_reading_conflicts(study: Study, case_ids: Collection[str] | None = None) -> list[str]:
    """Return a message for each reading that has unresolved versions."""
    keys = [key for key, _ in study.find_conflicts() if case_ids is None or key.case in case_ids]
    if not keys:
        return []
    codes = get_case_codes(study, 1)
    names = {reader.id: name for reader, name in get_unique_names(study.list_readers()).items()}
    return [
        f"{codes[key.case]}: {names[key.reader]}’s reading in round {key.round} has conflicting "
        "versions. The first commit, or else the last save, was used. Open the study in the "
        "window to choose one."
        for key in keys
    ]


def _find_settings_copies(study: Study) -> Iterator[str]:
    settings = study.settings
    for path, contents in study.file.conflict_copies.items():
        revision = contents.settings.revision
        if revision >= settings.revision and contents.settings != replace(
            settings, revision=revision
        ):
            yield (
                f"{path.name} is a conflict copy of {STUDY_FILE} with other settings, which are "
                "not applied. Make any missing change again, and then delete the copy."
            )


def find_reference_copies(study: Study, case_ids: Collection[str] | None = None) -> Iterator[str]:
    """Yield a message for each conflict copy of a reference that differs from the one in use."""
    cases = study.file.contents.cases
    for path in sorted((study.directory / "references").glob("*.json")):
        match = _REFERENCE_COPY.fullmatch(path.name)
        case = cases.get(match["case"]) if match else None
        if case is None or ".earlier" in path.name or not (case_ids is None or case.id in case_ids):
            continue
        try:
            if read_record(path, "reference", parse_reference) == study.load_reference(case):
                continue
        except FileNotFoundError:
            continue
        except InputError:
            pass  # A damaged copy may also hold other answers.
        yield (
            f"references/{path.name} is a conflict copy with other answers, which are not used. "
            f"Delete it, or rename it to {case.id}.json to use it."
        )


def _find_directory_copies(directory: Path) -> Iterator[str]:
    readings = directory / "readings"
    candidates = [
        *directory.glob("readings?*"),
        *directory.glob("references?*"),
        *(path for path in readings.glob("*") if not re.fullmatch(ID_PATTERN, path.name)),
        *(path for path in readings.glob("*/*") if not path.name.isdecimal()),
    ]
    for path in sorted(candidates):
        if path.is_dir() and any(re.match(ID_PATTERN, file.name) for file in path.rglob("*.json")):
            yield (
                f"{path.relative_to(directory).as_posix()} is a conflict copy of a directory, and "
                "is not read. Move its contents into the original, and then delete it."
            )


def _find_readings_without_case(study: Study) -> Iterator[str]:
    keys = [key for key, _ in study.store.iter_reading_files()]
    study.refresh()  # After the listing, because a new case is written before its first reading.
    if count := sum(key.case not in study.file.contents.cases for key in keys):
        yield (
            f"Left out {format_count(count, 'reading')} of cases that {STUDY_FILE} does not list. "
            "Wait for synchronisation to finish, or restore its conflict copy."
        )
