"""Connected components of keys."""

from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

KeyT = TypeVar("KeyT", bound=Hashable)


class DisjointSets(Generic[KeyT]):
    """Sets of keys, in which every key starts alone."""

    def __init__(self) -> None:
        self._parents: dict[KeyT, KeyT] = {}

    def find_root(self, key: KeyT) -> KeyT:
        while key in self._parents:
            key = self._parents[key]
        return key

    def merge_sets(self, keys: Iterable[KeyT]) -> None:
        """Merge the sets of `keys`, under the root of the first."""
        root, *others = dict.fromkeys(map(self.find_root, keys))
        self._parents |= dict.fromkeys(others, root)
