"""Merging readings into a study. The merge is idempotent and independent of order."""

from collections import Counter
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from lobula.annotations.readings import Reading
from lobula.errors import InputError
from lobula.study.exchange.archives import detect_archive_kind
from lobula.study.exchange.manifest_import import import_readings
from lobula.study.exchange.submissions import read_submission
from lobula.study.readers import get_unique_names
from lobula.study.storage.fallback import make_case_paths_absolute
from lobula.study.storage.study_file import is_study
from lobula.study.study import Study
from lobula.utils.formatting import format_count
from lobula.utils.progress import Progress, ignore_progress

__all__ = ["collect"]

MANIFEST_SUFFIXES = (".csv", ".xlsx")


class Receipt(NamedTuple):
    """The result of collecting one file or directory. `str` gives a summary.

    Attributes
    ----------
    path : Path
        The source.
    added : dict of str to int
        The number of new or updated readings, by reader name.
    problems : tuple of str
        Error messages for whatever could not be used.
    """

    path: Path
    added: dict[str, int]  # new or updated readings, by reader's name
    problems: tuple[str, ...] = ()

    def __str__(self) -> str:
        summaries = [
            f"{format_count(count, 'new reading')} by {name}" for name, count in self.added.items()
        ]
        if self.problems and not summaries:
            return "\n".join(self.problems)
        return "\n".join(
            [f"{self.path.name}: {', '.join(summaries) or 'nothing new'}.", *self.problems]
        )


def collect(
    study: Study, paths: Iterable[str | PathLike[str]], progress: Progress = ignore_progress
) -> list[Receipt]:
    """Merge readings into a study. The result is independent of order and repetition.

    A source that cannot be used is reported in its receipt and does not stop the others.

    Parameters
    ----------
    study : Study
        The organiser's study.
    paths : iterable of str or path-like
        Submission files, directories of them, copies of the study directory, or manifests
        of outlines.
    progress : callable
        Called with the completed and total step counts; it may raise to cancel.

    Returns
    -------
    list of Receipt
        One for each source.

    Raises
    ------
    OSError
        If the study directory is unreachable or cannot be written.
    """
    study.file.check_reachable()
    study.refresh()
    sources = [source for path in paths for source in _expand_sources(Path(path))]
    receipts = []
    for completed, source in enumerate(sources):
        progress(completed, len(sources))
        try:
            readings, errors = _load_source_readings(study, source, progress)
        except InputError as error:
            receipts.append(Receipt(source, {}, (str(error),)))
        else:
            receipts.append(_merge_readings(study, source, readings, errors))
    return receipts


def _expand_sources(path: Path) -> list[Path]:
    if is_study(path) or not path.is_dir():
        return [path]
    # Skip the "._" metadata files that macOS writes to removable drives and zip archives.
    files = sorted(path.rglob("[!.]*"))
    return [file for file in files if detect_archive_kind(file) == "handin"] or [path]


def _load_source_readings(
    study: Study, source: Path, progress: Progress
) -> tuple[list[Reading], list[str]]:
    if is_study(source):
        return _load_copy_readings(study, Study(source))
    if source.is_dir():
        raise InputError.for_file(source, "this folder holds no hand-in.")
    if source.suffix.lower() in MANIFEST_SUFFIXES:
        return import_readings(study, source, progress)
    submission = read_submission(source)
    if submission.study != study.id:
        raise InputError.for_file(source, f"it belongs to another study, “{submission.title}”.")
    study.store.update_reader_name(submission.reader, submission.time)
    return submission.readings, []


def _load_copy_readings(study: Study, copy: Study) -> tuple[list[Reading], list[str]]:
    if copy.id != study.id:
        raise InputError.for_file(
            copy.directory, f"this is another study, “{copy.settings.title}”."
        )
    if not study.settings.blinded:
        stored_cases = study.file.contents.cases
        new_cases = [case for case in copy.cases if case.id not in stored_cases]
        for case in new_cases:
            study.register_case(make_case_paths_absolute(case, copy.directory), None)
        study.record_cases(case.id for case in new_cases)
    readings = [
        version.reading
        for key, names in copy.store.iter_reading_files()
        for version in copy.store.load_versions(key, names)
        if not version.is_set_aside
    ]
    return readings, copy.problems


def _merge_readings(
    study: Study, source: Path, readings: list[Reading], errors: list[str]
) -> Receipt:
    valid_readings = [reading for reading in readings if reading.case in study.file.contents.cases]
    if unknown_case_count := len(readings) - len(valid_readings):
        count_text = format_count(unknown_case_count, "reading")
        errors = [
            *errors,
            f"{source}: left out {count_text} of cases that the study does not have.",
        ]
    for reader in {reading.reader for reading in valid_readings}:
        study.store.enrol_reader_if_new(reader)
    added = study.store.merge_versions(valid_readings)
    names = {
        reader_id: name
        for reader, name in get_unique_names(study.list_readers()).items()
        for reader_id in study.settings.get_merged_ids(reader.id)
    }
    # A reading that was only viewed is stored for its time, but not counted as new.
    added_counts = Counter(
        names[reading.reader.id] for reading in added if reading.status != "unread"
    )
    return Receipt(source, dict(added_counts), tuple(errors))
