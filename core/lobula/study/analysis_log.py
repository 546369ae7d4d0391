"""The organiser's decisions about the analysis of a study: exclusions and readers' experience.

Each decision is one immutable file in `analysis/`, so none is lost to a sync conflict, and the
record of a reversed decision remains. Hand-outs do not include them.
"""

from datetime import UTC, datetime
from typing import Literal

from lobula.annotations.readings import Reader
from lobula.errors import InputError
from lobula.io.cases import Case
from lobula.study.storage.decision_log import Action as Action
from lobula.study.storage.decision_log import Decision as Decision
from lobula.study.storage.decision_log import read_decisions, read_exclusions, write_decision
from lobula.study.study import Study

__all__ = ["Decision", "load_decisions", "load_exclusions", "record_decision"]


def record_decision(study: Study, action: Action, subject: Reader | Case, text: str = "") -> None:
    """Add a decision about a reader or a case to the study's analysis log.

    Parameters
    ----------
    study : Study
        The organiser's study.
    action : {"exclude", "include", "experience"}
        What is decided.
    subject : Reader or Case
        Whom or what it concerns.
    text : str
        The reason, which an exclusion requires, or the reader's experience.

    Raises
    ------
    InputError
        If an exclusion has no reason.
    """
    text = " ".join(text.split())
    if action == "exclude" and not text:
        raise InputError("An exclusion needs a reason, which the methods will state.")
    study.file.check_reachable()
    kind: Literal["reader", "case"] = "reader" if isinstance(subject, Reader) else "case"
    decision = Decision(action, kind, subject.id, datetime.now(UTC), text)
    write_decision(study.directory, decision)


def load_decisions(study: Study) -> list[Decision]:
    """Return the analysis log of `study`, oldest first.

    Raises
    ------
    InputError
        If a file is damaged, since ignoring it could silently undo an exclusion.
    """
    return read_decisions(study.directory)


def load_exclusions(study: Study) -> dict[str, Decision]:
    """Return the exclusions in force, by the id of the reader or the case."""
    return read_exclusions(study.directory)


def load_experience(study: Study) -> dict[str, str]:
    """Return each reader's recorded experience, by reader id."""
    return {d.subject: d.text for d in load_decisions(study) if d.action == "experience"}
