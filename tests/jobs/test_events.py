import itertools
import threading
import time
from datetime import UTC, datetime
from decimal import Decimal

import psycopg2
import pytest

import ferryman
from ferryman import Again, Consumer, Event, EventHandler, FerrymanError, OnChange, OnMessage, database
from ferryman.jobs.cron import Cron
from ferryman.jobs.runner import Runner
from ferryman.jobs.schedules import Timetable
from ferryman.operations.jobs import JobFilter, discard_jobs, find_job, job_findings, jobs_in_progress, list_jobs
from ferryman.runtime.worker import Host, Worker
from tests.waiting import wait_until

seen = []


def note(job):
    seen.append(job.params)


@pytest.fixture
def declare(shop):
    seen.clear()
    shop.sql("create table item (id integer primary key, status text, price numeric, remark text)")

    def declare(*handlers, endpoints=(), settings=None, **options):
        handlers = [it if isinstance(it, EventHandler) else EventHandler(it) for it in handlers]
        return shop.configure(*endpoints, events=[Event("changed", handlers, **options)], **settings or {})

    yield declare
    database.close()


def emit(**params):
    with database.atomic():
        return ferryman.emit("changed", params)


def in_background(shop, host):
    worker = Worker(shop.settings, host, "jobs")
    assert worker.enlist()
    thread = threading.Thread(target=worker.run, args=[lambda: worker.drain(Runner())], daemon=True)
    thread.start()
    return thread


def test_an_event_exists_only_if_its_transaction_commits(shop, declare):
    assert 'event "changed": declared' in declare(note)
    assert declare(note) == []
    connection = shop.connect()
    ferryman.emit("changed", {"n": 1}, using=connection)
    connection.rollback()
    with pytest.raises(FerrymanError, match='there is no event "chnged"; did you mean "changed"'):
        ferryman.emit("chnged", using=connection)
    ferryman.emit("changed", {"n": Decimal("1.10"), "text": "\0"}, using=connection)
    shop.sql("""select ferryman.emit('changed', '{"n": 2}'), ferryman.emit('changed')""", on=connection)
    shop.sql("select ferryman.emit('changed', jsonb_build_object('n', 3))", on=connection)
    shop.drain()
    assert seen == []
    connection.commit()
    shop.drain()
    assert seen == [{"n": Decimal("1.10"), "text": "\0"}, {"n": 2}, {}, {"n": 3}]
    with pytest.raises(FerrymanError, match="inside your transaction"):
        ferryman.emit("changed")
    for call, said in [("'other'", 'no event "other"'), ("'changed', '[]'", "must be a JSON object")]:
        with pytest.raises(psycopg2.Error, match=said):
            shop.sql(f"select ferryman.emit({call})")


def test_handlers_are_independent_and_the_higher_priority_goes_first(shop, declare):
    def urgent(job):
        seen.append("urgent")
        database.execute_sql("insert into item values (%s)", [job.params["n"]])
        raise KeyError("list")

    declare(note, EventHandler(urgent, priority=10))
    emit(n=1), emit(n=2)
    shop.drain()
    assert seen == ["urgent", "urgent", {"n": 1}, {"n": 2}]
    assert shop.sql("select count(*) from item") == [(2,)]
    assert [job.error.splitlines()[0] for job in list_jobs(JobFilter(statuses=["failed"]))] == ["KeyError: 'list'"] * 2


def test_the_limit_is_the_handlers_else_the_settings_else_ten_minutes(shop, declare):
    def left(job):
        seen.append(job.time_left)

    for handler, settings in [(left, {}), (left, {"job_timeout": 50}), (EventHandler(left, timeout=20), {})]:
        declare(handler, settings=settings)
        emit()
        shop.drain()
    assert seen == pytest.approx([570, 45, 18], abs=1)


def test_long_work_is_queued_again_before_its_limit_with_no_item_lost(shop, declare):
    items = iter(range(60))

    def slowly(job):
        for item in job.while_time_remains(items):
            time.sleep(0.02)
            seen.append(item)

    declare(EventHandler(slowly, timeout=0.6))
    (job,) = emit()
    shop.drain()
    assert (seen, find_job(job).status) == (list(range(60)), "done")
    assert find_job(job).turns >= 3


