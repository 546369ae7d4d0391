"""Assigning a case to the file that the user names, where the study cannot identify one."""

from dataclasses import replace

from lobula.errors import InputError
from lobula.io.cases import Case
from lobula.io.identity import NO_HEADER, get_identity
from lobula.io.image import Image
from lobula.study.images.case_headers import find_identity
from lobula.study.images.case_images import create_case, get_known_paths
from lobula.study.images.image_files import describe_file
from lobula.study.study import Study


def find_unassigned_cases(study: Study, image: Image) -> list[Case]:
    """Return the cases with the pixels of `image` whose own file is unknown or missing."""
    return [
        case
        for case in study.find_cases(image.fingerprint)
        if find_identity(case, get_known_paths(case, study.directory), study.settings) is None
    ]


def reassign_case(study: Study, case_id: str, image: Image) -> None:
    """Take the case's identity, side and scale from `image`, and forget its other files.

    Uncommitted lesions that have the previous header's side get the side of `image`.
    """
    previous = study.get_case(case_id)
    if study.settings.blinded:
        raise InputError("A blinded study fixes each case’s side and scale for all its readers.")
    if image.path is None or image.fingerprint not in previous.fingerprints:
        raise InputError.for_file(image.path or "The image", "it holds a different picture.")
    case = replace(
        create_case(case_id, image),
        fingerprints=previous.fingerprints,
        files=(describe_file(image.path, study.directory),),
        lesion=previous.lesion,
        synthetic=previous.synthetic,
    )
    if case.modality in (None, previous.modality) and case.is_breast is None:
        case = replace(case, modality=previous.modality, is_breast=previous.is_breast)
    case = study.with_identity(case, get_identity(image))
    if case.header_digest == NO_HEADER or not case.patient or previous.lesion:
        case = replace(case, patient=previous.patient)  # Keep a manifest's grouping.
    if case.side and case.side != previous.side:
        _replace_side(study, previous, case.side)
    study.replace_case(case)


def _replace_side(study: Study, previous: Case, side: str) -> None:
    for stored in study.load_readings():
        if stored.case != previous.id or stored.committed:
            continue
        reading = study.load_reading(previous, stored.reader, stored.round)
        lesions = tuple(
            replace(lesion, findings=replace(lesion.findings, side=side))
            if lesion.findings.side == previous.side
            else lesion
            for lesion in reading.lesions
        )
        if lesions != reading.lesions:
            study.save_reading(replace(reading, lesions=lesions))
