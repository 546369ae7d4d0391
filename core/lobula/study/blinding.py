"""Blinding: a reader's permissions, reading order and case codes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from string import ascii_lowercase, ascii_uppercase

from lobula.annotations.field_rules import FIELD_TITLES
from lobula.annotations.ids import derive_id
from lobula.annotations.readings import Reader, Reading, SecondDecision, Status
from lobula.errors import InputError
from lobula.io.cases import Case
from lobula.study.aided import check_case_is_rated, is_reading_aided
from lobula.study.cases import Settings
from lobula.study.readers import current_reader, list_local_readers
from lobula.study.study import Study

STILL_BLINDED = (
    "This study is still blinded: its answers are not released to you. Comparing, exporting and "
    "training wait until they are, and you have committed every case."
)


@dataclass(frozen=True)
class Permissions:
    edit: bool
    assist: bool
    import_outlines: bool
    names: bool  # file names, directories, header text and patient grouping
    model: bool  # probability, suggestions, features and geometric overlays
    reference: bool  # the reference outline, pathology and practice feedback
    other_readers: bool
    decide: bool = False  # the unaided reading is locked, and the second decision is due


def get_permissions(
    study: Study, reading: Reading, statuses: Mapping[str, Status] | None = None
) -> Permissions:
    """Return what the reading window may show and edit. Organisers are blinded too.

    One view's answers would reveal another's, so they wait for the commit of the whole group.
    `statuses` are the reader's, by case id; the default is those on disk.
    """
    settings = study.settings
    can_edit = not (reading.committed or settings.closed) and reading.round == settings.round
    if not settings.blinded:
        return Permissions(can_edit, can_edit, can_edit, True, True, True, True)
    can_decide, can_edit = can_edit and reading.locked, can_edit and not reading.locked
    case = study.file.contents.cases.get(reading.case)
    is_aided = can_decide or (can_edit and is_reading_aided(settings, case, reading))
    is_answered = reading.committed is not None and reading.round == settings.round
    is_answered = is_answered and _are_other_views_committed(study, reading, statuses)
    is_released = settings.closed or (is_answered and are_answers_released(settings))
    shows_feedback = is_released or (is_answered and settings.mode == "practice")
    return Permissions(
        edit=can_edit,
        assist=can_edit and settings.allow_assistance,
        import_outlines=False,
        names=settings.closed,
        model=shows_feedback or is_aided,
        reference=shows_feedback,
        other_readers=is_released,
        decide=can_decide,
    )


def _are_other_views_committed(
    study: Study, reading: Reading, statuses: Mapping[str, Status] | None
) -> bool:
    case = study.file.contents.cases.get(reading.case)
    if case is None or not case.group:
        return True
    if statuses is None:
        statuses = study.get_statuses(reading.reader, reading.round)
    other_ids = {other.id for other in get_group_cases(study, case)} - {case.id}
    return all(statuses.get(case_id) == "committed" for case_id in other_ids)


def get_group_cases(study: Study, case: Case) -> list[Case]:
    """Return the images that are read as one case with `case`, itself included, in code order."""
    if not case.group:
        return [case]
    return sorted(
        (other for other in study.cases if other.group == case.group), key=lambda other: other.id
    )


def commit_group(readings: Iterable[Reading], unblinded: bool = False) -> list[Reading]:
    """Return the uncommitted readings of one group, committed. Raise if any is unanswered."""
    drafts = [reading for reading in readings if not reading.committed]
    if len(drafts) > 1 and not all(reading.lesions or reading.answer for reading in drafts):
        raise InputError(
            "Outline the lesion on every view of this case, or answer “no lesion” or "
            "“cannot assess” for that view, first."
        )
    return [reading.commit(unblinded) for reading in drafts]


def check_required_fields(study: Study, reading: Reading) -> None:
    """Raise InputError if a lesion of `reading` lacks a field that the study requires."""
    rules, modality = study.settings.field_rules, study.get_case(reading.case).modality
    for number, lesion in enumerate(() if reading.committed else reading.lesions, 1):
        if names := rules.find_missing_fields(lesion.findings, modality, reading.edition):
            subject = f"Outline {number}" if len(reading.lesions) > 1 else "This lesion"
            titles = ", ".join(FIELD_TITLES[name].lower() for name in names)
            raise InputError(f"{subject} still needs: {titles}. Then commit.")


def commit_case(study: Study, readings: Sequence[Reading], unblinded: bool) -> list[Reading]:
    """Return one case's `readings` committed, or only locked if a second decision is to follow."""
    settings = study.settings
    committed = commit_group(readings, unblinded)
    if settings.aid == "none":
        return committed
    check_case_is_rated(readings)
    if settings.aid != "sequential":
        return [
            replace(r, aided=is_reading_aided(settings, study.get_case(r.case), r))
            for r in committed
        ]
    locked = [reading.lock() for reading in readings if not reading.committed]
    if any(reading.lesions for reading in readings):
        return locked
    # The model needs an outline, so there is nothing to show.
    return [reading.decide_again(SecondDecision(), unblinded) for reading in locked]


