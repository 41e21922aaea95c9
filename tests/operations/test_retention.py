import threading
from datetime import timedelta

import pytest
from ferryman.actors.dispatchers import pools_wanted

import ferryman
from ferryman import Consumer, Producer, Reject, Retention
from ferryman.config.validation import faults
from ferryman.jobs.schedules import Timetable
from ferryman.operations import triage
from ferryman.operations.messages import MessageFilter
from ferryman.operations.retention import clean_up
from ferryman.store.reports import traffic
from ferryman.store.upkeep import expiry, partitions
from tests.docs.pages import block

DAY = timedelta(days=1)


def handle(body, message):
    if body == "bad":
        raise Reject("bad")


@pytest.fixture(autouse=True)
def deployment(shop):
    shop.keep = lambda **periods: shop.configure(
        Producer("notes"), Consumer("inbox", topics=["in"], handler=handle), retention=Retention(**periods)
    )
    shop.keep()


def send(shop, *keys):
    for key in keys:
        shop.sql("select ferryman.enqueue('notes', %s, '{}')", key)
    shop.drain("publish")


def pass_time(shop, period):
    """Everything that is stored becomes that much older."""
    for table, columns in {
        "outgoing_history": "finished_at",
        "incoming_history": "finished_at",
        "outgoing_batch": "finished_at",
        "incoming_batch": "finished_at",
        "job_history": "finished_at",
        "job": "due_at started_at",
        "tally": "minute",
        "receipt": "written_at",
        "audit": "at",
        "sweep": "due_at",
        "parked": "registered_at last_tried_at",
        "to_publish": "registered_at",
        "to_deserialize": "registered_at",
    }.items():
        changes = ", ".join(f"{column} = {column} - interval '{period}'" for column in columns.split())
        shop.sql(f"update ferryman.{table} set {changes}")


def keys(shop, direction="outgoing"):
    return [key for (key,) in shop.sql(f"select key from ferryman.{direction} order by id")]


def test_each_status_expires_in_its_own_time_and_nothing_unfinished_does(shop):
    shop.keep(sent=2 * DAY, processed=None)
    partitions.cover("outgoing_sent", partitions.now() - 4 * DAY, partitions.now() - 2 * DAY, DAY)
    send(shop, "in the default")
    shop.feed("inbox", {"key": "kept"}, {"key": "failed", "body": "bad"})
    shop.drain("deserialize")
    shop.sql("select ferryman.enqueue('notes', 'pending', '{}')")
    shop.sql("update ferryman.to_publish set registered_at = now() - interval '1 year'")
    pass_time(shop, "400 days")
    clean_up(shop.settings)
    assert (keys(shop), keys(shop, "incoming")) == (["pending"], ["kept", "failed"])

    shop.drain("publish")
    pass_time(shop, "47 hours")
    clean_up(shop.settings)
    assert keys(shop) == ["pending"]
    pass_time(shop, "25 hours")
    clean_up(shop.settings)
    assert keys(shop) == []
    assert min(it.end for it in partitions.of("outgoing_sent")) > partitions.now() - 2 * DAY
    assert shop.sql("select status from ferryman.tally") == [("processed",)]
    assert [(it.status, it.messages) for it in traffic.totals()] == [("processed", 1), ("sent", 2)]


def test_a_failed_message_is_discarded_only_when_asked(shop):
    shop.keep(processing_failed=10 * DAY)
    for key in ("old", "recent"):
        shop.feed("inbox", {"key": key, "body": "bad"})
        shop.drain("deserialize")
        pass_time(shop, "6 days")
    clean_up(shop.settings)
    assert shop.statuses("incoming") == ["discarded", "processing_failed"]
    assert shop.sql("select by, messages from ferryman.audit") == [("retention", 1)]
    pass_time(shop, "400 days")
    shop.keep()
    clean_up(shop.settings)
    assert keys(shop, "incoming") == ["recent"]
    assert shop.sql("select * from ferryman.audit") == []


def without_partitions(shop):
    for partition in partitions.of("outgoing_sent"):
        partitions.drop(partition)
    send(shop, "a")
    send(shop, "b")
    assert shop.sql("select count(*) from ferryman.outgoing_sent_default") == [(2,)]


def test_rows_that_fell_into_the_default_move_to_their_partition(shop):
    without_partitions(shop)
    clean_up(shop.settings)
    assert keys(shop) == ["a", "b"]
    assert shop.sql("select count(*) from ferryman.outgoing_sent_default") == [(0,)]


