"""`Mirror`, as the settings declare it."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal

from ferryman.config.declaration import Declaration, find
from ferryman.config.endpoints import Consumer
from ferryman.config.sources import Columns
from ferryman.messages import Incoming


@dataclass(frozen=True, eq=False)
class Mirror(Declaration):
    """A handler that keeps a copy of a table. It upserts each body, and deletes on a tombstone.

    Messages may arrive in any order. One that a constraint stops waits until it can be applied.

    Args:
        table: The copy, as `name` or `schema.name`. By default it is the topic's last word.
        replica: Apply as logical replication does, with the copy's own triggers and foreign keys off.
        key: The columns by which a row is found, and which a tombstone's key gives. By default the primary key.
        by: For record sets, the columns that a set's rows share. By default they are learned from the messages.
        parts: For a field that holds the rows of another table, that table's columns that point at the document. By
            default they are those of its foreign key.
        rename: The column, or the part's table, for a field that has another name. A part's field is `part.field`.
        exclude: Fields that are not stored, named in the same way.
        deleted: A boolean or timestamp column that a delete sets, in place of removing the row.
        unknown_fields: What to do with a message that has a field which the copy lacks.
    """

    takes_batch = True

    table: str | None = None
    replica: bool = False
    _: KW_ONLY
    key: Columns | None = None
    by: Columns | None = None
    parts: Mapping[str, Columns] = field(default_factory=dict)
    rename: Mapping[str, str] = field(default_factory=dict)
    exclude: Columns = ()
    deleted: str | None = None
    unknown_fields: Literal["wait", "ignore"] = "wait"

    def table_for(self, topic: str) -> str:
        """Return the name of the table that a topic's messages go to."""
        return self.table or topic.rpartition(".")[2]

    def __call__(self, messages: Sequence[Incoming]) -> None:
        """Apply messages from inside another handler."""
        from ferryman.rules.mirror.handler import MirrorHandler

        MirrorHandler(lambda message: self, [(it.topic, self) for it in messages])(messages)


def mirrors_of(consumer: Consumer) -> list[tuple[str, Mirror]]:
    """Return each of the consumer's topics with each mirror that may be given its messages. It imports the handlers."""
    named = {name: find(handler) for name, handler in consumer.handlers.items()}
    by_type = [handler for name, handler in named.items() if name not in consumer.topics]
    return [
        (topic, handler)
        for topic in consumer.topics
        for handler in (named.get(topic) or find(consumer.handler), *by_type)
        if isinstance(handler, Mirror)
    ]
