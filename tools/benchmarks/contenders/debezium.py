"""Debezium on Kafka Connect: one warm JVM for the run, frozen between its rounds, and a new connector for each."""

import signal
from collections.abc import Mapping

from ferryman.dev.ports import HOST
from tools.benchmarks import rows
from tools.benchmarks.arrivals import Arrivals
from tools.benchmarks.bench import Bench, sql, wait_for
from tools.benchmarks.usage import peak_megabytes
from tools.servers.kafka_connect import JSON_CONVERTER, STRING_CONVERTER, KafkaConnect

from .relay import Relay, producer_settings

WARM_UP = 200_000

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
    "key.converter": STRING_CONVERTER,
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
    "value.converter": STRING_CONVERTER,
}
CAPTURED = {
    "table.include.list": "public.orders",
    "decimal.handling.mode": "double",
    "transforms": "row,key",
    "transforms.row.type": "io.debezium.transforms.ExtractNewRecordState",
    "transforms.key.type": "org.apache.kafka.connect.transforms.ExtractField$Key",
    "transforms.key.field": "id",
    "value.converter": JSON_CONVERTER,
    "value.converter.schemas.enable": "false",
}
ENVELOPE = {"table.include.list": "public.orders", "key.converter": JSON_CONVERTER, "value.converter": JSON_CONVERTER}
PROMPT = {"poll.interval.ms": 1, "producer.override.linger.ms": 1, "producer.override.batch.size": 16384}

_OUTBOX = "create table outbox (id bigint primary key, aggregatetype text, aggregateid text, payload text)"


def _connect(bench: Bench) -> KafkaConnect:
    return bench.run.enter_context(KafkaConnect(bench.kafka.url, JAVA))


class Debezium(Relay):
    def __init__(self, bench: Bench, topic: str, settings: Mapping[str, object], table: str, insert: str) -> None:
        super().__init__(bench, bench.database())
        self._connect, self._name, self.insert = bench.shared(_connect), topic.partition(".")[0], insert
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
        wait_for(self._is_streaming, "Debezium to stream", every=0.1, timeout=40)

    def memory(self) -> dict[str, float]:
        return {"all processes MB": sum(peak_megabytes(self._connect.process.pid))}

    def _is_streaming(self) -> bool:
        self._connect.require_running(self._name)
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


def enveloped(bench: Bench, topic: str) -> Debezium:
    return Debezium(bench, topic, ENVELOPE, rows.ORDERS, rows.INSERT)


def warm_up(bench: Bench) -> None:
    """Have the JVM compile both paths before any round is timed."""
    for start in (ready, captured):
        with bench.round:
            topic = bench.topic()
            relay, arrivals = start(bench, topic), Arrivals(bench, topic)
            relay.write(arrivals.expect(bench.size(WARM_UP)))
            arrivals.wait()
