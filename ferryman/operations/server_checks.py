"""Findings about how PostgreSQL and Redis are set up, for what a transaction's own settings cannot put right."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import redis

from ferryman.config.settings import Settings
from ferryman.findings import Finding
from ferryman.store.connection import server


def postgres_faults() -> Iterator[Finding]:
    """Yield what keeps messages from moving. Both `check` and `status` report these."""
    if server.is_standby():
        yield Finding("PostgreSQL", "is a standby, which takes no writes", "point DATABASE_URL at the primary")
    elif server.lacks_synchronous_standby():
        cause = "synchronous_standby_names is set and no such standby is connected, so Ferryman's commits wait"
        yield Finding("PostgreSQL", cause, "start the standby, or clear that setting")
    if tables := server.tables_without_replica_identity(published=True):
        cause = f"{len(tables)} published table(s) of Ferryman's have no replica identity, so no row can leave them"
        fix = "run " + "; ".join(f"alter table ferryman.{table} replica identity full" for table in tables[:3])
        yield Finding("PostgreSQL", cause, fix)


def postgres_defaults() -> Iterator[Finding]:
    """Yield warnings about defaults that do not have the effect on Ferryman that a DBA may expect."""
    if server.default_of("default_transaction_read_only") == "on":
        cause = "default_transaction_read_only is on, but Ferryman and its handlers write all the same"
        yield Finding("PostgreSQL", cause, "to stop them run `ferryman pause`, or else turn it off", "warning")
    if server.default_of("session_replication_role") == "replica":
        cause = "session_replication_role is replica, so handlers' writes skip foreign keys and ordinary triggers"
        yield Finding("PostgreSQL", cause, "reset it for Ferryman's role", "warning")


def dead_workers() -> Iterator[Finding]:
    """Yield a finding for each frozen worker that keeps its locks because it logged in as another role."""
    for pid, role in server.foreign_dead_workers():
        cause = f'pid {pid} is a worker of the role "{role}" that lost its lease and keeps its transaction open'
        fix = f"run select pg_terminate_backend({pid}), and grant pg_signal_backend to Ferryman's role"
        yield Finding("PostgreSQL", cause, fix)


def redis_faults(settings: Settings) -> Iterator[Finding]:
    """Yield a finding if Redis answers but cannot carry ticks. A Redis that is down is reported elsewhere.

    Args:
        settings: The deployment's settings, which give the address.
    """
    info: Any = {}
    with (
        suppress(redis.RedisError, ValueError),  # a provider may also forbid INFO
        redis.Redis.from_url(settings.redis_address, socket_timeout=2, socket_connect_timeout=2) as client,
    ):
        info = client.info()
    if info.get("cluster_enabled"):
        cause = "runs in cluster mode, where Dramatiq's scripts cannot run, so no tick reaches a worker"
        yield Finding("Redis", cause, "use a Redis with cluster mode off")
    elif info.get("redis_mode", info.get("server_mode")) == "sentinel" or info.get("role") == "slave":
        yield Finding("Redis", "is a replica or a sentinel, which takes no ticks", "point REDIS_URL at the primary")
