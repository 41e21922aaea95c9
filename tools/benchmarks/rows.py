"""The rows that every contender carries: about 250 bytes as JSON. The SQL here makes row number `n`."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from .bench import sql

ORDERS = """
    create table orders (
        id bigint primary key, version bigint not null, customer text not null, status text not null,
        total numeric(12, 2) not null, currency text not null, placed_at timestamptz not null, note text not null)"""

_NOTE = "'Leave at the side door, and ring twice. Reference ' || md5(n::text) || ', gate ' || n %% 997"

ROW = f"""n, 0, 'customer-' || n %% 50000, 'confirmed', n %% 100000 / 100.0, 'EUR',
    timestamptz '2026-01-01Z' + n * interval '1 s', {_NOTE}"""

BODY = f"""'{{"id":' || n || ',"version":0,"customer":"customer-' || n %% 50000 || '","status":"confirmed","total":'
    || n %% 1000 || '.50,"currency":"EUR","placed_at":"2026-01-01T00:00:00+00:00","note":"' || {_NOTE} || '"}}'"""

TRANSACTION_ROWS = 1000

NUMBERS = "generate_series(%(first)s::bigint, %(last)s) n"
INSERT = f"insert into orders select {ROW} from {NUMBERS}"
UPDATE = "update orders set version = version + 1 where id between %(first)s and %(last)s"


def write(cursor: Any, statement: str, numbers: range, step: int = TRANSACTION_ROWS) -> None:
    """Run a statement over NUMBERS, a transaction for each `step` rows. Only the last waits for the disk."""
    for first in numbers[::step]:
        last = min(first + step, numbers.stop) - 1
        durable = "on" if last == numbers[-1] else "off"
        cursor.execute(f"set local synchronous_commit = {durable}; {statement}", {"first": first, "last": last})


def write_singly(url: str, statement: str, numbers: range) -> None:
    """Run a PL/pgSQL statement for each number `n`, each time in a transaction of its own, with a writer for each core.

    Only a writer's last commit waits for the disk. The setting is turned off after the statement and not before,
    because `enqueue` sends a body through the serializer if it finds the setting off.
    """
    loop = f"""do $$ begin
        for n in %(first)s .. %(last)s by %(writers)s loop
            {statement};
            if n + %(writers)s <= %(last)s then
                perform set_config('synchronous_commit', 'off', true);
            end if;
            commit;
        end loop;
    end $$"""
    writers = len(os.sched_getaffinity(0))
    shares = [{"first": first, "last": numbers[-1], "writers": writers} for first in numbers[:writers]]
    with ThreadPoolExecutor(writers) as pool:
        list(pool.map(partial(sql, url, loop), shares))


def body(n: int) -> bytes:
    """What BODY makes, for the clients that have no database."""
    reference = hashlib.md5(b"%d" % n).hexdigest().encode()
    return (
        b'{"id":%d,"version":0,"customer":"customer-%d","status":"confirmed","total":%d.50,"currency":"EUR",'
        b'"placed_at":"2026-01-01T00:00:00+00:00",'
        b'"note":"Leave at the side door, and ring twice. Reference %s, gate %d"}'
    ) % (n, n % 50000, n % 1000, reference, n % 997)
