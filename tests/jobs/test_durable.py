import threading

import pytest
from ferryman.actors.dispatchers import pools_wanted

from ferryman import database
from ferryman.jobs import kinds
from ferryman.jobs.kinds import Kind, start
from ferryman.jobs.runner import MAX_CRASHES
from ferryman.jobs.schedules import Timetable
from ferryman.jobs.threads import JobThreads
from ferryman.operations.foreground import run_here
from ferryman.operations.jobs import discard_jobs, find_job, job_counts, job_findings, requeue_jobs


@pytest.fixture
def define(shop, monkeypatch):
    shop.configure()
    shop.sql("create table counted (n integer primary key)")
    for name, kind in list(kinds.KINDS.items()):
        if kind.every:
            monkeypatch.delitem(kinds.KINDS, name)
    yield lambda function, **options: monkeypatch.setitem(kinds.KINDS, "count", Kind(function, **options))
    database.close()


def count(job, before_commit=lambda n: None):
    for n in job.while_time_remains(range((job.checkpoint or 0) + 1, job.params["to"] + 1)):
        with job.transaction():
            database.execute_sql("insert into counted values (%s)", [n])
            job.checkpoint = n
            job.progress(n, job.params["to"])
            before_commit(n)
    return {"last": job.checkpoint}


def test_a_command_runs_a_job_over_several_turns_with_no_worker(shop, define):
    define(count, turn=0.02)
    seen = []
    state = run_here(shop.settings, start("count", {"to": 200}).id, seen.append)
    assert (state.status, state.done, state.total, state.result) == ("done", 200, 200, {"last": 200})
    assert state.turns > 1
    assert seen[-1] == state
    assert shop.sql("select count(*) from counted") == [(200,)]
    assert shop.sql("select count(*) from ferryman.job") == [(0,)]


def test_a_failed_job_goes_on_from_its_checkpoint(shop, define):
    define(lambda job: count(job, lambda n: 1 / (n - 4)))
    job = start("count", {"to": 6}).id
    state = run_here(shop.settings, job)
    assert (state.status, state.checkpoint, state.done) == ("failed", 3, 3)
    assert "1 job failed (ZeroDivisionError" in str(job_findings()[0])
    assert [(it.status, it.jobs) for it in job_counts()] == [("failed", 1)]
    define(count)
    assert requeue_jobs([job], "ann") == [job]
    assert run_here(shop.settings, job).journal[0]["by"] == "ann"
    assert shop.sql("select count(*) from counted") == [(6,)]


def test_a_key_admits_one_job_at_a_time(shop, define):
    define(count)
    first, second = start("count", {"to": 1}, key="a"), start("count", {"to": 2}, key="a")
    assert (second.id, first.new, second.new) == (first.id, True, False)
    assert start("count", key="b").new
    shop.sql("update ferryman.job set status = 'failed', error = 'x' where id = %s", first.id)
    assert start("count", key="a").new
    assert requeue_jobs([first.id], "ann") == []


def test_a_cancelled_job_cannot_commit_its_open_chunk(shop, define):
    def cancel(n):
        if n == 3:
            other = threading.Thread(target=database.borrowed()(discard_jobs), args=[[job], "ann"])
            other.start()
            other.join()

    define(lambda job: count(job, cancel))
    job = start("count", {"to": 9}).id
    assert run_here(shop.settings, job).status == "discarded"
    assert shop.sql("select max(n) from counted") == [(2,)]


def test_a_job_whose_holder_died_is_taken_over_until_it_has_died_too_often(shop, define):
    define(count)
    jobs = [start("count", {"to": 1}).id for _ in range(2)]
    shop.sql("update ferryman.job set status = 'running', holder = 'gone'")
    shop.sql("update ferryman.job set crashes = %s where id = %s", MAX_CRASHES - 1, jobs[1])
    assert pools_wanted(shop.settings, Timetable()) == ["upkeep", "upkeep"]
    assert run_here(shop.settings, jobs[0]).status == "done"
    assert run_here(shop.settings, jobs[1]).error == "its process died 5 times in a row while it ran"


def test_only_a_new_checkpoint_clears_the_count_of_crashes(shop, define):
    def work(job):
        counts = []
        for checkpoint in (None, 1):
            with job.transaction():
                job.checkpoint = checkpoint
                job.progress(1)
            counts.append(find_job(job.id).crashes)
        return counts

    define(work)
    job = start("count").id
    shop.sql("update ferryman.job set crashes = 3")
    assert run_here(shop.settings, job).result == [3, 0]


def test_code_that_cannot_be_interrupted_is_failed_and_can_commit_nothing(shop, define, monkeypatch):
    release, left = threading.Event(), threading.Event()

    def stuck(job):
        try:
            count(job, lambda n: release.wait())
        finally:
            left.set()

    monkeypatch.setattr("ferryman.runtime.worker.INTERRUPT_GRACE_SECONDS", 0.1)
    define(stuck, timeout=0.5)
    state = run_here(shop.settings, start("count", {"to": 1}).id)
    release.set()
    assert left.wait(20)
    assert (state.status, state.error) == ("failed", "it ran past its time limit of 0.5 s, and was stopped")
    assert shop.sql("select count(*) from counted") == [(0,)]


def test_a_lost_connection_makes_a_job_wait_and_go_on(shop, define):
    cuts = [2]

    def cut(n):
        if n in cuts:
            cuts.clear()
            database.execute_sql("select pg_terminate_backend(pg_backend_pid())")

    define(lambda job: count(job, cut))
    assert run_here(shop.settings, start("count", {"to": 3}).id).status == "done"
    assert shop.sql("select count(*) from counted") == [(3,)]


def test_a_periodic_job_starts_once_with_two_clocks(shop, define):
    define(lambda job: None, every=3600)
    for round_ in (1, 2):
        clocks = [database.borrowed()(Timetable().start_due) for _ in range(4)]
        threads = [threading.Thread(target=clock, args=[shop.settings]) for clock in clocks]
        for act in ("start", "join"):
            for thread in threads:
                getattr(thread, act)()
        [(job,)] = shop.sql("select id from ferryman.job")
        run_here(shop.settings, job)
        Timetable().start_due(shop.settings)
        assert shop.sql("select count(*) from ferryman.jobs") == [(round_,)]
        shop.sql("update ferryman.schedule set due_at = now() - interval '9 hours'")


def test_a_job_of_a_later_release_waits(shop, define):
    shop.sql("insert into ferryman.job (kind, name, pool, priority, params) values ('new', 'new', '', 0, '{}')")
    shop.drain("jobs")
    assert (find_job(1).status, find_job(1).error) == ("waiting", 'this release has no job of kind "new"')


def test_a_paused_pool_gets_no_worker(shop, define):
    define(count)
    job = start("count", {"to": 1}).id
    shop.sql("insert into ferryman.pause (stage, target, paused_by) values ('jobs', 'pool:upkeep', 'ann')")
    assert pools_wanted(shop.settings, Timetable()) == []
    shop.drain("jobs")
    assert find_job(job).status == "queued"


def test_jobs_leave_connections_to_the_pipeline_and_a_thread_to_other_pools():
    threads = JobThreads()
    acquired = [threads.try_acquire(pool, 5) for pool in ("", "", "", "heavy", "upkeep")]
    assert acquired == [
        True,
        True,
        False,
        True,
        False,
    ]
    assert threads.has_waiting_pool()
    assert threads.release("") == "upkeep"
    assert not threads.has_waiting_pool()
