"""Messages whose shape is not that of the tables: `each`, `pick`, `item`, `sql` and the ways to spell a value."""

import json

import pytest

from ferryman import Consumer, Producer, Table
from ferryman.errors import Reject
from ferryman.formats.contracts import Contract
from ferryman.formats.yaml_file import Mistakes
from ferryman.rules.converter import Converter
from tests.rules.shop import body_of, take
from tests.rules.test_findings import found

HEAD = "table: invoice\nmatch: number\nelement: I\nfields:\n  No: number\n"
BATCH = """
    table: invoice
    match: number
    each: File/Batch/Invoice
    fields:
      No: number
      ..: {fields: {State: state, ..: {fields: {Sender: note}}}}
"""
FILE = {
    "xml": "<File><Sender>s</Sender><Batch><Invoice><No>1</No></Invoice><Invoice><No>2</No></Invoice><State>a</State>"
    "</Batch><Batch><State>b</State><Invoice><No>3</No></Invoice></Batch></File>",
    "json": '{"File":{"Sender":"s","Batch":[{"Invoice":[{"No":"1"},{"No":"2"}],"State":"a"},'
    '{"State":"b","Invoice":{"No":"3"}}]}}',
}


def round_trip(rules, key, write):
    """Return a row's body, after checking that it keeps the rules' own contract and that it is read back."""
    body, converter = body_of(rules, key), Converter(rules)
    main, *_ = [write(*file) for file in converter.syntax.schema(converter.compiled().plan, "own").items()]
    Contract(main).check(body)
    take(rules, (key, None), body)
    assert body_of(rules, key) == body
    return body


@pytest.mark.parametrize("format", ["json", "xml"])
def test_each_applies_every_object_with_the_values_around_it(db, rules_of, write, format):
    rules = rules_of(BATCH + "    unknown: reject", format=format)
    take(rules, FILE[format])
    stored = "select number, state, note from invoice order by 1"
    assert db.rows(stored) == [("1", "a", "s"), ("2", "a", "s"), ("3", "b", "s")]
    assert round_trip(rules, "3", write).endswith(
        '{"File":{"Sender":"s","Batch":{"State":"b","Invoice":[{"No":"3"}]}}}'
        if format == "json"
        else "<Sender>s</Sender><Batch><State>b</State><Invoice><No>3</No></Invoice></Batch></File>"
    )
    with pytest.raises(Reject, match='two different objects in the message have No = "4"'):
        take(rules, FILE[format].replace("1", "4").replace("3", "4"))
    with pytest.raises(Reject, match=r"nothing at .*Batch/Invoice, .* add empty: ignore"):
        take(rules_of(BATCH, format=format), FILE[format].replace("Invoice", "Bill"))
    take(lenient := rules_of(BATCH + "    empty: ignore", format=format), FILE[format].replace("Invoice", "Bill"))
    with pytest.raises(Reject, match="nothing at"):
        take(lenient, FILE[format].replace("File", "Other"))
    assert len(db.rows(stored)) == 3


def test_the_path_of_each_may_start_below_the_root_or_at_an_array(db, rules_of, write):
    top = "table: invoice\nmatch: number\nfields: {No: number}\n"
    for element in ("", "element: File", "element: Invoice"):
        take(rules_of(f"{top}each: Batch/Invoice\n{element}", format="xml"), ("1", None), FILE["xml"])
        assert db.value("select count(*) from invoice") == 3
    with pytest.raises(Reject, match='found the element <Batch> in the namespace "urn:x"'):
        take(rules_of(f"{top}each: Batch/Invoice", format="xml"), FILE["xml"].replace("<File", '<File xmlns="urn:x"'))
    take(array := rules_of(f"{top}each: ."), [{"No": "4"}, {"No": "4"}], [])
    assert round_trip(array, "4", write) == '[{"No":"4"}]'


def test_each_groups_the_rows_of_record_sets(db, rules_of, write):
    rules = rules_of("rows: stock_move\nby: document\neach: Moves\nfields: {Doc: document, Sku: sku}")
    take(rules, {"Moves": [{"Doc": doc, "Sku": sku} for doc, sku in ("1a", "2b", "1c")]})
    take(rules, {"Moves": [{"Doc": "2", "Sku": "d"}]}, {"Moves": []})
    assert db.rows("select document || sku from stock_move order by 1") == [("1a",), ("1c",), ("2d",)]
    assert round_trip(rules, "1", write) == '{"Moves":[{"Doc":"1","Sku":"a"},{"Doc":"1","Sku":"c"}]}'


def test_objects_of_one_message_may_refer_to_each_other_in_any_order(db, rules_of):
    db.run("create table kind (id serial primary key, code text unique, parent_id int references kind)")
    parent = "{column: parent_id, table: kind, match: code}"
    rules = rules_of(f"table: kind\nmatch: code\neach: .\nfields: {{Code: code, Parent: {parent}}}")
    tree = [{"Code": "c", "Parent": "b"}, {"Code": "b", "Parent": "a"}, {"Code": "a", "Parent": None}]
    take(rules, tree, [{"Code": "c", "Parent": "a"}, {"Code": "a", "Parent": "c"}])
    stored = "select kind.code || parent.code from kind join kind parent on parent.id = kind.parent_id order by 1"
    assert db.rows(stored) == [("ac",), ("ba",), ("ca",)]


