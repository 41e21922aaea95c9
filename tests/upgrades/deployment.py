"""The deployment that recorded registers belong to. They hold these dotted names, so none may change."""

from pathlib import Path

import ferryman
from ferryman import Consumer, Event, EventHandler, Producer, Table

RELEASES = Path(__file__).parent / "releases"
TABLES = "create table item (id int primary key); create table mended (id int); create table effect (what text)"


def configure(shop):
    shop.configure(
        Producer("items", source=Table("item")),
        Producer("notes", serializer=f"{__name__}.render"),
        Consumer("inbox", topics=["in"], handler=f"{__name__}.handle"),
        events=[Event("work", [EventHandler(f"{__name__}.work")])],
        flows=Path(__file__).parent / "flows",
    )


def _is_mended():
    return ferryman.database.execute_sql("select exists (select from mended)").fetchone()[0]


def _act(kind, name):
    if name in ("failed", "discarded") and not _is_mended():
        raise ferryman.Reject("not mended yet")
    if kind:
        ferryman.database.execute_sql("insert into effect values (%s)", [f"{kind} {name}"])


def render(change):
    _act(None, change.key)
    return None if change.key == "cancelled" else "{}"


def handle(body, message):
    if message.key == "waiting" and not _is_mended():
        raise ferryman.Wait("mended", {"id": 1}, timeout=10**9)
    _act("message", message.key)


def work(job):
    if job.params["name"] == "waiting" and not _is_mended():
        raise ferryman.Again(after=3600)
    with job.transaction():
        _act("job", job.params["name"])


def step(step):
    _act("run", step.event["name"])
