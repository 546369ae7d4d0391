"""Organiser operations: attendance, releasing answers, starting rounds and closing."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from lobula.annotations.readings import MAX_ROUND, Reader
from lobula.errors import InputError
from lobula.io.cases import Case
from lobula.study.analysis_log import load_exclusions
from lobula.study.cases import Settings
from lobula.study.readers import get_unique_names
from lobula.study.roster import normalize_name
from lobula.study.study import Study

__all__ = ["Attendance", "attendance"]


class Attendance(NamedTuple):
    """One reader's progress in one round.

    Attributes
    ----------
    name : str
        The reader's display name.
    reader : Reader or None
        None for a name on the roster from whom nothing has been received.
    committed : int
        The number of committed cases.
    drafts : int
        The number of cases that are started or done, but not committed.
    missing : list of Case
        All cases that are not committed.
    """

    name: str
    reader: Reader | None
    committed: int
    drafts: int
    missing: list[Case]  # all that are not committed


def get_participants(study: Study) -> list[Reader]:
    """Return the study's readers, excluding organisers who have only viewed cases."""

    def has_read(reader: Reader) -> bool:
        rounds = study.store.list_rounds(reader.id)
        return any(set(study.get_statuses(reader, round).values()) - {"unread"} for round in rounds)

    organisers = study.settings.organisers
    return [
        candidate
        for candidate in study.list_readers()
        if candidate.id not in organisers or has_read(candidate)
    ]


def attendance(
    study: Study, round: int | None = None, include_excluded: bool = False
) -> list[Attendance]:
    """Return each reader's progress in a round.

    Parameters
    ----------
    study : Study
        The organiser's study.
    round : int, optional
        The round, from 1. The default is the current one.
    include_excluded : bool
        Whether readers who are excluded in the analysis log get a row.

    Returns
    -------
    list of Attendance
        One row for each participant and each unmatched name on the roster, sorted by name.

    Raises
    ------
    InputError
        If the study's file can no longer be read.
    """
    study.refresh()
    cases, readers, rows = study.cases, get_participants(study), []
    exclusions = {} if include_excluded else load_exclusions(study)
    for reader, name in get_unique_names(readers).items():
        if reader.id in exclusions:
            continue
        statuses = study.get_statuses(reader, round)
        missing = [case for case in cases if statuses.get(case.id) != "committed"]
        drafts = sum(statuses.get(case.id) in ("started", "done") for case in missing)
        rows.append(Attendance(name, reader, len(cases) - len(missing), drafts, missing))
    present = {normalize_name(reader.initials) for reader in readers}
    absent = (name for name in study.settings.roster if normalize_name(name) not in present)
    rows += [Attendance(name, None, 0, 0, cases) for name in absent]
    return sorted(rows, key=lambda row: row.name.casefold())


def release_answers(study: Study) -> None:
    """Let readers see a case's answers once they have committed it in the current round."""

    def release_round(settings: Settings) -> Settings:
        if settings.mode == "research":
            raise InputError("A research study shows its answers only when it is closed.")
        if settings.released_round >= settings.round:
            return settings
        release_times = (*settings.release_times, (settings.round, datetime.now(UTC)))
        return replace(settings, released_round=settings.round, release_times=release_times)

    study.update_settings(release_round)


def start_next_round(study: Study) -> None:
    """Start a new round, in which all cases have new codes and a new order."""

    def advance_round(settings: Settings) -> Settings:
        if settings.closed:
            raise InputError("This study is closed. Reopen it to start another round.")
        if settings.round == MAX_ROUND:
            raise InputError(f"A study has at most {MAX_ROUND} rounds.")
        return replace(settings, round=settings.round + 1)

    study.update_settings(advance_round)


def set_closed(study: Study, closed: bool) -> None:
    """Closing ends the reading and shows everyone the answers, which reopening cannot undo."""

    def apply_closure(settings: Settings) -> Settings:
        if (closed or settings.closed) and settings.first_close_time is None:
            settings = replace(settings, first_close_time=datetime.now(UTC))
        return replace(settings, closed=closed)

    study.update_settings(apply_closure)