def test_a_large_default_stays_where_it_is_until_it_expires(shop, monkeypatch):
    monkeypatch.setattr(partitions, "SMALL_BYTES", 0)
    without_partitions(shop)
    clean_up(shop.settings)
    send(shop, "c")
    assert keys(shop) == ["a", "b", "c"]
    assert timedelta(0) < partitions.of("outgoing_sent")[0].start - partitions.now() <= partitions.FENCE_LEAD
    assert shop.sql("select conname from pg_constraint where conname = 'fence'") == []
    pass_time(shop, "30 days")
    clean_up(shop.settings)
    assert shop.sql("select pg_relation_size('ferryman.outgoing_sent_default')") == [(0,)]


def test_a_long_reader_delays_the_clean_up_and_not_the_workers(shop, monkeypatch, caplog):
    monkeypatch.setattr(partitions, "LOCK_WAIT_SECONDS", 0.3)
    clean_up(shop.settings)
    partitions.cover("outgoing_sent", partitions.now() - 20 * DAY, partitions.now() - 19 * DAY, DAY)
    before, reader = partitions.of("outgoing_sent"), shop.connect()
    shop.sql("select count(*) from ferryman.outgoing", on=reader)

    def round_():
        with ferryman.database.borrowed():
            clean_up(shop.settings)

    cleaning = threading.Thread(target=round_)
    cleaning.start()
    while cleaning.is_alive():
        send(shop, "during")
    assert set(shop.statuses()) == {"sent"}
    assert partitions.of("outgoing_sent") == before and "next round" in caplog.text
    reader.rollback()
    clean_up(shop.settings)
    assert partitions.of("outgoing_sent") == before[2:]


def test_a_changed_retention_leaves_no_gap_between_partitions(shop):
    start = partitions.now()
    partitions.cover("incoming_duplicate", start, start + timedelta(hours=2), timedelta(hours=1))
    partitions.cover("incoming_duplicate", start, start + 2 * DAY, DAY)
    made = partitions.of("incoming_duplicate")
    assert [it.end for it in made[:-1]] == [it.start for it in made[1:]]
    assert made[0].start <= start and made[-1].end >= start + 2 * DAY


def test_a_repeat_is_known_within_the_window_and_after_a_month_without_a_clock(shop):
    def deliver():
        shop.feed("inbox", {"message_id": "m"})

    def verdict():
        clean_up(shop.settings)
        shop.drain("deserialize")
        return shop.statuses("incoming")[-1]

    deliver()
    assert verdict() == "processed"
    pass_time(shop, "13 days")
    shop.sql("delete from ferryman.sweep")
    deliver()
    assert verdict() == "duplicate"

    pass_time(shop, "30 days")  # the repeat waits on the broker
    clean_up(shop.settings)
    deliver()
    assert verdict() == "duplicate"

    shop.sql("update ferryman.receipt set written_at = now()")
    deliver()
    pass_time(shop, "30 days")  # the repeat waits in the queue
    shop.sql("delete from ferryman.sweep")
    assert verdict() == "duplicate"

    shop.sql("delete from ferryman.sweep")
    clean_up(shop.settings)
    deliver()
    assert verdict() == "processed"


def test_a_states_receipt_outlives_an_older_state_that_can_be_requeued(shop):
    for sequence, body in ((1, "bad"), (2, "good")):
        shop.feed("inbox", {"key": "k", "body": body, "message_id": body, "state_sequence": sequence})
        shop.drain("deserialize")
    pass_time(shop, "100 days")
    clean_up(shop.settings)
    assert shop.sql("select sequence from ferryman.receipt") == [(2,)]
    shop.sql("delete from ferryman.parked; delete from ferryman.sweep")
    clean_up(shop.settings)
    assert shop.sql("select sequence from ferryman.receipt") == []


def test_a_sweep_goes_on_where_it_stopped(shop, monkeypatch):
    monkeypatch.setattr(expiry, "SWEEP_PAGES", 1)
    shop.sql("insert into ferryman.audit (by, action, target) select n, 'a', 't' from generate_series(1, 1000) n")
    turns = iter([True, True, False])
    first = expiry.sweep("audit", "id > 10", {}, DAY, lambda: next(turns))
    assert 0 < first < 990
    assert expiry.sweep("audit", "id > 5", {}, DAY, lambda: True) == 990 - first
    assert expiry.sweep("audit", "true", {}, DAY, lambda: True) == 0


