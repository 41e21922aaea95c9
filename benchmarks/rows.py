"""The rows that every contender carries: about 250 bytes as JSON. The SQL here makes row number `n`."""

ORDERS = """
    create table orders (
        id bigint primary key, version bigint not null, customer text not null, status text not null,
        total numeric(12, 2) not null, currency text not null, placed_at timestamptz not null, note text not null)"""

_NOTE = "'Leave at the side door, ring twice. Reference ' || md5(n::text) || ', gate ' || n %% 997"

ROW = f"""n, 0, 'customer-' || n %% 50000, 'confirmed', n %% 100000 / 100.0, 'EUR',
    timestamptz '2026-01-01Z' + n * interval '1 s', {_NOTE}"""

BODY = f"""'{{"id":' || n || ',"version":0,"customer":"customer-' || n %% 50000 || '","status":"confirmed","total":'
    || n %% 1000 || '.50,"currency":"EUR","placed_at":"2026-01-01T00:00:00+00:00","note":"' || {_NOTE} || '"}}'"""
