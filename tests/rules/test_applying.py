import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from ferryman.errors import FerrymanError, Reject, Wait
from ferryman.store.connection.database import database
from ferryman.store.connection.link import Link
from tests.rules.shop import BODY, INVOICE, body_of, send, take
from tests.waiting import wait_until

VERSIONS = " union all ".join(f"select id, ctid::text from {t}" for t in ("invoice", "invoice_line", "customer"))
MOVES = "rows: stock_move\nby: [document]\nfields: {Document: document, Sku: sku, Quantity: quantity}"
TAXED = INVOICE.replace("Price: price}", "Price: price, Taxes: {rows: line_tax, fields: {Rate: rate}}}")


def test_a_body_becomes_rows_and_the_rows_the_same_body(db, rules_of):
    rules = rules_of(INVOICE)
    take(rules, BODY)
    assert db.rows("select number, issued_on::text, state from invoice") == [("A1", "2024-01-31", "posted")]
    assert db.rows("select sku, price from invoice_line order by id") == [("b", Decimal("1.10")), ("a", None)]
    assert body_of(rules, "A1") == BODY


def test_a_repeat_touches_no_row(db, rules_of):
    rules = rules_of(INVOICE)
    take(rules, BODY)
    before = db.rows(VERSIONS)
    take(rules, BODY.replace("1.10", "1.1"))
    assert db.rows(VERSIONS) == before


def test_absent_leaves_alone_and_null_clears_within_one_batch(db, rules_of):
    rules = rules_of(INVOICE)
    take(rules, BODY, BODY.replace("A1", "A2"))
    take(rules, {"Number": "A1", "State": "D"}, {"Number": "A2", "Date": None, "Customer": None, "Lines": None})
    take(rules, {"Number": "A3", "State": "P"}, {"Number": "A4"})
    assert db.rows(
        """select issued_on::text, state, customer_id, (select count(*) from invoice_line where invoice_id = i.id)
        from invoice i order by number"""
    ) == [("2024-01-31", "draft", 1, 2), (None, "posted", None, 0), (None, "posted", None, 0), (None, "draft", None, 0)]


def test_a_part_is_replaced_whole_and_in_order(db, rules_of):
    rules = rules_of(INVOICE)
    take(rules, BODY)
    take(rules, {"Number": "A1", "Lines": [{"Sku": "a"}, {"Sku": "b", "Quantity": 2, "Price": "1.10"}]})
    assert db.rows("select sku, quantity from invoice_line order by id") == [("a", 1), ("b", 2)]


def test_a_part_with_match_keeps_its_rows(db, rules_of):
    rules = rules_of(INVOICE.replace("by: invoice_id", "by: invoice_id\n    match: sku"))
    take(rules, BODY)
    db.run("update invoice_line set remark = 'ours'")
    take(rules, {"Number": "A1", "Lines": [{"Sku": "a", "Quantity": 5}, {"Sku": "c"}]})
    assert db.rows("select id, sku, quantity, remark from invoice_line order by id") == [
        (2, "a", 5, "ours"),
        (3, "c", 1, None),
    ]
    with pytest.raises(Reject, match='2 rows for "invoice_line" have sku = "a"'):
        take(rules, {"Number": "A1", "Lines": [{"Sku": "a"}, {"Sku": "a"}]})


def test_parts_of_parts_follow_their_own_rows(db, rules_of):
    rules = rules_of(TAXED)
    stored = "select sku, rate from line_tax join invoice_line l on l.id = line_id order by 1, 2"
    for lines in ({"a": [1, 2], "b": [3]}, {"a": [1], "b": [4]}, {"b": [5], "c": [6]}):
        given = [{"Sku": sku, "Taxes": [{"Rate": rate} for rate in rates]} for sku, rates in lines.items()]
        take(rules, {"Number": "A1", "Lines": given})
        assert db.rows(stored) == [(sku, rate) for sku, rates in lines.items() for rate in rates]
    take(rules, ("A1", None))
    assert db.rows("select 1 from invoice union all select 1 from line_tax") == []


