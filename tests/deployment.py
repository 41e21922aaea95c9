"""A deployment inside the test's process: a real database, the real stages, and a broker in memory."""

import json
import time
from dataclasses import replace

import psycopg2

from ferryman import Settings, database
from ferryman.config.loading import adopt
from ferryman.testing import Pipeline, in_process
from ferryman.transports.memory import Memory
from ferryman.transports.protocol import Record


class Deployment(Pipeline):
    """The users' `Pipeline`, opened up: single stages, raw records, and a broker that can fail."""

    def __init__(self, url):
        self.url = url
        self.broker = Memory()
        self._sent = self.broker.sent
        self.settings = Settings("shop", brokers={"main": self.broker}, interval=0.05, database_url=url)
        self._connections = []
        self._sql = self.connect(autocommit=True)
        self._offset = 0
        adopt(self.settings)

    def configure(self, *endpoints, **options):
        """Make these the producers and consumers, and migrate. Returns what was done."""
        kinds = {f"{kind}s": [e for e in endpoints if e.kind == kind] for kind in ("producer", "consumer")}
        return self._configure(replace(self.settings, **kinds, **options))

    def connect(self, autocommit=False):
        self._connections.append(psycopg2.connect(self.url))
        self._connections[-1].autocommit = autocommit
        return self._connections[-1]

    def sql(self, statement, *parameters, on=None):
        with (on or self._sql).cursor() as cursor:
            cursor.execute(statement, parameters or None)
            return cursor.fetchall() if cursor.description else None

    def drain(self, *stages):
        in_process.drain(self.settings, *stages)

    def drain_until(self, condition, *stages, timeout=20):
        deadline = time.monotonic() + timeout
        while self.drain(*stages) or not condition():
            assert time.monotonic() < deadline, self.sql("select name, stage, error from ferryman.lane l join "
                "ferryman.endpoint e on e.id = endpoint where error is not null")  # fmt: skip
            time.sleep(0.02)

    def sent(self, topic=None):
        """Each key and body, as text and as parsed JSON, in the order of sending."""
        envelopes = [e for e in self.broker.sent if topic in (None, e.topic)]
        return [(e.key and e.key.decode(), e.body and json.loads(e.body)) for e in envelopes]

    def feed(self, consumer, *records):
        """Store records as a reader would. Each is a dictionary of `Record`'s fields, or a body."""
        made = []
        for record in records:
            fields = record if isinstance(record, dict) else {"body": record}
            fields = {k: v.encode() if k in ("key", "body") and isinstance(v, str) else v for k, v in fields.items()}
            topic = self.settings.consumer(consumer).topics[0]
            usual = {"topic": topic, "key": None, "body": b"{}", "headers": (), "timestamp": 1.7e9, "partition": 0}
            made.append(Record(**usual | {"offset": self._offset} | fields))
            self._offset += 1
        return self._store(consumer, made)

    def statuses(self, direction="outgoing"):
        return [status for (status,) in self.sql(f"select status from ferryman.{direction} order by id")]

    def close(self):
        for connection in self._connections:
            connection.close()
        database.point_at(None)
