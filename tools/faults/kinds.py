"""The faults. Each function breaks something, mends it as a platform would, and says what it hit."""

import signal
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import Literal

import redis

from tools.servers import Proxy
from tools.servers.kafka_cluster import KafkaCluster

from . import maintenance
from .brokers import BROKERS, Kafka
from .rig import Rig
from .side import Side, Worker, await_output

SIDES = ("source", "sink")
THROTTLED_BYTES_PER_SECOND = 16_000
"""For each worker, so the four together get the 64 KB/s of Heroku's smallest Kafka plan."""


@dataclass(frozen=True)
class Kind:
    name: str
    strike: Callable[[Rig, Side, float], str]
    target: str
    """What it needs to itself. The broker is shared, and all else is a side's own."""
    seconds: tuple[float, float]
    weight: float
    """How often it comes beside another fault. Every kind also takes its turn at leading a round."""
    mending: float = 0.0
    """About how much longer than its seconds it keeps its target."""
    sides: tuple[str, ...] = SIDES
    brokers: tuple[str, ...] = tuple(BROKERS)
    copies_data: bool = False
    """Whether it copies all that the run has written. Such a kind strikes early, while that takes little time."""
    setting: Callable[[Rig], AbstractContextManager[None]] | None = None
    """What must be in place from before its round until work has resumed. It strikes once in such a round."""


def _caught(worker: Worker, stages: list[str]) -> str:
    return f"{worker.name}, " + (f"in {' and '.join(stages)}" if stages else "idle")


def kill_worker(rig: Rig, side: Side, seconds: float) -> str:
    with side.victim() as (worker, stages):
        worker.process.kill()
        time.sleep(seconds)
        worker.process.start()
    return _caught(worker, stages)


def freeze_worker(rig: Rig, side: Side, seconds: float) -> str:
    with side.victim() as (worker, stages):
        worker.process.signal(signal.SIGSTOP, group=True)
        time.sleep(seconds)
        worker.process.signal(signal.SIGCONT, group=True)
    return _caught(worker, stages)


def rolling_restart(rig: Rig, side: Side, seconds: float) -> str:
    return f"exit statuses {side.restart_workers()}"


def isolate(
    way: Literal["database", "broker"], how: Callable[[Proxy], None], rig: Rig, side: Side, seconds: float
) -> str:
    with side.victim() as (worker, stages):
        proxy: Proxy = getattr(worker, way)
        how(proxy)
        time.sleep(seconds)
        proxy.mend()
    return _caught(worker, stages)


def kill_clock(rig: Rig, side: Side, seconds: float) -> str:
    side.clock.kill()
    time.sleep(seconds)
    side.clock.start()
    return ""


def second_clock(rig: Rig, side: Side, seconds: float) -> str:
    clock = side.new_clock("second-clock")
    earlier = clock.log_text.count("the clock ticks")
    try:
        await_output(clock.start(), "the clock ticks", earlier)
        time.sleep(seconds)
    finally:
        clock.kill()
    return ""


def flush_redis(rig: Rig, side: Side, seconds: float) -> str:
    with redis.Redis.from_url(side.redis.url) as client:
        keys = client.dbsize()
        client.flushall()
    return f"{keys} keys"


def kill_redis(rig: Rig, side: Side, seconds: float) -> str:
    side.redis.kill()
    time.sleep(seconds)
    side.redis.start()
    return ""


def crash_postgres(rig: Rig, side: Side, seconds: float) -> str:
    side.postgres.kill()
    time.sleep(seconds)
    side.postgres.start()
    return ""


def cut_connections(rig: Rig, side: Side, seconds: float) -> str:
    return f"{side.cut_connections()} connections"


def switch_pgbouncer(rig: Rig, side: Side, seconds: float) -> str:
    """The change lasts until the next one, so about half of all other faults meet a pooled deployment."""
    if side.pooled:
        side.pgbouncer.kill()
    side.route(pooled=not side.pooled)
    side.pgbouncer.start()
    return "all traffic now goes through it" if side.pooled else "killed, and left out"


