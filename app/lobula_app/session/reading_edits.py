"""Undoable edits of one or several readings.

An edit restores only the fields that it changed, because each image has its own undo stack while
an edit of a lesion reaches all of its views.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

from PySide6.QtGui import QUndoCommand

from lobula.annotations.readings import Caliper, Delineation, Reading

Item = TypeVar("Item", Delineation, Caliper)


@dataclass(frozen=True)
class EditState:
    readings: Mapping[str, Reading]  # by case id
    selected_id: str


class EditCommand(QUndoCommand):
    """Calls `apply(source, target)`. Consecutive commands with one `merge_key` are one step."""

    def __init__(
        self,
        description: str,
        before: EditState,
        after: EditState,
        apply: Callable[[EditState, EditState], None],
        merge_key: Hashable,
    ) -> None:
        super().__init__(description)
        self._before, self._after = before, after
        self._apply, self._merge_key = apply, merge_key

    def redo(self) -> None:
        self._apply(self._before, self._after)

    def undo(self) -> None:
        self._apply(self._after, self._before)

    def id(self) -> int:
        return -1 if self._merge_key is None else 1

    def mergeWith(self, other: QUndoCommand) -> bool:
        if not isinstance(other, EditCommand) or other._merge_key != self._merge_key:
            return False
        if other._after.readings.keys() != self._after.readings.keys():
            return False
        self._after = other._after
        return True


def get_undoable_content(reading: Reading) -> Hashable:
    return (
        strip_suggestions(reading.lesions),
        reading.answer,
        reading.mm_per_pixel,
        reading.calipers,
    )


def strip_suggestions(lesions: tuple[Delineation, ...]) -> tuple[Delineation, ...]:
    return tuple(replace(lesion, suggestions=None) for lesion in lesions)


def apply_difference(reading: Reading, source: Reading, target: Reading) -> Reading:
    """Return `reading` with the changes that lead from `source` to `target`."""
    outlines = {lesion.id: lesion.outline for lesion in reading.lesions}
    lesions = tuple(
        lesion if lesion.outline == outlines.get(lesion.id) else replace(lesion, suggestions=None)
        for lesion in _patch_items(
            reading.lesions, strip_suggestions(source.lesions), strip_suggestions(target.lesions)
        )
    )
    calipers = _patch_items(reading.calipers, source.calipers, target.calipers)
    changes = _get_changed_fields(source, target, ["answer", "mm_per_pixel"])
    return replace(reading, lesions=lesions, calipers=calipers, **changes)


def _patch_items(
    items: tuple[Item, ...], source: tuple[Item, ...], target: tuple[Item, ...]
) -> tuple[Item, ...]:
    old, new = ({item.id: item for item in group} for group in (source, target))
    patched = []
    for item in items:
        if item.id in old and item.id in new:
            names = [field.name for field in fields(item)]
            changes = _get_changed_fields(old[item.id], new[item.id], names)
            # Undo steps share the unchanged items.
            patched.append(replace(item, **changes) if changes else item)
        elif item.id not in old and item.id not in new:
            patched.append(item)
    for index, item in enumerate(target):
        if item.id not in old:
            patched.insert(index, item)
    return tuple(patched)


def _get_changed_fields(source: object, target: object, names: list[str]) -> dict[str, Any]:
    return {
        name: getattr(target, name)
        for name in names
        if getattr(source, name) != getattr(target, name)
    }
