"""The commands of the Study menu. Dialogs load on first use, to shorten the launch."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog

import lobula
from lobula.annotations.readings import Reader
from lobula.errors import InputError
from lobula.study.blinding import check_study_access, is_organiser
from lobula.study.cases import Reference
from lobula.study.images.case_images import MissingImageError
from lobula.study.study import Study
from lobula.utils.progress import ignore_progress
from lobula_app import dialogs
from lobula_app.commands.context import CommandContext
from lobula_app.dialogs.common import ask_confirmation
from lobula_app.session.navigation.sources import CaseSource, StudyCache, open_case_source
from lobula_app.widgets.banner import NAME_HIDDEN_ERROR_MESSAGE, format_error
from lobula_app.widgets.tasks import run_with_progress

PATHOLOGY_LABELS = {True: "malignant", False: "benign", None: "unknown"}
_FLUSH_TIMEOUT_SECONDS = 5


def get_saved_study(context: CommandContext) -> Study:
    """Flush this window's edits and return the open study; raise `InputError` if unsaved."""
    assert context.navigator.source
    context.document.finish_pending_edit()
    queue = context.session.save_controller.queue
    if not queue.flush(_FLUSH_TIMEOUT_SECONDS) or queue.status.unsaved:
        raise InputError("Some of your work is not in the study yet, so it would be left out.")
    return context.navigator.source.study


def get_unblinded_study(context: CommandContext) -> Study:
    """Return the saved study; raise `InputError` if the reader may not see all its answers."""
    study = get_saved_study(context)
    check_study_access(study, context.navigator.reader)
    return study


def choose_reader(context: CommandContext) -> None:
    source = context.navigator.source
    if source and source.settings.blinded:
        prompt_for_study_reader(context, source)
        return
    dialog = dialogs.studies.reader_dialog.ReaderDialog(
        context.dialog_parent,
        context.navigator.reader,
        source.study if source and source.is_study else None,
    )
    dialog.reader_selected.connect(context.navigator.change_reader)
    dialog.open()


def prompt_for_study_reader(
    context: CommandContext, source: CaseSource, on_opened: Callable[[], object] | None = None
) -> None:
    def on_reader_selected(reader: Reader) -> None:
        context.navigator.open_as_reader(
            source, reader, on_opened or partial(show_first_dialog, reader)
        )

    def show_first_dialog(reader: Reader) -> None:
        worklist = context.session.worklist
        if is_organiser(source.study, reader):
            show_manage_dialog(context)
        elif worklist.finished_count < len(worklist.all_entries):
            show_instructions(context)

    dialog = dialogs.studies.reader_dialog.ReaderDialog(
        context.dialog_parent, context.navigator.reader, source.study
    )
    dialog.reader_selected.connect(on_reader_selected)
    dialog.open()


def show_instructions(context: CommandContext) -> None:
    assert context.navigator.source
    dialogs.studies.instructions.InstructionsDialog(
        context.dialog_parent, context.navigator.source.study
    ).open()


def show_new_study_dialog(context: CommandContext, source: Path | None = None) -> None:
    dialog = dialogs.studies.new_study_dialog.NewStudyDialog(
        context.dialog_parent, context.navigator.reader
    )
    dialog.study_created.connect(partial(_open_study, context))
    dialog.open()
    if source is not None:
        dialog.set_source(source)


def show_import_dataset_dialog(context: CommandContext) -> None:
    def on_manifest_saved(path: Path) -> None:
        context.session.notifications.show_message(
            f"Saved {path.name}. Reader studies, training and the command line can use it.",
            {"Create a reader study from it…": partial(show_new_study_dialog, context, path)},
        )

    dialog = dialogs.studies.import_dataset_dialog.ImportDatasetDialog(context.dialog_parent)
    dialog.manifest_saved.connect(on_manifest_saved)
    dialog.open()


def open_study_archive(context: CommandContext, path: Path) -> None:
    dialogs.studies.file_actions.open_archive(
        context.dialog_parent, path, partial(_open_study, context)
    )


