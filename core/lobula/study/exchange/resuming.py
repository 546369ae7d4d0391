"""Continuing on another computer from one's own submission."""

from os import PathLike

from lobula.annotations.readings import Reader
from lobula.errors import InputError
from lobula.study.exchange.receiving import get_received_directory
from lobula.study.exchange.submissions import Submission, read_submission
from lobula.study.readers import list_local_readers, set_current_reader
from lobula.study.storage.study_file import is_study
from lobula.study.study import Study


def read_resumable_submission(path: str | PathLike[str]) -> Submission:
    """Return the submission in `path`. Raise InputError if its hand-out was not opened here."""
    submission = read_submission(path)
    if not is_study(get_received_directory(submission.study)):
        raise InputError.for_file(
            path,
            f"this is a hand-in for “{submission.title}”. To continue it, open that hand-out "
            "first. To collect it, open the study as its organiser first.",
        )
    return submission


def resume_from_submission(submission: Submission) -> tuple[Study, Reader]:
    """Merge `submission` into this computer's copy of its hand-out, and become its reader."""
    directory = get_received_directory(submission.study)
    # A name that was corrected on this computer is newer than that in an old submission.
    local_readers = {reader: reader for reader in list_local_readers()}
    study, reader = Study(directory), local_readers.get(submission.reader, submission.reader)
    study.store.enrol_reader(reader)
    study.store.merge_versions(submission.readings)
    set_current_reader(reader)
    return study, reader