def is_organiser(study: Study, reader: Reader) -> bool:
    settings = study.settings
    return not settings.is_handout and (not settings.blinded or reader.id in settings.organisers)


def check_study_access(study: Study, reader: Reader | None = None) -> None:
    """Raise InputError unless `reader` may compare, export and train, which reveal all answers.

    Without `reader`, as on the command line, the readers of this user account are checked. An
    account that takes no part in the study may use the organiser's directory.
    """
    if reader is None and study.settings.is_handout:
        reader = current_reader()
    readers = [reader] if reader else list_local_readers()
    is_participant = reader is not None or not set(readers).isdisjoint(study.list_readers())
    if is_participant and not any(can_access_whole_study(study, local) for local in readers):
        raise InputError(STILL_BLINDED)


def can_access_whole_study(study: Study, reader: Reader) -> bool:
    """Return whether `reader` may compare, export and train, which reveal all answers."""
    if study.settings.closed or is_organiser(study, reader):
        return True
    if not are_answers_released(study.settings):
        return False
    statuses = study.get_statuses(reader)
    return all(statuses.get(case.id) == "committed" for case in study.cases)


def get_reading_order(study: Study, reader: Reader, round: int | None = None) -> list[Case]:
    """Return the cases in a deterministic order, shuffled per reader and round if blinded."""
    if not study.settings.blinded:
        return study.cases
    round = round or study.settings.round
    return sorted(
        study.cases,
        key=lambda case: (derive_id(case.group or case.id, "order", round, reader.id), case.id),
    )


def get_case_codes(
    study: Study, round: int | None = None, include_dropped: bool = False
) -> dict[str, str]:
    """Return codes by case id: A001, A002... in round 1, reshuffled as B001... in round 2.

    The views of a group share a number: A001a, A001b. A dropped case keeps its number, and added
    ones follow the others until the next round. An unblinded study's are in order of addition.
    """
    round = round or study.settings.round
    cases, groups = study.file.contents.cases, defaultdict(list)
    for case in cases.values():
        groups[case.group or case.id].append(case.id)
    keys, letter, digits = list(groups), ascii_uppercase[round - 1], 3
    if study.settings.blinded:
        revisions = {
            case.group or case.id: case.added_revision if case.added_round >= round else 0
            for case in cases.values()
        }
        keys.sort(key=lambda key: (revisions[key], derive_id(key, "code", round)))
        digits = max(digits, len(str(list(revisions.values()).count(0))))
    return {
        case_id: f"{letter}{number:0{digits}}{_format_view_suffix(index, len(groups[key]))}"
        for number, key in enumerate(keys, 1)
        for index, case_id in enumerate(sorted(groups[key]))
        if include_dropped or not cases[case_id].is_dropped
    }


def _format_view_suffix(index: int, view_count: int) -> str:
    if view_count == 1:
        return ""
    return ascii_lowercase[index] if view_count <= len(ascii_lowercase) else f"v{index + 1}"


def get_case_labels(study: Study, round: int | None = None) -> dict[str, str]:
    """Return the label shown to readers, by case id: the code while blinded, else the name."""
    codes = get_case_codes(study, round)
    if study.settings.blinded and not study.settings.closed:
        return codes
    return {case.id: case.name or codes[case.id] for case in study.cases}


def are_answers_released(settings: Settings) -> bool:
    return settings.mode != "research" and settings.released_round >= settings.round
