"""Debezium on Kafka Connect: one warm JVM for the run, frozen between its rounds, and a new connector for each."""

import json
import signal
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.request import ProxyHandler, Request, build_opener

from ferryman.dev.ports import HOST
from tools.benchmarks import rows
from tools.benchmarks.arrivals import Arrivals
from tools.benchmarks.bench import Bench, has_printed, sql, wait_for
from tools.benchmarks.case import Invalid
from tools.benchmarks.usage import peak_megabytes
from tools.servers import Process, apache_kafka, free_port, maven

from .relay import Relay, producer_settings

VERSION = "3.7.1.Final"
WARM_UP = 200_000
_ARTIFACTS = (
    f"org.apache.kafka:connect-runtime:{apache_kafka.VERSION}",
    f"org.apache.kafka:connect-json:{apache_kafka.VERSION}",
    f"io.debezium:debezium-connector-postgres:{VERSION}",
    "org.slf4j:slf4j-simple:1.7.36",
)
_TEXT = "org.apache.kafka.connect.storage.StringConverter"

JAVA = ("-Xms1g", "-Xmx1g", "-XX:+UseParallelGC")
CONNECTOR = {
    "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
    "plugin.name": "pgoutput",
    "snapshot.mode": "no_data",
    "max.batch.size": 8192,
    "max.queue.size": 32768,
    "poll.interval.ms": 5,
    "extended.headers.enabled": "false",
    "statistics.metrics.enabled": "false",
    "key.converter": _TEXT,
    "producer.override.acks": "all",
    "producer.override.enable.idempotence": "true",
    "producer.override.batch.size": 524288,
    "producer.override.linger.ms": 50,
    "producer.override.buffer.memory": 67108864,
}
READY = {
    "table.include.list": "public.outbox",
    "transforms": "outbox",
    "transforms.outbox.type": "io.debezium.transforms.outbox.EventRouter",
    "value.converter": _TEXT,
}
CAPTURED = {
    "table.include.list": "public.orders",
    "decimal.handling.mode": "double",
    "transforms": "row,key",
    "transforms.row.type": "io.debezium.transforms.ExtractNewRecordState",
    "transforms.key.type": "org.apache.kafka.connect.transforms.ExtractField$Key",
    "transforms.key.field": "id",
    "value.converter": "org.apache.kafka.connect.json.JsonConverter",
    "value.converter.schemas.enable": "false",
}
PROMPT = {"poll.interval.ms": 1, "producer.override.linger.ms": 1, "producer.override.batch.size": 16384}

_OUTBOX = "create table outbox (id bigint primary key, aggregatetype text, aggregateid text, payload text)"


class _Connect:
    def __init__(self, bench: Bench) -> None:
        folder, self._address = bench.folder(keep=True), f"http://{HOST}:{free_port()}"
        settings = {
            "bootstrap.servers": bench.kafka.url,
            "listeners": self._address,
            "offset.storage.file.filename": folder / "offsets",
            "plugin.discovery": "service_load",
            "key.converter": _TEXT,
            "value.converter": _TEXT,
        }
        (folder / "connect.properties").write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        java = [maven.java(), *JAVA, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        main = ["-cp", maven.classpath("debezium", _ARTIFACTS), "org.apache.kafka.connect.cli.ConnectStandalone"]
        self.process = Process([*java, *main, "connect.properties"], cwd=folder, log=folder / "log").start()
        bench.run.callback(self.process.kill)
        wait_for(self._is_up, "Kafka Connect to start", every=0.1)

    def ask(self, method: str, path: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = Request(self._address + path, data, {"Content-Type": "application/json"}, method=method)
        try:
            with build_opener(ProxyHandler({})).open(request, timeout=90) as response:
                return json.loads(response.read() or "null")
        except HTTPError as error:
            raise Invalid(f"Kafka Connect answered {error.read().decode()}") from None

    def _is_up(self) -> bool:
        has_printed(self.process, "")
        with suppress(URLError, Invalid):
            return self.ask("GET", "/health")["status"] == "healthy"
        return False


class Debezium(Relay):
    def __init__(self, bench: Bench, topic: str, settings: Mapping[str, object], table: str, insert: str) -> None:
        super().__init__(bench, bench.database())
        self._connect, self._name, self.insert = bench.shared(_Connect), topic.partition(".")[0], insert
        self.gates = [self._connect.process]
        self.programs = {"Java": [self._connect.process.pid]}
        self.cursor.execute(table)
        self.release()
        place = {
            "database.hostname": HOST,
            "database.port": bench.postgres.port,
            "database.user": "postgres",
            "database.dbname": self.url.rpartition("/")[2],
            "slot.name": self._name,
            "topic.prefix": self._name,
            "producer.override.compression.type": producer_settings("").get("compression.type", "none"),
        }
        bench.round.callback(self._remove)
        self._connect.ask("PUT", f"/connectors/{self._name}/config", {**CONNECTOR, **place, **settings})
        wait_for(self._is_streaming, "Debezium to stream", every=0.1, lock_wait=40)

    def memory(self) -> dict[str, float]:
        return {"all processes MB": sum(peak_megabytes(self._connect.process.pid))}

    def _is_streaming(self) -> bool:
        for task in self._connect.ask("GET", f"/connectors/{self._name}/status")["tasks"]:
            if task["state"] == "FAILED":
                raise Invalid(f"Debezium failed: {task['trace']}")
        return bool(sql(self.url, "select 1 from pg_stat_replication where state = 'streaming'"))

    def _remove(self) -> None:
        """A slot that stayed would decode the other contenders' writes."""
        self.release()
        self._connect.ask("DELETE", f"/connectors/{self._name}")
        wait_for(lambda: not sql(self.url, "select 1 from pg_replication_slots where active"), "Debezium to stop")
        self.cursor.execute("select pg_drop_replication_slot(slot_name) from pg_replication_slots")
        self._connect.process.signal(signal.SIGSTOP)


def ready(bench: Bench, topic: str) -> Debezium:
    insert = f"insert into outbox select n, 'order', n, {rows.BODY} from {rows.NUMBERS}"
    return Debezium(bench, topic, READY | {"transforms.outbox.route.topic.replacement": topic}, _OUTBOX, insert)


def captured(bench: Bench, topic: str, tuning: Mapping[str, object] | None = None) -> Debezium:
    return Debezium(bench, topic, {**CAPTURED, **(tuning or {})}, rows.ORDERS, rows.INSERT)


def warm_up(bench: Bench) -> None:
    """Have the JVM compile both paths before any round is timed."""
    for start in (ready, captured):
        with bench.round:
            topic = bench.topic()
            relay, arrivals = start(bench, topic), Arrivals(bench, topic)
            relay.write(arrivals.expect(bench.size(WARM_UP)))
            arrivals.wait()
