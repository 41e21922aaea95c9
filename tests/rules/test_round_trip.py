"""Out and then in again leaves every object as it was, and every body keeps the generated contract."""

from datetime import UTC
from decimal import Decimal

import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from ferryman import exact_json
from ferryman.rules import Rules
from ferryman.rules.converter import Converter
from tests.rules.shop import send, take

TABLES = """
create type mood as enum ('calm', 'a b');
create domain grams as numeric(30, 9);
create table owner (id serial primary key, code text not null unique, name text);
create table thing (
    id int generated always as identity primary key, code text not null unique, label text,
    owner_id int references owner,
    big bigint, weight grams, ratio float8, flag boolean, day date, local timestamp, moment timestamptz, span interval,
    token uuid, blob bytea, extra jsonb, tags text[], mood mood, price numeric(12, 2));
create table piece (id serial primary key, thing_id int not null references thing, name text, amount numeric);
create table chip (id serial primary key, piece_id int not null references piece, size int);
"""
RULES = """
table: thing
match: code
namespace: urn:things
fields:
  Code: {column: code, attribute: true}
  Label: label
  Owner: {column: owner_id, table: owner, match: code, missing: create, fields: {Code: code, Name: name}}
  Numbers: {fields: {Big: big, Weight: weight, Ratio: ratio, Price: {column: price, format: "#,##0.00", decimal: ","}}}
  Flag: {column: flag, values: {true: Yes, false: No}}
  Times: {fields: {Day: {column: day, format: "%d.%m.%Y"}, Local: local, Moment: moment, Span: span}}
  Token: token
  Blob: blob
  Extra: extra
  Tags: tags
  Mood: mood
  Pieces: {rows: piece, fields: {Name: name, Amount: amount, Chips: {rows: chip, fields: {Size: size}}}}
"""
CONTENT = """
select (to_jsonb(t) - 'id' - 'owner_id')::text, o.code, o.name, array(
    select row(name, amount, array(select size from chip where piece_id = p.id order by id))::text
    from piece p where thing_id = t.id order by id)
from thing t left join owner o on o.id = owner_id order by t.code
"""

texts = st.text(
    st.characters(min_codepoint=32, exclude_categories=["Cs", "Cn"]) | st.sampled_from("\r\n\t <&\"'\\%"), max_size=8
)


def decimals(digits, places):
    return st.integers(-(10**digits) + 1, 10**digits - 1).map(lambda number: Decimal(f"{number}e-{places}"))


def row(**columns):
    return st.fixed_dictionaries({name: st.none() | values for name, values in columns.items()})


pieces = st.lists(
    st.tuples(row(name=texts, amount=decimals(25, 12)), st.lists(st.integers(0, 9), max_size=2)), max_size=3
)
things = row(
    label=texts,
    big=st.integers(-(2**63), 2**63 - 1),
    weight=decimals(30, 9),
    ratio=st.floats().map(lambda number: number + 0.0),
    flag=st.booleans(),
    day=st.dates(),
    local=st.datetimes(),
    moment=st.datetimes(timezones=st.just(UTC)),
    span=st.timedeltas().filter(lambda span: abs(span.days) < 10**6),
    token=st.uuids().map(str),
    blob=st.binary(max_size=4),
    extra=(texts | st.dictionaries(texts, decimals(20, 3) | texts, max_size=2)).map(
        lambda v: exact_json.encode(v).decode()
    ),
    tags=st.lists(texts, max_size=2),
    mood=st.sampled_from(["calm", "a b"]),
    price=decimals(12, 2),
)


def insert(db, table, values):
    marks = ", ".join(["%s"] * len(values))
    return db.value(f"insert into {table} ({', '.join(values)}) values ({marks}) returning id", list(values.values()))


@pytest.mark.parametrize("format", ["json", "xml"])
def test_out_then_in_preserves_objects(db, write, format):
    db.run(TABLES)
    path = write("thing.yaml", RULES)
    converter = Converter(Rules(path, format=format))
    (contract,) = converter.syntax.schema(converter.compiled().plan, "thing").items()
    rules = Rules(path, format=format, contract=write(*contract))

    @seed(5)
    @settings(max_examples=20, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    @given(st.dictionaries(texts, st.tuples(things, st.none() | texts, pieces), min_size=1, max_size=4))
    def check(objects):
        db.run(empty := "delete from chip; delete from piece; delete from thing; delete from owner")
        for code, (values, owner, parts) in objects.items():
            owner_id = None if owner is None else insert(db, "owner", {"code": code, "name": owner})
            thing = insert(db, "thing", values | {"code": code, "owner_id": owner_id})
            for piece, sizes in parts:
                piece_id = insert(db, "piece", piece | {"thing_id": thing})
                db.run("insert into chip (piece_id, size) select %s, unnest(%s::int[])", [piece_id, sizes])
        before, messages = db.rows(CONTENT), [(sent.key, sent.body) for sent in send(rules, *objects)]
        for damage in (empty, "update thing set label = 'x', big = 1, owner_id = null; update chip set size = 10"):
            db.run(damage)
            take(rules, *messages)
            assert db.rows(CONTENT) == before

    check()
