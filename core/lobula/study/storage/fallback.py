"""A fallback study for readings that cannot be written to their own study."""

from dataclasses import replace
from itertools import count
from pathlib import Path

from lobula.annotations.readings import Reading
from lobula.io.cases import Case
from lobula.io.names import sanitize_file_name
from lobula.study.images.image_files import get_candidate_paths
from lobula.study.study import Study


def create_fallback_study(study: Study, parent: Path) -> Study:
    """Create an empty copy of `study` under `parent`, from memory.

    The copy can be opened on its own and collected into the original.
    """
    name = sanitize_file_name(f"{study.settings.title or 'Study'} rescued")
    directories = (parent / (name if number == 1 else f"{name} {number}") for number in count(1))
    directory = next(directory for directory in directories if not directory.exists())
    cases = [
        make_case_paths_absolute(case, study.directory)
        for case in study.file.contents.cases.values()
    ]
    return Study.create(directory, study.settings, cases, study.id)


def save_to_fallback(fallback_study: Study, study: Study, reading: Reading) -> None:
    if reading.case not in fallback_study.file.contents.cases:
        case, path = study.get_case_with_pending_path(reading.case)
        fallback_study.register_case(make_case_paths_absolute(case, study.directory), path)
    fallback_study.store.share_edit_sessions(study.store)
    fallback_study.save_reading(reading)


def make_case_paths_absolute(case: Case, directory: Path) -> Case:
    files = tuple(
        replace(file, path=path, relative="")
        for file in case.files
        for path in get_candidate_paths(file, directory)
    )
    return replace(case, files=files)
