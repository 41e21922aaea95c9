"""`ferryman erase`."""

import json

import pytest

from ferryman import Again, Consumer, Event, EventHandler, OnMessage, Producer, Table, database, enqueue, enqueue_many
from ferryman.operations.erasure import erase
from ferryman.operations.messages import MessageFilter
from ferryman.operations.shown import Changed

ADDRESS = "Elm_Street"
BODY = json.dumps({"address": ADDRESS})


def tables_with(shop, text):
    """Return the tables of the registers in which the text occurs, as text or as bytes."""
    tables = shop.sql("select relname from pg_class where relnamespace = 'ferryman'::regnamespace and relkind = 'r'")
    found = " union ".join(
        f"select '{name}' from ferryman.{name} t where t::text ~ '{text}|{text.encode().hex()}'" for (name,) in tables
    )
    return sorted(name for (name,) in shop.sql(found))


def test_outgoing_copies_go_from_rows_and_batches_in_every_state(shop, ferryman):
    def serializer(change):
        raise Again(30, reason=str(change.data)) if change.key == "waits" else ValueError(change.data)

    def register(**options):
        with database.atomic():
            others = [{"key": n, "body": str(n)} for n in range(200)]
            enqueue_many("out", [{"key": "ann", "body": BODY, "headers": {"to": ADDRESS}, **options}, *others])

    shop.configure(Producer("out"), Producer("broken", serializer=serializer))
    register()
    shop.sql("select ferryman.enqueue('broken', key, %s::json) from unnest('{ann,waits}'::text[]) key", BODY)
    shop.drain()
    ferryman("requeue", "outgoing", "--error", ADDRESS.lower(), "--yes")
    shop.drain()
    register()
    with database.atomic():
        enqueue("out", "ann", body=BODY, delay=3600, correlation_id=ADDRESS)
        enqueue("out", "ann", deleted=True)
    before = tables_with(shop, ADDRESS)
    assert {"queued_batch", "parked"} <= set(before)

    assert "would erase 4 messages" in ferryman.text("erase", "outgoing", "--key", "ann", "--dry-run")
    assert "nothing was changed" in ferryman.text("erase", "outgoing", "--key", "ann", input="n\n", code=1)
    assert tables_with(shop, ADDRESS) == before
    assert any(name.startswith("outgoing_batch_sent") for name in before)
    (outcome,) = ferryman.json("erase", "outgoing", "--key", "ann", "--yes")
    assert [outcome[name] for name in ("erased", "discarded", "spared")] == [4, 3, 1]
    ferryman("erase", "outgoing", "--error", ADDRESS, "--keys", input="y\n")
    assert tables_with(shop, ADDRESS) == tables_with(shop, ADDRESS.lower()) == tables_with(shop, "waits") == []

    shop.drain()
    assert [body for key, body in shop.sent() if key == "ann"] == [{"address": ADDRESS}, None]
    assert sorted(body for key, body in shop.sent() if key != "ann") == sorted([*range(200)] * 2)
    assert shop.sql("select count(*) from ferryman.outgoing where key = convert_from(body, 'UTF8')") == [(400,)]
    first = ferryman.json("messages", "outgoing", "--key", "ann", "--producer", "out")[-1]["id"]
    assert "it was erased by on-call" in ferryman.text("show", first)
    assert "erased or have expired" in ferryman.text("requeue", "outgoing", first, "--reserialize")
    events = [it["event"] for it in ferryman.json("trace", "out", "ann") if it["message"] == first]
    assert events == ["registered", "ready", "sent", "erased"]
    assert [it["messages"] for it in ferryman.json("audit") if it["action"] == "erase"] == [1, 4]
    assert "1 erased before" in ferryman.text("erase", "outgoing", first, "--yes")


