"""Adding, dropping and restoring the cases of a blinded study. No other case's code changes."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from lobula.errors import InputError
from lobula.io.cases import Case
from lobula.lexicon import Modality
from lobula.study.blanking import load_redaction, save_redaction
from lobula.study.creating import assign_groups, build_cases, store_case_contents
from lobula.study.sources import Source, load_rows
from lobula.study.storage.study_format import StudyContents
from lobula.study.study import Study
from lobula.utils.progress import Progress, ignore_progress

__all__ = ["add_cases", "set_dropped"]

# These are random or salted, so a second import gives other values for the same patient.
_PSEUDONYM_FIELDS = ("patient", "lesion", "examination")


def add_cases(
    study: Study,
    source: Source,
    modality: Modality | None = None,
    progress: Progress = ignore_progress,
    images: Iterable[Path] | None = None,
) -> tuple[list[Case], list[str]]:
    """Add images to a study. An image that was dropped is restored, with its readings.

    Parameters
    ----------
    study : Study
        The organiser's study.
    source : Source
        The result of `lobula.study.sources.open_source`.
    modality : {"ultrasound", "mammography", "other"}, optional
        Applies to images for which the source specifies none.
    progress : callable
        Called with the completed and total step counts; it may raise to cancel.
    images : iterable of Path, optional
        The members of `source.images` to add. The default is all.

    Returns
    -------
    cases : list of Case
        The added and restored cases.
    notes : list of str
        Warnings about what was excluded, with the reasons.

    Raises
    ------
    InputError
        If the study is a reader's copy.
    """
    _check_editable(study)
    selected = set(source.images if images is None else images)
    patients = {row.patient for row in source.dataset.rows if row.image in selected} - {""}
    related_paths = {row.image for row in source.dataset.rows if row.patient in patients}
    loaded_paths = selected | study.match_files_to_cases(related_paths).keys()
    notes: list[str] = []
    rows = [row for row in source.dataset.rows if row.image in loaded_paths]
    rows_by_image = load_rows(rows, notes, progress)
    cases = build_cases(rows_by_image, study.directory, modality, notes)

    new_cases, new_rows, restored_cases = [], [], []
    pseudonyms: dict[str, str] = {}
    for case, image_rows in zip(cases, rows_by_image, strict=True):
        if (stored := _find_stored_case(study, case)) is None:
            new_cases.append(case)
            new_rows.append(image_rows)
            continue
        pseudonyms |= {getattr(case, name): getattr(stored, name) for name in _PSEUDONYM_FIELDS}
        if any(loaded.row.image in selected for loaded in image_rows):
            if stored.is_dropped:
                restored_cases.append(stored)
            else:
                notes.append(f"Left out: {case.name} is in the study already.")
    new_cases = [_replace_pseudonyms(case, pseudonyms) for case in new_cases]
    if any(case.group for case in study.cases):
        new_cases = assign_groups(new_cases)
    # The cases are listed last, so that a cancellation adds none without its reference.
    store_case_contents(study, new_cases, new_rows, source, notes, progress)
    _extend_redaction(study, new_cases)
    restored_cases = [replace(case, is_dropped=False) for case in restored_cases]
    _update_cases(study, [*new_cases, *restored_cases])
    added_cases = [study.get_case(case.id) for case in (*new_cases, *restored_cases)]
    return added_cases, list(dict.fromkeys(notes))


def set_dropped(study: Study, cases: Iterable[Case], is_dropped: bool) -> None:
    """Drop cases from a study, or restore them. They keep their codes, readings and references.

    Parameters
    ----------
    study : Study
        The organiser's study.
    cases : iterable of Case
        The other views of a grouped case are included.
    is_dropped : bool
        False restores the cases.

    Raises
    ------
    InputError
        If no case would remain, or the study is a reader's copy.
    """
    _check_editable(study)
    keys = {case.group or case.id for case in cases}
    stored_cases = study.file.contents.cases.values()
    members = [case for case in stored_cases if (case.group or case.id) in keys]
    _update_cases(study, [replace(case, is_dropped=is_dropped) for case in members])


def _check_editable(study: Study) -> None:
    study.refresh()
    if study.settings.is_handout or not study.settings.blinded:
        raise InputError("Cases can be changed only in the organiser’s copy of a blinded study.")


def _update_cases(study: Study, cases: list[Case]) -> None:
    """Store `cases` under a new revision, so that open windows and readers' copies update."""

    def update_contents(contents: StudyContents) -> StudyContents:
        settings = replace(contents.settings, revision=contents.settings.revision + 1)
        updated = contents.cases | {
            case.id: replace(contents.cases[case.id], is_dropped=case.is_dropped)
            if case.id in contents.cases
            else replace(case, added_round=settings.round, added_revision=settings.revision)
            for case in cases
        }
        if all(case.is_dropped for case in updated.values()):
            raise InputError("A study needs at least one case. Add another first.")
        return StudyContents(contents.id, settings, updated)

    study.file.update_contents(update_contents)


def _find_stored_case(study: Study, case: Case) -> Case | None:
    candidates = study.find_cases(case.fingerprints[0])
    digests = (None, case.header_digest)
    return next((stored for stored in candidates if stored.header_digest in digests), None)


def _replace_pseudonyms(case: Case, pseudonyms: dict[str, str]) -> Case:
    values = {name: getattr(case, name) for name in _PSEUDONYM_FIELDS}
    changes: dict[str, Any] = {
        name: pseudonyms.get(value) or value for name, value in values.items() if value
    }
    return replace(case, **changes)


def _extend_redaction(study: Study, new_cases: list[Case]) -> None:
    """Give each new case the boxes that all existing images of its size have."""
    redaction = original = load_redaction(study)
    for shape in {case.shape for case in new_cases}:
        box_sets = [set(original.boxes.get(c.id, ())) for c in study.cases if c.shape == shape]
        for box in sorted(set.intersection(*box_sets)) if box_sets else ():
            redaction = redaction.with_box(box, [c for c in new_cases if c.shape == shape])
    if redaction != original:
        save_redaction(study, redaction)
