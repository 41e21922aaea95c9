"""Telling apart the message keys that a table holds equal, such as 'Bob' and 'bob' in citext, or 1.0 and 1.00.

To a broker they are different keys, with no order between them. When a source row changes from one spelling to the
other, a state of the new key and a tombstone of the old one arrive in either order, and both find the same row. So a
receipt remembers which key last wrote the row. Only that key's tombstone deletes it, and a late state of the old key
does not overwrite it.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ferryman.formats.plan import Entity
from ferryman.rules.statements import Statements, Values
from ferryman.store.connection.link import Link
from ferryman.store.messages import receipts
from ferryman.store.messages.receipts import Receipt

_FERRYMAN_ID = re.compile(r"([0-9]{1,18})-[0-9]{16}")


def registration_number(message_id: str | None) -> int | None:
    """Return the number in the id of a message that a Ferryman sent, or None for any other sender's.

    The numbers are in the order in which the source registered its changes, across all keys.
    """
    found = _FERRYMAN_ID.fullmatch(message_id or "")
    return int(found[1]) if found else None


@dataclass(frozen=True)
class Spelling:
    """How one message spells its key.

    Attributes:
        topic: The message's topic. Keys of different topics are not compared.
        mark: The digest of the key, or None if the message's key does not name its row.
        number: The message's `registration_number`.
    """

    topic: str
    mark: str | None
    number: int | None


class Writers:
    """Remembers which key last wrote each row of a table.

    Args:
        entity: The rules' own table.
        link: The connection whose transaction writes the rows.
    """

    def __init__(self, entity: Entity, link: Link) -> None:
        self._entity, self._link = entity, link

    def superseded(self, rows: Sequence[Values], spellings: Sequence[Spelling], tombstones: bool) -> set[int]:
        """Lock the stored rows, and return the indexes of the messages that must leave theirs alone.

        Args:
            rows: The key columns that each message gives.
            spellings: How each message spells them.
            tombstones: Whether the messages are tombstones, and not states.
        """
        subjects = self._subjects(rows, spellings)
        known = receipts.read_on(self._link, subjects.values())
        found = set()
        for index, subject in subjects.items():
            writer, message = known.get(subject), spellings[index]
            if writer is None or writer.mark in (None, message.mark):
                continue
            if tombstones or (message.number is not None and message.number < (writer.sequence or 0)):
                found.add(index)
        return found

    def record(self, rows: Sequence[Values], spellings: Sequence[Spelling]) -> None:
        """Note that these messages have written their rows. The arguments are as for `superseded`."""
        subjects = self._subjects(rows, spellings)
        written = {subject: Receipt(spellings[i].mark, spellings[i].number or 0) for i, subject in subjects.items()}
        receipts.write(written, self._link)

    def _subjects(self, rows: Sequence[Values], spellings: Sequence[Spelling]) -> dict[int, str]:
        key, table = self._entity.match, self._entity.table.sql
        stored = Statements(self._entity, self._link, None).find(rows, key, key, lock=True)
        return {i: receipts.digest("spelling", spellings[i].topic, table, repr(texts)) for i, texts in stored.items()}
