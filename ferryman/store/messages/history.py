"""Finding and changing finished messages that are stored in batches.

A batch is indexed by the range of its ids and, if it is small, by its keys. The conditions here let a query on the
views `outgoing_in_batch` and `incoming_in_batch`, called `m`, pass over all the batches that cannot hold a match.
"""

from collections.abc import Sequence

from ferryman.store.connection.bulk import array
from ferryman.store.connection.link import db
from ferryman.store.messages.tables import SMALLEST_UNINDEXED_BATCH


def batches_with_ids(direction: str, ids: str) -> str:
    """Return the condition that a batch's range includes one of `ids`, which is SQL for an array."""
    return f"""m.batch_last_id = any (array(select found.last_id from unnest({ids}) wanted, lateral (
        select last_id from ferryman.{direction}_batch
        where int8range(first_id, last_id, '[]') @> wanted offset 0) found))"""


def batches_with_keys(hashes: str) -> str:
    """Return the condition that a batch holds one of the key hashes, which are SQL for an array."""
    return f"""(m.batch_messages < {SMALLEST_UNINDEXED_BATCH} and m.batch_key_hashes && {hashes}
        or m.batch_messages >= {SMALLEST_UNINDEXED_BATCH} and ferryman.has_any(m.batch_key_hashes, {hashes}))"""


def unpack(direction: str, ids: Sequence[int]) -> None:
    """Give each of these finished messages a row of its own in the history, if it is in a batch."""
    db.run(f"select ferryman.unpack_{direction}(%s::bigint[])", [array(ids)])
