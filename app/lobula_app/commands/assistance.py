"""The commands of assisted outlining: other candidates, and propagation through frames."""

from dataclasses import replace
from functools import partial, reduce

from lobula.annotations.ids import generate_id
from lobula.annotations.readings import Delineation, Reading
from lobula.errors import InputError
from lobula.geometry.outline import Outline
from lobula.models import assist
from lobula.utils.formatting import format_count
from lobula.utils.progress import Progress
from lobula_app.commands.context import CommandContext
from lobula_app.tools.assist import AssistTool
from lobula_app.widgets.tasks import run_with_progress


def select_next_candidate(context: CommandContext) -> None:
    tool = context.image_area.canvas.tool
    if not isinstance(tool, AssistTool) or not tool.has_candidates:
        raise InputError("Click a mass with the Assist tool (A) first.")
    tool.select_next_candidate()


def propagate_selected_outline(context: CommandContext) -> None:
    """Outline the selected mass on the neighbouring frames, as one lesion and one undo step."""
    document = context.document
    opened_case, image, reading = document.opened_case, document.image, document.reading
    source = document.lesion
    assert opened_case and image and reading and source
    lesion = context.session.lesions.selected
    assert lesion
    members = [view.delineation for view in lesion.views if view.case.id == opened_case.case.id]
    member_ids = {member.id for member in members}

    def predict_outlines(report_progress: Progress) -> list[Outline]:
        outlines: list[Outline] = []
        for outline in assist.propagation.propagate_outline(
            assist.outliner.load_bundled_outliner(),
            image,
            source.outline,
            {member.frame: member.outline for member in members},
            [other.outline for other in reading.lesions if other.id not in member_ids],
        ):
            outlines.append(outline)
            report_progress(len(outlines), image.frames)
        return outlines

    def add_outlines(outlines: list[Outline]) -> None:
        if document.opened_case is not opened_case or not _has_outline(document.reading, source):
            return
        # The copies keep the source's findings, joined cases and prior.
        joined = replace(source, lesion_id=lesion.id)
        added = [
            replace(joined, outline=outline, origin="assisted", suggestions=None, id=generate_id())
            for outline in outlines
        ]
        largest = max([*members, *added], key=lambda delineation: delineation.outline.area)
        if added:
            edited = [*(replace(member, lesion_id=lesion.id) for member in members), *added]
            change = partial(reduce, Reading.with_lesion, edited)
            document.edit_reading("Follow through the frames", change, largest.id)
        document.select_lesion(largest.id)
        context.session.show_status(
            f"Outlined on {format_count(len(added), 'more frame')}; this is where it is largest."
            if added
            else "The mass was not found on any further frame."
        )

    context.image_area.cine_bar.pause()
    run_with_progress(
        context.dialog_parent,
        "Following the mass through the frames",
        predict_outlines,
        add_outlines,
        context.session.notifications.show_error,
    )


def _has_outline(reading: Reading | None, delineation: Delineation) -> bool:
    current = reading.get_lesion(delineation.id) if reading else None
    return current is not None and current.outline == delineation.outline