def test_two_parts_share_a_table_by_their_filters(db, rules_of):
    rules = rules_of("""
        table: invoice
        match: number
        fields:
          Number: number
          Goods: {rows: invoice_line, where: "remark like 'g%'", fields: {Sku: sku, K: {column: remark, constant: g}}}
          Fees: {rows: invoice_line, where: "remark = 'f'", fields: {Sku: sku, K: {column: remark, constant: f}}}""")
    take(rules, {"Number": "A1", "Goods": [{"Sku": "a"}], "Fees": [{"Sku": "post"}]})
    take(rules, {"Number": "A1", "Goods": [{"Sku": "b"}]})
    assert body_of(rules, "A1") == '{"Number":"A1","Goods":[{"Sku":"b","K":"g"}],"Fees":[{"Sku":"post","K":"f"}]}'


def test_messages_of_one_key_apply_in_order_however_the_key_is_spelt(db, rules_of):
    rules = rules_of("table: customer\nmatch: id\nfields: {Id: id, Tax: tax_id, Name: name}")
    take(
        rules,
        {"Id": 1, "Tax": "a", "Name": "old"},
        ("01", None),
        {"Id": "1", "Tax": "b"},
        {"Id": 2, "Tax": "c"},
        ("2", None),
    )
    assert db.rows("select id, tax_id, name from customer") == [(1, "b", None)]


@pytest.mark.parametrize(
    ("option", "left"),
    [("", []), ("tombstone: ignore", [(True,)]), ("tombstone: set\nset: {active: false}", [(False,)])],
)
def test_a_tombstone_does_what_the_rules_say(db, rules_of, option, left):
    rules = rules_of(INVOICE + option)
    take(rules, BODY, ("A1", None), ("never seen", None))
    assert db.rows("select active from invoice") == left
    assert db.value("select count(*) from customer") == 1


def test_a_tombstone_needs_a_key(rules_of):
    with pytest.raises(Reject, match=r"key must give \(Number\), but it has none"):
        take(rules_of(INVOICE), (None, None))


def test_a_missing_reference_rejects_or_waits_and_writes_nothing(db, rules_of):
    with pytest.raises(Reject, match="Customer: customer has no row with tax_id = 77"):
        take(rules_of(INVOICE.replace("missing: create", "")), {"Number": "A0"}, BODY)
    with pytest.raises(Wait) as caught:
        take(rules_of(INVOICE.replace("missing: create", "missing: wait\n    timeout: 5")), BODY)
    assert (caught.value.table, caught.value.match, caught.value.timeout) == ("customer", {"tax_id": "77"}, 5)
    assert db.rows("select 1 from invoice") == []


def test_a_failure_in_a_part_undoes_the_whole(db, rules_of):
    with pytest.raises(Reject, match='null value in column "sku"'):
        take(rules_of(INVOICE), BODY.replace('"Sku":"a"', '"Sku":null'))
    assert db.rows(VERSIONS) == []


def test_create_never_overwrites(db, rules_of):
    db.run("insert into customer (tax_id, name) values ('77', 'Ours')")
    take(rules_of(INVOICE), BODY)
    assert db.rows("select name from customer") == [("Ours",)]


def race(db, first, second):
    """Run `second` while the transaction of `first` is open, and commit that once the second is blocked."""
    written, release = threading.Event(), threading.Event()

    def run(work, hold):
        with database.borrowed(), database.atomic():
            work()
            written.set()
            assert not hold or release.wait(20)

    with ThreadPoolExecutor(2) as pool:
        try:
            one = pool.submit(run, first, True)
            assert written.wait(20)
            two = pool.submit(run, second, False)
            blocked = "select 1 from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'"
            wait_until(lambda: db.rows(blocked))
        finally:
            release.set()
        one.result(), two.result()


def test_concurrent_creation_makes_one_row(db, rules_of):
    rules = rules_of(INVOICE)
    race(db, lambda: take(rules, BODY), lambda: take(rules, BODY.replace("A1", "A2").replace("Zoë", "Late")))
    assert db.rows("select name, count(*) from customer c join invoice on c.id = customer_id group by c.id") == [
        ("Zoë & Co", 2)
    ]


def test_concurrent_writers_of_one_new_object_leave_the_later_state(db, rules_of):
    rules = rules_of(INVOICE)
    race(db, lambda: take(rules, BODY), lambda: take(rules, {"Number": "A1", "State": "D", "Lines": [{"Sku": "z"}]}))
    assert db.rows("select state, sku from invoice, invoice_line") == [("draft", "z")]


def test_concurrent_writers_of_one_set_do_not_add_up(db, rules_of):
    rules = rules_of(MOVES)
    race(db, *(lambda sku=sku: take(rules, [{"Document": "d", "Sku": sku}]) for sku in "ab"))
    assert db.rows("select sku from stock_move") == [("b",)]


