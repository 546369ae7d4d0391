"""Deterministic ordering of a reading's stored versions by their version vectors."""

from collections.abc import Sequence
from typing import NamedTuple

from lobula.annotations.readings import EditSession, Reading


class Version(NamedTuple):
    """One stored file of a reading."""

    name: str
    reading: Reading
    is_set_aside: bool = False


def is_descendant(later: Reading, earlier: Reading) -> bool:
    """Return whether `later` derives from `earlier` through one or more edits."""
    saves = {session.id: session.saves for session in later.history}
    return later.revision > earlier.revision and all(
        saves.get(session.id, 0) >= session.saves for session in earlier.history
    )


def is_successor(later: Reading, earlier: Reading) -> bool:
    """Return whether `later` supersedes `earlier`. A committed version is never superseded."""
    return not earlier.committed and is_descendant(later, earlier)


def merge_version_vectors(
    other: tuple[EditSession, ...], local: tuple[EditSession, ...]
) -> tuple[EditSession, ...]:
    """Return a version vector that descends from both and ends in the session of `local`."""
    saves = {session.id: session.saves for session in other}
    updated = [
        EditSession(session.id, max(session.saves, saves.pop(session.id, 0))) for session in local
    ]
    return (*(EditSession(*session) for session in saves.items()), *updated)


def get_head_versions(versions: Sequence[Version]) -> list[Version]:
    """Return the versions that no other supersedes, effective version first.

    Two or more are a conflict. The earliest commit takes precedence, since a later one may have
    been made with the answer known. Without a commit, the latest save does.
    """
    head_versions: list[Version] = []
    set_aside = [version for version in versions if version.is_set_aside]
    for version in sorted(versions, key=lambda version: (len(version.name), version.name)):
        is_duplicate = any(_is_same_save(other, version) for other in (*set_aside, *head_versions))
        if not is_duplicate and not any(is_successor(v.reading, version.reading) for v in versions):
            head_versions.append(version)
    return sorted(head_versions, key=_get_precedence_key)


def _is_same_save(first: Version, second: Version) -> bool:
    return first.reading.history == second.reading.history and first.reading == second.reading


def _get_precedence_key(version: Version) -> tuple[int, float, str]:
    reading = version.reading
    if reading.committed:
        return 0, reading.committed.timestamp(), version.name
    # An empty version must not take precedence over one with outlines.
    rank = 2 if reading.status == "unread" else 1
    return rank, -reading.saved.timestamp() if reading.saved else 0.0, version.name
