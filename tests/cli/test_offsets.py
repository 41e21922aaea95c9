"""Where a consumer reads from after a restore, an expiry, retention or an operator's act. The readers are real."""

import subprocess
import threading
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest
from confluent_kafka import Consumer as Client
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions

from ferryman import Consumer, Kafka, database
from ferryman.operations.status import lags
from ferryman.pipeline.incoming import load
from ferryman.runtime.worker import Host, Worker
from ferryman.store.messages import inbox
from ferryman.store.messages.offsets import StoredOffsets
from tests.transports.traffic import take, unique
from tests.waiting import wait_until


class Feed:
    """A topic, and the shop's consumer "inbox" of it."""

    def __init__(self, shop, kafka):
        self.shop, self.kafka, self.topic, self.group = shop, kafka, unique(), unique("group")
        self.admin = AdminClient({"bootstrap.servers": kafka.url})
        shop.settings = replace(shop.settings, brokers={"main": Kafka(kafka.url, fetch_wait_max_ms=20)})

    def declare(self, partitions=1, **options):
        if partitions:
            self.kafka.create_topic(self.topic, partitions)
        self.shop.configure(Consumer("inbox", topics=[self.topic], handler=print, group=self.group, **options))

    def send(self, *bodies, partition=0):
        producer = Producer({"bootstrap.servers": self.kafka.url})
        for body in bodies:
            producer.produce(self.topic, body, partition=partition)
        assert producer.flush(30) == 0

    def transact(self, *bodies, abort=False):
        producer = Producer({"bootstrap.servers": self.kafka.url, "transactional.id": self.group, "log_level": 0})
        producer.init_transactions(30)
        producer.begin_transaction()
        for body in bodies:
            producer.produce(self.topic, body, partition=0)
        producer.flush()
        (producer.abort_transaction if abort else producer.commit_transaction)(30)

    def remove_before(self, offset):
        for deletion in self.admin.delete_records([TopicPartition(self.topic, 0, offset)]).values():
            deletion.result()

    def expire_group(self):
        wait_until(lambda: not self.admin.delete_consumer_groups([self.group])[self.group].exception())

    def client(self):
        return closing(Client({"bootstrap.servers": self.kafka.url, "group.id": self.group}))

    def committed(self):
        with self.client() as client:
            return client.committed([TopicPartition(self.topic, 0)], 30)[0].offset

    def commit(self, offset):
        with self.client() as client:
            client.commit(offsets=[TopicPartition(self.topic, 0, offset)], asynchronous=False)

    def loaded(self):
        return [bytes(body).decode() for (body,) in self.shop.sql("select body from ferryman.incoming order by id")]

    def expect(self, *bodies):
        wait_until(lambda: len(self.loaded()) >= len(bodies))
        assert sorted(self.loaded()) == sorted(bodies)

    def load(self, *bodies):
        with self.reading():
            self.expect(*bodies)

    @contextmanager
    def reading(self):
        worker = Worker(self.shop.settings, Host(), "load", "inbox")
        assert worker.enlist()
        thread = threading.Thread(target=worker.run, args=[lambda: load.read(worker)])
        thread.start()
        try:
            yield
        finally:
            worker.dismiss()
            thread.join()


@pytest.fixture
def feed(shop, kafka, monkeypatch):
    monkeypatch.setattr(load, "POLL_SECONDS", 0.05)
    monkeypatch.setattr("ferryman.transports.kafka.reader._TRUST_IDLE", 0.1)
    return Feed(shop, kafka)


@pytest.fixture
def backup(shop, postgres):
    """Dumps the database, and returns a function that restores that dump."""

    def dump():
        script = subprocess.check_output([postgres.program("pg_dump"), "--schema=ferryman", shop.url])

        def restore():
            database.close_all()
            shop.sql("drop schema ferryman cascade")
            psql = [postgres.program("psql"), "-qX", "-vON_ERROR_STOP=1", shop.url]
            subprocess.run(psql, input=script, check=True, stdout=subprocess.DEVNULL)

        return restore

    return dump


