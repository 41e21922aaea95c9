"""A schema with every difficulty is mirrored through Kafka by real workers, which are killed meanwhile."""

import json
import os
import random
from contextlib import closing, suppress

from tests.processes import ROOT
from tests.rules.mirror import hard_schema
from tests.waiting import wait_until

SEED = int(os.environ.get("MIRROR_SEEDS", "1").split()[0])
KILLS = int(os.environ.get("MIRROR_KILLS", "3"))


def test_a_random_workload_with_killed_workers_ends_equal(site, kafka):
    site.sql(
        f"create schema source; set search_path = source; {hard_schema.SOURCE}; reset search_path; {hard_schema.COPY}"
    )
    site.write("hard_schema.py", (ROOT / "tests/rules/mirror/hard_schema.py").read_text())
    site.settings("""
        from hard_schema import consumer, producers

        FERRYMAN = Settings(NAME, interval=0.2, producers=producers(NAME, "source"), consumers=[consumer(NAME)])""")
    for source in hard_schema.SOURCES:
        kafka.create_topic(f"{site.name}.{source.name}", partitions=2)
    site.ferryman("migrate")
    site.clock()
    worker, chance = site.worker(), random.Random(SEED)

    def count(condition):
        return site.sql(f"select count(*) from ferryman.incoming where {condition}")[0][0]

    def unfinished():
        return site.sql("""select producer, key, status, error from ferryman.outgoing where finished_at is null
            union all select topic, key, status, error from ferryman.incoming where finished_at is null""")

    def is_equal():
        return hard_schema.contents(site.sql) == hard_schema.contents(site.sql, "source")

    with closing(hard_schema.Workload(site.database_url, SEED, "source")) as workload:
        for _ in range(KILLS):
            before = count("status = 'processed'")
            workload.run(60)
            wait_until(lambda before=before: count("status = 'processed'") > before, timeout=120)
            workload.run(chance.randrange(20, 60))
            worker.kill()
            # As a supervisor would, and without waiting out the dead process's leases.
            site.sql("update ferryman.worker set expires_at = now()")
            worker = site.worker()
    with suppress(AssertionError):  # the assertions below say more
        wait_until(lambda: not unfinished() and is_equal(), timeout=120, interval=0.5)
    assert unfinished() == []
    assert hard_schema.contents(site.sql) == hard_schema.contents(site.sql, "source")
    assert count("journal::text like '%processing_failed%'") == 0
    assert all(hard_schema.contents(site.sql)[table] for table in ("store", "customer", "setting"))

    def verified(*options):
        return json.loads(site.ferryman("verify", "--consumer", "copy", "--json", *options, check=False).stdout)

    site.sql("update customer set tags = '{changed}'")
    assert verified("--repair")["stale"] == len(site.sql("table customer"))
    wait_until(lambda: not unfinished() and is_equal(), timeout=60, interval=0.2)
    assert verified()["samples"] == {}