@pytest.mark.parametrize("how", ["python", "sql"])
def test_a_handler_that_overruns_is_stopped_and_marked(shop, declare, how):
    def endless(job):
        with database.atomic():
            database.execute_sql("insert into item values (1)")
            while True:
                time.sleep(0.01) if how == "python" else database.execute_sql("select pg_sleep(60)")

    declare(EventHandler(endless, timeout=0.1), note)
    job, _ = emit()
    shop.drain()
    assert (find_job(job).status, seen) == ("failed", [{}])
    assert find_job(job).error == "it ran past its time limit of 0.1 s, and was stopped"
    assert shop.sql("select count(*) from item") == [(0,)]


@pytest.mark.parametrize(("ending", "status"), [("shutdown", "queued"), ("cancel", "discarded")])
def test_progress_shows_at_once_and_a_running_job_can_be_stopped(shop, declare, ending, status):
    def endless(job):
        with database.atomic():
            for n in job.while_time_remains(itertools.count(1)):
                job.progress(n, 10**9)
                time.sleep(0.005)

    declare(endless)
    (job,), host = emit(), Host(linger=0)
    thread = in_background(shop, host)
    (shown,) = wait_until(lambda: [it for it in jobs_in_progress() if it.done])
    assert (shown.status, shown.total) == ("running", 10**9)
    host.stopping.set() if ending == "shutdown" else discard_jobs([job], "ann")
    thread.join(20)
    assert (thread.is_alive(), find_job(job).status, find_job(job).stalls) == (False, status, 0)


def test_again_repeats_one_handler_and_restart_all_of_them(shop, declare):
    def paging(job):
        if not job.checkpoint:
            job.checkpoint = True
            raise Again
        if job.params["page"] < 2:
            job.restart({"page": job.params["page"] + 1})

    declare(note, paging)
    emit(page=1)
    shop.drain()
    assert seen == [{"page": 1}, {"page": 2}]
    assert sorted((job.status, job.turns) for job in list_jobs(JobFilter())) == [("done", 1)] * 2 + [("done", 2)] * 2


@pytest.mark.parametrize("how", ["again", "restart"])
def test_a_job_that_repeats_without_progress_is_slowed_and_shown(shop, declare, how):
    def stuck(job):
        if how == "again":
            raise Again
        job.restart(job.params)

    declare(stuck)
    emit(n=1)
    shop.drain_until(job_findings)
    assert "1 job slowed for repeating without progress" in str(job_findings()[0])
    assert [(job.status, job.slowed) for job in jobs_in_progress()] == [("waiting", True)]
    assert shop.sql("select sum(turns) < 6 from ferryman.jobs") == [(True,)]


def test_a_job_waits_for_a_release_that_has_its_handler(shop, declare):
    declare(note)
    (job,) = emit()
    declare()
    shop.drain()
    assert find_job(job).status == "waiting"
    declare(note)
    shop.drain_until(lambda: seen)


def test_a_change_starts_the_event_when_a_row_comes_to_meet_the_condition(shop, declare):
    declare(note, on=OnChange("item", where="status = 'approved'"))
    shop.sql("insert into item values (1, 'draft'), (2, 'approved'), (3, 'draft')")
    shop.sql("update item set status = 'approved' where id < 3")
    shop.sql("update item set remark = 'later'; update item set status = 'void' where id = 1; truncate item")
    with ferryman.suppress():
        database.execute_sql("insert into item values (4, 'approved')")
    shop.drain()
    assert seen == [{"id": 2}, {"id": 1}]
    assert any("dropped" in line for line in declare(note))
    assert shop.sql("select count(*) from pg_trigger where tgrelid = 'item'::regclass") == [(0,)]


def test_chosen_columns_and_deletions_start_the_event_too(shop, declare):
    declare(note, on=OnChange("item", columns="price", deleted=True))
    for statement in ("insert into item values (1)", "update item set remark = 'x'", "update item set price = 1.10"):
        shop.sql(statement)
    shop.sql("delete from item")
    shop.drain()
    assert seen == [{"id": 1, "price": None}, {"id": 1, "price": Decimal("1.10")}, {"id": 1, "deleted": True}]


