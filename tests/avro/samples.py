"""A table of all common column types, and schemas in few words."""

TYPES = """
create extension hstore;
create type mood as enum ('calm', 'cross');
create type place as (street text, floor int);
create domain money2 as numeric(8, 2);
create table sample (
    id bigint primary key, small smallint not null default -3, whole int, price numeric(30, 9) not null default 1.5,
    cost money2, free numeric, single real, double float8, flag boolean not null default true,
    "Full name" text not null default 'it''s', "größе" varchar(9), mood mood, token uuid, blob bytea, day date,
    clock time, local timestamp, instant timestamptz, span interval, address inet, document jsonb,
    tags text[], grid int[][], amounts numeric(5, 1)[], place place, pairs hstore)
"""
USUAL = r"""
insert into sample values (1, 7, -2147483648, 12345678901234567890.123456789, -1.28, 0.000000000000000000001, 0.1,
    1e-300, false, 'Жёлудь 🌰', '', 'cross', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '\x00ff', '2024-02-29',
    '23:59:59.999999', '1969-12-31 23:59:59.5', '2026-01-01 03:00+03', '1 day', '10.0.0.1',
    '{"a": [1.10, null]}', '{a,null}', '{{1,2},{3,4}}', '{1.5}', '("Main St",2)', 'a=>1,b=>null');
insert into sample (id) values (9007199254740993)
"""
BEYOND_PYTHON = """
insert into sample (id, free, single, double, day, local, instant, document, "Full name") values
    (3, 'NaN', 'NaN', '-Infinity', 'infinity', '-infinity', 'infinity', '"text"', repeat('long ', 5000)),
    (4, 1e30, 3.4028235e38, 1.7976931348623157e308, '0044-03-15 BC', '12026-01-01', '0001-12-31 23:00Z BC', '7', '')
"""


def record(name, /, **fields):
    """A field is its type, or a pair of its type and its default."""
    return {
        "type": "record",
        "name": name,
        "fields": [
            {"name": field, "type": it[0], "default": it[1]} if isinstance(it, tuple) else {"name": field, "type": it}
            for field, it in fields.items()
        ],
    }


def decimal(precision, scale):
    return {"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale}
