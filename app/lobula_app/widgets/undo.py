"""An undo command for immutable values, which stores the values before and after an edit."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from PySide6.QtGui import QUndoCommand

T = TypeVar("T")


class ReplaceValueCommand(QUndoCommand, Generic[T]):
    """Replaces a value. Consecutive commands with one `merge_key` are undone together."""

    def __init__(
        self,
        description: str,
        before: T,
        after: T,
        restore: Callable[[T], None],
        merge_key: Hashable = None,
    ) -> None:
        super().__init__(description)
        self._before, self._after, self._restore, self._merge_key = (
            before,
            after,
            restore,
            merge_key,
        )

    def redo(self) -> None:
        self._restore(self._after)

    def undo(self) -> None:
        self._restore(self._before)

    def id(self) -> int:
        return -1 if self._merge_key is None else 1

    def mergeWith(self, other: QUndoCommand) -> bool:
        if not isinstance(other, ReplaceValueCommand) or other._merge_key != self._merge_key:
            return False
        self._after = other._after
        return True