def _open_study(context: CommandContext, study: Study) -> None:
    context.navigator.open_paths([study.directory])


def can_manage_study(context: CommandContext) -> bool:
    source = context.navigator.source
    return bool(
        source and source.settings.blinded and is_organiser(source.study, context.navigator.reader)
    )


def show_manage_dialog(context: CommandContext, submission_paths: Sequence[Path] = ()) -> None:
    study, navigator = get_saved_study(context), context.navigator

    def open_case_for_key(case_id: str) -> None:
        lobula.study.answer_key.unlock_author_reading(
            study, navigator.reader, study.get_case(case_id)
        )
        navigator.reload_source(partial(show_key_case, case_id))

    def show_key_case(case_id: str) -> None:
        navigator.go_to_case(case_id)
        context.session.notifications.show_message(
            "Outline the cases for your key, and record your findings. You need not commit them.",
            {"Back to the cases…": partial(context.session.request_command, "manage")},
        )

    dialog = dialogs.studies.flow.flow_dialog.StudyFlowDialog(
        context.dialog_parent, study, navigator.reader, context.session.privacy, submission_paths
    )
    dialog.study_changed.connect(navigator.reopen_source)
    dialog.case_requested.connect(
        lambda case_id: context.session.run_guarded(partial(open_case_for_key, case_id))
    )
    dialog.comparison_requested.connect(partial(context.session.request_command, "compare"))
    dialog.open()


def collect_submissions(context: CommandContext, submission_paths: Sequence[Path]) -> None:
    """Collect into the open study or else the last opened. A reader resumes from their own."""

    def collect_or_resume() -> None:
        if can_manage_study(context):
            context.session.run_guarded(partial(show_manage_dialog, context, submission_paths))
        elif len(submission_paths) == 1:
            dialogs.studies.file_actions.prompt_for_resumption(
                context.dialog_parent, submission_paths[0], partial(_open_as_reader, context)
            )
        else:
            context.session.notifications.show_message(
                "Open the study as its organiser; then drop the hand-ins here."
            )

    if context.navigator.source or not context.navigator.open_last_location(
        on_opened=collect_or_resume
    ):
        collect_or_resume()


def _open_as_reader(context: CommandContext, study: Study, reader: Reader) -> None:
    source = open_case_source([study.directory], reader, StudyCache(), ignore_progress)
    show_message = partial(context.session.show_status, "Your readings are restored.")
    context.navigator.open_as_reader(source, reader, show_message)


def offer_submission(context: CommandContext) -> None:
    """Lead to Hand in if every case of the open hand-out is committed."""
    source, queue = context.navigator.source, context.session.save_controller.queue
    if source is None or not source.settings.is_handout:
        return
    statuses = queue.get_statuses(source.study, context.navigator.reader)
    if all(statuses.get(case.id) == "committed" for case in source.study.cases):
        text = "You have committed every case. Hand in your readings, so that they count."
        submit = partial(context.session.request_command, "hand in")
        context.session.notifications.show_message(text, {"Hand in…": submit})
        if not context.document.permissions.reference:  # A prompt would cover the feedback.
            ask_confirmation(context.dialog_parent, text, "Hand in…", submit, is_default=True)


def submit_readings(context: CommandContext) -> None:
    dialogs.studies.file_actions.prompt_for_submission(
        context.dialog_parent, get_saved_study(context), context.navigator.reader
    )


def show_agreement_window(context: CommandContext) -> None:
    assert context.navigator.source
    study, case_ids = get_unblinded_study(context), context.navigator.source.get_case_ids()
    privacy = context.session.privacy
    agreement_window = dialogs.agreement.agreement_window.AgreementWindow(
        context.dialog_parent, study, context.navigator.reader, case_ids, privacy.are_names_hidden
    )
    agreement_window.follow_privacy(privacy)
    agreement_window.case_selected.connect(context.navigator.go_to_case)
    # The next reader may not be allowed to see it.
    context.navigator.reader_changed.connect(agreement_window.close)
    agreement_window.show()


