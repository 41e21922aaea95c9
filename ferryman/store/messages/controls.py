"""The rows by which an operator steers the stages."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from ferryman.store.connection.link import db


@dataclass(frozen=True)
class Pause:
    stage: str
    target: str
    """`*`, `broker:NAME`, `producer:NAME`, `consumer:NAME` or, for jobs, `pool:NAME`."""
    paused_at: datetime
    paused_by: str
    reason: str | None

    @property
    def subject(self) -> str:
        kind, _, name = self.target.partition(":")
        return f'{kind} "{name}"' if name else "everything"


_COLUMNS = "stage, target, paused_at, paused_by, reason"


def pauses() -> list[Pause]:
    return [Pause(*row) for row in db.rows(f"select {_COLUMNS} from ferryman.pause order by paused_at, target, stage")]


def pauses_of_pool(pool: str) -> list[Pause]:
    """Return the pauses that keep a pool's jobs from running."""
    return [it for it in pauses() if it.stage == "jobs" and it.target in ("*", f"pool:{pool}")]


def pause(stages: Sequence[str], target: str, by: str, reason: str | None) -> list[Pause]:
    """Returns those that are new."""
    rows = db.rows(
        f"""insert into ferryman.pause (stage, target, paused_by, reason) select unnest(%s::text[]), %s, %s, %s
        on conflict do nothing returning {_COLUMNS}""",
        [list(stages), target, by, reason],
    )
    return [Pause(*row) for row in rows]


def resume(stages: Sequence[str], target: str | None) -> list[Pause]:
    """With no target, whatever their targets."""
    rows = db.rows(
        f"delete from ferryman.pause where stage = any (%s) and target = coalesce(%s, target) returning {_COLUMNS}",
        [list(stages), target],
    )
    return [Pause(*row) for row in rows]


def set_max_workers(stage: str, maximum: int | None) -> None:
    db.run(
        """insert into ferryman.stage (name, max_workers) values (%s, %s)
        on conflict (name) do update set max_workers = excluded.max_workers""",
        [stage, maximum],
    )
