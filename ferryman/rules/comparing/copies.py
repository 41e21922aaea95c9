"""What mirrors and rules have in common when their tables are compared with messages."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ferryman.messages import Incoming
from ferryman.rules.comparing.images import Expression, Image, TableNode, Texts, same_rows, spelt
from ferryman.rules.writing.query import Query
from ferryman.store.connection.link import Link


@dataclass
class Claim:
    """What a message says of one key.

    Attributes:
        key: The key's values.
        rows: The object, or the rows of the record set. None is a tombstone.
    """

    key: Sequence[Any]
    rows: list[Image] | None


class Difference(NamedTuple):
    """How the stored rows of a key differ from a claim, and for a stale object in which columns or parts."""

    verdict: Literal["missing", "stale", "extra"]
    names: Sequence[str] = ()


class Holding(NamedTuple):
    """Rows that must be gone once their key is deleted.

    Attributes:
        node: Their table.
        source: A `from` item that gives them.
        key: Their key's values.
    """

    node: TableNode
    source: str
    key: Sequence[Expression]


class Copy(ABC):
    """The tables that one handler writes for one topic, as they are defined now. It only reads.

    Attributes:
        link: The connection, inside a transaction.
        root: The document's tables.
        sets: Whether a message is a record set.
        source: A `from` item that has the root table as `t`, and the tables from which its key is read.
        holdings: The rows that a tombstone removes or flags. The root table's are first.
        ignores_tombstones: Whether a row may outlive its tombstone.
    """

    link: Link
    root: TableNode
    sets: bool
    source: str
    holdings: list[Holding]
    ignores_tombstones = False

    @property
    def key(self) -> Sequence[Expression]:
        return self.holdings[0].key

    @property
    def key_space(self) -> str:
        """A text that is the same for two copies if their keys name the same rows."""
        return f"{self.source} by {', '.join(sql for sql, _ in self.key)}"

    @property
    @abstractmethod
    def tables(self) -> set[int]:
        """The oids of the root table and of its parts' tables."""

    def created_references(self) -> set[int]:
        """Return the oids of the tables in which the handler creates the rows that a message refers to."""
        return set()

    @abstractmethod
    def field_types(self, message: Incoming) -> dict[str, str]:
        """Return the SQL type of each field's column, for a format that does not say how its values are encoded."""

    @abstractmethod
    def message_keys(self, key: Texts) -> list[str]:
        """Return the ways in which a message might spell this key. None is certain to be read back as it."""

    @abstractmethod
    def _claims(self, messages: Sequence[Incoming]) -> list[list[Claim]]:
        """Return what each message says, with JSON values."""

    def read(self, messages: Sequence[Incoming]) -> list[list[Claim]]:
        """Return what each message says, spelt as the tables would hold it. It raises what the handler would."""
        said = self._claims(messages)
        claims = [claim for each in said for claim in each]
        types = {str(index): of for index, (_, of) in enumerate(self.key)}
        keys = spelt(types, [dict(zip(types, it.key, strict=True)) for it in claims], list(types), self.link)
        for claim, key in zip(claims, keys, strict=True):
            claim.key = key
        self.root.spell([row for it in claims for row in it.rows or ()], self.link)
        return said

    def compare(self, claims: Sequence[Claim]) -> list[Difference | None]:
        """Return for each claim how the tables differ from it, or None if they agree."""
        found: list[Difference | None] = [None] * len(claims)
        states = {index: it for index, it in enumerate(claims) if it.rows is not None}
        given = [row for it in states.values() for row in it.rows or ()]
        loaded = self.root.load(self.source, self.key, [it.key for it in states.values()], given, self.link)
        for (index, claim), stored in zip(states.items(), loaded, strict=True):
            rows = claim.rows or []
            if not rows or not stored:
                found[index] = Difference("missing") if rows else Difference("extra") if stored else None
            elif len(rows) == len(stored) == 1:
                found[index] = Difference("stale", names) if (names := rows[0].differences(stored[0])) else None
            elif not same_rows(rows, stored):
                found[index] = Difference("stale")
        gone = [index for index, it in enumerate(claims) if it.rows is None]
        for it in self.holdings:
            left = it.node.load(it.source, it.key, [claims[index].key for index in gone], (), self.link)
            for index, stored in zip(gone, left, strict=True):
                found[index] = Difference("extra") if stored else found[index]
        return found

    def keys_after(self, holding: int, last: Texts | None, limit: int) -> list[Texts]:
        """Return, in order, the next keys that one of the `holdings` has. A row with a null in its key has none."""
        it, query = self.holdings[holding], Query()
        if not it.key:
            return []
        values = ", ".join(sql for sql, _ in it.key)
        tests = [f"num_nulls({values}) = 0"]
        if last is not None:
            bounds = (f"{query.parameter(text)}::{of.sql}" for text, (_, of) in zip(last, it.key, strict=True))
            tests.append(f"({values}) > ({', '.join(bounds)})")
        texts = ", ".join(f'{sql}::text collate "C" as "_{index}"' for index, (sql, _) in enumerate(it.key))
        spellings = "".join(f', "_{index}"' for index, (_, of) in enumerate(it.key) if not of.column.has_one_spelling)
        # With its ties, a page has every spelling of its last key.
        sql = f"""select {texts} from {it.source} where {" and ".join(tests)} group by {values}{spellings}
            order by {values} fetch first {limit} rows with ties"""
        return query.rows(self.link, sql)
