"""The commands that relate a lesion's views and its prior."""

from lobula.annotations.readings import Link
from lobula.errors import InputError
from lobula_app.commands.context import CommandContext
from lobula_app.session.navigation.hanging_protocol import find_prior_entry


def join_views(context: CommandContext) -> None:
    lesions = context.session.lesions
    lesions.join()
    assert lesions.selected
    context.session.show_status(
        f"Joined: lesion {lesions.get_number(lesions.selected)} has one record."
    )


def toggle_prior(context: CommandContext) -> None:
    is_marked = context.session.lesions.toggle_prior()
    context.session.show_status(
        "The prior is marked. It is compared, never pooled."
        if is_marked
        else "The prior is no longer marked."
    )


def go_to_next_view(context: CommandContext) -> None:
    lesion, document = context.session.lesions.selected, context.document
    assert lesion and document.reading and document.lesion
    addresses = [view.address for view in lesion.views]
    index = addresses.index(Link(document.reading.case, document.lesion.id))
    context.navigator.go_to_case(*addresses[(index + 1) % len(addresses)])


def show_prior_image(context: CommandContext) -> None:
    """Hang the image of the lesion's marked prior, or else the matching earlier image."""
    session, entry = context.session, context.navigator.entry
    assert entry and context.navigator.source
    prior = session.lesions.selected.prior if session.lesions.selected else None
    marked = context.navigator.source.find_entries(
        [view.case.id for view in prior.views] if prior else []
    )
    related = marked or session.worklist.get_patient_entries(entry)
    if (prior_entry := find_prior_entry(entry, related) or next(iter(marked), None)) is None:
        raise InputError("No earlier image of this breast is listed. Drag one onto the image.")
    context.navigator.hang_beside(prior_entry)