def test_a_message_with_many_objects_is_applied_whole_or_not_at_all(shop, write):
    shop.sql("create table price (sku text primary key, amount int check (amount > 0))")
    path = write("r.yaml", "table: price\nmatch: sku\neach: List/Price\nfields: {Sku: sku, Amount: amount}")
    shop.configure(Consumer("c", topics=["t"], rules=path))
    lists = ({"a": 1, "b": 1}, {"a": 2, "c": 0}, {"d": 1})
    prices = ([{"Sku": sku, "Amount": amount} for sku, amount in each.items()] for each in lists)
    shop.feed("c", *(json.dumps({"List": {"Price": each}}) for each in prices))
    shop.drain()
    assert shop.statuses("incoming") == ["processed", "processing_failed", "processed"]
    assert shop.sql("select * from price order by 1") == [("a", 1), ("b", 1), ("d", 1)]


PICKS = """\
  State: {column: state, pick: last}
  Vat: {name: Tax, pick: {Scheme/Id: VAT}, omit_null: true, fields: {No: note}}
  Day: {name: Tax, pick: {"@dated": true}, omit_null: true, fields: {On: issued_on}}
  Lines: {rows: invoice_line, wrap: false, pick: {Kind: 1}, fields: {Kind: {constant: 1}, Sku: sku}}
"""
PICKED = {
    "xml": '<I><No>1</No><State>a</State><State>b</State><Tax dated="1"><On>2024-01-31</On><No/><No/></Tax>'
    "<Tax><No>7</No><Scheme><Id> VAT </Id></Scheme></Tax><Lines><Kind>2</Kind></Lines>"
    "<Lines><Kind>1.0</Kind><Sku>x</Sku></Lines></I>",
    "json": '{"No":"1","State":["a","b"],"tax":[{"dated":true,"On":"2024-01-31"},{"No":"7","Scheme":{"Id":"VAT"}}],'
    '"Lines":[{"Kind":2},{"Kind":1,"Sku":"x"}]}',
}


@pytest.mark.parametrize("format", ["json", "xml"])
def test_pick_chooses_on_the_way_in_and_writes_its_value_on_the_way_out(db, rules_of, write, format):
    rules = rules_of(HEAD + PICKS, format=format)
    take(rules, PICKED[format])
    assert round_trip(rules, "1", write).endswith(
        '"State":["b"],"Tax":[{"No":"7","Scheme":{"Id":"VAT"}},{"On":"2024-01-31","@dated":true}],'
        '"Lines":[{"Kind":1,"Sku":"x"}]}'
        if format == "json"
        else '<State>b</State><Tax><No>7</No><Scheme><Id>VAT</Id></Scheme></Tax><Tax dated="true"><On>2024-01-31</On>'
        "</Tax><Lines><Kind>1</Kind><Sku>x</Sku></Lines></I>"
    )
    take(rules, PICKED[format].replace("VAT", "GST"))
    assert db.value("select note from invoice") is None
    with pytest.raises(Reject, match=r"\$\.State: .*pick:"):
        take(rules_of(HEAD + "  State: state", format=format), PICKED[format])


def test_a_value_or_a_reference_is_picked_by_its_attribute(db, rules_of, write):
    rules = rules_of(
        HEAD
        + """\
  Gln: {name: Id, column: note, pick: {"@scheme": "0088"}}
  Tax: {name: Id, column: customer_id, table: customer, match: tax_id, missing: create, pick: {"@scheme": tax}}""",
        format="xml",
    )
    ids = '<Id scheme="0088">g</Id><Id scheme="tax">t</Id>'
    take(rules, f'<I><No>1</No><Id scheme="88">x</Id>{ids}</I>')
    assert round_trip(rules, "1", write).endswith(f"{ids}</I>")
    with pytest.raises(Reject, match='2 of them have @scheme = "0088"'):
        take(rules, f"<I><No>1</No>{ids}{ids}</I>")


@pytest.mark.parametrize(
    ("format", "body"),
    [
        ("json", '{"No":"1","Skus":["b","a"]}'),
        ("xml", "<No>1</No><Skus><Sku>b</Sku><Sku>a</Sku></Skus></I>"),
    ],
)
def test_an_array_of_plain_values_is_rows(db, rules_of, write, format, body):
    rules = rules_of(HEAD + "  Skus: {rows: invoice_line, item: sku}", format=format)
    take(rules, "<I>" * (format == "xml") + body)
    assert db.rows("select sku from invoice_line order by id") == [("b",), ("a",)]
    assert round_trip(rules, "1", write).endswith(body)


COMPUTED = """\
  Total: {sql: "select sum(price * quantity) from invoice_line where invoice_id = invoice.id", format: "0.0"}
  Lines: {rows: invoice_line, fields: {Sku: sku, State: {sql: invoice.state || '%'}}}
"""


