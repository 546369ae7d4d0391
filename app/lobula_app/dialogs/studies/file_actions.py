"""Prompts and progress for opening a handout, writing a submission and locating moved images."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from lobula.annotations.readings import Reader
from lobula.study.exchange.archives import suggest_archive_name
from lobula.study.exchange.receiving import import_archive
from lobula.study.exchange.resuming import read_resumable_submission, resume_from_submission
from lobula.study.exchange.submissions import Submission, SubmissionSummary, write_submission
from lobula.study.images.relocating import RelocationResult, relocate_images
from lobula.study.study import Study
from lobula.utils.formatting import format_count
from lobula_app.dialogs.common import ask_confirmation, ask_save_path, get_documents_directory
from lobula_app.widgets.messages import show_error, show_notice
from lobula_app.widgets.tasks import run_with_progress


def open_archive(parent: QWidget, path: Path, on_opened: Callable[[Study], None]) -> None:
    """Open the handout or answers archive at `path`, and pass its study to `on_opened`."""
    run_with_progress(parent, "Opening the study…", partial(import_archive, path), on_opened)


def prompt_for_submission(parent: QWidget, study: Study, reader: Reader) -> None:
    """Write the submission of `reader` from the files on disk; flush the save queue first."""
    statuses, case_count = study.get_statuses(reader), len(study.cases)
    committed_count = sum(statuses.get(case.id) == "committed" for case in study.cases)

    def save_submission() -> None:
        default_path = get_documents_directory() / suggest_archive_name(
            study.settings, "handin", reader.name
        )
        if path := ask_save_path(parent, "Hand in", default_path):
            run_with_progress(
                parent,
                "Writing your readings…",
                lambda progress: write_submission(study, reader, path),
                lambda summary: show_notice(parent, _format_summary(summary, path, case_count)),
            )

    if committed_count == case_count:
        save_submission()
    else:
        text = (
            f"You have committed {committed_count:,} of {format_count(case_count, 'case')}, "
            "and only those count. "
            "You can hand in now and again later."
        )
        ask_confirmation(parent, text, "Hand in now", save_submission)


def prompt_for_resumption(
    parent: QWidget,
    path: Path,
    on_resumed: Callable[[Study, Reader], None],
    expected_study: Study | None = None,
) -> None:
    """Offer to restore the readings and the identity in the submission at `path`."""

    def confirm_resumption(submission: Submission) -> None:
        if expected_study and submission.study != expected_study.id:
            show_error(parent, f"This hand-in belongs to another study, “{submission.title}”.")
            return
        text = f"Continue “{submission.title}” as {submission.reader.name}, with these readings?"
        ask_confirmation(parent, text, "Continue", partial(start_resumption, submission))

    def start_resumption(submission: Submission) -> None:
        run_with_progress(
            parent,
            "Restoring your readings…",
            lambda _: resume_from_submission(submission),
            lambda result: on_resumed(*result),
        )

    run_with_progress(
        parent, "Opening…", lambda _: read_resumable_submission(path), confirm_resumption
    )


def _format_summary(summary: SubmissionSummary, path: Path, case_count: int) -> str:
    committed_count = format_count(summary.committed_count, "committed case")
    paragraphs = [
        f"Send this file to the study’s organiser:\n\n{path}",
        f"It holds {committed_count} of {case_count:,}, and no images.",
    ]
    if summary.problems:
        paragraphs.append(
            f"It lacks {format_count(len(summary.problems), 'file')} "
            "that could not be read. Read again "
            f"any case that now opens blank, and hand in again. {summary.problems[0]}"
        )
    return "\n\n".join(paragraphs)


def find_moved_images(parent: QWidget, study: Study, on_done: Callable[[], object]) -> None:
    def show_search_result(search: RelocationResult) -> None:
        text = f"Found {format_count(len(search.relocated), 'image')}."
        if search.missing:
            text += f" Still missing: {len(search.missing):,}. Try another folder."
        show_notice(parent, text)
        on_done()

    if directory := QFileDialog.getExistingDirectory(parent, "Where are the images now?"):
        search = partial(relocate_images, study, directory)
        run_with_progress(parent, "Looking for the study’s images…", search, show_search_result)
