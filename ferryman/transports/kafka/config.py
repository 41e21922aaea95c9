"""Combining Ferryman's defaults for librdkafka with the user's settings, and refusing unsafe ones."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ferryman.errors import FerrymanError
from ferryman.masking import MASK, is_secret, masked

TOPIC_NAME = re.compile(r"[A-Za-z0-9._-]{1,249}")
TOPIC_RULE = 'a name has 1 to 249 of a-z, A-Z, 0-9, ".", "_", "-"'

_PRODUCER_ONLY = re.compile(
    r"(request\.required\.)?acks|(message\.send\.max\.)?retries|linger\.ms|partitioner|on_delivery|queuing\.strategy"
    r"|enable\.(idempotence|gapless\.guarantee)|(request|message|delivery)\.timeout\.ms"
    r"|(queue\.buffering|batch|compression|sticky|delivery\.report|produce|transaction|transactional)\..*"
)
_CONSUMER_ONLY = re.compile(
    r"isolation\.level|check\.crcs|enable\.partition\.eof|max\.partition\.fetch\.bytes|on_commit"
    r"|(group|partition\.assignment|session|heartbeat|coordinator|max\.poll|enable\.auto|auto|queued|fetch|offset"
    r"|consume|share)\..*"
)

# The settings that a delivery guarantee rests on, each with the values that are accepted and the reason.
_FIXED: Mapping[str, tuple[tuple[str, ...], str]] = {
    "acks": (("all", "-1"), "a message counts as sent only once every in-sync replica has it"),
    "enable.idempotence": (("true",), "a retry could reorder the messages of a key"),
    "enable.gapless.guarantee": ((), "Ferryman turns it on where the order of a key needs it"),
    "delivery.report.only.error": (("false",), "a message counts as sent only once the broker confirms it"),
    "queuing.strategy": (("fifo",), "the messages of a key must leave in order"),
    "transactional.id": ((), "Ferryman runs several producers at once, and they would fence each other"),
    "enable.auto.commit": (("false",), "an offset may be committed only after its message is stored"),
    "auto.offset.reset": (
        ("earliest", "smallest", "beginning"),
        'a lost offset must not skip messages; to begin at the end, use Consumer(start="latest")',
    ),
    "group.id": ((), "each consumer has a group of its own; use Consumer(group=...)"),
    "error_cb": ((), "Ferryman tells an outage by it"),
    "on_commit": ((), "Ferryman repeats a failed commit by it"),
}
_ALIASES = {
    "request.required.acks": "acks",
    "auto.commit.enable": "enable.auto.commit",
    "metadata.broker.list": "bootstrap.servers",
    "queue.buffering.max.ms": "linger.ms",
    "delivery.timeout.ms": "message.timeout.ms",
    "compression.codec": "compression.type",
    "fetch.message.max.bytes": "max.partition.fetch.bytes",
}
# The few names that librdkafka and its binding spell with underscores.
_UNDOTTED = re.compile(r"log_level|enabled_events|on_commit|on_delivery|.*_cb|ssl_(key|certificate|ca)")

_EVERY_CLIENT: dict[str, Any] = {
    "client.id": "ferryman",
    "reconnect.backoff.max.ms": 1000,
    "socket.keepalive.enable": True,
}
_PRODUCER: dict[str, Any] = {
    "enable.idempotence": True,
    "acks": "all",
    "partitioner": "murmur2_random",
    # A message that timed out would leave a gap in its key, so the sender keeps the deadline itself.
    "message.timeout.ms": 0,
    # This adds no delay, as each send ends with a flush. It keeps a batch from leaving in many small requests.
    "linger.ms": 100,
    # The longest allowed. A request must cross a slow link within it, and the sender notices a dead broker by itself.
    "socket.timeout.ms": 300_000,
    "topic.metadata.propagation.max.ms": 3000,
}
_CONSUMER: dict[str, Any] = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "earliest",
    "isolation.level": "read_committed",
    # The client's own threads keep a stuck reader in its group, with its partitions, until this has passed.
    "max.poll.interval.ms": 9000,
    "topic.metadata.refresh.interval.ms": 3000,
    "metadata.max.age.ms": 60_000,
    # A fetch that takes longer than this to cross a slow link is dropped and asked for again, for ever.
    "socket.timeout.ms": 60_000,
    "queued.min.messages": 20_000,
    "queued.max.messages.kbytes": 16_384,
    "fetch.max.bytes": 8 << 20,
    # The default leaves the fetcher asleep for a second whenever the queue has been full.
    "fetch.queue.backoff.ms": 10,
    "fetch.error.backoff.ms": 200,
}
# Under `group.protocol=consumer` these are the broker's to choose.
_CLASSIC_GROUP: dict[str, Any] = {
    "partition.assignment.strategy": "cooperative-sticky",
    "session.timeout.ms": 6000,
    "heartbeat.interval.ms": 1500,
}


def accept(config: Mapping[str, Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Return the user's settings under their usual names. Raise if one would break a delivery guarantee."""
    given = dict(config) | {(n if _UNDOTTED.fullmatch(n) else n.replace("_", ".")): v for n, v in keywords.items()}
    given = {**given.pop("default.topic.config", {}), **given}
    accepted = {}
    for spelt, value in given.items():
        name = spelt.removeprefix("topic.") if not spelt.startswith(("topic.metadata.", "topic.blacklist")) else spelt
        name = _ALIASES.get(name, name)
        if value is None:
            continue
        if name not in _FIXED:
            accepted[name] = value
        elif str(value).lower() not in _FIXED[name][0]:
            raise FerrymanError(f"Kafka: {spelt}={value!r} cannot be set: {_FIXED[name][1]}")
    return accepted


