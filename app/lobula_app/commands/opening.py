"""Routing of selected, dropped and command-line paths to the handler for their file type."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog

import lobula
from lobula.errors import InputError
from lobula.study.exchange.archives import ARCHIVE_SUFFIXES, detect_archive_kind
from lobula_app import session
from lobula_app.commands import editing, models, studies
from lobula_app.commands.context import CommandContext
from lobula_app.widgets.tasks import run_with_progress

_LAST_DIRECTORY_KEY = "last-folder"
_MODEL_SUFFIX = ".lobula-model"
# Classifying a file as mask or image decodes it, so larger selections go to the directory scan.
_MAX_CLASSIFIED_PATHS = 4


def open_paths(
    context: CommandContext, paths: Sequence[Path], outlines: Sequence[Path] = ()
) -> None:
    """Open `paths`. Outline files are imported onto the image among them, or the open image."""

    def resolve_handler(_: object) -> Callable[[], object]:
        archive_kinds = (
            {detect_archive_kind(path) for path in paths} if len(paths) < 1000 else {None}
        )
        if archive_kinds == {"handin"}:
            return partial(studies.collect_submissions, context, paths)
        if archive_kinds & {"handout", "answers"}:
            archive_path = next(
                path for path in paths if detect_archive_kind(path) in ("handout", "answers")
            )
            return partial(studies.open_study_archive, context, archive_path)
        if paths[0].suffix.lower() == _MODEL_SUFFIX:
            return partial(models.select_model, context, paths[0])
        should_classify = len(paths) <= _MAX_CLASSIFIED_PATHS and (len(paths) > 1 or has_image)
        outline_paths = [
            path for path in paths if should_classify and lobula.io.outlines.is_outline_file(path)
        ]
        image_paths = [path for path in paths if path not in outline_paths]
        if len(image_paths) > 1:
            outline_paths = []  # It is ambiguous which image they belong to.
        import_outlines = partial(_import_outline_files, context, [*outline_paths, *outlines])
        if image_paths and (outline_paths or outlines) and not image_paths[0].is_file():
            raise InputError.for_file(
                image_paths[0], "outlines go with one image file, and this is none."
            )
        if not image_paths:
            return import_outlines
        return partial(
            context.navigator.open_paths,
            image_paths,
            on_opened=import_outlines if outline_paths or outlines else None,
        )

    has_image = context.document.opened_case is not None
    context.session.notifications.clear()
    context.navigator.supersede_open_request()
    run_with_progress(
        context.dialog_parent,
        "Opening",
        resolve_handler,
        context.session.run_guarded,
        context.session.notifications.show_error,
    )


def open_initial_source(
    context: CommandContext, path: Path | None = None, outline: Path | None = None
) -> None:
    """Open `path`, or else the last location, or on a first launch the examples."""
    if path is not None:
        open_paths(context, [path], [outline] if outline else [])
    elif not context.navigator.open_last_location():
        open_examples(context)


def _import_outline_files(context: CommandContext, paths: Sequence[Path]) -> None:
    for path in paths:
        context.session.run_guarded(partial(editing.import_outline_file, context, path))


def prompt_for_images(context: CommandContext) -> None:
    # DICOM files often have no extension, so "All files" is the first filter.
    name_filters = (
        "All files (*);;DICOM (*.dcm DICOMDIR);;NIfTI and NRRD (*.nii *.nii.gz *.nrrd);;"
        "Pictures (*.png *.jpg *.jpeg *.tif *.tiff *.bmp)"
    )
    names, _ = QFileDialog.getOpenFileNames(
        context.dialog_parent, "Open images", _get_last_directory(context), name_filters
    )
    _open_selected_paths(context, names)


def prompt_for_directory(context: CommandContext) -> None:
    title = "Open a folder of images, or a study"
    _open_selected_paths(
        context,
        [
            QFileDialog.getExistingDirectory(
                context.dialog_parent, title, _get_last_directory(context)
            )
        ],
    )


def prompt_for_study(context: CommandContext) -> None:
    name_filters = (
        f"Studies (study.json {' '.join(f'*{suffix}' for suffix in ARCHIVE_SUFFIXES.values())})"
    )
    name, _ = QFileDialog.getOpenFileName(
        context.dialog_parent, "Open a study", _get_last_directory(context), name_filters
    )
    _open_selected_paths(context, [name])


def prompt_for_outlines(context: CommandContext) -> None:
    patterns = " ".join(f"*{suffix}" for suffix in lobula.io.outlines.OUTLINE_SUFFIXES)
    name_filters = f"Masks and outline files ({patterns});;All files (*)"
    name, _ = QFileDialog.getOpenFileName(
        context.dialog_parent, "Import outlines", _get_last_directory(context), name_filters
    )
    if name:
        editing.import_outline_file(context, Path(name))


def open_examples(context: CommandContext) -> None:
    def show_introduction() -> None:
        actions = {
            "Open your own…": partial(context.session.request_command, "open"),
            "Take the lesson": partial(context.session.request_command, "lesson"),
        }
        text = "These images are synthetic. Try pulling an outline."
        context.session.notifications.show_message(text, actions)

    reader, is_latest_request = context.navigator.reader, context.navigator.supersede_open_request()
    run_with_progress(
        context.dialog_parent,
        "Making the synthetic examples",
        lambda _: session.example_study.prepare_example_study(reader),
        lambda study_directory: (
            context.navigator.open_paths([study_directory], on_opened=show_introduction)
            if is_latest_request()
            else None
        ),
        context.session.notifications.show_error,
    )


def _open_selected_paths(context: CommandContext, names: Sequence[str]) -> None:
    if paths := [Path(name) for name in names if name]:
        context.session.preferences.set(_LAST_DIRECTORY_KEY, str(paths[0].parent))
        open_paths(context, paths)


def _get_last_directory(context: CommandContext) -> str:
    return str(context.session.preferences.get(_LAST_DIRECTORY_KEY, Path.home()))
