"""Keeps all the worker processes, on however many machines, within the deployment's `max_connections`."""

import logging
import threading
import uuid
from collections import deque
from contextlib import suppress
from typing import Any

import dramatiq
import redis

from ferryman.config.connections import console_pool, worker_pool
from ferryman.config.loading import load_settings
from ferryman.store.connection.database import database

log = logging.getLogger("ferryman")

BEAT_SECONDS = 2
MISSED_BEATS = 3


class Budget(dramatiq.Middleware):
    """Sizes this process's connection pool. The processes count each other in Redis, and each takes an equal share."""

    def after_worker_boot(self, broker: Any, worker: dramatiq.Worker) -> None:
        self._name, self._key = uuid.uuid4().hex, f"{broker.namespace}:processes"
        self._stopped = threading.Event()
        threading.Thread(target=self._keep_share, args=[broker.client], name="ferryman-budget", daemon=True).start()

    def after_worker_shutdown(self, broker: Any, worker: dramatiq.Worker) -> None:
        self._stopped.set()
        with suppress(redis.RedisError):
            broker.client.zrem(self._key, self._name)

    def _keep_share(self, client: redis.Redis) -> None:
        settings = load_settings()
        # A share shrinks at once, and grows after a second count: others may be starting, or Redis may be new.
        shares = deque([console_pool(settings)], maxlen=2)
        while not self._stopped.is_set():
            with suppress(redis.RedisError):
                processes = self._count(client)
                share = worker_pool(settings, processes)
                if share < 1 <= shares[-1]:
                    log.warning(
                        "max_connections=%d is too few for %d worker processes, as each needs 2; raise it",
                        settings.max_connections,
                        processes,
                    )
                shares.append(share)
                database.resize(max(min(shares), 1))
            self._stopped.wait(BEAT_SECONDS)

    def _count(self, client: Any) -> int:
        now, _ = client.time()
        commands = client.pipeline(transaction=False)
        commands.zadd(self._key, {self._name: now}).zremrangebyscore(self._key, 0, now - BEAT_SECONDS * MISSED_BEATS)
        return max(int(commands.zcard(self._key).execute()[-1]), 1)
