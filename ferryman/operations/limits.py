"""Measuring each producer and consumer against its `Limits`."""

from collections.abc import Iterator
from dataclasses import dataclass

from ferryman.config.monitoring import Limits
from ferryman.config.settings import Settings, replies_name
from ferryman.findings import Finding
from ferryman.operations.status_types import EndpointStatus, Status, span
from ferryman.store.reports import traffic


@dataclass(frozen=True)
class Reading:
    """One measure of one producer or consumer, such as `oldest` or `lag`, and whether it is over its limit."""

    location: str
    measure: str
    over: bool | None
    """None if it could not be measured."""
    text: str


def limits_of(settings: Settings, kind: str, name: str) -> Limits:
    """Return an endpoint's own limits, or else the deployment's."""
    endpoint = settings.endpoints[kind].get(name)
    return endpoint.limits if endpoint and endpoint.limits else settings.limits


def readings(settings: Settings, status: Status) -> Iterator[Reading]:
    """Yield a reading for each limit that is set."""
    limits = [(it, limits_of(settings, it.kind, it.name)) for it in status.endpoints]
    silences = traffic.silences() if any(limit.silence for _, limit in limits) else {}
    for it, limit in limits:
        if limit.oldest is not None:
            age = it.oldest_seconds or 0
            text = f"its oldest message has waited {span(age)}" if age else "no message waits"
            yield Reading(str(it), "oldest", age > limit.oldest, f"{text} (the limit is {span(limit.oldest)})")
        if limit.failures is not None:
            text = f"{_messages(it.failed)} failed (the limit is {limit.failures:,})"
            yield Reading(str(it), "failures", it.failed > limit.failures, text)
        if limit.lag is not None and it.kind == "consumer":
            text = f"{_messages(it.lag or 0)} yet to be loaded from the broker (the limit is {limit.lag:,})"
            yield Reading(str(it), "lag", None if it.lag is None else it.lag > limit.lag, text)
        if limit.silence is not None and _expects_messages(settings, it):
            quiet = silences[it.kind, it.name]
            text = f"no message has passed for {span(quiet)}" if quiet > limit.silence else "messages pass again"
            yield Reading(str(it), "silence", quiet > limit.silence, f"{text} (the limit is {span(limit.silence)})")


def limit_findings(settings: Settings, status: Status) -> list[Finding]:
    """Return a finding for each crossed limit but `failures`, since a failed message is a finding in any case."""
    crossed = (it for it in readings(settings, status) if it.over and it.measure != "failures")
    return [Finding(it.location, it.text) for it in crossed]


def _expects_messages(settings: Settings, endpoint: EndpointStatus) -> bool:
    """Return whether messages are expected of the endpoint, so that the `silence` limit applies."""
    return not endpoint.retired and endpoint.name not in map(replies_name, settings.brokers)


def _messages(count: int) -> str:
    return "1 message has" if count == 1 else f"{count:,} messages have"
