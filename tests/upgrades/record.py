"""`python -m tests.upgrades.record` dumps this release's registers, with a message, job and run in every status."""

import re
from contextlib import closing
from importlib.metadata import version

import ferryman
from ferryman.dev.process import run
from ferryman.operations.jobs import discard_jobs
from ferryman.operations.messages import MessageFilter
from ferryman.operations.triage import discard
from ferryman.store.jobs import job_table
from tests.deployment import Deployment
from tests.dispatching import workers_wanted
from tests.upgrades import deployment
from tools.servers import Postgres


def fill(shop):
    def note(key, **content):
        ferryman.enqueue("notes", key, **content or {"data": 1}, using=ferryman.database)

    def start(name):
        with ferryman.database.atomic():
            seconds = 3600 if name == "waiting" else 0
            return ferryman.emit("work", {"name": name}) + ferryman.emit("nap", {"name": name, "seconds": seconds})

    shop.sql(deployment.TABLES)
    deployment.configure(shop)
    for direction in ("outgoing", "incoming"):
        workers_wanted(shop.settings, direction)
    shop.broker.refuse = lambda envelope: "refused" if envelope.key == b"refused" else None
    shop.sql("insert into item values (1); delete from item; insert into item values (1)")
    for key in ("failed", "discarded", "cancelled", "refused"):
        note(key)
    keys = ("done", "done", "failed", "discarded", "waiting")
    shop.feed("inbox", *({"key": key, "message_id": key} for key in keys))
    started = {name: start(name) for name in keys[1:]}
    shop.drain_until(lambda: shop.sql("select 1 from ferryman.outgoing where attempts = 3"))
    for direction in ("outgoing", "incoming"):
        discard(MessageFilter(direction, key="discarded"), by="operator")
    discard_jobs(started["discarded"], "operator")

    for job in start("running"):
        job_table.claim("a worker that has died", "", job)
    start("queued")
    note("failed", body="{}")  # held behind the failed one of its key
    shop.drain("serialize")
    note("ready", body="{}")
    shop.sql("insert into item values (2)")
    shop.feed("inbox", {"key": "new"})
    # So that it opens on any date.
    shop.sql(
        """update ferryman.parked set due_at = '2000-01-01' where due_at is not null;
        update ferryman.lane set rest_until = '-infinity', fold_after = '2000-01-01', served_at = '2000-01-01'"""
    )


def main():
    with Postgres() as postgres, closing(Deployment(postgres.create_database("shop"))) as shop:
        fill(shop)
        dump = run([postgres.program("pg_dump"), "--no-owner", "--inserts", shop.url])
    path = deployment.RELEASES / f"{version('ferryman')}.sql"
    path.parent.mkdir(exist_ok=True)
    # Without pg_dump's own comments, and the commands that only psql knows.
    dump = re.sub(r"^(--\n-- .*\n--\n|-- Dumped .*\n|\\(un)?restrict .*\n)\n*", "", dump, flags=re.MULTILINE)
    path.write_text(f"-- Made by `python -m tests.upgrades.record`.\n{dump.strip()}\n")
    print(f"wrote {path}")


if __name__ == "__main__":
    main()
