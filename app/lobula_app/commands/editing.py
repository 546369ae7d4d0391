"""The commands that change the open reading."""

from functools import partial, reduce
from pathlib import Path

from PySide6.QtWidgets import QPushButton

import lobula
from lobula.annotations.readings import Answer, Reading
from lobula.errors import InputError
from lobula.geometry import editing
from lobula.geometry.validation import repair_outline
from lobula.lesions.editing import create_delineations
from lobula_app.commands import studies
from lobula_app.commands.context import CommandContext
from lobula_app.session.opened_case import OpenedCase
from lobula_app.tools.base import Draft
from lobula_app.widgets.tasks import run_with_progress

# A mask with more components is an ordinary image or noise, and would take minutes to delete.
_MAX_LESIONS = 200


def undo_edit(context: CommandContext) -> None:
    canvas = context.image_area.canvas
    if canvas.is_pressed:
        canvas.cancel_gesture()
    elif canvas.tool.is_in_progress:
        canvas.tool.remove_point()
    else:
        context.document.undo_group.undo()


def redo_edit(context: CommandContext) -> None:
    if not context.image_area.canvas.is_busy:
        context.document.undo_group.redo()


def close_outline(context: CommandContext) -> None:
    """Close the unfinished outline, and focus the canvas so that letter shortcuts work again."""
    if context.image_area.canvas.is_pressed:
        return
    if isinstance(button := context.dialog_parent.focusWidget(), QPushButton):
        button.click()
    if context.case_list.search.hasFocus() and (
        first_entry := context.session.worklist.get_adjacent_entry(None, 1)
    ):
        context.navigator.go_to_entry(first_entry)
    context.image_area.canvas.setFocus()
    context.image_area.canvas.tool.finish_outline()


def cancel_gesture(context: CommandContext) -> None:
    """Cancel the gesture. In an input field, only return focus to the canvas."""
    if context.case_list.search.hasFocus():
        context.case_list.search.clear()
    elif not context.side_panel.isAncestorOf(context.dialog_parent.focusWidget()):
        context.image_area.canvas.cancel_gesture()
        context.document.select_caliper("")
    context.image_area.canvas.setFocus()
    context.session.show_status("")


def delete_point_or_lesion(context: CommandContext) -> None:
    if context.image_area.canvas.is_pressed or context.image_area.canvas.tool.remove_point():
        return
    if lesion := context.document.lesion:
        context.document.edit_reading(
            "Delete lesion", lambda reading: reading.without_lesion(lesion.id)
        )
        context.session.show_status("Lesion deleted. Undo brings it back.")


def smooth_selected_outline(context: CommandContext) -> None:
    if outline := context.document.outline:
        context.document.apply_draft(Draft(editing.smooth_outline(outline)), "Smooth")


def repair_selected_outline(context: CommandContext) -> None:
    if outline := context.document.outline:
        context.document.apply_draft(Draft(repair_outline(outline)), "Repair outline")


def nudge_outline(context: CommandContext, dx: int, dy: int) -> None:
    """Move the selected outline by (`dx`, `dy`) screen pixels."""
    if lesion := context.document.lesion:
        moved_outline = editing.translate_outline(
            lesion.outline, (dx, dy) / context.image_area.canvas.view.signed_zoom
        )
        context.document.edit_lesion(
            "Move outline", lesion.with_outline(moved_outline), (lesion.id, "nudge")
        )


def toggle_answer(context: CommandContext, answer: Answer) -> None:
    def toggle_reading_answer(reading: Reading) -> Reading:
        return reading.with_answer(None if reading.answer == answer else answer)

    context.document.edit_reading(answer.capitalize(), toggle_reading_answer)


def toggle_done(context: CommandContext) -> None:
    """Mark the examination's hung images as done and go on, or else undo that mark."""
    hanging = context.session.hanging
    active = hanging.active
    assert active
    images = [
        hung
        for hung in hanging.hung_images
        if hung.entry.examination_key == active.entry.examination_key
    ]
    done = not all(hanging.get_reading(hung).done for hung in images)
    context.document.mark_done(
        done, [hung.opened_case.case for hung in images if hung is not active]
    )
    if done:
        context.navigator.go_to_next_unfinished()
    else:
        context.session.show_status("No longer marked as done.")


def commit_reading(context: CommandContext) -> None:
    if context.image_area.canvas.is_busy:
        raise InputError("Close the unfinished outline (Enter) or cancel it (Esc) first.")
    if context.document.permissions.decide:
        context.session.second_decision.commit()
    else:
        context.document.commit_reading()
    if not (context.document.permissions.reference or context.document.permissions.decide):
        context.navigator.go_to_next_unfinished()
    studies.offer_submission(context)


def import_outline_file(context: CommandContext, path: Path) -> None:
    document = context.document
    if document.opened_case is None:
        raise InputError.for_file(path, "open the image first, and then its outlines.")
    if not document.permissions.import_outlines:
        raise InputError("Outlines cannot be imported into a blinded or committed reading.")
    opened_case = document.opened_case
    run_with_progress(
        context.dialog_parent,
        "Reading the outlines",
        lambda _: lobula.io.outlines.import_outlines(path, opened_case.image),
        partial(_add_imported_outlines, context, opened_case, path),
        context.session.notifications.show_error,
    )


def _add_imported_outlines(
    context: CommandContext,
    opened_case: OpenedCase,
    path: Path,
    imported: "lobula.io.outlines.ImportedOutlines",
) -> None:
    document = context.document
    if document.opened_case is not opened_case or document.reading is None:
        return
    if (lesion_count := len(imported.lesions)) > _MAX_LESIONS:
        reason = f"it holds {lesion_count:,} outlines; an image takes {_MAX_LESIONS}."
        context.session.notifications.show_error(InputError.for_file(path, reason))
        return
    context.image_area.canvas.finish_pending_edit()
    unjoined = [document.create_lesion(outline, "imported") for outline in imported.outlines]
    lesions = create_delineations(
        [item.outline for item in unjoined], "imported", unjoined[0].findings
    )
    existing_outlines = {lesion.outline for lesion in document.reading.lesions}
    if new_lesions := [lesion for lesion in lesions if lesion.outline not in existing_outlines]:
        document.edit_reading(
            "Import outlines", partial(reduce, Reading.with_lesion, new_lesions), new_lesions[0].id
        )
    else:
        context.session.show_status("These outlines are here already.")
    if imported.notes:
        context.session.notifications.show_message(" ".join(imported.notes))
