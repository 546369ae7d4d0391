"""The registry of commands, from which the menus, shortcuts, tooltips and Help are generated."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from PySide6.QtGui import QKeySequence

from lobula.annotations.readings import Answer
from lobula.lexicon import DESCRIPTORS
from lobula.reports.findings_text import format_category
from lobula_app.commands import (
    assistance,
    editing,
    findings,
    help,
    lesions,
    measuring,
    models,
    opening,
    output,
    predicates,
    results,
    studies,
    viewing,
)
from lobula_app.commands.context import CommandContext
from lobula_app.session.navigation.hanging_protocol import AUTOMATIC_LAYOUT
from lobula_app.session.overlay_settings import OVERLAYS
from lobula_app.tools.assist import NEXT_CANDIDATE_KEY
from lobula_app.tools.registry import TOOLS
from lobula_app.widgets.image_view import ZOOM_STEP

CommandCallback = Callable[[CommandContext], object]
StandardKey = QKeySequence.StandardKey


@dataclass(frozen=True)
class Command:
    """A menu command, which is a toggle if it has `checked`.

    Any gesture in progress is finished before it runs, unless `preserves_gesture` is set.
    """

    name: str
    title: str
    keys: str | StandardKey
    run: CommandCallback
    enabled: CommandCallback = lambda context: True
    checked: CommandCallback | None = None
    tip: str = ""
    preserves_gesture: bool = False
    auto_repeat: bool = False  # while its key is held


def _build_tool_command(name: str) -> Command:
    tool = TOOLS[name]
    predicate_by_tool: dict[str, CommandCallback] = {
        "assist": predicates.can_assist,
        "measure": predicates.has_case,
    }
    return Command(
        name,
        tool.title,
        tool.key,
        lambda context: context.image_area.select_tool(name),
        predicate_by_tool.get(name, predicates.can_edit),
        checked=lambda context: context.image_area.canvas.tool is context.image_area.tools[name],
        tip=tool.description,
    )


def _build_overlay_command(number: int, name: str) -> Command:
    return _view_command(
        f"show {name}",
        OVERLAYS[name].title,
        f"Ctrl+{number}",
        lambda context: context.session.overlays.toggle(name),
        predicates.can_view_model,
        checked=lambda context: name in context.session.overlays.visible_names,
        tip=OVERLAYS[name].description,
    )


def _build_descriptor_command(name: str, key: str) -> Command:
    title = f"Next {DESCRIPTORS[name].title.lower()}"
    handler = partial(findings.cycle_descriptor, name=name)
    return Command(f"next {name}", title, key, handler, predicates.can_edit_lesion)


def _build_category_command(category: str) -> Command:
    title = f"Category {format_category(category)}"
    title += " (then A, B or C)" if category == "4" else ""
    handler = partial(findings.record_category, category=category)
    return Command(f"category {category}", title, category, handler, predicates.can_edit_lesion)


def _build_nudge_command(direction: str, dx: int, dy: int) -> Command:
    title, handler = f"Nudge {direction.lower()}", partial(editing.nudge_outline, dx=dx, dy=dy)
    return Command(
        title.lower(),
        title,
        f"Shift+{direction}",
        handler,
        predicates.can_edit_lesion,
        auto_repeat=True,
    )


def _build_answer_command(answer: Answer, key: str) -> Command:
    return Command(
        answer,
        answer.capitalize(),
        key,
        partial(editing.toggle_answer, answer=answer),
        predicates.can_edit,
        checked=lambda context: (
            context.document.reading and context.document.reading.answer == answer
        ),
        tip="Your answer for this case, in place of an outline.",
    )


def _build_pathology_command(malignant: bool | None, keys: str) -> Command:
    def is_recorded(context: CommandContext) -> bool:
        opened_case = (
            context.document.opened_case if context.document.permissions.reference else None
        )
        return opened_case is not None and opened_case.reference.malignant is malignant

    title = f"Pathology: {studies.PATHOLOGY_LABELS[malignant]}"
    handler = partial(studies.record_pathology, malignant=malignant)
    return Command(
        title.lower(), title, keys, handler, predicates.can_record_pathology, is_recorded
    )


def _build_model_command(name: str, title: str) -> Command:
    handler = partial(models.select_model, name=name)
    return Command(
        name, title, "", handler, checked=lambda context: context.session.model_name == name
    )


def _build_layout_command(layout: int, title: str) -> Command:
    return Command(
        f"layout {layout}",
        title,
        f"Alt+{layout}",
        lambda context: context.navigator.set_layout(layout),
        checked=lambda context: context.navigator.layout == layout,
    )


_view_command = partial(Command, preserves_gesture=True)
_repeating_command = partial(Command, preserves_gesture=True, auto_repeat=True)

# `None` is a separator.
MENUS: dict[str, list[Command | None]] = {
    "&File": [
        Command(
            "open",
            "Open images…",
            StandardKey.Open,
            opening.prompt_for_images,
            tip="Open DICOM or picture files. You can also drop them on the window.",
        ),
        Command(
            "open folder",
            "Open folder…",
            "Ctrl+Shift+O",
            opening.prompt_for_directory,
            tip="List every image in a folder or a PACS export, or open a study's folder.",
        ),
        Command("examples", "Synthetic examples", "Ctrl+Shift+E", opening.open_examples),
        None,
        Command(
            "import",
            "Import outlines…",
            "Ctrl+I",
            opening.prompt_for_outlines,
            lambda context: context.document.permissions.import_outlines,
        ),
        Command("import data set", "Import a data set…", "", studies.show_import_dataset_dialog),
        Command(
            "export",
            "Export…",
            "Ctrl+E",
            output.show_export_dialog,
            predicates.has_case,
            tip="Write lesions as a table, masks, outlines or DICOM.",
        ),
        Command(
            "report",
            "Report…",
            "Ctrl+P",
            output.show_report_dialog,
            predicates.can_create_report,
            tip="A report of this examination: every lesion, with its views and its prior.",
        ),
        None,
        _view_command("save", "Save", StandardKey.Save, viewing.show_autosave_message),
        Command("quit", "Quit", "Ctrl+Q", lambda context: context.dialog_parent.close()),
    ],
    "&Edit": [
        _repeating_command(
            "undo",
            "Undo",
            StandardKey.Undo,
            editing.undo_edit,
            predicates.can_undo,
            tip="Take back one gesture.",
        ),
        _repeating_command(
            "redo",
            "Redo",
            "Ctrl+Shift+Z; Ctrl+Y",
            editing.redo_edit,
            predicates.can_redo,
            tip="Do it again.",
        ),
        None,
        _view_command("close outline", "Close outline", "Return; Enter", editing.close_outline),
        _view_command("cancel", "Cancel gesture", "Esc", editing.cancel_gesture),
        _view_command(
            "delete",
            "Delete point or lesion",
            "Del; Backspace",
            editing.delete_point_or_lesion,
            predicates.can_edit,
        ),
        Command(
            "smooth",
            "Smooth",
            "S",
            editing.smooth_selected_outline,
            predicates.can_edit_lesion,
            tip="Take the tremor out of the outline, keeping its area.",
        ),
        Command(
            "repair",
            "Repair crossing",
            "X",
            editing.repair_selected_outline,
            predicates.can_edit_lesion,
        ),
        _build_nudge_command("Left", -1, 0),
        _build_nudge_command("Right", 1, 0),
        _build_nudge_command("Up", 0, -1),
        _build_nudge_command("Down", 0, 1),
        None,
        Command("copy view", "Copy view", StandardKey.Copy, output.copy_view, predicates.has_case),
        Command(
            "copy sentence",
            "Copy findings sentence",
            "Ctrl+Shift+C",
            output.copy_findings_sentence,
            predicates.has_lesion,
        ),
    ],
    "&Tools": [
        *map(_build_tool_command, TOOLS),
        None,
        _view_command(
            "next candidate",
            "Another extent for this click",
            NEXT_CANDIDATE_KEY,
            assistance.select_next_candidate,
            predicates.can_assist,
            tip="Step through up to three outlines for one click of the Assist tool.",
        ),
        Command(
            "propagate",
            "Follow through the frames",
            "Shift+C",
            assistance.propagate_selected_outline,
            predicates.can_propagate,
            tip="Outline this mass on the neighbouring frames, and go to where it is largest.",
        ),
        None,
        _repeating_command(
            "smaller",
            "Smaller brush or pull",
            "[; -",
            lambda context: context.image_area.canvas.resize_tool(-1),
        ),
        _repeating_command(
            "larger",
            "Larger brush or pull",
            "]; +; =",
            lambda context: context.image_area.canvas.resize_tool(1),
        ),
        None,
        Command(
            "depth",
            "Depth from skin",
            "Shift+M",
            measuring.add_depth_caliper,
            predicates.can_measure_depth,
        ),
        Command(
            "label caliper",
            "Label the caliper…",
            "Ctrl+L",
            measuring.prompt_for_caliper_label,
            predicates.can_label_caliper,
        ),
        _view_command(
            "set scale",
            "Set scale from the caliper…",
            "K",
            measuring.prompt_for_scale,
            predicates.can_set_scale,
        ),
        Command(
            "clear scale",
            "Remove my scale",
            "Shift+K",
            measuring.clear_scale,
            predicates.has_reader_scale,
        ),
    ],
    "&Lesion": [
        Command(
            "next lesion",
            "Next lesion",
            "Q",
            lambda context: context.lesion_list.select_next_lesion(),
            predicates.has_case,
        ),
        Command(
            "location",
            "Side and clock position…",
            "F",
            findings.edit_location,
            predicates.can_edit_lesion,
        ),
        Command(
            "findings", "Go to the findings", "F4", findings.focus_form, predicates.can_edit_lesion
        ),
        Command(
            "link",
            "Join to the lesion in the other view",
            "L",
            lesions.join_views,
            predicates.can_edit_lesion,
            tip="Make both outlines one lesion, with one record and one probability.",
        ),
        Command(
            "separate",
            "Separate this view",
            "Ctrl+Shift+L",
            lambda context: context.session.lesions.split(),
            predicates.can_separate_view,
        ),
        Command(
            "prior",
            "Mark or unmark the prior",
            "Shift+L",
            lesions.toggle_prior,
            predicates.can_mark_prior,
            tip="Compare the lesion’s size with the same lesion in an earlier examination.",
        ),
        Command(
            "other view",
            "Go to the lesion’s next view",
            "J",
            lesions.go_to_next_view,
            predicates.has_several_views,
        ),
        None,
        Command(
            "accept",
            "Accept suggestions",
            "Y",
            findings.accept_suggestions,
            predicates.can_accept_suggestions,
        ),
        *map(
            _build_descriptor_command,
            ("shape", "orientation", "margin", "echo_pattern", "posterior"),
            ("F5", "F6", "F7", "F8", "F9"),
        ),
        None,
        *map(_build_category_command, "0123456"),
    ],
    "&Case": [
        Command(
            "previous",
            "Previous case",
            "PgUp",
            lambda context: context.navigator.step_case(-1),
            predicates.has_case_list,
            auto_repeat=True,
        ),
        Command(
            "next",
            "Next case",
            "PgDown",
            lambda context: context.navigator.step_case(1),
            predicates.has_case_list,
            auto_repeat=True,
        ),
        Command(
            "done",
            "Done, next",
            "D",
            editing.toggle_done,
            predicates.can_mark_done,
            checked=lambda context: context.document.reading and context.document.reading.done,
            tip="Mark the images on screen as done, and open the next that is not.",
        ),
        _view_command(
            "finish",
            "Commit this reading",
            "Ctrl+Return; Ctrl+Enter",
            editing.commit_reading,
            predicates.can_commit,
            tip="Lock your reading for good.",
        ),
        _build_answer_command("no lesion", "8"),
        _build_answer_command("cannot assess", "9"),
        None,
        _build_pathology_command(False, "Ctrl+7"),
        _build_pathology_command(True, "Ctrl+8"),
        _build_pathology_command(None, "Ctrl+9"),
        None,
        Command(
            "modality",
            "Kind of image…",
            "I",
            lambda context: context.side_panel.modality_selector.show_prompt(),
            predicates.can_declare_modality,
        ),
        Command(
            "search",
            "Search",
            StandardKey.Find,
            lambda context: context.case_list.search.setFocus(),
            predicates.has_case_list,
        ),
        Command(
            "sort",
            "Filter and sort…",
            "Ctrl+Shift+F",
            lambda context: context.case_list.filter_button.showMenu(),
            predicates.has_case_list,
        ),
        _view_command(
            "hide names",
            "Hide names",
            "N",
            viewing.toggle_names,
            checked=lambda context: context.session.privacy.are_names_hidden,
        ),
        None,
        Command(
            "play",
            "Play or pause",
            "C",
            lambda context: context.image_area.cine_bar.toggle_playback(),
            predicates.is_multiframe,
        ),
        Command(
            "earlier",
            "Previous frame",
            "Left",
            lambda context: context.image_area.cine_bar.step_frames(-1),
            predicates.is_multiframe,
            auto_repeat=True,
        ),
        Command(
            "later",
            "Next frame",
            "Right",
            lambda context: context.image_area.cine_bar.step_frames(1),
            predicates.is_multiframe,
            auto_repeat=True,
        ),
    ],
    "&View": [
        _build_layout_command(AUTOMATIC_LAYOUT, "Automatic layout"),
        _build_layout_command(1, "One viewport"),
        _build_layout_command(2, "Two viewports"),
        _build_layout_command(4, "Four viewports"),
        Command(
            "show prior",
            "Prior beside this image",
            "Shift+J",
            lesions.show_prior_image,
            predicates.has_case,
        ),
        Command(
            "next viewport",
            "Next viewport",
            "`",
            viewing.activate_next_viewport,
            predicates.has_case,
        ),
        _view_command(
            "link zoom",
            "Link zoom at equal millimetres",
            "Shift+Z",
            lambda context: context.image_area.toggle_linked_zoom(),
            checked=lambda context: context.image_area.is_zoom_linked,
        ),
        None,
        _view_command(
            "overlays",
            "Overlays",
            "V",
            lambda context: context.session.overlays.toggle_all(),
            predicates.can_view_model,
            checked=lambda context: context.session.overlays.visible_names,
            tip="Show or clear the hull, ellipse, skeleton and BD-RDP.",
        ),
        *(_build_overlay_command(number, name) for number, name in enumerate(OVERLAYS, 1)),
        _view_command(
            "coarseness",
            "Coarser BD-RDP",
            "G",
            lambda context: context.session.overlays.step_coarseness(),
            predicates.can_view_model,
        ),
        None,
        _repeating_command(
            "zoom in",
            "Zoom in",
            "Ctrl++; Ctrl+=",
            lambda context: context.image_area.canvas.zoom_by(ZOOM_STEP),
            predicates.has_case,
        ),
        _repeating_command(
            "zoom out",
            "Zoom out",
            "Ctrl+-",
            lambda context: context.image_area.canvas.zoom_by(1 / ZOOM_STEP),
            predicates.has_case,
        ),
        _view_command(
            "fit",
            "Whole image",
            "Ctrl+0; Home",
            lambda context: context.image_area.canvas.fit_image(),
            predicates.has_case,
        ),
        _view_command(
            "zoom to lesion", "Zoom to lesion", "Z", viewing.zoom_to_lesion, predicates.has_lesion
        ),
        _view_command(
            "actual pixels",
            "Actual pixels (1:1)",
            "Shift+Home",
            lambda context: context.image_area.canvas.show_actual_pixels(),
            predicates.has_case,
        ),
        _view_command(
            "loupe",
            "Loupe",
            "U",
            lambda context: context.image_area.toggle_loupe(),
            predicates.has_case,
            checked=lambda context: context.image_area.canvas.is_loupe_enabled,
            tip="Magnify around the pointer. Every tool still works.",
        ),
        _view_command(
            "flip",
            "Flip left to right",
            "Shift+F",
            lambda context: context.image_area.canvas.toggle_flip(),
            predicates.has_case,
            checked=lambda context: context.image_area.canvas.view.is_flipped,
        ),
        _view_command(
            "invert",
            "Invert",
            "Shift+I",
            lambda context: context.image_area.canvas.toggle_inversion(),
            predicates.has_case,
            checked=lambda context: context.image_area.canvas.is_inverted,
            tip="Swap black and white on screen. Results do not change.",
        ),
        _view_command(
            "next window",
            "Next window preset",
            "W",
            viewing.cycle_window_preset,
            predicates.has_case,
        ),
        _view_command(
            "reset window",
            "Window as first shown",
            "Shift+W",
            viewing.reset_window_level,
            predicates.has_case,
        ),
        _view_command(
            "next tab",
            "Next tab of the panel",
            "T",
            lambda context: context.side_panel.select_next_tab(),
        ),
    ],
    "&Reader study": [
        Command("new study", "New reader study…", StandardKey.New, studies.show_new_study_dialog),
        Command(
            "open study", "Open reader study or hand-out…", "Ctrl+Shift+S", opening.prompt_for_study
        ),
        Command("lesson", "Lesson: why readers differ", "", studies.show_lesson),
        Command("plan study", "Plan a reader study…", "", studies.show_planning_dialog),
        Command(
            "synthetic study",
            "Synthetic study of simulated readers",
            "",
            studies.show_synthetic_study,
        ),
        None,
        Command(
            "instructions", "Instructions", "F3", studies.show_instructions, predicates.is_blinded
        ),
        Command("try again", "Try again…", "", results.show_retry_dialog, results.can_try_again),
        Command(
            "results", "Your results…", "", results.show_results_dialog, results.can_see_results
        ),
        Command(
            "hand in",
            "Hand in…",
            "Ctrl+Shift+H",
            studies.submit_readings,
            predicates.is_handout,
            tip="Write your readings as one file for the organiser.",
        ),
        Command(
            "manage",
            "Manage the reader study…",
            "Ctrl+Shift+M",
            studies.show_manage_dialog,
            studies.can_manage_study,
        ),
        Command(
            "compare",
            "Compare readers…",
            "Ctrl+R",
            studies.show_agreement_window,
            predicates.has_case_list,
        ),
        None,
        Command(
            "conflicts",
            "Choose between versions…",
            "",
            studies.resolve_conflicts,
            predicates.has_case_list,
        ),
        Command(
            "merge",
            "Merge work saved elsewhere…",
            "",
            studies.merge_fallback_study,
            predicates.has_case_list,
        ),
        Command(
            "find images",
            "Find moved images…",
            "",
            studies.locate_moved_images,
            predicates.is_study_open,
        ),
        Command(
            "reader",
            "Change reader…",
            "Ctrl+U",
            studies.choose_reader,
            tip="Each reader's outlines are kept apart.",
        ),
    ],
    "&Model": [
        Command(
            "bundled",
            "Lobula’s models",
            "",
            models.select_bundled_model,
            checked=lambda context: not context.session.model_name,
        ),
        _build_model_command("chen", "Chen 2003: malignancy on ultrasound"),
        _build_model_command("sampat", "Sampat 2005: shape on mammograms"),
        Command(
            "model file",
            "From a file…",
            "",
            models.prompt_for_model_file,
            checked=lambda context: context.session.model_name == "file",
        ),
        None,
        Command("card", "About this model", "F2", models.show_model_card),
        Command("cards", "About the other models", "Shift+F2", models.show_other_model_cards),
        Command("train", "Train on my own cases…", "", models.show_training_dialog),
    ],
    "&Help": [
        _view_command("shortcuts", "Mouse and keys", "F1; ?", help.show_shortcuts),
        Command("about", "About Lobula", "", help.show_about),
    ],
}

COMMANDS = {command.name: command for menu in MENUS.values() for command in menu if command}

# Blocked while the next case loads, because the reader may intend them for that case.
OPEN_CASE_COMMANDS = {
    command.name for menu in ("&Edit", "&Lesion", "&Case") for command in MENUS[menu] if command
} - {"previous", "next", "cancel", "search", "sort", "hide names"} | {
    "set scale",
    "clear scale",
    "depth",
    "label caliper",
    "import",
    "report",
}


def run_command(context: CommandContext, name: str) -> None:
    command, canvas = COMMANDS[name], context.image_area.canvas
    if canvas.is_busy and not command.preserves_gesture:
        canvas.finish_pending_edit()
    if context.navigator.is_loading and name in OPEN_CASE_COMMANDS:
        context.session.show_status("The case was still opening, so that key did nothing.")
    elif command.enabled(context):
        context.session.run_guarded(partial(command.run, context))