def show_planning_dialog(context: CommandContext) -> None:
    dialogs.agreement.planning_page.PlanningDialog(context.dialog_parent).open()


def show_lesson(context: CommandContext) -> None:
    dialogs.lesson.lesson_dialog.LessonDialog(context.dialog_parent).open()


def show_synthetic_study(context: CommandContext) -> None:
    run_with_progress(
        context.dialog_parent,
        "Making the synthetic study",
        partial(lobula.agreement.sources.synthetic.open_synthetic_study, None),
        lambda study: dialogs.agreement.agreement_window.AgreementWindow(
            context.dialog_parent, study
        ).show(),
    )


def record_pathology(context: CommandContext, malignant: bool | None) -> None:
    """Record the open case's pathology. Replacing a known value needs the user's confirmation."""
    opened_case = context.document.opened_case
    assert opened_case

    def write_reference(replaceable: bool | None, _: object) -> Reference:
        opened_case.study.record_cases([opened_case.case.id])
        reference = opened_case.study.load_reference(opened_case.case)
        if reference.malignant in (None, replaceable):
            reference = replace(reference, malignant=malignant)
            opened_case.study.set_reference(opened_case.case, reference)
        return reference

    def on_recorded(previous: bool | None, reference: Reference) -> None:
        context.document.update_reference(opened_case.case, reference)
        new, stored = PATHOLOGY_LABELS[malignant], PATHOLOGY_LABELS[reference.malignant]
        if reference.malignant == malignant:
            suffix = "" if previous is None else f" (it was {PATHOLOGY_LABELS[previous]})"
            context.session.show_status(f"Pathology recorded: {new}{suffix}.")
        elif (
            context.document.opened_case
            and context.document.opened_case.case.id == opened_case.case.id
        ):
            text = f"This case’s pathology is recorded as {stored}. Change it to {new}?"
            ask_confirmation(
                context.dialog_parent,
                text,
                f"Change to {new}",
                partial(start_write, reference.malignant),
            )

    def start_write(replaceable: bool | None) -> None:
        task, on_done = partial(write_reference, replaceable), partial(on_recorded, replaceable)
        run_with_progress(
            context.dialog_parent,
            "Recording the pathology",
            task,
            on_done,
            context.session.notifications.show_error,
        )

    start_write(None)


def resolve_conflicts(context: CommandContext) -> None:
    dialog = dialogs.studies.conflicts_dialog.ConflictsDialog(
        context.dialog_parent, get_saved_study(context), context.navigator.reader
    )
    dialog.study_changed.connect(context.navigator.reload_source)
    context.session.notifications.clear()
    dialog.open()


def merge_fallback_study(context: CommandContext) -> None:
    def on_merged(receipts: list[lobula.study.collecting.Receipt]) -> None:
        context.navigator.reload_source(
            on_opened=partial(
                context.session.notifications.show_message, "\n".join(map(str, receipts))
            )
        )

    study = get_saved_study(context)
    if directory := QFileDialog.getExistingDirectory(
        context.dialog_parent, "Choose the work that was saved elsewhere"
    ):
        task = partial(lobula.study.collecting.collect, study, [directory])
        run_with_progress(
            context.dialog_parent,
            "Merging",
            task,
            on_merged,
            context.session.notifications.show_error,
        )


def locate_moved_images(context: CommandContext) -> None:
    assert context.navigator.source
    context.session.notifications.clear()
    dialogs.studies.file_actions.find_moved_images(
        context.dialog_parent, context.navigator.source.study, context.navigator.reopen_source
    )


def show_open_error(context: CommandContext, error: Exception) -> None:
    is_missing = isinstance(error, MissingImageError)
    actions = (
        {"Find the images…": partial(context.session.request_command, "find images")}
        if is_missing
        else None
    )
    text = (
        NAME_HIDDEN_ERROR_MESSAGE
        if context.session.privacy.are_names_hidden
        else format_error(error)
    )
    context.session.notifications.show_transient_message(text, actions)
