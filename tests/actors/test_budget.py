from tests.waiting import wait_until

CONNECTIONS = "select count(*) from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()"


def test_processes_that_know_nothing_of_each_other_share_max_connections(site):
    site.settings("""
        import time

        def slowly(change):
            time.sleep(0.02)
            return "{}"

        FERRYMAN = Settings(
            NAME, interval=0.1, max_connections=6, workers={"serialize": 8},
            producers=[Producer(name, topic=NAME, serializer=slowly) for name in "ab"],
        )""")
    site.ferryman("migrate")
    site.worker(), site.worker(), site.clock()
    site.sql("select ferryman.enqueue(p, n::text, '1'::json) from unnest('{a,b}'::text[]) p, generate_series(1, 100) n")
    seen = []

    def finished():
        seen.extend(site.sql(CONNECTIONS))
        return site.sql("select count(*) from ferryman.outgoing where status = 'sent'") == [(200,)]

    wait_until(finished, timeout=90, interval=0.1)
    # One of the six is the console's, and this test's own last connection may not have gone yet.
    assert 2 <= max(seen)[0] <= 5
