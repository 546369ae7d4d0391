"""The rules that select the images shown beside the one that the reader opens."""

from collections.abc import Collection, Sequence

from lobula.lesions.planes import get_standard_view_name, may_be_orthogonal
from lobula_app.session.navigation.entries import CaseEntry

AUTOMATIC_LAYOUT = 0  # otherwise a layout is its number of viewports
_SECOND_PLANES = {"antiradial", "sagittal", "MLO", "LMO", "ML", "LM"}


def get_related_entries(
    entry: CaseEntry, entries: Sequence[CaseEntry], layout: int
) -> list[CaseEntry]:
    """Return the patient's entries or, for a picture, its page of `layout` in its directory."""
    if entry.patient_key:
        return [other for other in entries if other.patient_key == entry.patient_key]
    if layout < 2:
        return [entry]
    directory_entries = [
        other for other in entries if other.examination_key == entry.examination_key
    ]
    start = directory_entries.index(entry) // layout * layout
    return directory_entries[start : start + layout]


def plan_hanging(
    entry: CaseEntry,
    related: Sequence[CaseEntry],
    layout: int,
    joined: Collection[CaseEntry] = (),
) -> list[CaseEntry | None]:
    """Return the entry of each viewport, or None for an empty one.

    `related` comes from `get_related_entries`. `joined` holds the other views of the entry's
    lesions.
    """
    others = [other for other in dict.fromkeys([*joined, *related]) if other is not entry]
    if entry.is_coded:  # A blinded case is hung whole.
        preferred = others
    else:
        partner = next(iter(joined), None) or _find_second_view(entry, others)
        counterparts = [_find_counterpart(item, others) for item in (entry, partner) if item]
        if layout == AUTOMATIC_LAYOUT:
            counterparts = [] if partner else counterparts
        preferred = [item for item in (partner, *counterparts) if item]
    count = layout or (1 if not preferred else 2 if len(preferred) == 1 else 4)
    selected = list(dict.fromkeys([entry, *preferred, *others]))[:count]
    examinations = list(dict.fromkeys(item.examination_key for item in [*related, *selected]))
    # As on a mammography workstation: CC before MLO, and the right breast on the left.
    selected.sort(
        key=lambda item: (
            examinations.index(item.examination_key),
            _is_second_plane(item),
            item.side == "left",
            item.index,
        )
    )
    return [*selected, *[None] * (count - len(selected))]


def find_prior_entry(entry: CaseEntry, others: Sequence[CaseEntry]) -> CaseEntry | None:
    """Return the latest earlier image of the same breast and modality, preferring the same view."""
    earlier = [
        other
        for other in others
        if entry.exam_date
        and other.exam_date
        and other.exam_date < entry.exam_date
        and other.modality == entry.modality
        and _may_be_same_side(entry, other)
    ]
    return min(earlier, key=lambda other: not _is_same_view(entry, other), default=None)


def _find_second_view(entry: CaseEntry, others: Sequence[CaseEntry]) -> CaseEntry | None:
    """Return the nearest image in the orthogonal plane, or the breast's only other image."""
    if not entry.patient_key:
        return None
    candidates = [
        other
        for other in others
        if other.examination_key == entry.examination_key
        and other.modality == entry.modality
        and _may_be_same_side(entry, other)
    ]
    orthogonal = [
        other
        for other in candidates
        if entry.view and other.view and may_be_orthogonal(entry.view, other.view)
    ]
    # A lesion's first plane is usually acquired just before its second.
    expected_index = entry.index + (-0.5 if _is_second_plane(entry) else 0.5)
    nearest = min(orthogonal, key=lambda other: abs(other.index - expected_index), default=None)
    return nearest or (candidates[0] if len(candidates) == 1 else None)


def _find_counterpart(entry: CaseEntry, others: Sequence[CaseEntry]) -> CaseEntry | None:
    """Return the prior of the same view or, on a mammogram, that view of the other breast."""
    prior = find_prior_entry(entry, others)
    if prior and _is_same_view(entry, prior):
        return prior
    contralateral = (
        other
        for other in others
        if entry.modality == other.modality == "mammography"
        and other.examination_key == entry.examination_key
        and not _may_be_same_side(entry, other)
        and _is_same_view(entry, other)
    )
    return next(contralateral, None)


def _may_be_same_side(first: CaseEntry, second: CaseEntry) -> bool:
    return first.side == second.side or not (first.side and second.side)


def _is_same_view(first: CaseEntry, second: CaseEntry) -> bool:
    names = {get_standard_view_name(entry.view) or entry.view for entry in (first, second)}
    return len(names) == 1


def _is_second_plane(entry: CaseEntry) -> bool:
    return get_standard_view_name(entry.view) in _SECOND_PLANES
