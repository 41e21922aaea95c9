"""The audit log, which records what operators did."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from peewee import fn

from ferryman.errors import storable
from ferryman.masking import masked
from ferryman.store.connection.encoding import for_database
from ferryman.store.reports.models import AuditRow


@dataclass(frozen=True)
class Act:
    """An entry of the audit log."""

    id: int
    at: datetime
    by: str
    action: str
    target: str
    detail: str | None
    messages: int | None
    """How many messages it changed, if it acted on messages."""


def record(by: str, action: str, target: str, detail: str | None = None, messages: int | None = None) -> int:
    """Add an entry to the log, and return its id. Call it in the transaction that does the act."""
    by, target, detail = (for_database(storable(masked(text or ""))) for text in (by, target, detail))
    return int(AuditRow.insert(by=by, action=action, target=target, detail=detail or None, messages=messages).execute())


def add_messages(act: int, messages: int) -> None:
    """Add to the number of messages that an act has changed."""
    AuditRow.update(messages=fn.coalesce(AuditRow.messages, 0) + messages).where(AuditRow.id == act).execute()


def acts(before: int | None = None, limit: int = 50) -> list[Act]:
    """Return the newest entries whose id is below `before`, newest first."""
    query = AuditRow.select() if before is None else AuditRow.select().where(AuditRow.id < before)
    rows: Any = query.order_by(AuditRow.id.desc()).limit(limit).dicts()
    return [Act(**row) for row in rows]
