"""The log of operators' acts."""

from dataclasses import dataclass
from datetime import datetime

from ferryman.errors import storable
from ferryman.store.connection.encoding import for_database
from ferryman.store.connection.link import db


@dataclass(frozen=True)
class Act:
    id: int
    at: datetime
    by: str
    action: str
    target: str
    detail: str | None
    messages: int | None
    """How many it changed, for an act on messages."""


def record(by: str, action: str, target: str, detail: str | None = None, messages: int | None = None) -> int:
    """Call it in the transaction that does the act. Returns the entry's id."""
    by, target, detail = (for_database(storable(text or "")) for text in (by, target, detail))
    number: int = db.value(
        "insert into ferryman.audit (by, action, target, detail, messages) values (%s, %s, %s, %s, %s) returning id",
        [by, action, target, detail or None, messages],
    )
    return number


def add_messages(act: int, messages: int) -> None:
    db.run("update ferryman.audit set messages = coalesce(messages, 0) + %s where id = %s", [messages, act])


def acts(before: int | None = None, limit: int = 50) -> list[Act]:
    """Newest first."""
    rows = db.rows(
        """select id, at, by, action, target, detail, messages from ferryman.audit
        where %(before)s is null or id < %(before)s order by id desc limit %(limit)s""",
        {"before": before, "limit": limit},
    )
    return [Act(*row) for row in rows]
