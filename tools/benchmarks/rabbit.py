"""Publishing to a RabbitMQ quorum queue, and loading from one.

A pika consumer costs as much as a contender, so the stopwatch reads the queue's length, and the messages are read
and checked afterwards.
"""

import signal
from typing import Any

import pika
import psutil

from ferryman.transports.rabbitmq.topology import AmqpLayout
from tests.processes import Site
from tools.servers import Process

from .arrivals import Ledger
from .bench import Bench, has_printed, session, sql, wait_for
from .case import Case, Sample, Target
from .contenders import bare_rabbit
from .contenders.bare_rabbit import EXCHANGE, KEY, ROUTING_KEY
from .contenders.deployment import Deployment, enqueue_sql
from .handling import at_first_write
from .usage import Stopwatch

MESSAGES = 200_000
QUEUE = ROUTING_KEY

_ARGUMENTS = AmqpLayout(EXCHANGE, True, "quorum", {}).queue_arguments()


def _queue(bench: Bench) -> Any:
    """A channel, and an empty queue for the round."""
    connection = bench.round.enter_context(
        pika.BlockingConnection(pika.URLParameters(f"{bench.rabbitmq.url}?heartbeat=0"))
    )
    channel = connection.channel()
    channel.exchange_declare(EXCHANGE, "topic", durable=True)
    channel.queue_declare(QUEUE, durable=True, arguments=_ARGUMENTS)
    channel.queue_bind(QUEUE, EXCHANGE, ROUTING_KEY)
    bench.round.callback(channel.queue_delete, QUEUE)
    return channel


def _wait_for_length(channel: Any, count: int) -> None:
    wait_for(lambda: channel.queue_declare(QUEUE, passive=True).method.message_count >= count, "the queue to fill")


def _site(bench: Bench, endpoints: str) -> Site:
    site = bench.site()
    site.write("handlers.py", "def ignore(body, message): pass")
    site.settings(f"FERRYMAN = Settings(NAME, brokers={{'bus': RabbitMQ({bench.rabbitmq.url!r})}}, {endpoints})")
    site.ferryman("migrate")
    return site


def _frozen_publisher(bench: Bench, count: int) -> Process:
    process = bench.program(bare_rabbit.__name__, "publish", bench.rabbitmq.url, count)
    stopped = psutil.STATUS_STOPPED
    wait_for(lambda: has_printed(process, "") and psutil.Process(process.pid).status() == stopped, "the publisher")
    return process


def _check(messages: list[Any], count: int) -> None:
    ledger = Ledger()
    ledger.expect(count)
    ledger.enter([key for key, _ in messages], [body for _, body in messages])
    ledger.require_all()


def _published(watch: Stopwatch, channel: Any, count: int, earlier: int = 0) -> Sample:
    _wait_for_length(channel, earlier + count)
    sample, messages = watch.rate(count), []
    for method, properties, body in channel.consume(QUEUE, auto_ack=True, inactivity_timeout=10):
        if method:
            messages.append((properties.headers[KEY], body))
        if not method or len(messages) == earlier + count:
            break
    channel.cancel()
    _check(messages, earlier + count)
    return sample


def _publish(bench: Bench) -> Sample:
    channel, count, first = _queue(bench), bench.size(MESSAGES), 100
    relay = Deployment(bench, _site(bench, f"producers=[Producer('orders', topic={ROUTING_KEY!r})]"), enqueue_sql())
    relay.write(range(1, first + 1))
    _wait_for_length(channel, first)
    relay.hold()
    relay.write(range(first + 1, first + count + 1))
    relay.settle()
    watch = bench.stopwatch(**relay.programs)
    relay.release()
    return _published(watch, channel, count, first)


def _publish_bare(bench: Bench) -> Sample:
    channel, count = _queue(bench), bench.size(MESSAGES)
    process = _frozen_publisher(bench, count)
    watch = bench.stopwatch(Python=[process.pid])
    process.signal(signal.SIGCONT)
    return _published(watch, channel, count)


def _fill(bench: Bench, channel: Any) -> None:
    process = _frozen_publisher(bench, bench.size(MESSAGES))
    process.signal(signal.SIGCONT)
    _wait_for_length(channel, bench.size(MESSAGES))
    process.kill()


_QUEUED = """select (select count(*) from ferryman.to_deserialize)
    + (select coalesce(sum(messages), 0) from ferryman.queued_batch)"""


def _loaded(bench: Bench, watch: Stopwatch, url: str, table: str, counting: str | None = None) -> Sample:
    count = bench.size(MESSAGES)
    with session(url) as cursor:

        def is_stored() -> bool:
            cursor.execute(counting or f"select count(*) from {table}")
            return cursor.fetchone()[0] >= count

        wait_for(is_stored, "the messages to be stored", every=0.4)  # counting takes from the same cores
    sample = watch.rate(count)
    _check(sql(url, f"select key, body from {table}"), count)
    return sample


def _load(bench: Bench) -> Sample:
    channel = _queue(bench)
    # Nothing is handled, and the reader must not wait for that.
    options = f"handler='handlers.ignore', max_backlog={10 * bench.size(MESSAGES)}"
    site = _site(bench, f"consumers=[Consumer('in', queue={QUEUE!r}, topics=[{ROUTING_KEY!r}], {options})]")
    deployment = Deployment(bench, site, clock=False)
    deployment.pause("deserialize")
    _fill(bench, channel)
    watch = at_first_write(bench, site.database_url, "ferryman.queued", deployment.start_clock)
    return _loaded(bench, watch, site.database_url, "ferryman.queued", _QUEUED)


def _load_bare(bench: Bench) -> Sample:
    url = bench.database()
    sql(url, bare_rabbit.INBOX)
    _fill(bench, _queue(bench))

    def start() -> dict[str, list[int]]:
        return {"Python": [bench.program(bare_rabbit.__name__, "load", bench.rabbitmq.url, url).pid]}

    return _loaded(bench, at_first_write(bench, url, "inbox", start), url, "inbox")


CASES = [
    Case(
        "rabbit-publish",
        f"RabbitMQ: publish {MESSAGES:,} ready bodies to a quorum queue",
        "messages/s",
        {"ferryman": _publish, "bare": _publish_bare},
        [Target("ferryman", at_least=0.75, of="bare")],
        note="The bare client has no database.",
    ),
    Case(
        "rabbit-load",
        f"RabbitMQ: load {MESSAGES:,} from a quorum queue",
        "messages/s",
        {"ferryman": _load, "bare": _load_bare},
        [Target("ferryman", at_least=0.6, of="bare")],
    ),
]
