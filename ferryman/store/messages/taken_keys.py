"""Serializing a stretch of changed keys whose bodies Python must finish, without giving each message a row."""

from collections.abc import Callable, Sequence
from itertools import accumulate

from ferryman.store.capture.documents import Tree
from ferryman.store.connection.bulk import array
from ferryman.store.connection.link import db
from ferryman.store.messages.cursor import Snapshot
from ferryman.store.messages.leases import Lease
from ferryman.store.messages.message import Messages
from ferryman.store.messages.outbox import READING, Head
from ferryman.store.messages.queues import Batch
from ferryman.store.messages.tables import BATCH_BYTES, ENCODED_ROWS

_ARRAYS = {"ids": "bigint", "hashes": "integer", "times": "timestamptz", "keys": "text", "origins": "text"}
_SLICES = {name: f"(%({name})s::{kind}[])[%(first)s:%(last)s]" for name, kind in _ARRAYS.items()}
# The arrays pass through Python as text, which it never has to parse.
_TAKE = f"""{READING}
select outcome, first, last, is_full, snapshot, cardinality(ids), {", ".join(f"{name}::text" for name in _ARRAYS)}
from ferryman.take_keys(
    %(lane)s, %(cursor)s, %(watched)s::xid8[], %(floors)s::bigint[], %(folded_to)s, {ENCODED_ROWS})"""
_READ = f"select ferryman.read_documents(%(reading)s, {_SLICES['keys']}, {BATCH_BYTES})"
_QUEUE = f"""select ferryman.queue_bodies(%(lane)s, {", ".join(_SLICES.values())}, array(
    select substr((select %(bodies)s::bytea), at, size)
    from (select unnest(%(at)s::integer[]) as at, unnest(%(sizes)s::integer[]) as size) places), %(content_type)s)"""


def serialize_keys(
    lease: Lease,
    tree: Tree,
    encode: Callable[[Sequence[str]], Sequence[bytes | None]],
    content_type: str,
    *,
    folded: bool = False,
) -> Head:
    """Take the changed keys at the head of a lane, read their rows, have Python encode them, and queue the bodies.

    It runs in the caller's transaction, and returns the same as `outbox.serialize_keys`.

    Args:
        lease: The lease on the lane.
        tree: The producer's document.
        encode: Turns the JSON of documents, or `null` for a deleted one, into their bodies.
        content_type: The bodies' content type.
        folded: Superseded changes have been dropped already.
    """
    folded_to = 2**63 - 1 if folded else lease.folded_to
    ((outcome, first, last, full, snapshot, count, *arrays),) = db.rows(
        _TAKE, lease.parameters | lease.cursor_parameters | {"folded_to": folded_to}
    )
    reading = f"select {tree.document('_wanted._key')} from (select unnest($1)) _wanted (_key)"
    taken = lease.parameters | dict(zip(_ARRAYS, arrays, strict=True)) | {"content_type": content_type}
    done = 0
    while outcome == "done" and done < count:
        wanted = {"reading": reading, "first": done + 1, "last": done + ENCODED_ROWS}
        bodies = encode(db.value(_READ, taken | wanted).split("\x01"))
        sizes = [body and len(body) for body in bodies]
        places = {"at": array(accumulate((size or 0 for size in sizes[:-1]), initial=1)), "sizes": array(sizes)}
        part = {"first": done + 1, "last": done + len(bodies), "bodies": b"".join(filter(None, bodies))}
        db.run(_QUEUE, taken | places | part)
        done += len(bodies)
    return Head(
        outcome, first, Batch(lease, Messages({}), last or 0, bool(full), snapshot and Snapshot.parse(snapshot))
    )