def gap_findings(ferryman, command):
    return [it["cause"] for it in _findings(ferryman, command) if "removed" in it["cause"]]


def _findings(ferryman, command):
    return ferryman.json("status")[0]["findings"] if command == "status" else ferryman.json("check", code=1)


def test_restored_database_reads_again_what_it_has_lost(feed, backup):
    feed.declare()
    feed.send("1")
    feed.load("1")
    restore = backup()
    feed.send("2")
    feed.load("1", "2")
    restore()
    assert (feed.loaded(), feed.committed(), lags(feed.shop.settings)[0]) == (["1"], 2, {"inbox": 1})
    feed.send("3")
    feed.load("1", "2", "3")


def test_database_restored_to_before_its_first_read_begins_where_it_began(feed, backup):
    feed.declare(start="latest")
    feed.send("old")
    restore = backup()
    with feed.reading():
        wait_until(lambda: feed.committed() == 1)
        feed.send("1")
        feed.expect("1")
    restore()
    feed.load("1")


def test_running_reader_goes_back_when_the_database_loses_its_last_commits(feed, shop):
    feed.declare()
    feed.send("1", "2")
    with feed.reading():
        feed.expect("1", "2")
        shop.sql(
            """delete from ferryman.to_deserialize where "offset" = 1; update ferryman.loaded set next_offset = 1"""
        )
        feed.expect("1", "2")


def test_batch_that_does_not_start_at_the_stored_position_is_read_again(feed, shop):
    feed.declare()
    feed.send("1", "2", "3")
    offsets, consumer = StoredOffsets("inbox"), shop.settings.consumer("inbox")
    subscription = replace(shop.settings.subscription(consumer), offsets=offsets)

    def store(records):
        inbox.store(offsets.endpoint, records, "test", progress=reader.progress())
        reader.acknowledge()

    with closing(shop.settings.broker_of(consumer).reader(subscription)) as reader:
        store(take(reader, 2))
        third = take(reader, 1)
        shop.sql("delete from ferryman.to_deserialize; update ferryman.loaded set next_offset = 0")
        store(third)
        assert feed.loaded() == []
        store(take(reader, 3))
    assert feed.loaded() == ["1", "2", "3"]


def test_new_deployment_takes_over_the_groups_offsets_and_then_goes_by_its_own(feed):
    feed.declare()
    feed.send("theirs", "1")
    feed.commit(1)
    feed.load("1")
    feed.send("2")
    feed.commit(3)
    feed.load("1", "2")


def test_position_stored_without_a_topic_id_is_taken_up(feed, shop):
    feed.declare()
    feed.send("1", "2")
    feed.load("1", "2")
    for behind in (1, 3):
        shop.sql("update ferryman.loaded set topic_id = null, next_offset = 2")
        feed.commit(behind)
        if behind == 1:  # the last commit had failed
            feed.send("3")
        else:  # the database was restored
            shop.sql('delete from ferryman.to_deserialize where "offset" = 2')
        feed.load("1", "2", "3")


def test_latest_skips_nothing_once_it_has_begun(feed):
    feed.declare(partitions=2, start="latest")
    feed.send("old")
    with feed.reading():
        wait_until(lambda: feed.committed() == 1)
    feed.expire_group()
    feed.admin.create_partitions([NewPartitions(feed.topic, 3)])[feed.topic].result()
    for partition, body in enumerate(["expired", "was empty", "added"]):
        feed.send(body, partition=partition)
    feed.load("expired", "was empty", "added")


def test_topic_made_or_made_again_while_no_reader_runs_is_read_from_its_start(feed, shop, kafka, ferryman):
    feed.declare(partitions=0, start="latest")
    with feed.reading():
        wait_until(lambda: shop.sql("select 1 from ferryman.loaded"))
    kafka.create_topic(feed.topic, 1)
    feed.send("1", "2")
    feed.load("1", "2")
    kafka.delete_topic(feed.topic)
    kafka.create_topic(feed.topic, 1)
    feed.send("3", "4", "5")
    feed.load("1", "2", "3", "4", "5")
    assert ferryman.json("gaps") == []