def for_display(settings: Mapping[str, Any]) -> dict[str, str]:
    """Return the settings as text, with their secrets masked."""
    return {name: MASK if is_secret(name) else masked(str(value)) for name, value in settings.items()}


def address(url: str) -> dict[str, Any]:
    """Return the settings that `host:port[,host:port]` stands for. Each entry may have a scheme."""
    if "@" in url:
        raise FerrymanError("Kafka: an address holds no login; pass sasl_username and sasl_password instead")
    entries = [entry.strip().rstrip("/").rpartition("://") for entry in url.split(",") if entry.strip()]
    schemes = {scheme.lower() for scheme, _, _ in entries}
    protocols = {"": None, "kafka": None, "kafka+ssl": "ssl"} | {
        name: name for name in ("plaintext", "ssl", "sasl_plaintext", "sasl_ssl")
    }
    hosts = [host for _, _, host in entries]
    if len(schemes) != 1 or not schemes <= protocols.keys() or not all(re.fullmatch(r"[\w.:\[\]-]+", h) for h in hosts):
        raise FerrymanError(
            "Kafka: the address must be host:port[,host:port], with kafka+ssl:// before every entry or before none"
        )
    protocol = protocols[schemes.pop()]
    return {"bootstrap.servers": ",".join(hosts)} | ({"security.protocol": protocol} if protocol else {})


def certificates_from_environment() -> dict[str, Any]:
    """Return the TLS settings from Heroku's variables, each of which holds the text of a PEM file."""
    names = {
        "ssl.ca.pem": "KAFKA_TRUSTED_CERT",
        "ssl.certificate.pem": "KAFKA_CLIENT_CERT",
        "ssl.key.pem": "KAFKA_CLIENT_CERT_KEY",
    }
    # An .env file holds a PEM text on one line, with its line breaks spelt out.
    found = {name: pem.replace("\\n", "\n") for name, variable in names.items() if (pem := os.environ.get(variable))}
    if ("ssl.certificate.pem" in found) != ("ssl.key.pem" in found):
        raise FerrymanError("Kafka: set both KAFKA_CLIENT_CERT and KAFKA_CLIENT_CERT_KEY, or neither")
    if "ssl.ca.pem" in found:
        # Heroku's certificates do not name their hosts. Its private authority is what vouches for a broker.
        found["ssl.endpoint.identification.algorithm"] = "none"
    return found


@dataclass(frozen=True, repr=False)
class Config:
    """One cluster's settings, after the environment has been read."""

    settings: Mapping[str, Any]
    prefix: str

    @property
    def servers(self) -> str:
        return str(self.settings["bootstrap.servers"])

    def for_admin(self) -> dict[str, Any]:
        """Return the settings that every kind of client gets."""
        # Errors reach the user as outages and findings. librdkafka's own log would repeat each of them every second.
        quiet = {} if "debug" in self.settings else {"log_level": 0}
        shared = {n: v for n, v in self.settings.items() if not (_PRODUCER_ONLY.match(n) or _CONSUMER_ONLY.match(n))}
        return _EVERY_CLIENT | quiet | shared

    def for_producer(self, max_body: int) -> dict[str, Any]:
        """Return the settings of a producer that can send bodies of `max_body` bytes."""
        # The broker's limit is the only one that counts, so raising it there is enough.
        limit = {"message.max.bytes": min(max_body + (1 << 20), 1_000_000_000)}
        own = {name: value for name, value in self.settings.items() if _PRODUCER_ONLY.match(name)}
        return _PRODUCER | limit | self.for_admin() | own

    def for_consumer(self, group: str) -> dict[str, Any]:
        """Return the settings of a consumer in a group."""
        own = {name: value for name, value in self.settings.items() if _CONSUMER_ONLY.match(name)}
        settings = _CONSUMER | ({} if own.get("group.protocol") == "consumer" else _CLASSIC_GROUP) | self.for_admin()
        # librdkafka refuses a pair of these that is out of step, so a default gives way to the user's value.
        settings["fetch.max.bytes"] = max(settings["fetch.max.bytes"], int(settings.get("message.max.bytes", 0)))
        settings["max.poll.interval.ms"] = max(settings["max.poll.interval.ms"], int(own.get("session.timeout.ms", 0)))
        if "session.timeout.ms" in settings and "max.poll.interval.ms" in own:
            settings["session.timeout.ms"] = min(settings["session.timeout.ms"], int(own["max.poll.interval.ms"]))
        return settings | own | {"group.id": self.prefix + group}

    def scrub(self, text: str) -> str:
        """Return a client's error with these settings' secrets masked, since librdkafka may quote them."""
        return masked(text, (str(value) for name, value in self.settings.items() if is_secret(name) and str(value)))
