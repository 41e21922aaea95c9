"""Getting rid of a message that the history refuses."""

from collections.abc import Callable, Sequence

from ferryman.errors import describe
from ferryman.narrowing import Narrowing
from ferryman.store.connection.database import DATABASE_ERRORS, is_outage
from ferryman.store.connection.encoding import for_database
from ferryman.store.connection.link import db

IS_ERASED = """coalesce(m.journal @> '[{"event": "erased"}]', false)"""
IS_STRIPPED = f"""({IS_ERASED} or coalesce(m.journal @> '[{{"event": "stripped"}}]', false))"""
"""Whether the message `m` has lost its contents, by erasure or otherwise. Sent again, it would pass for a tombstone."""

_CONTENTS = ("body", "data", "headers", "raw_key", "type", "content_type", "message_id", "reply_to", "correlation_id")
_ALL = (*_CONTENTS, "key", "topic", "origin", "via", "log")


def finish_unwanted(move: Callable[[list[int]], int], table: str, lane: int, column: str, values: Sequence[int]) -> int:
    """Move discarded or superseded messages to the history, and return how many moved. Call it in a transaction.

    A message that the history refuses goes there without its contents, and its journal says so. If the history refuses
    that too, the fault is not the message's: the error is raised, and nothing has been stripped.

    Args:
        move: Moves the messages that have the given values, and returns how many.
        table: Where the messages are now.
        lane: Their lane.
        column: `id` or `position`.
        values: Each message's value of that column.
    """

    def move_without(columns: Sequence[str], group: list[int], cause: str) -> int:
        with db.atomic():
            if columns:
                db.run(
                    f"""update {table} set {", ".join(f"{name} = null" for name in columns)},
                        journal = ferryman.noted(journal, 'stripped', %s) where lane = %s and {column} = %s""",
                    [f"its contents were dropped, so it cannot be requeued: {cause}", lane, group[0]],
                )
            return move(group)

    def move_alone(group: list[int], cause: str) -> int:
        for columns in ((), _CONTENTS):
            try:
                return move_without(columns, group, cause)
            except DATABASE_ERRORS as error:
                if is_outage(error):
                    raise
        return move_without(_ALL, group, cause)

    moved = 0
    for group in (narrowing := Narrowing(values)):
        try:
            moved += move_without((), group, "")
        except DATABASE_ERRORS as error:
            if is_outage(error):
                raise
            if not narrowing.split(group):
                moved += move_alone(group, for_database(describe(error).partition("\n")[0]))
    return moved
