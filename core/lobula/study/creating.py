"""Creating a study from an image directory, a manifest or a public data set."""

import shutil
from collections import Counter, defaultdict
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from lobula.annotations.ids import generate_id
from lobula.errors import InputError
from lobula.io.atomic import TEMPORARY_SUFFIX, rename_atomically
from lobula.io.cases import Case
from lobula.io.manifests.public_datasets import BREAST, BUS_BRA
from lobula.lesions.examinations import get_examination_key
from lobula.lexicon import Modality, validate_modality
from lobula.study.cases import Reference, Settings
from lobula.study.exchange.manifest_import import build_readings
from lobula.study.images.image_files import describe_file, make_absolute
from lobula.study.images.sampling import sample_images
from lobula.study.sources import LoadedRow, Source, collect_lesions, get_lesion_key, load_rows
from lobula.study.study import Study
from lobula.utils.progress import Progress, ignore_progress

__all__ = ["create_study"]

_CREDITS = {
    BREAST: "Images and reference outlines: BrEaST (Pawłowska et al., Sci Data 2024;11:148), "
    "CC BY 4.0.",
    BUS_BRA: "Images and reference outlines: BUS-BRA (Gómez-Flores, Gregorio-Calas and Pereira, "
    "Med Phys 2024;51:3110).",
}


class CreatedStudy(NamedTuple):
    study: Study
    notes: list[str]  # warnings about what was excluded


def create_study(
    study_directory: str | PathLike[str],
    source: Source,
    settings: Settings,
    modality: Modality | None = None,
    sample: int | None = None,
    seed: int | None = None,
    progress: Progress = ignore_progress,
    group_views: bool = False,
    balanced: bool = False,
) -> CreatedStudy:
    """Create a study that refers to the source's images, without copying them.

    A failure or a cancellation leaves no study behind.

    Parameters
    ----------
    study_directory : str or path-like
        The destination, which must be absent or empty.
    source : Source
        The result of `lobula.study.sources.open_source`.
    settings : Settings
        The title, mode and organisers.
    modality : {"ultrasound", "mammography", "other"}, optional
        Applies to images for which the source specifies none. Unless it is "other", it also
        confirms that they show a breast.
    sample : int, optional
        The number of images to select at random. The default is all.
    seed : int, optional
        The seed of that selection.
    progress : callable
        Called with the completed and total step counts; it may raise to cancel.
    group_views : bool
        In a blinded study, present the views of one lesion, or else one examination's DICOM
        images of one breast, as one case. `sample` then counts a named lesion's views as one.
    balanced : bool
        Whether the sample has equal numbers of benign and malignant cases, as far as they last.

    Returns
    -------
    study : Study
        The new study.
    notes : list of str
        Warnings about what was excluded, with the reasons.

    Raises
    ------
    InputError
        If `study_directory` is a file or is not empty, or if no image can be used.
    """
    validate_modality(modality)
    study_directory = make_absolute(study_directory)
    if study_directory.exists() and (
        not study_directory.is_dir() or any(study_directory.iterdir())
    ):
        raise InputError.for_file(
            study_directory, "this exists already. Choose another title or place."
        )
    rows = source.select_images(
        sample_images(source.dataset.rows, sample, seed, group_views, balanced)
    ).dataset.rows
    notes = list(source.problems)
    rows_by_image = load_rows(rows, notes, progress)
    if not rows_by_image:
        raise InputError(" ".join(["No image could be used.", *notes[:1]]))

    cases = build_cases(rows_by_image, study_directory, modality, notes)
    if group_views and settings.blinded:
        cases = assign_groups(cases)
    settings = replace(settings, credit=settings.credit or _CREDITS.get(source.dataset.name, ""))
    staging = study_directory.with_name(f".{generate_id()}{TEMPORARY_SUFFIX}")
    try:
        staged = Study.create(staging, settings, cases)
        store_case_contents(staged, cases, rows_by_image, source, notes, progress)
        if study_directory.exists():
            study_directory.rmdir()
        rename_atomically(staging, study_directory, replace=True)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return CreatedStudy(Study(study_directory), list(dict.fromkeys(notes)))


