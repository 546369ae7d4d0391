"""Writing the handout and answer archives that an organiser sends to readers."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from pathlib import Path

from lobula.annotations.readings import Delineation
from lobula.errors import InputError
from lobula.geometry.outline import Outline
from lobula.io.calibration import Calibration
from lobula.io.cases import Case
from lobula.io.image_loading import open_image
from lobula.lesions.planes import get_standard_view_name
from lobula.models.published import BUNDLED_MALIGNANCY_MODELS
from lobula.study.blanking import Blanking, load_redaction, save_redaction
from lobula.study.blinding import are_answers_released
from lobula.study.cases import Reference, Settings
from lobula.study.exchange.archives import (
    create_archive,
    get_image_entry_name,
    get_reference_entry_name,
)
from lobula.study.exchange.class_outlines import (
    collect_class_outlines,
    encode_class_outlines,
    get_class_entry_name,
)
from lobula.study.exchange.handout_images import encode_handout_image
from lobula.study.storage.study_format import encode_reference, encode_study
from lobula.study.storage.sync_conflicts import find_reference_copies
from lobula.study.study import Study
from lobula.utils.formatting import format_count
from lobula.utils.progress import Progress, ignore_progress

__all__ = ["write_handout"]

_MAX_HANDOUT_AGE = 90.0  # A higher age is rare enough to identify a patient.


def write_handout(
    study: Study,
    path: str | PathLike[str],
    blanking: Blanking | None = None,
    progress: Progress = ignore_progress,
    include_age: bool = False,
) -> None:
    """Write a blinded study as one archive for readers, without file names or headers.

    Reference answers are included only in practice mode. The class list is included.

    Parameters
    ----------
    study : Study
        The organiser's study.
    path : str or path-like
        The archive to write. An existing file is replaced.
    blanking : Blanking, optional
        The regions to redact, which are saved in the study. The default is the last saved.
    progress : callable
        Called with the completed and total case counts; it may raise to cancel.
    include_age : bool
        Whether readers get each patient's age, in whole years. An age over 90 is given as 90.

    Raises
    ------
    InputError
        If the study is unblinded, closed or itself a handout, an image is missing, the
        content exceeds 500 MB, or `path` cannot be written.
    """
    study.refresh()
    if not study.settings.blinded or study.settings.is_handout:
        raise InputError("Only an organiser’s practice, exercise or research study is handed out.")
    if study.settings.closed:
        raise InputError("This study is closed. Reopen it before handing it out.")
    if study.settings.mode == "practice":
        _check_references(study)
    if blanking is None:
        blanking = load_redaction(study)
    save_redaction(study, blanking)
    # Increment the revision, so that a reader's copy prefers this handout's redaction.
    study.update_settings(lambda settings: settings)
    settings = replace(
        _build_handout_settings(study.settings), released_round=0, roster=study.settings.roster
    )
    cases, handout_cases = _sort_cases_by_id(study), []
    with create_archive(path) as add_entry, tempfile.TemporaryDirectory() as temporary_directory:
        for completed, case in enumerate(cases):
            image = study.open_image_for_organiser(case)
            data = encode_handout_image(
                image,
                blanking.get_boxes(case),
                _make_fixed_progress(progress, completed, len(cases)),
            )
            add_entry(get_image_entry_name(case), data)
            # Decode the encoded image to get exactly the fingerprint that the reader will compute.
            (copy := Path(temporary_directory, "image")).write_bytes(data)
            handout_case = _anonymize_case(case, open_image(copy).fingerprint, image.calibration)
            if include_age and image.age:
                handout_case = replace(handout_case, age=min(image.age // 1, _MAX_HANDOUT_AGE))
            handout_cases.append(handout_case)
        handout_cases += _build_dropped_placeholders(study)
        if settings.mode == "practice":
            _add_references(study, add_entry)
        add_entry("handout.json", encode_study(study.id, settings, handout_cases))


def write_answers(study: Study, path: str | PathLike[str]) -> None:
    """Write the reference answers and the class's anonymous outlines to `path`.

    The answers must be released, or the study closed.
    """
    study.refresh()
    if not (study.settings.closed or are_answers_released(study.settings)):
        raise InputError("Release the answers, or close the study, before sending them.")
    _check_references(study)
    with create_archive(path) as add_entry:
        _add_references(study, add_entry)
        class_outlines = collect_class_outlines(study)
        for case in _sort_cases_by_id(study):
            if outlines := class_outlines.get(case.id):
                add_entry(get_class_entry_name(case), encode_class_outlines(outlines))
        add_entry(
            "answers.json", encode_study(study.id, _build_handout_settings(study.settings), [])
        )


def has_answers(reference: Reference) -> bool:
    return (
        reference.lesions is not None
        or reference.malignant is not None
        or bool(reference.teaching_note)
    )


def describe_handout(study: Study) -> str:
    """Return a sentence on the cases and answers that the study's hand-out holds."""
    contents = f"It holds {format_count(len(study.cases), 'case')}"
    if study.settings.mode != "practice":
        return f"{contents} and no answers."
    answer_count = sum(has_answers(study.load_reference(case)) for case in study.cases)
    if not answer_count:
        return f"{contents} and no answers, as the study has none: readers will get no feedback."
    if answer_count < len(study.cases):
        return f"{contents}, with answers for {answer_count:,}. The others will give no feedback."
    return f"{contents} with their answers, as practice needs."


