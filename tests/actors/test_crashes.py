"""What only real processes can show."""

import json

import redis

from tests.waiting import wait_until


def test_message_that_kills_its_process_fails_alone(site, kafka):
    site.sql("create table seen (body text)")
    site.settings("""
        import os

        def handle(body, message):
            database.execute_sql("insert into seen values (%s)", [body])
            if body == "poison":
                os._exit(9)

        FERRYMAN = Settings(
            NAME,
            interval=0.1,
            producers=[Producer("out", topic=NAME)],
            consumers=[Consumer("in", topics=[NAME], handler=handle, lanes=1)],
        )""")
    kafka.create_topic(site.name, partitions=1)
    site.ferryman("migrate")
    site.sql("select ferryman.enqueue('out', 'k', body) from unnest(array['a', 'poison', 'b']) body")
    site.clock()
    workers = [site.worker()]

    def settled():
        if not workers[-1].running:
            # As a supervisor would, and without waiting out the dead process's leases.
            site.sql("update ferryman.worker set expires_at = now()")
            workers.append(site.worker())
        return site.sql("select count(*) from ferryman.incoming where status <> 'new'") == [(3,)]

    wait_until(settled, timeout=150)
    assert site.sql("select status, error from ferryman.incoming order by id") == [
        ("processed", None),
        ("processing_failed", "the process died 2 times while it ran this message alone"),
        ("processed", None),
    ]
    assert site.sql("select body from seen") == [("a",), ("b",)]


def test_process_in_which_no_python_can_run_says_where_and_exits(site, kafka):
    site.settings("""
        import ctypes

        from ferryman.actors import watchdog

        watchdog.STUCK_SECONDS = 2

        def keep_the_lock(body, message):
            ctypes.PyDLL(None).sleep(600)

        FERRYMAN = Settings(
            NAME,
            interval=0.1,
            producers=[Producer("out", topic=NAME)],
            consumers=[Consumer("in", topics=[NAME], handler=keep_the_lock)],
        )""")
    kafka.create_topic(site.name, partitions=1)
    site.ferryman("migrate")
    site.sql("select ferryman.enqueue('out', 'k', 'stuck')")
    site.clock()
    worker = site.worker()
    wait_until(lambda: not worker.running)
    assert "in keep_the_lock" in worker.log_text
    assert site.sql("select status from ferryman.incoming") == [("new",)]


def test_send_gets_three_attempts_though_redis_is_wiped_and_passes_once_the_limit_is_raised(site, kafka, redis_server):
    kafka.create_topic(site.name, partitions=1, config={"max.message.bytes": "1000"})
    site.settings('FERRYMAN = Settings(NAME, interval=0.5, producers=[Producer("out", topic=NAME)])')
    site.ferryman("migrate")
    site.sql("select ferryman.enqueue('out', n::text, repeat('x', n)) from unnest(array[1, 5000, 2]) n")
    worker = site.worker()
    site.clock()
    wait_until(lambda: "Retrying message" in worker.log_text)
    client = redis.Redis.from_url(redis_server.url)
    client.delete(*client.keys(f"ferryman:{site.name}*"))
    wait_until(lambda: site.sql("select max(attempts) from ferryman.outgoing") == [(3,)])

    assert site.sql("select status from ferryman.outgoing order by id") == [("sent",), ("send_failed",), ("sent",)]
    gaps = """select (note ->> 'at')::timestamptz - lag((note ->> 'at')::timestamptz) over () >= '0.5 s'
        from ferryman.outgoing, jsonb_array_elements(journal) note"""
    assert site.sql(gaps) == [(None,), (True,), (True,)]
    (failed,) = map(
        json.loads, site.ferryman("messages", "outgoing", "--status", "send_failed", "--json").stdout.splitlines()
    )
    assert "1,000" in failed["error"] or "1000" in failed["error"]

    kafka.delete_topic(site.name)
    kafka.create_topic(site.name, partitions=1)
    site.run("python", "-c", "import actors; actors.requeue.send('outgoing')")
    wait_until(lambda: site.sql("select distinct status from ferryman.outgoing") == [("sent",)])


def test_ticks_do_not_pile_up_while_workers_are_down(site, redis_server):
    site.settings("FERRYMAN = Settings(NAME)")
    site.run("python", "-c", "import actors; [actors.tick() for _ in range(200)]")
    assert 0 < redis.Redis.from_url(redis_server.url).llen(f"ferryman:{site.name}:ferryman") < 15