def test_the_tally_is_folded_into_hours_with_its_sums_kept(shop):
    shop.sql("""insert into ferryman.tally select 64, 'sent', date_trunc('minute', now()) - n * interval '1 minute',
        2, 1000 - n, 1000 - n, 0.5 from generate_series(0, 599) n""")
    sums = "select sum(messages), sum(delay), min(first_id), max(last_id) from ferryman.tally"
    before = shop.sql(sums)
    clean_up(shop.settings)
    assert shop.sql(sums) == before
    assert 180 < shop.sql("select count(*) from ferryman.tally")[0][0] < 250


def test_jobs_and_runs_have_retentions_of_their_own(shop):
    shop.keep(jobs={"done": DAY, "failed": DAY}, runs={"done": 20 * DAY})
    shop.sql("""insert into ferryman.job (kind, name, pool, priority, params, status, error)
        select kind, status, '', 0, '{}', status, 'why'
        from unnest('{event,flow}'::text[]) kind, unnest('{queued,waiting,failed}'::text[]) status;
        select ferryman.close_job(id, 'done', null) from ferryman.job where status = 'queued'""")
    left = "select kind || ' ' || status from ferryman.jobs order by 1"
    pass_time(shop, "2 days")
    clean_up(shop.settings)
    lasting = {("event discarded",), ("event waiting",), ("flow failed",), ("flow waiting",)}
    assert set(shop.sql(left)) == lasting | {("flow done",)}
    pass_time(shop, "27 days")
    clean_up(shop.settings)
    assert set(shop.sql(left)) == lasting


def test_the_clock_starts_it(shop):
    pools_wanted(shop.settings, Timetable())
    shop.drain("jobs")
    assert ("retention", "done") in shop.sql("select kind, status from ferryman.jobs")
    assert partitions.of("outgoing_sent")[-1].end > partitions.now() + DAY


def test_a_round_that_keeps_failing_does_the_rest_and_does_not_pile_up(shop):
    send(shop, "old")
    pass_time(shop, "30 days")
    shop.sql("alter table ferryman.receipt rename written_at to broken")
    shop.sql("insert into ferryman.receipt values (gen_random_uuid(), null, null, null, now())")
    for _ in range(4):
        shop.sql("delete from ferryman.schedule")
        pools_wanted(shop.settings, Timetable())
        shop.drain("jobs")
    assert keys(shop) == []
    assert shop.sql("select count(*) from ferryman.job where status = 'failed'") == [(2,)]


def test_the_manuals_example_is_valid_and_a_bad_period_is_not():
    assert faults(block("docs/retention.md", "Retention").run()["FERRYMAN"]) == []
    for bad in (Retention(sent=7), Retention(sent=timedelta(0)), Retention(runs={"waiting": DAY})):
        assert faults(ferryman.Settings("shop", retention=bad))


def test_bodies_go_sooner_than_their_records(shop):
    shop.keep(bodies=DAY)
    partitions.cover("outgoing_batch_sent", partitions.now() - 4 * DAY, partitions.now(), DAY)
    shop.sql(
        "select ferryman.enqueue('notes', 'deleted', deleted => true);"
        "select ferryman.enqueue('notes', 'deleted', data => '1')"
    )
    shop.drain()
    send(shop, "alone")
    shop.feed("inbox", *({"key": str(n)} for n in range(200)), {"key": "failed", "body": "bad"})
    shop.drain()
    pass_time(shop, "3 days")
    send(shop, "recent")
    clean_up(shop.settings)
    assert shop.sql("select key, body is null, data from ferryman.outgoing order by id") == [
        ("deleted", True, "null"),
        ("deleted", True, None),
        ("alone", True, None),
        ("recent", False, None),
    ]
    assert shop.sql("select count(*), array_agg(key) filter (where body is not null) from ferryman.incoming") == [
        (201, ["failed"])
    ]
    outcome = triage.requeue(MessageFilter("outgoing", statuses=("sent",)), by="test", dry_run=True)
    assert (outcome.changed, outcome.erased) == (2, 2)
    assert triage.requeue(MessageFilter("incoming", statuses=("processed",)), by="test", force=True).erased == 200
