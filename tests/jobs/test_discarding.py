"""What an operator sees of a job, and taking up one that was discarded."""

import threading

import pytest

from ferryman import Event, EventHandler, database, emit
from ferryman.jobs.pools import ServedPools
from ferryman.operations.job_actions import Action
from ferryman.operations.jobs import discard_jobs, find_job, job_findings, requeue_jobs
from ferryman.store.messages import controls

seen = []


def discard_meanwhile(job):
    def discard():
        discard_jobs([job.id], "ann")
        seen.append((find_job(job.id), requeue_jobs([job.id], "ann")))

    if not seen:
        other = threading.Thread(target=database.borrowed()(discard))
        other.start()
        other.join()


def raise_prices(job):
    for product in job.while_time_remains(range((job.checkpoint or 0) + 1, 5)):
        with job.transaction():
            database.execute_sql("update product set price = price + 1 where id = %s", [product])
            job.checkpoint = product
            if product == 3:
                discard_meanwhile(job)


def raise_all(job):
    discard_meanwhile(job)
    database.execute_sql("update product set price = price + 1")


@pytest.fixture
def start(shop):
    seen.clear()
    shop.sql("create table product as select generate_series(1, 4) as id, 0 as price")

    def start(handler, **options):
        shop.configure(events=[Event("raise", [EventHandler(handler, **options)])])
        with database.atomic():
            return emit("raise")[0]

    return start


def prices(shop):
    shop.drain()
    return [price for (price,) in shop.sql("select price from product order by id")]


def test_a_discarded_job_goes_on_from_its_checkpoint_once_its_worker_has_stopped(shop, start):
    job = start(raise_prices)
    assert prices(shop) == [1, 1, 0, 0]
    ((meanwhile, requeued),) = seen
    assert (meanwhile.shown_status, meanwhile.finished_at, requeued) == ("stopping", None, [])
    assert find_job(job).shown_status == "discarded"
    assert requeue_jobs([job], "ann") == [job]
    assert (prices(shop), find_job(job).status) == ([1, 1, 1, 1], "done")


def test_a_discarded_handler_that_ran_to_its_end_is_not_run_again(shop, start):
    job = start(raise_all)
    assert prices(shop) == [1] * 4
    assert find_job(job).journal[-1]["event"] == "ran_to_its_end"
    assert Action("requeue").refusal(find_job(job)) and requeue_jobs([job], "ann") == []


def test_a_queued_job_says_whether_a_pause_holds_it_or_no_worker_serves_it(shop, start):
    job = start(raise_all, pool="heavy")
    shop.sql("update ferryman.job set due_at = now() - interval '2 min'")
    assert (find_job(job).held_by, [it.location for it in job_findings()]) == (None, ['pool "heavy"'])
    controls.pause(["jobs"], "pool:heavy", "bob", "stocktaking")
    assert (find_job(job).held_by, job_findings()) == ('bob has paused jobs for pool "heavy" (stocktaking)', [])


@pytest.mark.parametrize(
    ("value", "served"),
    [("", ["", "heavy", "upkeep"]), (" heavy, default", ["", "heavy"]), ("-heavy", ["", "upkeep"])],
)
def test_the_pools_that_a_process_serves(monkeypatch, value, served):
    monkeypatch.setenv("FERRYMAN_POOLS", value)
    assert [pool for pool in ("", "heavy", "upkeep") if pool in ServedPools.from_env()] == served


def call_supplier(job):
    with job.transaction():
        job.checkpoint = "https://supplier.example/page?token=next-page"
    url = f"https://supplier.example/{job.params['api_key']}/prices?token=in-the-url"
    raise OSError(f"401 for {url}")


def test_a_failed_job_shows_and_logs_no_secret(shop, caplog):
    shop.configure(events=[Event("fetch", [EventHandler(call_supplier)])])
    with database.atomic():
        (job,) = emit("fetch", {"api_key": "in-the-params"})
    shop.drain()
    shown = f"{find_job(job)} {job_findings()} {caplog.text} {shop.sql('select error from ferryman.jobs')}"
    assert "401 for https://supplier.example/***/prices?token=***" in shown
    assert [it for it in ("next-page", "in-the-url", "in-the-params") if it in shown] == []