def test_incoming_repeats_are_recognised_and_jobs_with_a_copy_are_named(shop, ferryman):
    handled = []

    def handler(body, message):
        if message.key == "ann":
            handled.append(message.message_id)
        if message.message_id == "bad":
            message.log(body)
            raise ValueError(body)

    def deliver(*ids):
        others = [{"key": str(n)} for n in range(60)]
        shop.feed("inbox", *({"key": "ann", "body": BODY, "message_id": it, "type": "ann"} for it in ids), *others)

    event = Event("arrived", on=OnMessage("inbox", type="ann"), handlers=[EventHandler(id)])
    shop.configure(Consumer("inbox", topics=["in"], handler=handler, lanes=1), events=[event])
    deliver("done")
    shop.drain()
    deliver("bad")
    shop.drain()
    deliver("untried")
    said = ferryman.text("erase", "incoming", "--key", "ann", "--yes")
    ((job,),) = shop.sql("select id from ferryman.jobs where event = 'arrived'")
    assert "erased 3 messages" in said and f"job {job} (" in said and "still holds a copy" in said
    assert [name.startswith("job_") for name in tables_with(shop, ADDRESS)] == [True]

    deliver("done", "bad", "untried")
    shop.drain()
    assert handled == ["done", "bad"]
    assert shop.sql("select count(*) from ferryman.incoming where key = 'ann' and status = 'duplicate'") == [(3,)]
    assert [name.startswith("job_") for name in tables_with(shop, ADDRESS)] == [True]
    assert (
        ferryman.json("requeue", "incoming", "--key", "ann", "--status", "processed", "--force", "-y")[0]["erased"] == 1
    )


def test_a_record_that_is_read_again_is_not_stored_again_after_its_erasure(shop, ferryman):
    record = {"key": "ann@example", "body": BODY, "offset": 0}
    shop.configure(Consumer("inbox", topics=["in"], handler=lambda body, message: None))
    shop.feed("inbox", record)
    shop.drain()
    ferryman("erase", "incoming", "--key", "ann@example", "--keys", "--yes")
    assert tables_with(shop, "ann@example") == []
    shop.feed("inbox", record)
    assert shop.statuses("incoming") == ["processed"]


def test_a_deletion_that_waits_or_has_a_body_is_left_to_go_on(shop, ferryman):
    def handler(body, message):
        raise Again(30)

    shop.sql("create table person (id int primary key); insert into person values (7)")
    events = Producer("people", source=Table("person"), envelope="debezium")
    shop.configure(events, Consumer("inbox", topics=["in"], handler=handler))
    shop.feed("inbox", {"key": "7", "body": None})
    shop.sql("delete from person")
    shop.drain("serialize", "deserialize")
    assert (shop.statuses("incoming"), shop.statuses()) == (["waiting"], ["ready", "ready"])
    for direction, deletions in (("incoming", 1), ("outgoing", 2)):
        (outcome,) = ferryman.json("erase", direction, "--topic", "in" if deletions == 1 else "shop.people", "--yes")
        assert (outcome["spared"], outcome["discarded"]) == (deletions, 0)


def test_an_erasure_asks_again_if_it_would_now_discard_more(shop):
    shop.sql("create table person (id int primary key)")
    shop.configure(Producer("people", source=Table("person")))
    shop.sql("insert into person values (7)")
    chosen = MessageFilter("outgoing", key="7")
    shown = erase(chosen, by="me", dry_run=True)
    shop.drain("serialize")
    with pytest.raises(Changed, match="would now be discarded"):
        erase(chosen, by="me", through=shown.through, shown=shown.seal)
    assert (shown.spared, shop.statuses()) == (1, ["ready"])


def test_a_repeat_of_an_erased_state_is_erased_although_the_key_has_a_newer_one(shop, ferryman):
    shop.configure(Consumer("inbox", topics=["in"], handler=lambda body, message: None))
    state = {"key": "ann", "source": "crm", "state_of": "people"}
    first = state | {"body": BODY, "message_id": "1", "state_sequence": 1}
    for message in (first, state | {"body": None, "message_id": "2", "state_sequence": 2}, first):
        shop.feed("inbox", message)
        shop.drain()
        if shop.statuses("incoming") == ["processed"]:
            ferryman("erase", "incoming", "--key", "ann", "--yes")
    assert shop.statuses("incoming") == ["processed", "processed", "duplicate"]
    assert tables_with(shop, ADDRESS) == []
