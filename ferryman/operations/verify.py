"""Starting and running verifications. Each is a durable job, and `verification/` does the comparing."""

from contextlib import suppress
from typing import Any

import msgspec

from ferryman.config.events import OnMessage
from ferryman.config.settings import Settings
from ferryman.errors import FerrymanError
from ferryman.jobs import kinds
from ferryman.jobs.kinds import Started
from ferryman.jobs.turn import Turn
from ferryman.operations import audit
from ferryman.operations.backfill import migrated_producer
from ferryman.operations.verification.consumer import ConsumerVerification
from ferryman.operations.verification.consumer_report import ConsumerReport
from ferryman.operations.verification.producer import ProducerVerification, source_of
from ferryman.operations.verification.report import VerifyReport
from ferryman.operations.verification.router import routes_of
from ferryman.operations.verification.topics import require_readable
from ferryman.pipeline import fingerprints
from ferryman.store.connection.link import db
from ferryman.store.messages import endpoints
from ferryman.transports.protocol import Broker


def start_verify(settings: Settings, producer: str, repair: bool = False, *, by: str | None = None) -> Started:
    """Start comparing a producer's topics with its rows, or find the unfinished job that does.

    The audit log gets it as done `by` that operator, by default this process's.
    """
    source_of(settings, producer)
    require_readable(settings, settings.producer(producer))
    endpoints.id_of("producer", producer)
    migrated_producer(settings, producer)
    return _start({"producer": producer, "repair": repair}, producer, f"producer:{producer}", by)


def start_verify_consumer(
    settings: Settings, name: str, repair: bool = False, *, delete_extra: bool = False, by: str | None = None
) -> Started:
    """Start comparing a consumer's tables with its topics, or find the unfinished job that does.

    Args:
        settings: The deployment's.
        name: The consumer's name.
        repair: Have the handler apply the state of each key that differs.
        delete_extra: The repair deletes the rows that have no message, even where there is a reason to keep them.
        by: The operator for the audit log. By default it is this process's.
    """
    consumer = settings.consumer(name)
    if not (routes := routes_of(consumer)):
        raise FerrymanError(f"{consumer} has no mirror and no rules, so nothing says what its tables should hold")
    try:
        settings.broker_of(consumer).log(routes[0].topic).close()
    except FerrymanError as error:
        raise FerrymanError(f"{consumer} cannot be verified: {error}") from None
    events = [it.name for it in settings.events if isinstance(it.on, OnMessage) and it.on.consumer == name]
    if repair and events:
        raise FerrymanError(
            f'a repair of {consumer} would start the event "{events[0]}" again for old messages; if that does no harm, '
            "`ferryman replay` applies the topic again"
        )
    endpoints.id_of("consumer", name)
    if not fingerprints.is_migrated(settings, consumer):
        raise FerrymanError(f"{consumer} was migrated with other settings than these; run `ferryman migrate`")
    params = {"consumer": name, "repair": repair, "delete_extra": delete_extra}
    return _start(params, f"consumer {name}", f"consumer:{name}", by)


def _start(params: dict[str, Any], subject: str, target: str, by: str | None) -> Started:
    manner = "with repair" + " and deletions" * params.get("delete_extra", False) if params["repair"] else None
    key = f"{subject} {manner}" if manner else subject
    with db.atomic():
        started = kinds.start("verify", params, name=key, key=key)
        if started.new:
            audit.record(by or audit.operator(), "verify", target, manner)
    return started


def verifiable(settings: Settings) -> list[str]:
    """Return the producers that can be verified: those with a source, whose broker keeps a log."""
    return [it.name for it in settings.producers if it.captures and _keeps_log(settings.broker_of(it))]


def verifiable_consumers(settings: Settings) -> list[str]:
    """Return the consumers that can be verified: those with a mirror or rules, whose broker keeps a log."""
    names = []
    for it in settings.consumers:
        with suppress(FerrymanError):  # its own lanes report a handler that cannot be imported
            names += [it.name] if _keeps_log(settings.broker_of(it)) and routes_of(it) else []
    return names


def _keeps_log(broker: Broker) -> bool:
    return type(broker).log is not Broker.log


def verify(turn: Turn) -> dict[str, Any]:
    """Run one turn of a verification, and return its report once it has ended."""
    if "consumer" in turn.params:
        return ConsumerVerification(turn, turn.settings.consumer(turn.params["consumer"])).run()
    return ProducerVerification(turn, turn.params["producer"]).run()


def report_of(result: Any) -> VerifyReport | ConsumerReport:
    """Return the stored result of a verification's job as its report."""
    return msgspec.convert(result, ConsumerReport) if "consumer" in result else msgspec.convert(result, VerifyReport)
