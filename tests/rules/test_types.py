"""Every built-in and contrib type goes out and comes back by rules, as a value and as a key."""

import random

import pytest

from ferryman import Consumer, Producer, RecordSet, Rules
from ferryman.errors import FerrymanError
from ferryman.operations import source_faults
from ferryman.store.capture import documents
from ferryman.store.connection.database import database
from tests.rules.mirroring import relay
from tests.rules.shop import send, take
from tests.rules.type_samples import EXTENSIONS, INTERNAL, OWN_TYPES, SAMPLES, UNORDERED

SCHEMA = '"Ext % s"'
KEY, OTHER = '"K ""%s"', '"select"'
RULES = "table: '{table}'\nelement: Row\nmatch: [{match}]\nfields: {{{fields}}}"
FIELDS = """K: 'K "%s', Other: select, N: n"""


@pytest.fixture
def typed(shop):
    shop.sql(f"create schema {SCHEMA}; create schema copy; set search_path = public, {SCHEMA}")
    shop.sql("".join(f"create extension {name} schema {SCHEMA};" for name in EXTENSIONS))
    shop.sql(f"set search_path = {SCHEMA}; {OWN_TYPES}; set search_path = public, {SCHEMA}")
    return shop


def put_on_path(shop):
    [(name,)] = shop.sql("select current_database()")
    shop.sql(f'alter database "{name}" set search_path = public, {SCHEMA}')


def rules_files(write, table, match, fields):
    names = (table, f"copy.{table}")
    return [write(f"{name}.yaml", RULES.format(table=name, match=match, fields=fields)) for name in names]


def rows(shop, table, schema=""):
    """Return each row's text, cut at its commas so that a failure shows the value that differs."""
    return [text.split(",") for (text,) in shop.sql(f'select t::text from {schema}"{table}" t order by 1')]


def mirror(shop, write, tables, format="json"):
    """Give each table a copy, a producer and a consumer. `tables` has each one's columns, match and fields."""
    endpoints = []
    for number, (name, (columns, match, fields)) in enumerate(tables.items()):
        shop.sql(f'create table "{name}" ({columns}); create table copy."{name}" ({columns})')
        out, back = rules_files(write, name, match, fields)
        endpoints += [
            Producer(f"p{number}", topic=f"t{number}", rules=out, format=format),
            Consumer(f"t{number}", topics=[f"t{number}"], rules=back, format=format),
        ]
    shop.configure(*endpoints)


def assert_equal_copies(shop, names):
    relay(shop)
    failed = "select error from ferryman.{} where status = 'processing_failed'"
    assert shop.sql(failed.format("outgoing")) + shop.sql(failed.format("incoming")) == []
    assert shop.sql("select error from ferryman.lane where error is not null") == []
    for name in names:
        assert rows(shop, name, "copy.") == rows(shop, name), name


def test_samples_cover_every_type_that_the_server_has(typed):
    found = typed.sql(
        """select format_type(t.oid, null) from pg_type t
        where typtype in ('b', 'r', 'm') and typname !~ '^_' """
    )
    sampled = typed.sql("select format_type(name::regtype, null) from unnest(%s) name", list(SAMPLES))
    assert {name for (name,) in set(found) - set(sampled)} - INTERNAL == set()


