"""`verify --consumer`, for mirrors and rules. The broker's list of sent messages is the topic."""

import json
import shlex
from contextlib import closing
from dataclasses import replace

import pytest

from ferryman import (
    Consumer,
    Event,
    EventHandler,
    FerrymanError,
    Mirror,
    OnMessage,
    Producer,
    RabbitMQ,
    Rules,
    Table,
    database,
)
from ferryman.operations import controls
from ferryman.operations.erasure import erase
from ferryman.operations.foreground import run_here
from ferryman.operations.messages import MessageFilter
from ferryman.operations.verification import rounds
from ferryman.operations.verify import start_verify_consumer
from ferryman.transports.protocol import Envelope
from tests.avro.conftest import peer, registry  # noqa: F401
from tests.console.conftest import visit  # noqa: F401
from tests.docs.pages import block
from tests.operations.verifying import before_step, command, says  # noqa: F401
from tests.rules import shop as invoices
from tests.rules.mirror import hard_schema
from tests.rules.mirror.delivery import as_record, settle, unfinished

PRODUCT = "create table {}product (id int primary key, name text, price numeric(8, 2), seen timestamptz)"
DRIFT = """update product set name = 'changed' where id = 2; delete from product where id = 3;
    insert into product values (21, 'local')"""
DRIFTED = {"missing": ["3"], "stale": ["2"], "extra": ["21"]}


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    for name, value in {"CHUNK": 15, "SETTLE_SECONDS": 0, "REST_SECONDS": 0}.items():
        monkeypatch.setattr(rounds, name, value)


def load(shop):
    """Send what is registered, and store it for the consumer as its reader would."""
    shop.drain("serialize", "publish")
    shop.feed("copy", *(as_record(shop, at) for at in range(shop._offset, len(shop.broker.sent))))


def relay(shop):
    load(shop)
    settle(shop)


def post(shop, topic, key, body):
    """Put another sender's message on a topic."""
    body = json.dumps(body) if isinstance(body, dict) else body
    number = len(shop.broker.sent)
    shop.broker.sent.append(
        Envelope(topic, key and key.encode(), body and body.encode(), f"m{number}", 0, "", "theirs", None, False)
    )


def mirrored(shop, handler=None, *, both=None, **options):
    shop.sql(f"create schema source; {PRODUCT.format('source.')}; {PRODUCT.format('')}")
    shop.configure(
        Producer("product", source=Table("source.product"), **both or {}),
        Consumer("copy", topics=["shop.product"], handler=handler or Mirror(), **both or {}, **options),
    )
    shop.sql("""insert into source.product select n, 'é"%' || n, n / 8.0, now() from generate_series(1, 20) n""")
    relay(shop)


def run(shop, repair=False, **options):
    job = run_here(shop.settings, start_verify_consumer(shop.settings, "copy", repair, **options).id)
    assert job.status == "done", job.error
    assert shop.sql("select count(*) from ferryman.verify_work") == [(0,)]
    return job.result


def found(shop):
    return run(shop)["samples"]


def mended(shop, **options):
    """What a repair finds. Once that is applied, nothing may differ."""
    report = run(shop, repair=True, **options)
    settle(shop)
    assert (unfinished(shop), found(shop)) == ([], {})
    return report["samples"]


def is_equal(shop):
    return shop.sql("table product order by id") == shop.sql("table source.product order by id")


def test_the_manuals_session(shop, command):  # noqa: F811
    mirrored(shop)
    shop.sql(DRIFT)
    codes = []
    for piece in block("docs/verify.md", "Verifying a copy", "console").text.split("$ ferryman ")[1:]:
        line, _, printed = piece.partition("\n")
        result = command(*shlex.split(line))
        assert result.stdout == printed
        codes.append(result.exit_code)
        shop.drain()
    assert codes == [1, 0] and is_equal(shop)
    assert command("verify").exit_code == command("verify", "product", "--delete-extra").exit_code == 2