def test_records_removed_before_they_were_read_are_a_finding_until_acknowledged(feed, ferryman):
    feed.declare()
    feed.send("before its time", "1")
    feed.remove_before(1)
    feed.load("1")
    assert gap_findings(ferryman, "status") == []
    feed.send("lost", "lost", "2")
    feed.remove_before(4)
    feed.load("1", "2")
    feed.send("lost")
    feed.remove_before(6)
    with feed.reading():
        wait_until(lambda: feed.committed() == 6)
    assert [(it["first_offset"], it["last_offset"]) for it in ferryman.json("gaps", "inbox")] == [(2, 3), (5, 5)]
    cause = f'the broker removed up to 3 message(s) of topic "{feed.topic}" before they were read'
    ferryman("gaps", "--acknowledge", "--dry-run")
    assert "--yes" in ferryman.text("gaps", "--acknowledge", input="", code=1)
    assert gap_findings(ferryman, "status") == gap_findings(ferryman, "check") == [cause]
    ferryman("gaps", "inbox", "--acknowledge", "--reason", "sent again", "--yes")
    assert gap_findings(ferryman, "status") == []
    [act] = ferryman.json("audit")
    assert (act["by"], act["action"], act["messages"]) == ("on-call", "acknowledge gaps", 3)
    assert act["detail"] == f"{feed.topic}[0] 2 to 3, {feed.topic}[0] 5 to 5: sent again"


def test_gap_of_a_stopped_consumer_is_found_and_can_be_acknowledged(feed, ferryman):
    feed.declare()
    feed.send("1")
    feed.load("1")
    feed.send("lost", "2")
    feed.remove_before(2)
    assert len(gap_findings(ferryman, "check")) == 1
    [gap] = ferryman.json("gaps", "--acknowledge", "--yes")
    assert (gap["first_offset"], gap["last_offset"], len(ferryman.json("audit"))) == (1, 1, 1)
    feed.load("1", "2")
    assert ferryman.json("gaps") == []


def test_aborted_records_and_markers_are_neither_lag_nor_a_gap(feed, shop, ferryman):
    feed.declare()
    feed.transact("1")
    feed.transact(*["aborted"] * 50, abort=True)
    feed.transact("2")
    feed.transact("aborted", abort=True)
    wait_until(lambda: lags(shop.settings)[0] == {"inbox": 2})
    with feed.reading():
        wait_until(lambda: feed.committed() == 57)
    assert lags(shop.settings)[0] == {"inbox": 0}
    feed.remove_before(57)
    feed.send("3")
    feed.load("1", "2", "3")
    assert ferryman.json("gaps") == []


def test_skip_moves_a_reader_ahead_and_replay_brings_it_back(feed, shop, ferryman):
    feed.declare()
    feed.send("1")
    with feed.reading():
        feed.expect("1")
        ferryman("pause", "load")
        feed.send("2", "3", "4")
        assert [it["messages"] for it in ferryman.json("skip", "inbox", "--to", "end", "--dry-run")] == [3]
        assert "nothing to skip" in ferryman.text("skip", "inbox", "--to", "0")
        assert "--yes" in ferryman.text("skip", "inbox", "--to", "3", input="", code=1)
        ferryman("skip", "inbox", "--to", "3", "--reason", "test data", "--yes")
        ferryman("resume")
        feed.expect("1", "4")
        [act] = [it for it in ferryman.json("audit") if it["action"] == "skip"]
        assert (act["messages"], act["detail"]) == (2, f"{feed.topic}[0] 1 to 2: test data")
        ferryman("replay", "inbox", "--from", "2", "--yes")
        feed.expect("1", "4", "3", "4")
    assert ferryman.json("gaps") == []


def test_batch_that_is_stored_in_parts_loses_and_repeats_nothing(feed, shop):
    feed.declare(partitions=2)
    shop.sql("alter table ferryman.to_deserialize add check (body <> 'refused' or error is not null)")
    feed.send("1", "refused", "2")
    feed.send("3", "4", partition=1)
    feed.load("1", "refused", "2", "3", "4")
    assert shop.sql("select next_offset from ferryman.loaded order by partition") == [(3,), (2,)]
