import itertools
import json
import threading
from contextlib import closing

import psycopg2
import pytest
from confluent_kafka import Producer as KafkaProducer
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient

from ferryman import Kafka, Producer, Table
from tests.operations.verifying import (
    DRIFT,
    DRIFTED,
    FILL,
    PRODUCT,
    mended,
    run,
    says,
)
from tests.operations.verifying import quick as quick
from tests.waiting import wait_until
from tools import servers


def test_no_false_alarm_while_writers_and_workers_run_on_kafka(site, kafka):
    kafka.create_topic(site.name, 3)
    site.sql(PRODUCT)
    site.settings("""
        source = Table("product", parts={"tag": "product_id"})
        FERRYMAN = Settings(NAME, interval=0.2, producers=[Producer("products", topic=NAME, source=source)])""")
    site.ferryman("migrate")
    site.worker(), site.clock()
    site.sql("insert into product select n, 'first' from generate_series(1, 3000) n")
    wait_until(lambda: not site.sql("select 1 from ferryman.queued limit 1"))
    site.sql(f"set local ferryman.suppressed = '*'; delete from product where id = 21; {DRIFT}")
    site.sql("set local ferryman.suppressed = '*'; insert into product values (0)")
    by_hand = KafkaProducer({"bootstrap.servers": kafka.url, "partitioner": "murmur2"})
    by_hand.produce(site.name, b"{}", b"\xff")
    assert by_hand.flush(20) == 0
    stop, written = threading.Event(), []

    def write(first):
        connection = psycopg2.connect(site.database_url)
        for key in itertools.cycle(range(first, first + 1000, 7)):
            with connection, connection.cursor() as cursor:
                cursor.execute(f"""delete from product where id = {key} + 1 and random() < 0.5;
                    insert into product values ({key}), ({key} + 5000) on conflict (id) do update set price = random();
                    insert into tag (product_id) values ({key})""")
            written.append(key)
            if stop.wait(0.01):
                break
        connection.close()

    def verified(*options):
        before, done = len(written), site.ferryman("verify", "products", "--json", *options, check=False)
        assert len(written) > before
        assert done.stdout, done.stderr
        report = json.loads(done.stdout)
        report["samples"].pop("pending", None)
        return done.returncode, report["samples"]

    writers = [threading.Thread(target=write, args=[first]) for first in (100, 1200)]
    try:
        for writer in writers:
            writer.start()
        assert verified("--repair") == (1, {"missing": ["0"], "stale": ["2", "21"], "orphaned": ["3", "\\xff"]})
        assert verified() == (0, {})
    finally:
        stop.set()
        for writer in writers:
            writer.join()


def test_it_says_that_a_topic_is_absent_or_has_dropped_messages(shop, kafka, site):
    if isinstance(kafka, servers.EmbeddedKafka):
        pytest.skip("the built-in cluster deletes no records")
    shop.sql(f"{PRODUCT}; {FILL}")
    shop.configure(Producer("products", source=Table("product"), topic=site.name), brokers={"main": Kafka(kafka.url)})
    report = run(shop)
    assert report["missing"] == 20
    assert says(report, "does not exist, so it was taken as empty")
    kafka.create_topic(site.name, 1)
    assert len(mended(shop)["missing"]) == 20
    admin = AdminClient({"bootstrap.servers": kafka.url})
    for deleted in admin.delete_records([TopicPartition(site.name, 0, 5)]).values():
        deleted.result()
    report = run(shop)
    assert report["missing"] == 5
    assert says(report, "has dropped its oldest messages (cleanup.policy=delete")


def test_a_compacted_topic_verifies_on_both_sides_although_its_offsets_have_holes(site, kafka):
    eager = {"cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0"}
    kafka.create_topic(site.name, 1, eager | {"delete.retention.ms": "0"})
    site.sql(f"{PRODUCT}; create table copy (like product including all)")
    site.settings("""
        FERRYMAN = Settings(NAME, interval=0.2, producers=[Producer("products", topic=NAME, source=Table("product"))],
            consumers=[Consumer("copy", topics=[NAME], handler=Mirror("copy"))])""")
    site.ferryman("migrate")
    site.worker(), site.clock()

    def write(statement):
        site.sql(statement)
        wait_until(lambda: site.sql("table copy order by id") == site.sql("table product order by id"), 60)

    def is_compacted():
        write("update product set price = random() where id = 1")  # only a closed segment is compacted
        with closing(Kafka(kafka.url).log(site.name)) as log:
            keys = [it.key for records in log.read({0: 0}, {0: log.bounds()[0][1]}) for it in records]
        return keys.count(b"2") == 1

    def verified(*arguments):
        report = json.loads(site.ferryman("verify", *arguments, "--json", check=False).stdout)
        assert not says(report, "retention")
        return report["samples"]

    for statement in (FILL, "update product set name = 'second'", "delete from product where id > 15"):
        write(statement)
    wait_until(is_compacted, 90, interval=0.3)
    site.sql(f"set local ferryman.suppressed = '*'; {DRIFT}; delete from copy where id = 4")
    assert verified("products") == DRIFTED
    assert verified("--consumer", "copy") == {"missing": ["4"]}