@pytest.mark.usefixtures("peer")
@pytest.mark.parametrize(
    "options",
    [{"both": {"format": "avro"}}, {"both": {"envelope": "debezium"}}, {"both": {"format": "xml"}},
     {"keep": "latest", "skip_unchanged": True}],
    ids=str,
)  # fmt: skip
def test_every_format_is_compared_and_a_repair_passes_for_no_repeat(shop, options):
    mirrored(shop, **options)
    shop.sql("delete from source.product where id = 5; update source.product set price = null where id = 6")
    relay(shop)
    assert found(shop) == {}
    shop.sql(f"{DRIFT}; insert into product values (5)")
    if "envelope" in options.get("both", {}):
        assert says(run(shop), "cannot spell their keys as the topic does")
    assert mended(shop, delete_extra="both" in options) == DRIFTED | {"extra": ["5", "21"]}
    assert is_equal(shop)


def test_a_mirrors_options_are_followed(shop):
    shop.sql("create table item (id int primary key, title text, price numeric, gone boolean, local text)")
    mirrored(shop, Mirror("item", rename={"name": "title"}, exclude=["seen"], deleted="gone"))
    shop.sql("delete from source.product where id < 3; update item set local = 'not compared'")
    relay(shop)
    assert found(shop) == {}
    shop.sql("update item set gone = id = 3 where id in (1, 3); update item set price = 0.500 where id = 4")
    assert mended(shop) == {"extra": ["1"], "stale": ["3", "4"]}
    assert shop.sql("select id from item where gone order by 1") == [(1,), (2,)]


def test_documents_record_sets_and_partitions_are_compared_and_repaired(shop):
    shop.sql(
        f"create schema source; set search_path = source; {hard_schema.SOURCE}; reset search_path; {hard_schema.COPY}"
    )
    shop.configure(*hard_schema.producers("from", "source"), hard_schema.consumer("from"))
    with closing(hard_schema.Workload(shop.url, 1, "source")) as workload:
        for _ in range(3):
            workload.run(60)
            relay(shop)
    assert found(shop) == {}
    shop.sql("""set local session_replication_role = replica;
        update invoice_line set note = 'changed'; delete from payment; update price set amount = -1;
        update setting set value = -1; insert into setting values (-1); update customer set tags = '{}'""")
    places = {key.rpartition(" in ")[2] for keys in mended(shop).values() for key in keys}
    assert places == {"invoice", "payment", "price", "setting", "customer"}
    assert hard_schema.contents(shop.sql) == hard_schema.contents(shop.sql, "source")


def test_rules_are_compared_with_their_references_and_parts(shop, tmp_path):
    shop.sql(invoices.TABLES)
    (rules := tmp_path / "invoice.yaml").write_text(invoices.INVOICE)
    shop.configure(Consumer("copy", topics=["theirs"], rules=rules))
    for number in "ABCDEF":
        post(shop, "theirs", number, invoices.BODY.replace("A1", number))
    post(shop, "theirs", "F", None)
    relay(shop)
    shop.sql("update invoice set note = 'not in the rules'; update customer set name = 'rules never update this'")
    assert found(shop) == {}
    of = "invoice_id = (select id from invoice where number = '{}')".format
    shop.sql(f"""update invoice set state = 'draft' where number = 'A';
        delete from invoice_line where sku = 'a' and {of("B")};
        update invoice set customer_id = null where number = 'C';
        delete from invoice_line where {of("D")}; delete from invoice where number = 'D';
        insert into invoice (number) values ('F'), ('G')""")
    assert mended(shop) == {"stale": ["A", "B", "C"], "missing": ["D"], "extra": ["F", "G"]}


def test_a_message_that_leaves_columns_out_is_laid_over_the_one_before(shop):
    mirrored(shop)
    post(shop, "shop.product", "30", {"id": 30, "name": "first", "price": 1})
    post(shop, "shop.product", "30", {"id": 30, "price": 2})
    relay(shop)
    assert found(shop) == {}
    shop.sql("update product set name = 'changed' where id = 30")
    assert mended(shop) == {"stale": ["30"]}
    assert shop.sql("select name, price from product where id = 30") == [("first", 2)]


