"""Jobs under `dramatiq actors`, with one thread and two clocks."""

import redis

from tests.waiting import wait_until

HANDLERS = """
    import pathlib, time
    import ferryman

    def count(job):
        for n in job.while_time_remains(range((job.checkpoint or 0) + 1, 4)):
            with job.transaction():
                ferryman.database.execute_sql("insert into counted values (%s)", [n])
                job.checkpoint = n
                job.progress(n, 3)
                while n == 2 and not pathlib.Path("go on").exists():
                    time.sleep(0.02)
"""
SETTINGS = """
    FERRYMAN = Settings(NAME, interval=0.5, flows="flows", producers=[Producer("out")], events=[
        Event("count", [EventHandler("handlers.count")]),
        Event("second", [EventHandler("builtins.id", pool="light")], cron="* * * * * *"),
    ])
"""
FLOW = """
    name: later
    trigger: later
    steps:
      - {id: pause, use: wait, with: {for: 2s}}
      - {id: send, use: enqueue, with: {producer: out, key: timer, body: hello}}
"""


def test_a_stuck_job_holds_up_nothing_and_outlives_its_worker_and_redis(site):
    def value(query):
        return next(iter(site.sql(query)), [None])[0]

    site.sql("create table counted (n integer)")
    site.write("handlers.py", HANDLERS)
    site.write("flows/later.yaml", FLOW)
    site.settings(SETTINGS)
    site.ferryman("migrate")
    worker, _, _ = site.worker(threads=1, env={"FERRYMAN_POOLS": "-light"}), site.clock(), site.clock()
    site.run("python", "-c", "import actors; actors.emit.send('count')")
    wait_until(lambda: value("select done from ferryman.job where event = 'count'") == 1)

    # Redis loses everything while a timer and a send's retry are pending. The broker refuses a body this large.
    site.sql("select ferryman.emit('later'), ferryman.enqueue('out', 'large', repeat('x', 2000000))")
    wait_until(lambda: value("select attempts from ferryman.outgoing where key = 'large'"), interval=0.01)
    wait_until(lambda: value("select status from ferryman.jobs where kind = 'flow'") != "queued", interval=0.01)
    with redis.Redis.from_url(site.env["REDIS_URL"]) as client:
        client.flushall()
    wait_until(lambda: value("select status from ferryman.outgoing where key = 'timer'") == "sent")
    wait_until(lambda: value("select attempts from ferryman.outgoing where key = 'large'") == 3)
    assert value("select finished_at >= created_at + interval '2 s' from ferryman.jobs where kind = 'flow'")
    assert site.sql("select status, turns from ferryman.job where event = 'count'") == [("running", 1)]

    assert site.sql("select distinct status from ferryman.jobs where pool = 'light'") == [("queued",)]

    worker.kill()
    site.write("go on", "")
    site.worker(threads=1, env={"FERRYMAN_POOLS": "default,light"})
    site.sql("update ferryman.worker set expires_at = now()")
    wait_until(lambda: value("select status from ferryman.jobs where event = 'count'") == "done")
    assert site.sql("select n from counted order by n") == [(1,), (2,), (3,)]
    wait_until(lambda: value("select count(*) from ferryman.jobs where pool = 'light' and status = 'done'"))
    # Two clocks start one job a second between them. A start may be late, so two can share a second.
    ((started, seconds),) = site.sql("""select count(*), date_part('epoch', max(created_at) - min(created_at))
        from ferryman.jobs where event = 'second'""")
    assert 1 < started < seconds + 3
