"""Ferryman's own Dramatiq broker. It carries ticks and hints, which can be lost without losing a message.

This is the only module that touches Dramatiq's private API. `tests/actors/test_private_api.py` fails if that changes.
"""

import threading
import time
from collections.abc import Callable
from typing import Any

import dramatiq
import redis
from dramatiq.brokers.redis import RedisBroker, _RedisConsumer
from dramatiq.common import dq_name
from dramatiq.middleware import Callbacks, Pipelines, Retries, TimeLimit

from ferryman.config.loading import read_settings
from ferryman.errors import FerrymanError

from .budget import Budget

QUEUE = "ferryman"
_ROOM = 8


class _BlockingConsumer(_RedisConsumer):
    """Waits in Redis for a message. Dramatiq's own polling adds up to a second to every hop, or else burns CPU."""

    def __next__(self) -> Any:
        if self.queue_name == dq_name(self.queue_name):
            return super().__next__()  # type: ignore[no-untyped-call]
        self.timeout = 0 if self.outstanding_message_count < self.prefetch else 50
        message = super().__next__()  # type: ignore[no-untyped-call]
        if message is None and not self.timeout:
            queue = f"{self.broker.namespace}:{self.queue_name}"
            try:
                # Moving the head onto itself changes nothing, and returns as soon as there is one.
                self.broker.client.blmove(queue, queue, 1, "LEFT", "LEFT")
            except redis.ResponseError:  # Redis before 6.2
                time.sleep(0.05)
            except redis.RedisError as error:
                raise dramatiq.ConnectionClosed(error) from None
        return message


class HintBroker(RedisBroker):
    """A Redis broker that reads the settings when it is first used, so that importing the actors needs none."""

    def __init__(self) -> None:
        middleware = [TimeLimit(), Callbacks(), Pipelines(), Retries(), Budget()]
        super().__init__(middleware=middleware, client=redis.Redis(), dead_message_ttl=3_600_000)  # type: ignore[no-untyped-call]
        self._ready = False
        self._lock = threading.Lock()

    @property
    def consumer_class(self) -> type[_RedisConsumer]:
        return _BlockingConsumer

    def connect(self) -> redis.Redis:
        """Return the Redis client. The first call makes it from the settings."""
        with self._lock:
            if not self._ready:
                # An application that only sends to the actors keeps its own pool, and runs no `setup`.
                settings = read_settings()
                self.namespace = f"ferryman:{settings.name}"
                self.client = _client(settings.redis_address, len(self.queues))
                self.scripts = {name: self.client.register_script(it.script) for name, it in self.scripts.items()}
                self._ready = True
        return self.client

    def has_room(self) -> bool:
        """Return whether the queue is short. If the workers are not taking messages, more would only pile up."""
        waiting: Any = self.connect().llen(f"{self.namespace}:{QUEUE}")
        return bool(waiting < _ROOM)

    def _dispatch(self, command: str) -> Callable[..., Any]:
        self.connect()
        dispatch: Callable[..., Any] = super()._dispatch(command)  # type: ignore[no-untyped-call]
        return dispatch


def _client(url: str, queues: int) -> redis.Redis:
    """Make a Redis client with few connections, because small hosted plans allow only 20.

    The wait on each queue holds one, and all the threads share three more.
    """
    try:
        pool = redis.BlockingConnectionPool.from_url(
            url, max_connections=queues + 3, timeout=5, socket_connect_timeout=3, socket_timeout=5
        )
    except ValueError:  # its text may quote the password
        raise FerrymanError("the address of Redis is not of the form redis://host:port or rediss://host:port") from None
    return redis.Redis(connection_pool=pool)


broker = HintBroker()
if dramatiq.broker.global_broker is None:
    dramatiq.set_broker(broker)
