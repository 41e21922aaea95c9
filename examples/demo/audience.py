"""The systems around the shop, and its operator: plain Kafka clients and the command line."""

import json
import time
from collections.abc import Callable
from typing import Any, Self, TypeVar

import confluent_kafka

from ferryman import FerrymanError
from ferryman.dev.process import run, tail
from ferryman.dev.stack import Stack

Found = TypeVar("Found")

LOCK_WAIT_SECONDS = 60
PARTITIONS = 4


def show(label: str, text: object) -> None:
    for line in str(text).splitlines():
        print(f"   {label:>13}  {line}".rstrip(), flush=True)
        label = ""


class Audience:
    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        self._config = {"bootstrap.servers": stack.addresses["KAFKA_URL"]}
        self._producer = confluent_kafka.Producer(self._config)
        self._readers: dict[str, confluent_kafka.Consumer] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for reader in self._readers.values():
            reader.close()
        self._producer.close()

    def send(self, topic: str, key: str, data: object) -> None:
        self._producer.produce(topic, json.dumps(data), key)
        self._producer.flush(LOCK_WAIT_SECONDS)
        show(topic, f"{key} {json.dumps(data)}")

    def receive(self, topic: str) -> Any:
        """Show the topic's next message, and return its JSON."""
        if topic not in self._readers:
            self._producer.list_topics(topic, LOCK_WAIT_SECONDS)  # the embedded cluster creates it
            self._readers[topic] = confluent_kafka.Consumer({**self._config, "group.id": "audience"})
            self._readers[topic].assign([confluent_kafka.TopicPartition(topic, n, 0) for n in range(PARTITIONS)])
        (message,) = self.wait(f"a message on {topic}", lambda: self._readers[topic].consume(1, 0.1))
        body = message.value()
        show(topic, f"{(message.key() or b'').decode()} {body.decode() if body else '(a tombstone)'}")
        return body and json.loads(body)

    def operate(self, *arguments: str) -> None:
        show("$", " ".join(["ferryman", *arguments]))
        show("", run(["ferryman", *arguments], env={"COLUMNS": "110"}))

    def wait(self, what: str, look: Callable[[], Found | None]) -> Found:
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        while not (found := look()):
            processes = self._stack.processes
            if time.monotonic() > deadline or not all(process.running for process in processes.values()):
                logs = "".join(f"\nThe {name}'s log:\n{tail(it.log_text)}" for name, it in processes.items())
                raise FerrymanError(f"it waited in vain for {what}.{logs}")
            time.sleep(0.05)
        return found
