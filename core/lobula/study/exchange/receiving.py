"""Importing an organiser's handout and answer archives on a reader's computer."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from lobula.errors import InputError
from lobula.io.atomic import write_atomically
from lobula.io.cases import Case
from lobula.study.cases import Reference, Settings
from lobula.study.exchange.archives import (
    Archive,
    get_image_entry_name,
    get_reference_entry_name,
    open_archive,
)
from lobula.study.exchange.class_outlines import read_class_outlines, store_class_outlines
from lobula.study.images.image_files import describe_file, make_absolute
from lobula.study.storage.study_file import is_study, write_new_study
from lobula.study.storage.study_format import StudyContents, parse_reference, parse_study
from lobula.study.study import Study
from lobula.utils.progress import Progress, ignore_progress
from lobula.utils.user_directories import get_data_directory


def get_received_directory(study_id: str) -> Path:
    return make_absolute(get_data_directory() / "received" / study_id)


def import_archive(path: str | PathLike[str], progress: Progress = ignore_progress) -> Study:
    """Create or update the reader's copy of the study from `path`. Readings are unchanged."""
    with open_archive(path, "handout", "answers") as archive:
        received = archive.read_record(f"{archive.kind}.json", "study", parse_study)
        if not (received.settings.is_handout and received.settings.blinded):
            raise InputError.for_file(path, "the file is damaged (it was not made for readers).")
        directory = get_received_directory(received.id)
        if archive.kind == "handout":
            return _unpack_handout(archive, received, directory, progress)
        if not is_study(directory):
            reason = f"these are the answers to “{received.settings.title}”. Open that study first."
            raise InputError.for_file(path, reason)
        study = Study(directory)
        if received.settings.round >= study.settings.round:
            class_outlines = read_class_outlines(archive, study.cases)
            _store_references(study, _read_references(archive, study.cases))
            store_class_outlines(study, received.settings.round, class_outlines)
            study.file.update_contents(
                lambda local: local._replace(
                    settings=_merge_settings(local.settings, received.settings)
                )
            )
        return study


def _unpack_handout(
    archive: Archive, received: StudyContents, directory: Path, progress: Progress
) -> Study:
    cases = [case for case in received.cases.values() if not case.is_dropped]
    references = _read_references(archive, cases)
    for completed, case in enumerate(cases):  # validate first: a corrupt file must change nothing
        progress(completed, 2 * len(cases))
        archive.read(get_image_entry_name(case))
    existing_study = Study(directory) if is_study(directory) else None
    is_outdated = (
        existing_study is not None and existing_study.settings.revision > received.settings.revision
    )

    (directory / "images").mkdir(parents=True, exist_ok=True)
    for completed, case in enumerate(cases, len(cases)):
        if existing_study is None:  # an update cannot be cancelled midway
            progress(completed, 2 * len(cases))
        target, data = (
            directory / get_image_entry_name(case),
            archive.read(get_image_entry_name(case)),
        )
        if not target.exists() or not (is_outdated or target.read_bytes() == data):
            write_atomically(target, data, sync=False)
    if existing_study and is_outdated:
        return existing_study

    # Discard any paths in the archive: only the unpacked copies are used.
    unpacked = {id: replace(case, files=()) for id, case in received.cases.items()} | {
        case.id: replace(
            case, files=(describe_file(directory / get_image_entry_name(case), directory),)
        )
        for case in cases
    }
    if existing_study:
        existing_study.file.update_contents(
            lambda local: StudyContents(
                local.id, _merge_settings(local.settings, received.settings), local.cases | unpacked
            )
        )
    else:
        write_new_study(directory, received._replace(cases=unpacked))
    study = existing_study or Study(directory)
    _store_references(study, references)
    return study


def _merge_settings(local: Settings, received: Settings) -> Settings:
    """Return the settings with the higher revision, with the highest released round.

    Archives may be opened in any order, and a handout never marks answers as released.
    """
    newest = received if received.revision >= local.revision else local
    released_round = max(local.released_round, received.released_round)
    # An answers file has no class list.
    return replace(newest, released_round=released_round, roster=newest.roster or local.roster)


def _read_references(archive: Archive, cases: list[Case]) -> dict[Case, Reference]:
    return {
        case: archive.read_record(get_reference_entry_name(case), "reference", parse_reference)
        for case in cases
        if get_reference_entry_name(case) in archive.names
    }


def _store_references(study: Study, references: dict[Case, Reference]) -> None:
    for case, reference in references.items():
        study.set_reference(case, reference)
