"""What mirrors have learned from the bodies on their topics, kept for the tombstones, which have none."""

import msgspec

from ferryman.store.connection.link import Link


class Layout(msgspec.Struct, frozen=True):
    """How a topic's messages map to a table.

    Attributes:
        sets: Whether each message is a record set.
        key: For each value of a message's key, the columns that have always held it. Empty for the primary key.
        parts: The fields that hold the rows of another table.
    """

    sets: bool = False
    key: tuple[tuple[str, ...], ...] = ()
    parts: tuple[str, ...] = ()


def read(table: str, topic: str, link: Link) -> Layout:
    """Return what is known, which at first is nothing."""
    sql = "select layout::text from ferryman.mirror_layout where table_name = %s and topic = %s"
    return msgspec.json.decode(link.value(sql, [table, topic]) or "{}", type=Layout)


def lock(table: str, topic: str, link: Link) -> Layout:
    """Return what is known, and keep other workers from changing it until the transaction ends."""
    sql = """insert into ferryman.mirror_layout as l values (%s, %s, '{}')
        on conflict (table_name, topic) do update set layout = l.layout returning layout::text"""
    return msgspec.json.decode(link.value(sql, [table, topic]), type=Layout)


def write(table: str, topic: str, layout: Layout, link: Link) -> None:
    """Store a layout that this transaction has locked."""
    sql = "update ferryman.mirror_layout set layout = %s where table_name = %s and topic = %s"
    link.run(sql, [msgspec.json.encode(layout).decode(), table, topic])