@pytest.mark.parametrize("format", ["json", "xml"])
def test_every_type_and_its_array_round_trips_as_a_value(typed, write, format):
    generator = random.Random(format)
    types = list(SAMPLES)
    arrays = [name for name in types if not name.endswith(("]", "2vector", "oidvector"))]
    columns = [f"v{i} {name}" for i, name in enumerate(types)] + [f"a{i} {name}[]" for i, name in enumerate(arrays)]
    fields = ", ".join(f"{name}: {name}" for name in ["id", *(column.split()[0] for column in columns)])
    mirror(typed, write, {"Value s": (", ".join(["id int primary key", *columns]), "id", fields)}, format)
    casts = [f"%s::text::{name}" for name in types]
    casts += [f"array[%s::text::{name}, %s::text::{name}]" for name in arrays]
    for shift in range(2):  # the second round updates what the first inserted
        typed.sql('delete from "Value s"')
        for row in range(max(map(len, SAMPLES.values())) + 1):
            values = [[*SAMPLES[name], None][(row + shift) % (len(SAMPLES[name]) + 1)] for name in types]
            values += [value for name in arrays for value in generator.choices([*SAMPLES[name], None], k=2)]
            typed.sql(f'insert into "Value s" values ({row}, {", ".join(casts)})', *values)
        assert_equal_copies(typed, ["Value s"])


def key_table(name, paired):
    """Return the columns, the match and the fields of a table whose key has this type."""
    key, match = (f"{OTHER}, {KEY}", """select, 'K "%s'""") if paired else (KEY, """'K "%s'""")
    return f"{KEY} {name}, {OTHER} text, n int, primary key ({key})", match, FIELDS


def fill(shop, table, name, generator):
    for n, value in enumerate(generator.sample(SAMPLES[name], len(SAMPLES[name]))):
        other = generator.choice(['a"b', "é,]"])
        shop.sql(f"""insert into "{table}" values (%s::text::{name}, %s, {n})""", value, other)


def all_keys(table):
    """Page through the keys one at a time, as a backfill does."""
    tree, keys = documents.resolve(documents.Shape(table)), []
    with database.atomic():
        while page := documents.keys_after(tree, keys[-1] if keys else None, 1):
            keys += page
    return keys


@pytest.mark.parametrize("on_path", [False, True])
@pytest.mark.parametrize("paired", [False, True])
def test_every_ordered_type_round_trips_as_a_key(typed, write, paired, on_path):
    generator = random.Random(f"{paired} {on_path}")
    types = [name for name in SAMPLES if name not in UNORDERED]
    if on_path:
        put_on_path(typed)
        types = types[types.index("citext") :]  # the path makes no difference to the built-in ones
    faults = {}
    with database.borrowed():
        for number, name in enumerate(types):
            table, (columns, match, fields) = f"Key {number}", key_table(name, paired)
            typed.sql(f'create table "{table}" ({columns}); create table copy."{table}" ({columns})')
            out, back = map(Rules, rules_files(write, table, match, fields))
            fill(typed, table, name, generator)
            try:
                sent = send(out, *all_keys(table))
                take(back, *((each.key, each.body) for each in sent))
                assert rows(typed, table, "copy.") == rows(typed, table)
                take(back, *((each.key, None) for each in sent))
                assert rows(typed, table, "copy.") == []
            except Exception as error:  # one run names every type that fails
                faults[name] = str(error)
    assert not faults, "\n".join(f"{name}: {error}" for name, error in faults.items())


def test_triggers_register_awkward_keys(typed, write):
    generator = random.Random(0)
    types = {"citext": False, "feeling": False, "pair": False, "hstore": True, "int[]": True, "doc": True}
    tables = {f"Key {number}": key_table(*choice) for number, choice in enumerate(types.items())}
    mirror(typed, write, tables)
    for table, name in zip(tables, types, strict=True):
        fill(typed, table, name, generator)
    assert_equal_copies(typed, tables)
    typed.sql(";".join(f'delete from "{table}" where n = 0; update "{table}" set n = n + 1' for table in tables))
    assert_equal_copies(typed, tables)


@pytest.mark.parametrize("name", ["json", "box", "xid"])
def test_type_with_no_order_is_refused_as_a_key(shop, name):
    shop.sql(f"create table t (k {name} not null)")
    shop.configure()
    with database.borrowed(), pytest.raises(FerrymanError, match=f"operator.*{name}"):
        list(source_faults.findings(Producer("p", source=RecordSet("t", by=["k"]))))
