"""The rows by which an operator steers the stages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from ferryman.store.link import own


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
    return [Pause(*row) for row in own.rows(f"select {_COLUMNS} from ferryman.pause order by paused_at, target, stage")]


def pause(stages: Sequence[str], target: str, by: str, reason: str | None) -> list[Pause]:
    """Returns those that are new."""
    rows = own.rows(
        f"""insert into ferryman.pause (stage, target, paused_by, reason) select unnest(%s::text[]), %s, %s, %s
        on conflict do nothing returning {_COLUMNS}""",
        [list(stages), target, by, reason],
    )
    return [Pause(*row) for row in rows]


def resume(stages: Sequence[str], target: str | None) -> list[Pause]:
    """With no target, whatever their targets."""
    rows = own.rows(
        f"delete from ferryman.pause where stage = any (%s) and target = coalesce(%s, target) returning {_COLUMNS}",
        [list(stages), target],
    )
    return [Pause(*row) for row in rows]


def set_max_workers(stage: str, maximum: int | None) -> None:
    own.run(
        """insert into ferryman.stage (name, max_workers) values (%s, %s)
        on conflict (name) do update set max_workers = excluded.max_workers""",
        [stage, maximum],
    )


def next_offsets(endpoint: int, topic: str) -> dict[int, int]:
    sql = "select partition, next_offset from ferryman.loaded where endpoint = %s and topic = %s"
    return dict(own.rows(sql, [endpoint, topic]))


def rewind(endpoint: int, topic: str, offsets: Mapping[int, int]) -> None:
    """A replay that no reader has begun yet is not cut short by another."""
    own.run(
        """insert into ferryman.loaded as l (endpoint, topic, partition, next_offset, rewind_to)
        select %s, %s, partition, 0, rewind_to from unnest(%s::integer[], %s::bigint[]) as p (partition, rewind_to)
        order by partition
        on conflict (endpoint, topic, partition) do update set rewind_to = least(l.rewind_to, excluded.rewind_to)""",
        [endpoint, topic, list(offsets), list(offsets.values())],
    )
