"""Declaring the topology on a server, and comparing it with what is there."""

from collections.abc import Iterator, Sequence
from typing import Any

from ferryman.errors import FerrymanError, Outage
from ferryman.findings import Finding
from ferryman.transports.protocol import Subscription, Topology

from .address import Address
from .connection import ACCESS_REFUSED, NOT_FOUND, AmqpConnection, AmqpLoginRefused, ChannelRefused
from .topology import AmqpLayout

_DECLARE_TIMEOUT = 30.0
"""Seconds to wait for a declaration. A new quorum queue holds an election before it answers."""
_CLASH_FIX = "make the settings agree with it, delete it on the server, or use it as it is with RabbitMQ(declare=False)"
_RIGHTS_FIX = "grant the user the right, or leave declaring to someone else with RabbitMQ(declare=False)"


def declare(endpoint: Address, layout: AmqpLayout, subscriptions: Sequence[Subscription]) -> list[str]:
    """Create the exchanges, queues and bindings on a new connection, and return a line for each."""
    with AmqpConnection(endpoint) as connection:
        return declare_on(connection, layout, subscriptions)


def declare_on(connection: AmqpConnection, layout: AmqpLayout, subscriptions: Sequence[Subscription]) -> list[str]:
    """Create the exchanges, queues and bindings on this connection, and return a line for each."""
    if faults := layout.faults(Topology((), tuple(subscriptions))):
        raise FerrymanError("\n".join(map(str, faults)))
    steps = [(f'{kind} "{name}"', kind, name, wanted) for _, kind, name, wanted in _parts(layout, subscriptions)]
    done = []
    subject = ""
    try:
        for subject, kind, name, wanted in steps:
            connection.ask(f"{kind}_declare", name, timeout=_DECLARE_TIMEOUT, **wanted)
            done.append(subject)
        for subscription in subscriptions:
            queue = layout.queue(subscription)
            for exchange in layout.exchanges(subscription):
                for mask in subscription.topics:
                    subject = f'binding of queue "{queue}" to "{mask}" on exchange "{exchange}"'
                    connection.ask("queue_bind", queue, exchange, mask, timeout=_DECLARE_TIMEOUT)
                    done.append(subject)
    except ChannelRefused as refusal:
        fix = _RIGHTS_FIX if refusal.code == ACCESS_REFUSED else _CLASH_FIX
        raise FerrymanError(f"RabbitMQ would not declare the {subject}: {refusal}; {fix}") from None
    return done


def check(endpoint: Address, layout: AmqpLayout, location: str, subscriptions: Sequence[Subscription]) -> list[Finding]:
    """Return a finding for each exchange or queue that is missing or differs.

    It changes nothing, because declaring what already exists only compares it.
    """
    findings = []
    try:
        with AmqpConnection(endpoint) as connection:
            for owner, kind, name, wanted in _parts(layout, subscriptions):
                try:
                    connection.ask(f"{kind}_declare", name, passive=True)
                    if layout.declare:
                        connection.ask(f"{kind}_declare", name, **wanted)
                except ChannelRefused as refusal:
                    findings.append(Finding(owner or location, *_explain(f'{kind} "{name}"', refusal, layout)))
    except Outage as outage:
        login = isinstance(outage, AmqpLoginRefused)
        fix = "correct the address" if login else "check the address and TLS, and that RabbitMQ runs"
        findings.append(Finding(location, str(outage), fix))
    return findings


def lag(endpoint: Address, queue: str) -> int:
    """Return how many messages in a queue have not been delivered."""
    with AmqpConnection(endpoint) as connection:
        try:
            return int(connection.ask("queue_declare", queue, passive=True).message_count)
        except ChannelRefused as refusal:
            # A queue whose node is down is "not found" too, so no count is given for a missing one.
            raise Outage(f'RabbitMQ would not count queue "{queue}": {refusal}') from None


def _explain(subject: str, refusal: ChannelRefused, layout: AmqpLayout) -> tuple[str, str]:
    """Return the cause and the fix for a declaration that the broker refused."""
    if refusal.code == NOT_FOUND:
        return f"{subject} does not exist", "run `ferryman migrate`" if layout.declare else "have it declared"
    if refusal.code == ACCESS_REFUSED:
        return f"the user may not declare {subject}: {refusal}", _RIGHTS_FIX
    return f"{subject} clashes with the one on the server: {refusal}", _CLASH_FIX


def _parts(layout: AmqpLayout, subscriptions: Sequence[Subscription]) -> Iterator[tuple[str, str, str, dict[str, Any]]]:
    """Yield each exchange and queue: the consumer that needs it, its kind, its name, and its arguments."""
    owners = {layout.exchange: ""}
    for subscription in subscriptions:
        for exchange in subscription.exchanges:
            owners.setdefault(exchange, f'consumer "{subscription.consumer}"')
    for exchange, owner in owners.items():
        built_in = exchange.startswith("amq.")
        yield owner, "exchange", exchange, {"exchange_type": "topic", "durable": True, "passive": built_in}
    for subscription in subscriptions:
        wanted = {"durable": True, "arguments": layout.queue_arguments()}
        yield f'consumer "{subscription.consumer}"', "queue", layout.queue(subscription), wanted