def kill_broker(rig: Rig, side: Side, seconds: float) -> str:
    rig.broker.server.kill()
    time.sleep(seconds)
    rig.broker.server.start()
    return ""


def rebalance(rig: Rig, side: Side, seconds: float) -> str:
    """The broker belongs to neither side, so the side only decides between payments and states."""
    return rig.broker.rebalance("sink.payments" if side is rig.sink else "sink.items", seconds)


def throttle_broker(rig: Rig, side: Side, seconds: float) -> str:
    for worker in side.workers:
        worker.broker.throttle(THROTTLED_BYTES_PER_SECOND)
    time.sleep(seconds)
    for worker in side.workers:
        worker.broker.throttle(None)
    return ""


def _cluster(rig: Rig) -> KafkaCluster:
    assert isinstance(rig.broker, Kafka)
    return rig.broker.cluster


def three_nodes(rig: Rig) -> AbstractContextManager[None]:
    return _cluster(rig).three_nodes(rig.logs)


def lose_leader(rig: Rig, side: Side, seconds: float) -> str:
    """The fault ends with the election. The node stays dead, so the work has to resume on the other two."""
    return f"the leader of {len(_cluster(rig).kill_leader())} partitions"


# A lease lasts 7 s and a tick 1 s, so a fault of 9 s outlasts a takeover. Three attempts take 2 s.
KINDS = {
    kind.name: kind
    for kind in (
        Kind("kill-worker", kill_worker, "worker", (0, 1.5), 6, mending=2.5),
        Kind("freeze-worker", freeze_worker, "worker", (9, 11), 1),
        Kind("rolling-restart", rolling_restart, "worker", (0, 0), 0.5, mending=7),
        Kind("database-cut", partial(isolate, "database", Proxy.cut), "worker", (0.2, 10), 3),
        Kind("database-silent", partial(isolate, "database", Proxy.blackhole), "worker", (2, 11), 2),
        Kind("broker-cut", partial(isolate, "broker", Proxy.cut), "worker", (0.2, 10), 3),
        Kind("broker-silent", partial(isolate, "broker", Proxy.blackhole), "worker", (2, 11), 2),
        Kind("kill-clock", kill_clock, "clock", (0, 2), 3, mending=2),
        Kind("second-clock", second_clock, "second clock", (3, 6), 2, mending=1.5),
        Kind("flush-redis", flush_redis, "redis", (0, 0), 8, mending=0.5),
        Kind("kill-redis", kill_redis, "redis", (0, 2), 4, mending=0.5),
        Kind("crash-postgres", crash_postgres, "postgres", (0, 1.5), 1.5, mending=2),
        Kind("cut-connections", cut_connections, "postgres", (0, 0), 7, mending=0.5),
        Kind("switch-pgbouncer", switch_pgbouncer, "postgres", (0, 0), 2, mending=0.5),
        Kind("kill-broker", kill_broker, "broker", (0, 1), 0.2, mending=8),
        Kind("long-outage", kill_broker, "broker", (20, 20), 0, mending=8),
        Kind("rebalance", rebalance, "broker", (0.5, 2), 2, mending=3),
        Kind("throttle-broker", throttle_broker, "bandwidth", (5, 12), 1),
        Kind("alter-table", maintenance.alter_tables, "release", (0.5, 2), 0.5, mending=7, sides=("source",)),
        Kind("deploy", maintenance.deploy, "release", (1, 3), 0.3, mending=9),
        Kind("promote-standby", maintenance.promote_standby, "postgres", (1, 3), 0.3, mending=6),
        # RabbitMQ keeps no message that was acknowledged, so a restored sink has nothing to read again.
        Kind(
            "restore-sink",
            maintenance.restore_dump,
            "postgres",
            (1, 2),
            0,
            mending=6,
            sides=("sink",),
            brokers=("kafka",),
            copies_data=True,
        ),
        Kind(
            "lose-leader",
            lose_leader,
            "broker",
            (0, 0),
            0,
            mending=5,
            brokers=("kafka",),
            copies_data=True,
            setting=three_nodes,
        ),
    )
}