def test_a_broken_condition_lets_the_write_through_and_is_reported(shop, declare):
    declare(note, on=OnChange("item", where="1 / price > 0"))
    shop.sql("insert into item values (1, 'a', 0)")
    assert "failed in 1 transaction(s), so it was not started (division by zero)" in str(job_findings()[0])
    assert "was not started in 1 transaction(s)" in declare(note, on=OnChange("item", where="price > 0"))[-1]
    assert job_findings() == []


def test_a_processed_message_starts_the_event_once(shop, declare):
    def picky(body, message):
        assert body != "bad"

    declare(note, on=OnMessage("in", type="priced"), endpoints=[Consumer("in", topics=["t"], handler=picky, lanes=1)])
    good = {"key": "k", "body": '{"price": 1.10}', "type": "priced", "message_id": "m", "headers": [("h", b"v")]}
    shop.feed("in", good, good, {"body": "bad", "type": "priced"}, {"type": "other"}, {"body": "\0", "type": "priced"})
    shop.drain()
    assert [(it["key"], it["data"], it["body"], it["headers"]) for it in seen] == [
        ("k", {"price": Decimal("1.10")}, '{"price": 1.10}', {"h": "v"}),
        (None, None, "\0", {}),
    ]


def test_a_schedule_starts_its_event_once_however_many_clocks_and_missed_times(shop, declare):
    declare(note, cron="0 3 1 1 *", params={"list": 12})
    for missed in (False, True):
        if missed:
            shop.sql("update ferryman.schedule set due_at = now() - interval '3 years' where name like 'event%%'")
        for _ in range(2):
            Timetable().start_due(shop.settings)
        assert shop.sql("select params from ferryman.job where kind = 'event'") == [({"list": 12},)] * missed


@pytest.mark.parametrize(
    ("line", "zone", "times"),
    [
        ("0 3 * * 0", "UTC", ["10-27 03:00", "11-03 03:00"]),
        ("0 3 * * 7", "UTC", ["10-27 03:00", "11-03 03:00"]),
        ("0 3 * * 1-5", "UTC", ["10-28 03:00", "10-29 03:00"]),
        ("0 3 * * FRI-SUN", "UTC", ["10-27 03:00", "11-01 03:00"]),
        ("0 3 29 * mon", "UTC", ["10-28 03:00", "10-29 03:00", "11-04 03:00"]),
        ("30 2 * * *", "Europe/Paris", ["10-27 00:30", "10-28 01:30"]),
        ("*/20 * * * *", "UTC", ["10-26 12:20", "10-26 12:40"]),
        ("@daily", "UTC", ["10-27 00:00"]),
    ],
)
def test_a_cron_line_is_read_as_cron_reads_it(line, zone, times):
    moment = datetime(2030, 10, 26, 12, tzinfo=UTC)  # a Saturday; Europe's clocks go back that night
    assert [f"{(moment := Cron(line, zone).after(moment)):%m-%d %H:%M}" for _ in times] == times


@pytest.mark.parametrize("line", ["* * * *", "0 25 * * *", "0 0 * * 8", "0 0 30 2 *"])
def test_a_faulty_cron_line_is_refused(line):
    with pytest.raises(FerrymanError):
        Cron(line)


def misreport(job):
    if job.params["fault"] == "checkpoint":
        job.checkpoint = object()
    if job.params["fault"] == "progress":
        job.progress(2**70)
    raise Again(float("inf") if job.params["fault"] == "delay" else 0)


def test_what_cannot_be_saved_fails_the_job_with_its_cause(shop, declare):
    declare(misreport)
    causes = {"checkpoint": "cannot be stored as JSON", "progress": "too large", "delay": "up to 100 years"}
    started = [emit(fault=fault)[0] for fault in causes]
    shop.drain()
    for job, cause in zip(map(find_job, started), causes.values(), strict=True):
        assert job.status == "failed"
        assert cause in job.error
