"""Kafka Connect in standalone mode, with Debezium's PostgreSQL connector on its class path."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.request import ProxyHandler, Request, build_opener

from ferryman.dev.errors import ServerError
from ferryman.dev.ports import HOST
from ferryman.dev.process import Process
from ferryman.dev.server import Server

from . import apache_kafka, maven

DEBEZIUM_VERSION = "3.7.1.Final"
STRING_CONVERTER = "org.apache.kafka.connect.storage.StringConverter"
JSON_CONVERTER = "org.apache.kafka.connect.json.JsonConverter"
_ARTIFACTS = (
    f"org.apache.kafka:connect-runtime:{apache_kafka.VERSION}",
    f"org.apache.kafka:connect-json:{apache_kafka.VERSION}",
    f"io.debezium:debezium-connector-postgres:{DEBEZIUM_VERSION}",
    "org.slf4j:slf4j-simple:1.7.36",
)
_QUICK_START = ("-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")


def classpath() -> str:
    """Return the class path of Kafka Connect and Debezium, whose jars are fetched on first use."""
    return maven.classpath("debezium", _ARTIFACTS)


class KafkaConnect(Server):
    """One worker, which keeps its offsets in a file.

    Args:
        kafka_url: The broker's `host:port`.
        java_options: The JVM's options. The default ones suit a short test.
    """

    name = "Kafka Connect"

    def __init__(self, kafka_url: str, java_options: Sequence[str] = _QUICK_START) -> None:
        super().__init__()
        self._kafka_url, self._java_options = kafka_url, java_options

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    @property
    def process(self) -> Process:
        """The JVM, which the benchmark freezes between its rounds."""
        assert self._process
        return self._process

    def ask(self, method: str, path: str, body: object = None) -> Any:
        """Call the REST API and return its parsed answer. Raises `ServerError` if the request is refused."""
        data = None if body is None else json.dumps(body).encode()
        request = Request(self.url + path, data, {"Content-Type": "application/json"}, method=method)
        try:
            with build_opener(ProxyHandler({})).open(request, timeout=90) as response:
                return json.loads(response.read() or "null")
        except HTTPError as error:
            raise ServerError(f"Kafka Connect answered {error.read().decode()}") from None

    def require_running(self, connector: str) -> None:
        """Raise `ServerError`, with the stack trace, if a task of the connector has failed."""
        for task in self.ask("GET", f"/connectors/{connector}/status")["tasks"]:
            if task["state"] == "FAILED":
                raise ServerError(f"the connector {connector} failed: {task['trace']}")

    def _prepare(self) -> Process:
        settings = {
            "bootstrap.servers": self._kafka_url,
            "listeners": self.url,
            "offset.storage.file.filename": self.directory / "offsets",
            "plugin.discovery": "service_load",
            "key.converter": STRING_CONVERTER,
            "value.converter": STRING_CONVERTER,
        }
        properties = self.directory / "connect.properties"
        properties.write_text("".join(f"{name}={value}\n" for name, value in settings.items()), "utf-8")
        java: list[str | Path] = [maven.java(), *self._java_options, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        main: list[str | Path] = ["-cp", classpath(), "org.apache.kafka.connect.cli.ConnectStandalone", properties]
        return Process([*java, *main], cwd=self.directory, log=self.log)

    def _is_ready(self) -> bool:
        try:
            return bool(self.ask("GET", "/health")["status"] == "healthy")
        except (URLError, ServerError):
            return False