def test_sql_gives_an_outgoing_value_and_what_it_reads_is_watched(shop, write):
    shop.sql("""
        create table bill (id int primary key, number text unique, state text, other text);
        create table bill_line (
            id serial primary key, bill_id int references bill, sku text, price numeric, quantity int)
        """)
    path = write("r.yaml", (HEAD + COMPUTED).replace("invoice", "bill"))
    each = write("each.yaml", "table: bill\nmatch: number\nfields: {N: {sql: '10 / bill.id'}, No: number}")
    shop.configure(Producer("p", rules=path), Producer("q", source=Table("bill"), rules=each, keep="all"))

    def sent(statement):
        shop.broker.sent.clear()
        shop.sql(statement)
        shop.drain()
        return [json.loads(it.body) for it in sorted(shop.broker.sent, key=lambda it: it.topic)]

    assert sent("insert into bill values (1, 'A', 'x')") == [
        {"No": "A", "Total": None, "Lines": []},
        {"N": 10, "No": "A"},
    ]
    assert sent("insert into bill_line values (1, 1, 'a', 1.25, 2)")[0]["Total"] == "2.5"
    assert sent("update bill_line set quantity = 4")[0]["Total"] == "5.0"
    assert sent("update bill set state = 'y'")[0]["Lines"] == [{"Sku": "a", "State": "y%"}]
    assert sent("update bill set other = 'y'") == []


def test_a_value_that_repeats_a_column_further_up_must_equal_it(rules_of):
    text = HEAD + "  State: state\n  Lines: {rows: invoice_line, fields: {Sku: sku, State: {sql: invoice.state}}}"
    body = {"No": "1", "State": "a", "Lines": [{"Sku": "x", "State": "a"}, {"Sku": "y"}]}
    take(rules_of(text), body)
    with pytest.raises(Reject, match=r'"state" disagree: "b" in state .* and "a" in State'):
        take(rules_of(text), body | {"State": "b"})
    take(rules_of(text.replace("invoice.state", "invoice.state, only: out")), body | {"State": "b"})


def test_check_reports_sql_that_is_wrong_or_unwatched(db, rules_of):
    path = rules_of(HEAD + COMPUTED + "  Moves: {sql: select count(*) from stock_move}").path
    assert found(Consumer("c", topics=["t"], rules=path)) == ""
    (finding,) = found(Producer("p", rules=path)).splitlines()
    assert '"Moves" reads "stock_move", but a change to that table does not send' in finding
    for sql, cause in (("count(*)", "aggregate"), ("generate_series(1, 2)", "set-returning"), ("totl", "totl")):
        with pytest.raises(Mistakes, match=f"rules.yaml:6: sql: .*{cause}"):
            Converter(rules_of(f'{HEAD}  N: {{sql: "{sql}"}}')).compiled()


def test_times_at_the_edges_and_as_counts_come_back_as_they_came(db, rules_of):
    db.run("create table moment (id int primary key, at timestamptz, local timestamp, day date)")
    for options, value, stored in (
        ("at, epoch: milliseconds", -1500, "1969-12-31 23:59:58.5+00"),
        ("local, epoch: seconds, timezone: Asia/Tokyo", 86400, "1970-01-02 09:00:00"),
        ("day, epoch: days", 19753, "2024-01-31"),
        ("at, epoch: seconds", -62135596800, "0001-01-01 00:00:00+00"),
        ("at, timezone: Europe/Moscow", "0001-01-01T00:00:00", "0001-12-31 21:29:43+00 BC"),
        ("at, timezone: America/New_York", "0001-01-01T00:00:00", "0001-01-01 04:56:02+00"),
        ("at, timezone: Etc/GMT-3", "0001-01-01T00:00:00+03:00", "0001-12-31 21:00:00+00 BC"),
        ("at, timezone: Asia/Tokyo, format: '%d.%m.%Y'", "01.01.0001", "0001-12-31 14:41:01+00 BC"),
        ("at, timezone: America/New_York", "9999-12-31T23:59:59-05:00", "10000-01-01 04:59:59+00"),
        ("local, timezone: Asia/Tokyo", "0001-01-01T00:00:00", "0001-01-01 00:00:00"),
    ):
        rules = rules_of(f"table: moment\nmatch: id\nfields: {{Id: id, T: {{column: {options}}}}}")
        take(rules, {"Id": 1, "T": value})
        assert db.value(f"set local timezone = 'UTC'; select {options.partition(',')[0]}::text from moment") == stored
        assert json.loads(body_of(rules, "1"))["T"] == value
    with pytest.raises(Reject, match="1706659200000 is not a count of seconds"):
        take(
            rules_of("table: moment\nmatch: id\nfields: {Id: id, T: {column: at, epoch: seconds}}"),
            {"T": 1706659200000},
        )


def test_several_codes_stand_for_one_value_and_the_first_is_sent(rules_of):
    rules = rules_of(HEAD + "  State: {column: state, values: {posted: [P, BOOK, 1], draft: D}}")
    take(rules, {"No": "1", "State": "BOOK"}, {"No": "2", "State": 1})
    assert [body_of(rules, key) for key in "12"] == ['{"No":"1","State":"P"}', '{"No":"2","State":"P"}']
