"""Making a study's references from the organiser's own readings."""

from collections.abc import Iterable
from dataclasses import replace

from lobula.annotations.ids import generate_id
from lobula.annotations.readings import EditSession, Reader
from lobula.io.cases import Case
from lobula.study.analysis_log import load_exclusions, record_decision
from lobula.study.cases import Reference
from lobula.study.study import Study

KEY_SOURCE = "The organiser’s outlines"
_EXCLUSION_REASON = "Their outlines are the reference."


def build_key_references(
    study: Study, reader: Reader, cases: Iterable[Case]
) -> dict[Case, Reference]:
    """Return the references that the readings of `reader`, drafts included, would change.

    Pathology and teaching notes are kept. "No lesion" marks a normal scan.
    """
    readings = {
        reading.case: reading
        for reading in study.load_readings(reader)  # The last round comes last.
        if reading.lesions or reading.answer == "no lesion"
    }
    references = {}
    for case in cases:
        if reading := readings.get(case.id):
            lesions = tuple(replace(lesion, suggestions=None) for lesion in reading.lesions)
            if lesions != (previous := study.load_reference(case)).lesions:
                references[case] = replace(previous, lesions=lesions, source=KEY_SOURCE)
    return references


def update_author_exclusion(study: Study, reader: Reader) -> None:
    """Exclude `reader` while any reference is theirs, as they would be compared with themselves."""
    is_author = any(study.load_reference(case).source == KEY_SOURCE for case in study.cases)
    exclusion = load_exclusions(study).get(reader.id)
    if is_author and exclusion is None:
        record_decision(study, "exclude", reader, _EXCLUSION_REASON)
    elif not is_author and exclusion and exclusion.text == _EXCLUSION_REASON:
        record_decision(study, "include", reader)


def unlock_author_reading(study: Study, reader: Reader, case: Case) -> None:
    """Replace the key author's committed reading by a draft, so that the key can be corrected."""
    reading = study.load_reading(case, reader)
    is_author = reader.id in study.settings.organisers and reader.id in load_exclusions(study)
    if is_author and reading.committed:
        versions = study.store.load_versions(reading.key)
        history = (EditSession(generate_id(), 1),)
        study.store.merge_versions([replace(reading, committed=None, done=False, history=history)])
        for version in versions:
            if version.reading.committed and not version.is_set_aside:
                study.store.set_version_aside(reading.key, version)
