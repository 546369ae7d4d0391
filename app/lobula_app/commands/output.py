"""The commands for reports, exports and the clipboard."""

from functools import partial

from lobula.errors import InputError
from lobula_app import dialogs
from lobula_app.commands.context import CommandContext
from lobula_app.commands.studies import get_unblinded_study


def copy_view(context: CommandContext) -> None:
    context.session.show_status(
        dialogs.export.clipboard.copy_view(context.image_area.canvas.grab_without_identity())
    )


def copy_findings_sentence(context: CommandContext) -> None:
    if lesion := context.session.lesions.selected:
        context.session.show_status(dialogs.export.clipboard.copy_findings(lesion))


def show_report_dialog(context: CommandContext) -> None:
    document = context.document
    assert document.opened_case and document.reading
    if document.needs_modality:
        raise InputError("Say what kind of image this is first.")
    study, model = document.opened_case.study, context.session.live_analysis.model
    document.finish_pending_edit()
    reading = document.reading
    load_reading = partial(
        document.save_queue.load_reading, study, reader=reading.reader, round=reading.round
    )
    dialogs.export.report_dialog.ReportDialog(
        context.dialog_parent, study, reading, load_reading, model
    ).open()


def show_export_dialog(context: CommandContext) -> None:
    source, opened_case = context.navigator.source, context.document.opened_case
    assert source and opened_case
    dialogs.export.export_dialog.ExportDialog(
        context.dialog_parent, get_unblinded_study(context), opened_case.case, source.get_case_ids()
    ).open()