def _check_references(study: Study) -> None:
    """Raise InputError if the answers to be sent are damaged or have a conflict copy."""
    if error_message := next(find_reference_copies(study), None):
        raise InputError(error_message)
    for case in study.cases:
        study.read_reference(case)


def _make_fixed_progress(progress: Progress, completed: int, total: int) -> Progress:
    """Return a callback that repeats one progress value, so a cine can be cancelled midway."""
    return lambda frame, frame_count: progress(completed, total)


def _sort_cases_by_id(study: Study) -> list[Case]:
    """Return the cases by random id, since the source often lists benign cases first."""
    return sorted(study.cases, key=lambda case: case.id)


def _build_handout_settings(settings: Settings) -> Settings:
    return replace(
        settings, is_handout=True, organisers=(), roster=(), reader_names={}, merged_readers={}
    )


def _build_dropped_placeholders(study: Study) -> list[Case]:
    """Return only as much of each dropped case as the other cases' codes depend on."""
    return [
        Case(
            case_id,
            group=case.group,
            added_round=case.added_round,
            added_revision=case.added_revision,
            is_dropped=True,
        )
        for case_id, case in sorted(study.file.contents.cases.items())
        if case.is_dropped
    ]


def _anonymize_case(case: Case, fingerprint: str, calibration: Calibration) -> Case:
    """Copy an allowlist of fields, so that a new `Case` field is excluded by default."""
    # An original's fingerprint could confirm a guess at redacted text. Only those that the model
    # card already publishes are kept, so that a reader's statistics still detect training images.
    training_fingerprints = [
        fingerprint
        for load_model in BUNDLED_MALIGNANCY_MODELS.values()
        for fingerprint in load_model().card.training_images.intersection(case.fingerprints)
    ]
    return Case(
        id=case.id,
        fingerprints=tuple(dict.fromkeys((fingerprint, *training_fingerprints))),
        shape=case.shape,
        frames=case.frames,
        frame_seconds=case.frame_seconds,
        modality=case.modality,
        is_breast=case.is_breast,
        mm_per_pixel=calibration.mm_per_pixel,
        mm_per_pixel_by_frame=calibration.by_frame,
        regions=calibration.regions,
        pixel_aspect=case.pixel_aspect,
        side=case.side,
        synthetic=case.synthetic,
        group=case.group,
        added_round=case.added_round,
        added_revision=case.added_revision,
        lesion=case.group if case.lesion else "",
        view=get_standard_view_name(case.view),
    )


def _add_references(study: Study, add_entry: Callable[[str, bytes], None]) -> None:
    for case in _sort_cases_by_id(study):
        reference = study.read_reference(case)
        lesions = reference.lesions and tuple(map(_remove_free_text, reference.lesions))
        if has_answers(reference):
            add_entry(
                get_reference_entry_name(case),
                encode_reference(
                    Reference(lesions, reference.malignant, teaching_note=reference.teaching_note)
                ),
            )


def _remove_free_text(lesion: Delineation) -> Delineation:
    """Return `lesion` without its label and note, which often name a file or a person."""
    outline = Outline(lesion.outline.points, frame=lesion.outline.frame)
    findings = replace(lesion.findings, note="")
    return Delineation(outline, lesion.origin, findings, id=lesion.id, lesion_id=lesion.lesion_id)