def build_cases(
    rows_by_image: list[list[LoadedRow]],
    study_directory: Path,
    modality: Modality | None,
    notes: list[str],
) -> list[Case]:
    # Random pseudonyms: a hash of a patient number could be reversed by brute force.
    pseudonyms: dict[object, str] = defaultdict(generate_id)
    return [
        _build_case(image_rows, study_directory, modality, pseudonyms, notes)
        for image_rows in rows_by_image
    ]


def store_case_contents(
    study: Study,
    cases: list[Case],
    rows_by_image: list[list[LoadedRow]],
    source: Source,
    notes: list[str],
    progress: Progress,
) -> None:
    """Store the references and the readings that each case's rows hold."""
    readings = []
    for completed, (case, image_rows) in enumerate(zip(cases, rows_by_image, strict=True)):
        progress(completed, len(cases))
        if (reference := _build_reference(image_rows, source, notes)) != Reference():
            study.set_reference(case, reference)
        readings += build_readings(study, case.id, image_rows, notes)
    for reader in dict.fromkeys(reading.reader for reading in readings):
        study.store.enrol_reader_if_new(reader)
    study.store.merge_versions(readings)


def assign_groups(cases: list[Case]) -> list[Case]:
    """Give a random `group` to each set of images that may show one lesion on one date."""
    keys = [
        (get_examination_key(case), case.lesion, case.side)
        if case.lesion or case.examination
        else case.id
        for case in cases
    ]
    groups = {key: generate_id() for key, count in Counter(keys).items() if count > 1}
    return [replace(case, group=groups.get(key, "")) for case, key in zip(cases, keys, strict=True)]


def _build_case(
    image_rows: list[LoadedRow],
    study_directory: Path,
    modality: Modality | None,
    pseudonyms: dict[object, str],
    notes: list[str],
) -> Case:
    # A table may give the scale or the modality on only one of an image's rows.
    scale_row = next((loaded for loaded in image_rows if loaded.row.mm_per_pixel), image_rows[0])
    modality_row = next((loaded for loaded in image_rows if loaded.row.modality), image_rows[0])
    case = replace(
        scale_row.case, modality=modality_row.case.modality, is_breast=modality_row.case.is_breast
    )
    if modality == "other" and case.is_breast is None:
        case = replace(case, modality=modality)
    elif modality and case.modality in (None, modality) and case.is_breast is None:
        case = replace(case, modality=modality, is_breast=True)
    if len({loaded.row.mm_per_pixel for loaded in image_rows} - {None}) > 1:
        notes.append(f"{case.name}: its rows give different scales, so it has none.")
        case = replace(case, mm_per_pixel=None, regions=())
    ages = {loaded.row.age for loaded in image_rows} - {None}
    if len(ages) > 1:
        notes.append(f"{case.name}: its rows give different ages, so neither is used.")
    elif ages:
        case = replace(case, age=ages.pop())
    if len(names := dict.fromkeys(loaded.row.name for loaded in image_rows)) > 1:
        notes.append(f"{' and '.join(names)} hold the same picture, so they are one case.")
    patient = next((loaded.row.patient for loaded in image_rows if loaded.row.patient), "")
    lesions = {
        get_lesion_key(replace(item.row, patient=patient)) for item in image_rows if item.row.lesion
    }
    dated_case = next((item.case for item in image_rows if item.row.exam_date), case)
    return replace(
        case,
        files=(describe_file(scale_row.row.image, study_directory),),
        patient=pseudonyms[patient] if patient else "",
        examination=dated_case.examination,
        exam_date=dated_case.exam_date,
        view=next((loaded.row.view for loaded in image_rows if loaded.row.view), case.view),
        lesion=lesions.pop() if patient and len(lesions) == 1 else "",
    )


def _build_reference(image_rows: list[LoadedRow], source: Source, notes: list[str]) -> Reference:
    diagnoses = {loaded.row.malignant for loaded in image_rows} - {None}
    if len(diagnoses) > 1:
        name = image_rows[0].row.name
        notes.append(f"{name}: its rows say both benign and malignant, so it has no pathology.")
    lesions = collect_lesions(loaded for loaded in image_rows if not loaded.row.reader)
    malignant = diagnoses.pop() if len(diagnoses) == 1 else None
    return Reference(lesions, malignant, "" if lesions is None else source.dataset.name)