@pytest.mark.parametrize("text", [MOVES, MOVES.replace("rows:", "table:").replace("by:", "match:")])
@pytest.mark.parametrize("format", ["json", "xml"])
def test_a_record_set_replaces_the_whole_set(db, rules_of, text, format):
    rules = rules_of(text, format=format)
    db.run("insert into stock_move (document, sku) values ('d', 'a'), ('d', 'b'), ('e', 'c')")
    body = body_of(rules, "d")
    db.run("update stock_move set sku = 'x' where sku = 'a'; insert into stock_move (document) values ('d')")
    take(rules, body)
    assert db.rows("select document, sku from stock_move order by 1, id") == [("d", "a"), ("d", "b"), ("e", "c")]
    take(rules, ("d", None), ("e", "[]" if format == "json" else "<stock_moveSet/>"))
    assert db.rows("select 1 from stock_move") == []


def test_a_set_takes_its_shared_column_from_the_key_or_from_rows_that_agree(db, rules_of):
    take(rules_of(MOVES.replace("Document: document, ", "")), [{"Sku": "a"}, {"Sku": "b"}], key="d")
    assert db.rows("select document from stock_move") == [("d",), ("d",)]
    with pytest.raises(Reject, match='must share document, but have "d" and "e"'):
        take(rules_of(MOVES), [{"Document": "d"}, {"Document": "e"}])


def test_a_match_that_is_not_unique_is_refused_with_the_fix(rules_of):
    with pytest.raises(Reject, match=r"create unique index on customer \(name\)"):
        take(rules_of("table: customer\nmatch: name\nfields: {Name: name}"), {"Name": "x"})
    with pytest.raises(FerrymanError, match=r"rules.yaml:11: .* create unique index on customer \(name\)"):
        take(rules_of(INVOICE.replace("[tax_id]", "[name]")), BODY)


def test_a_key_that_holds_a_reference_travels_by_the_natural_key(db, rules_of):
    db.run("create unique index on invoice (customer_id, state)")
    rules = rules_of(INVOICE.replace("[number]", "[customer_id, state]"))
    take(rules, BODY)
    live, gone = send(rules, '[1,"posted"]', '[1,"draft"]')
    assert (live.key, gone.key, gone.body) == ('["77","P"]', '["77","D"]', None)
    take(rules, ('["78","P"]', None), (gone.key, None))
    assert db.value("select count(*) from invoice") == 1
    take(rules, (live.key, None))
    assert db.value("select count(*) from invoice") == 0
    with pytest.raises(Reject, match='"customer" that "Customer" named is gone too'):
        send(rules, '[9,"draft"]')


def test_a_composite_reference_follows_its_foreign_key(db, rules_of):
    db.run("""
        create schema "Odd 100%"; set search_path = public;
        create table "Odd 100%".shelf (tenant int, "No" serial, "la""bel" text unique, primary key (tenant, "No"));
        create table box (code text primary key, tenant int not null, shelf int,
            foreign key (shelf, tenant) references "Odd 100%".shelf ("No", tenant));
        insert into "Odd 100%".shelf values (7, 3, 'top')""")
    rules = rules_of("""
        table: box
        match: code
        fields:
          Code: code
          Shelf: {column: [tenant, shelf], table: Odd 100%.shelf, match: la"bel}""")
    take(rules, {"Code": "'; --%s", "Shelf": "top"})
    assert body_of(rules, "'; --%s") == '{"Code":"\'; --%s","Shelf":"top"}'
    take(rules, {"Code": "'; --%s", "Shelf": None})
    assert db.rows("select tenant, shelf from box") == [(7, None)]
    db.run('drop schema "Odd 100%" cascade')


def test_queries_do_not_grow_with_the_batch(db, rules_of, monkeypatch):
    rules, sent, rows = rules_of(TAXED), [], Link.rows
    take(rules, BODY)
    monkeypatch.setattr(Link, "rows", lambda *arguments: sent.append(1) or rows(*arguments))

    def queries(count):
        sent.clear()
        for rate in (1, 2):
            line = {"Sku": f"s{rate}", "Taxes": [{"Rate": rate}]}
            names = [f"{count}-{n}" for n in range(count)]
            take(rules, *({"Number": name, "Customer": {"TaxId": name}, "Lines": [line] * 3} for name in names))
        return len(sent)

    assert queries(2) == queries(200)
    assert db.value("select count(*) from line_tax") == 202 * 3
