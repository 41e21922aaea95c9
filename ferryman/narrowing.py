"""Narrowing a failed batch down to the items that are at fault."""

from collections.abc import Iterator, Sequence
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Narrowing(Generic[Item]):
    """Yields the groups to try, in order: first all the items, and then the halves of each group that is split.

    The caller tries each group, undoes it if it fails, and calls `split`. One bad item among n costs about
    2 log n tries.

    Args:
        items: The batch. If it is empty, there is nothing to try.
    """

    def __init__(self, items: Sequence[Item]) -> None:
        self._pending = [list(items)] if items else []

    def __iter__(self) -> Iterator[list[Item]]:
        while self._pending:
            yield self._pending.pop()

    def retry(self, rest: Sequence[Item]) -> None:
        """Have these items tried next as one group, because the failure has said which others were at fault."""
        self._pending.append(list(rest))

    def split(self, failed: Sequence[Item]) -> bool:
        """Have the halves of a failed group tried next. Returns False if it is a single item, which is at fault.

        Args:
            failed: The group that was just tried, or those of its items that are still in question.
        """
        if len(failed) < 2:
            return False
        middle = len(failed) // 2
        self._pending += [list(failed[middle:]), list(failed[:middle])]
        return True
