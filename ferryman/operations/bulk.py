"""A large requeue, discard or erasure as a durable job, for a caller that cannot wait for it."""

from dataclasses import asdict
from functools import partial

import msgspec

from ferryman.errors import Again
from ferryman.jobs import kinds
from ferryman.jobs.kinds import Started
from ferryman.jobs.turn import Turn
from ferryman.operations import erasure, triage
from ferryman.operations.preview import require_as_shown
from ferryman.store.messages.receipts import digest
from ferryman.store.reports.message_filter import MessageFilter


def start_bulk(
    action: str, chosen: MessageFilter, total: int, by: str, shown: str | None = None, **options: object
) -> Started:
    """Start a job that requeues or discards the `total` messages of a preview, whose seal is `shown`.

    The filter must have an `until` in the past. A message that has been dealt with then never matches again.
    """
    assert chosen.until is not None
    require_as_shown(chosen, shown)
    params = {"action": action, "filter": chosen, "total": total, "options": {"by": by, **options}}
    return kinds.start("bulk", params, name=f"{action} {chosen.direction}", key=digest(action, str(chosen)))


def start_erasure(
    chosen: MessageFilter, total: int, by: str, *, keys: bool, through: int, shown: str | None
) -> Started:
    """Start a job that erases `total` messages. The other arguments are those of `erasure.erase`."""
    erasure.require_as_shown(chosen, through, shown)
    params = {
        "action": "erase",
        "filter": chosen,
        "total": total,
        "options": {"by": by, "keys": keys, "through": through},
    }
    return kinds.start(
        "bulk", params, name=f"erase {chosen.direction}", key=digest("erase", str(chosen), keys, through)
    )


def bulk(turn: Turn) -> dict[str, object]:
    """Run one turn of a bulk job, and return its counts when it is done. It raises `Again` if the worker must stop."""
    before, total = turn.done or 0, turn.params["total"]

    def progress(seen: int) -> None:
        turn.progress(min(before + seen, total), total)
        if not turn.worker.may_go_on():
            raise Again

    if turn.params["action"] == "erase":
        erased = erasure.erase(
            msgspec.convert(turn.params["filter"], MessageFilter), progress=progress, **turn.params["options"]
        )
        counts = {name: getattr(erased, name) for name in ("erased", "discarded", "spared", "already")}
        holders = [f"{it.noun} {it.id}" for it in erased.holders if it.id != turn.id]
        return {name: it for name, it in (counts | {"still held by": ", ".join(holders)}).items() if it}
    act = partial(triage.requeue) if turn.params["action"] == "requeue" else partial(triage.discard)
    outcome = act(msgspec.convert(turn.params["filter"], MessageFilter), progress=progress, **turn.params["options"])
    return {name: count for name, count in asdict(outcome).items() if count}
