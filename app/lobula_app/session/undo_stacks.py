"""The undo stack of each case that was edited since the launch."""

from collections.abc import Hashable

from PySide6.QtCore import QObject
from PySide6.QtGui import QUndoGroup, QUndoStack

from lobula.annotations.readings import Reading
from lobula_app.session.reading_edits import get_undoable_content


class UndoStacks(QUndoGroup):
    """A stack is kept while its case is closed, for as long as its reading stays unchanged."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._inactive_stacks: dict[Hashable, tuple[QUndoStack, Hashable]] = {}

    def activate_stack(self, key: Hashable, reading: Reading, is_editable: bool) -> None:
        previous = self._inactive_stacks.pop(key, None)
        stack, content = previous or (QUndoStack(self), None)
        if content != get_undoable_content(reading) or not is_editable:
            stack.clear()  # Undoing would discard what another window has done since.
        self.addStack(stack)
        self.setActiveStack(stack)

    def deactivate_stack(self, key: Hashable, reading: Reading) -> None:
        if stack := self.activeStack():
            self.removeStack(stack)
            if stack.count():
                self._inactive_stacks[key] = stack, get_undoable_content(reading)
            else:
                stack.deleteLater()

    def accept_change(self, key: Hashable, reading: Reading) -> None:
        """Keep the inactive stack `key` valid after this window changed its `reading`."""
        if key in self._inactive_stacks:
            stack, _ = self._inactive_stacks[key]
            self._inactive_stacks[key] = stack, get_undoable_content(reading)