def test_a_key_with_a_message_on_its_way_is_pending_and_an_unreadable_one_unknown(shop, command):  # noqa: F811
    mirrored(shop)
    controls.pause([], "consumer:copy", by="me")
    shop.sql("update source.product set name = 'new' where id = 1")
    shop.drain("serialize", "publish")
    result = command("verify", "--consumer", "copy")
    assert result.exit_code == 3 and "could not be judged, as the consumer is paused" in result.stdout
    controls.resume([], "consumer:copy", by="me")
    post(shop, "shop.product", "2", "{")
    post(shop, "shop.product", "3", {"id": 3, "colour": "red"})
    post(shop, "shop.product", "4", {"id": 4, "price": "cheap"})
    relay(shop)
    assert found(shop) == {"unknown": ["2", "3", "4"]}


@pytest.mark.parametrize(("step", "round"), [("tables", 0), ("rows", 0), ("compare", 0), ("compare", 1), ("repair", 2)])
def test_a_repair_never_puts_an_old_state_over_a_new_one(shop, monkeypatch, step, round):
    mirrored(shop)
    shop.sql(DRIFT)

    def write():
        shop.sql("""update source.product set name = 'newer' where id in (2, 7);
            delete from source.product where id in (3, 8); insert into source.product values (21, 'sent'), (22, 'x')""")
        load(shop)
        shop.drain("deserialize")

    before_step(monkeypatch, step, round, write)
    report = run(shop, repair=True)
    settle(shop)
    assert shop.sql("select name from product where id = 7") == [("newer",)] and is_equal(shop)
    assert {key for keys in report["samples"].values() for key in keys} <= {"2", "3", "21"}


def test_many_rows_with_no_message_are_deleted_only_on_request(shop):
    mirrored(shop)
    shop.sql("insert into product select generate_series(101, 130)")
    report = run(shop, repair=True)
    assert (report["extra"], report["queued"]) == (30, 0) and says(report, "over a tenth of the table")
    assert len(mended(shop, delete_extra=True)["extra"]) == 30 and is_equal(shop)


def test_rows_that_another_consumer_may_have_written_are_kept(shop):
    mirrored(shop)
    other = Consumer("other", topics=["crm.product"], handler=Mirror())
    shop.configure(*shop.settings.producers, *shop.settings.consumers, other)
    shop.sql(DRIFT)
    report = run(shop, repair=True)
    settle(shop)
    assert says(report, 'consumer "other" also writes such rows') and found(shop) == {"extra": ["21"]}


def test_an_object_that_shares_its_message_is_compared_and_not_repaired(shop, tmp_path):
    shop.sql(PRODUCT.format(""))
    (rules := tmp_path / "list.yaml").write_text("table: product\nmatch: id\neach: items\nfields: {id: id, n: name}")
    shop.configure(Consumer("copy", topics=["lists"], handler=Rules(rules)))
    post(shop, "lists", None, {"items": [{"id": 1, "n": "a"}, {"id": 2, "n": "b"}]})
    post(shop, "lists", None, {"items": [{"id": 2, "n": "c"}, {"id": 3, "n": "d"}]})
    relay(shop)
    assert found(shop) == {}
    shop.sql("update product set name = 'changed' where id = 1")
    report = run(shop, repair=True)
    assert (report["samples"], report["queued"]) == ({"stale": ["1"]}, 0) and says(report, "ferryman replay")


