"""Ferryman relies on a few private names of Dramatiq and peewee. These tests fail when an upgrade changes one."""

import inspect
import re
from pathlib import Path

import fakeredis
import pytest
from dramatiq.brokers.redis import RedisBroker
from ferryman.actors.broker import HintBroker
from playhouse.pool import PooledPostgresqlDatabase

ROOT = Path(__file__).parents[2]


def test_dramatiq_reaches_redis_through_the_method_that_connects_first(monkeypatch):
    broker, client = HintBroker(), fakeredis.FakeRedis()
    calls = []
    monkeypatch.setattr(broker, "connect", lambda: calls.append("connect") or client)
    monkeypatch.setattr(RedisBroker, "_dispatch", lambda _, command: lambda *arguments: calls.append(command))
    broker.do_enqueue("queue", "id", b"")
    assert calls == ["connect", "enqueue"]


def test_dramatiqs_consumer_has_what_the_blocking_one_uses():
    broker = HintBroker()
    consumer = broker.consume("queue", prefetch=3, timeout=70)
    assert type(consumer) is broker.consumer_class
    assert (consumer.broker, consumer.queue_name, consumer.prefetch, consumer.timeout) == (broker, "queue", 3, 70)
    assert consumer.outstanding_message_count == 0
    assert "self.timeout" in inspect.getsource(type(consumer).__base__.__next__)


def test_peewees_pool_keeps_its_connections_where_ferryman_looks(shop):
    pool = PooledPostgresqlDatabase(shop.url, max_connections=3)
    assert pool._max_connections == 3
    connection = pool.connection()
    assert list(pool._in_use) == [id(connection)]
    with pool._pool_lock:
        pool._pool_available.notify()  # raises unless the condition is on that lock
    pool._can_reuse = lambda _: True
    pool.close()
    assert len(pool._connections) == 1
    pool.connect()
    pool._can_reuse = lambda _: False
    pool.close()
    assert (len(pool._connections), bool(connection.closed)) == (0, True)


@pytest.mark.parametrize(
    ("names", "module"),
    [
        (r"_RedisConsumer|\._dispatch\b|outstanding_message_count", "broker.py"),
        (r"\._(max_connections|in_use|pool_lock|pool_available|can_reuse)\b", "database.py"),
    ],
)
def test_each_librarys_private_names_stand_in_one_module(names, module):
    sources = [path for folder in ("actors", "ferryman") for path in (ROOT / folder).rglob("*.py")]
    assert [path.name for path in sources if re.search(names, path.read_text())] == [module]
