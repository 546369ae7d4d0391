"""Combining the findings that the views of one lesion store into one set."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

from lobula.annotations.readings import Findings

# In ascending order of the action that each calls for.
_CATEGORY_ORDER = ("1", "2", "3", "0", "4A", "4", "4B", "4C", "5", "6")
_FIELD_NAMES = tuple(
    field.name
    for field in fields(Findings)
    if field.name not in ("descriptors", "note", "accepted")
)


def merge_findings(all_findings: Sequence[Findings]) -> Findings:
    """Return the first recorded value of each field, and every note.

    Of different categories or probabilities, the most suspicious applies.
    """
    if all(findings == all_findings[0] for findings in all_findings[1:]):
        return all_findings[0]
    values = _collect_values(all_findings)
    merged = {name: recorded[0] for name, recorded in values.items()}
    if "category" in values:
        merged["category"] = max(values["category"], key=_get_category_rank)
    if "probability" in values:
        merged["probability"] = max(values["probability"])
    notes = dict.fromkeys(findings.note for findings in all_findings if findings.note)
    accepted = dict.fromkeys(key for findings in all_findings for key in findings.accepted)
    return _with_values(Findings(note="\n".join(notes), accepted=tuple(accepted)), merged)


def find_conflicts(all_findings: Sequence[Findings]) -> tuple[str, ...]:
    """Return the names of the fields and descriptors that have different recorded values."""
    return tuple(name for name, values in _collect_values(all_findings).items() if len(values) > 1)


def update_findings(stored: Findings, previous: Findings, updated: Findings) -> Findings:
    """Return one view's findings after its lesion's change from `previous` to `updated`.

    A `stored` value that conflicts with another view's is kept until that field is edited.
    """
    previous_values, updated_values = _get_values(previous), _get_values(updated)
    unedited_values = {
        name: value
        for name, value in _get_values(stored).items()
        if previous_values.get(name) == updated_values.get(name)
    }
    return _with_values(updated, unedited_values)


def _get_values(findings: Findings) -> dict[str, Any]:
    values = {name: getattr(findings, name) for name in _FIELD_NAMES} | dict(findings.descriptors)
    return {name: value for name, value in values.items() if value not in (None, ())}


def _with_values(findings: Findings, values: dict[str, Any]) -> Findings:
    field_values = {name: value for name, value in values.items() if name in _FIELD_NAMES}
    descriptors = {name: value for name, value in values.items() if name not in _FIELD_NAMES}
    return replace(findings, descriptors={**findings.descriptors, **descriptors}, **field_values)


def _collect_values(all_findings: Sequence[Findings]) -> dict[str, list[Any]]:
    """Return the distinct recorded values by name. The order of a value's terms is ignored."""
    values: dict[str, dict[object, Any]] = {}
    for findings in all_findings:
        for name, value in _get_values(findings).items():
            key = frozenset(value) if isinstance(value, tuple) else value
            values.setdefault(name, {}).setdefault(key, value)
    return {name: list(distinct.values()) for name, distinct in values.items()}


def _get_category_rank(category: str) -> int:
    return _CATEGORY_ORDER.index(category) if category in _CATEGORY_ORDER else -1