@pytest.mark.parametrize("keep", ["latest", "all"])
def test_a_deletion_that_waits_does_not_outlive_a_new_state_of_its_key(shop, keep):
    table = "create table {}pair (a int, b int, name text, primary key (a, b))"
    shop.sql(f"create schema source; {table.format('source.')}; {table.format('')}")
    shop.sql("create table note (a int, b int, foreign key (a, b) references pair)")
    copy = Consumer("copy", topics=["shop.pair"], handler=Mirror(), keep=keep)
    shop.configure(Producer("pair", source=Table("source.pair")), copy)
    shop.sql("insert into source.pair values (1, 1); insert into pair values (7, 2); insert into note values (7, 2)")
    relay(shop)
    assert run(shop, repair=True)["queued"] == 1
    settle(shop)
    assert [(key, status) for key, status, _ in unfinished(shop)] == [("[7,2]", "waiting")]
    shop.sql("insert into source.pair values (7, 2, 'real')")
    relay(shop)
    shop.sql("delete from note")
    settle(shop)
    assert (shop.sql("select name from pair where a = 7"), unfinished(shop)) == ([("real",)], [])


def test_a_repair_undoes_neither_an_erasure_nor_the_work_of_a_function(shop):
    def forget(body, message):
        database.execute_sql("delete from product where id = %s", [message.key])

    mirrored(shop, handlers={"theirs": forget})
    shop.sql(DRIFT)
    erase(MessageFilter("incoming", key="3"), by="me", keys=True)
    report = run(shop, repair=True)
    settle(shop)
    assert says(report, "has been erased") and found(shop) == {"missing": ["3"]}
    shop.broker.sent.append(Envelope("shop.product", b"4", b"{}", "m", 0, "", "theirs", None, False))
    relay(shop)
    report = run(shop, repair=True)
    assert (report["samples"], report["queued"]) == ({"missing": ["3", "4"]}, 0) and says(report, "a function may")


def test_rows_are_kept_while_a_message_cannot_be_read(shop, tmp_path):
    shop.sql("create table item (sku text primary key, price int)")
    (rules := tmp_path / "list.yaml").write_text("table: item\nmatch: sku\neach: items\nfields: {sku: sku, p: price}")
    shop.configure(Consumer("copy", topics=["lists"], rules=rules))
    post(shop, "lists", "list-01", {"items": [{"sku": "a", "p": 100000}, {"sku": "b", "p": 1}]})
    relay(shop)
    shop.sql("alter table item alter price type smallint using 1")
    report = run(shop, repair=True)
    assert (report["extra"], report["queued"]) == (2, 0) and says(report, "cannot be read")


def test_a_function_a_broker_with_no_log_and_a_repair_that_starts_events_are_refused(shop):
    mirrored(shop)
    by_function = [Consumer("copy", topics=["t"], handler=print)]
    with pytest.raises(FerrymanError, match="has no mirror and no rules"):
        start_verify_consumer(replace(shop.settings, consumers=by_function), "copy")
    events = [Event("came", on=OnMessage("copy"), handlers=[EventHandler(id)])]
    with pytest.raises(FerrymanError, match='start the event "came" again'):
        start_verify_consumer(replace(shop.settings, events=events), "copy", repair=True)
    brokers = {"main": RabbitMQ("amqp://127.0.0.1:1")}
    with pytest.raises(FerrymanError, match="cannot be verified"):
        start_verify_consumer(replace(shop.settings, producers=[], brokers=brokers), "copy")


def test_the_console_reports_and_repairs(shop, visit):  # noqa: F811
    mirrored(shop)
    shop.sql(DRIFT)
    console = visit()

    def finish():
        shop.drain_until(lambda: not shop.sql("select from ferryman.job"))
        return f"/jobs/{shop.sql('select max(id) from ferryman.jobs')[0][0]}"

    console.submit(console.page("/controls"), "/verify", consumer="copy")
    job = finish()
    assert "1 extra The table has a row, and the topic has a tombstone or no message" in console.text(job)
    console.submit(console.page(job), "/verify")
    assert "The repair queued 3 keys" in console.text(finish())
    shop.drain_until(lambda: is_equal(shop))
    assert "verify consumer:copy with repair" in console.text("/audit")
