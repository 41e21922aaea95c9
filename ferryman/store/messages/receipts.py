"""Receipts: the digests by which an endpoint recognises repeats, older states and unchanged bodies."""

from collections.abc import Iterable, Mapping
from hashlib import blake2b

import msgspec

from ferryman.store.connection.bulk import array
from ferryman.store.connection.link import Link, db
from ferryman.store.messages.tables import BY_INDEX


class Receipt(msgspec.Struct, frozen=True, gc=False):
    """What is remembered of the last message of one subject, such as a message id or a key."""

    mark: str | None
    """The digest of the message's id, or of its body."""
    sequence: int | None = None
    message: int | None = None


def digest(*values: str | bytes | int | None) -> str:
    """Return a 128-bit digest of the values, in hexadecimal. It names a receipt's subject."""
    return blake2b(repr(values).encode(), digest_size=16).hexdigest()


def body_digest(body: bytes | memoryview | None) -> str:
    """Return a 128-bit digest of a body, in hexadecimal. That of a tombstone is all zeros."""
    return "0" * 32 if body is None else blake2b(body, digest_size=16).hexdigest()


def read(subjects: Iterable[str]) -> dict[str, Receipt]:
    """Return the receipts that exist, by subject, read on Ferryman's own connection."""
    return read_on(db, subjects, BY_INDEX)


def read_on(link: Link, subjects: Iterable[str], prelude: str = "") -> dict[str, Receipt]:
    """Return the receipts that exist, by subject.

    Args:
        link: The connection to read on.
        subjects: The digests to look up.
        prelude: Planner settings, which last until the end of the transaction.
    """
    wanted = array(subjects)
    if wanted == "{}":
        return {}
    rows = link.rows(
        f"""{prelude} select encode(uuid_send(subject), 'hex'), encode(uuid_send(mark), 'hex'), sequence, message
        from ferryman.receipt where subject = any (%s::uuid[])""",
        [wanted],
    )
    return {subject: Receipt(*rest) for subject, *rest in rows}


def available(link: Link) -> bool:
    """Return whether this connection's database keeps receipts. Rules can also be called where nothing is migrated."""
    return link.value("select to_regclass('ferryman.receipt')") is not None


def write(receipts: Mapping[str, Receipt], link: Link = db) -> None:
    """Store the receipts by subject, replacing any earlier ones."""
    if receipts:
        columns = zip(*map(msgspec.structs.astuple, receipts.values()), strict=True)
        link.run(
            """insert into ferryman.receipt
            select *, now() from unnest(%s::uuid[], %s::uuid[], %s::bigint[], %s::bigint[])
            on conflict (subject) do update set mark = excluded.mark, sequence = excluded.sequence,
                message = excluded.message, written_at = excluded.written_at""",
            [array(receipts), *(array(column) if column.count(None) < len(column) else None for column in columns)],
        )
