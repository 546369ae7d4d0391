"""Predicates that decide whether a command is enabled."""

from lobula.study.blinding import is_organiser
from lobula_app.commands.context import CommandContext


def has_case(context: CommandContext) -> bool:
    return context.document.opened_case is not None


def has_case_list(context: CommandContext) -> bool:
    return context.navigator.source is not None


def is_study_open(context: CommandContext) -> bool:
    return context.navigator.source is not None and context.navigator.source.is_study


def is_blinded(context: CommandContext) -> bool:
    return context.navigator.source is not None and context.navigator.source.settings.blinded


def can_edit(context: CommandContext) -> bool:
    return context.document.permissions.edit


def can_edit_lesion(context: CommandContext) -> bool:
    return context.document.permissions.edit and context.document.lesion is not None


def can_assist(context: CommandContext) -> bool:
    return context.document.permissions.assist


def can_set_scale(context: CommandContext) -> bool:
    return can_edit(context) and not is_blinded(context)


def can_view_model(context: CommandContext) -> bool:
    return context.document.permissions.model


def is_multiframe(context: CommandContext) -> bool:
    return context.document.image is not None and context.document.image.frames > 1


def can_propagate(context: CommandContext) -> bool:
    return can_assist(context) and can_edit_lesion(context) and is_multiframe(context)


def has_lesion(context: CommandContext) -> bool:
    return context.document.lesion is not None


def can_undo(context: CommandContext) -> bool:
    return can_edit(context) and (
        context.document.undo_group.canUndo() or context.image_area.canvas.is_busy
    )


def can_redo(context: CommandContext) -> bool:
    return can_edit(context) and context.document.undo_group.canRedo()


def has_reader_scale(context: CommandContext) -> bool:
    return can_set_scale(context) and bool(
        context.document.reading and context.document.reading.mm_per_pixel
    )


def can_mark_done(context: CommandContext) -> bool:
    return can_edit(context) and not is_blinded(context)


def can_commit(context: CommandContext) -> bool:
    return (can_edit(context) and is_blinded(context)) or context.document.permissions.decide


def can_create_report(context: CommandContext) -> bool:
    return can_view_model(context) and has_lesion(context)


def can_mark_prior(context: CommandContext) -> bool:
    return can_edit_lesion(context) and context.document.permissions.names


def can_separate_view(context: CommandContext) -> bool:
    return can_edit(context) and has_several_views(context)


def can_label_caliper(context: CommandContext) -> bool:
    return can_edit(context) and context.document.caliper is not None


def can_measure_depth(context: CommandContext) -> bool:
    image = context.document.image
    return can_edit_lesion(context) and image is not None and image.modality != "mammography"


def can_accept_suggestions(context: CommandContext) -> bool:
    return can_edit_lesion(context) and can_view_model(context)


def can_declare_modality(context: CommandContext) -> bool:
    return can_view_model(context) and context.document.can_declare_modality


def is_handout(context: CommandContext) -> bool:
    return context.navigator.source is not None and context.navigator.source.settings.is_handout


def can_record_pathology(context: CommandContext) -> bool:
    opened_case = context.document.opened_case
    return opened_case is not None and is_organiser(opened_case.study, context.navigator.reader)


def has_several_views(context: CommandContext) -> bool:
    lesion = context.session.lesions.selected
    return lesion is not None and len(lesion.views) > 1
