"""Asking which file a reading was made on, where the study cannot tell."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog

from lobula.io.image_loading import open_image
from lobula.study.blinding import get_case_codes
from lobula.study.images.case_images import UnidentifiedFileError, get_known_paths
from lobula.study.images.reassigning import reassign_case
from lobula_app.commands import studies
from lobula_app.commands.context import CommandContext
from lobula_app.widgets.tasks import run_with_progress


def ask_about_open_file(context: CommandContext) -> None:
    """Offer the open file the readings of its picture whose own file is unknown or missing."""
    opened = context.document.opened_case
    if opened is None or opened.image.path is None or not opened.unassigned_case_ids:
        return
    codes, case_ids = get_case_codes(opened.study), opened.unassigned_case_ids
    label = "Yes, on this file" if len(case_ids) == 1 else "Yes, case {code}"
    remedies = {
        label.format(code=codes[case_id]): partial(
            context.session.run_guarded, partial(_assign_file, context, case_id, opened.image.path)
        )
        for case_id in case_ids
    }
    context.session.notifications.show_transient_message(
        "This picture was read before, possibly from a copy with another patient, side or scale. "
        "Was that reading made on this file? If so, it takes this file’s patient, side and scale.",
        remedies,
    )


def show_opening_failure(context: CommandContext, error: Exception) -> None:
    if not isinstance(error, UnidentifiedFileError):
        studies.show_open_error(context, error)
        return
    choose_file = partial(
        context.session.run_guarded, partial(_ask_for_file, context, error.case_id)
    )
    context.session.notifications.show_transient_message(
        "The study cannot tell which copy of this picture was read, so its patient, side and "
        "scale are uncertain. Its readings are safe.",
        {"Choose the file that was read…": choose_file},
    )


def _ask_for_file(context: CommandContext, case_id: str) -> None:
    assert context.navigator.source
    study = context.navigator.source.study
    paths = get_known_paths(study.get_case(case_id), study.directory)
    directory = str(Path(paths[0]).parent) if paths else ""
    if name := QFileDialog.getOpenFileName(
        context.dialog_parent, "Which file was read?", directory
    )[0]:
        _assign_file(context, case_id, Path(name))


def _assign_file(context: CommandContext, case_id: str, path: Path) -> None:
    study = studies.get_saved_study(context)
    opened = context.document.opened_case
    if opened and opened.unassigned_case_ids and opened.case.id in study.file.contents.cases:
        context.session.notifications.show_message("This file now has a reading of its own.")
        return
    run_with_progress(
        context.dialog_parent,
        "Recording the file",
        lambda _: reassign_case(study, case_id, open_image(path)),
        lambda _: context.navigator.reload_source(),
        context.session.notifications.show_error,
    )
