"""A student's commands on a committed case: another attempt, and the summary."""

import lobula
from lobula_app import dialogs
from lobula_app.commands.context import CommandContext
from lobula_app.commands.predicates import is_blinded
from lobula_app.session.analysis.own_results import prepare_own_grades
from lobula_app.widgets.tasks import run_with_progress


def can_see_results(context: CommandContext) -> bool:
    document = context.document
    return is_blinded(context) and bool(document.opened_case and document.permissions.reference)


def can_try_again(context: CommandContext) -> bool:
    opened_case = context.document.opened_case
    return can_see_results(context) and bool(opened_case and opened_case.reference.lesions)


def show_retry_dialog(context: CommandContext) -> None:
    opened_case, image, reading = (
        context.document.opened_case,
        context.document.image,
        context.document.reading,
    )
    assert opened_case and image and reading
    dialogs.grades.retry_dialog.RetryDialog(
        context.dialog_parent, opened_case.case, image, reading, opened_case.reference
    ).open()


def show_results_dialog(context: CommandContext) -> None:
    assert context.document.opened_case
    study, compute_grades = context.document.opened_case.study, prepare_own_grades(context.document)

    def open_dialog(grades: list["lobula.agreement.grading.scores.CaseGrade"]) -> None:
        dialog = dialogs.grades.results_dialog.ResultsDialog(context.dialog_parent, study, grades)
        dialog.case_selected.connect(context.navigator.go_to_case)
        dialog.open()

    run_with_progress(context.dialog_parent, "Scoring…", lambda _: compute_grades(), open_dialog)
