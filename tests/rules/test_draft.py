"""Unedited drafts, on a schema with the traps of the Sakila sample database."""

import pytest

from ferryman import Consumer, Producer, RecordSet, Table
from ferryman.rules.draft import draft
from ferryman.starter.drafting import draft_producers
from ferryman.store.connection.link import db as link
from tests.rules.mirroring import take_sent

TABLES = """
create table customer (id serial primary key, email text not null unique, nickname text unique);
create table profile (customer_id int primary key references customer, motto text);
create table badge (id serial primary key, profile_id int references profile,
    token text not null unique default random());
create table staff (id serial primary key, login text not null unique, phone text unique);
create table store (id serial primary key, manager_staff_id int not null unique,
    boss int not null unique references staff);
create table film (id serial primary key, title text, isan text unique);
create table film_note (id serial primary key, film_id int not null references film, n int not null,
    unique (film_id, n));
create table stock (film_id int references film, store_id int references store, primary key (film_id, store_id));
create table rental (id serial primary key, day date not null, customer_id int not null references customer,
    film_id int not null references film, unique (day, customer_id, film_id));
create table rental_fee (id serial primary key, rental_id int not null references rental, fee int);
create table payment (id serial, day date, rental_id int, amount int, primary key (id, day)) partition by range (day);
create table rental_payments_2030 partition of payment for values from ('2030-01-01') to ('2031-01-01');
create table payment_rest partition of payment default;
alter table rental_payments_2030 add foreign key (rental_id) references rental on delete cascade;
"""
ROWS = """
insert into customer values (11, 'a@example.org'), (12, 'b@example.org');
insert into profile values (12, 'hi'); insert into badge values (1, 12);
insert into staff values (21, 'sam'); insert into store values (31, 21, 21);
insert into film values (41, 'Up'), (42, 'Down'); insert into film_note values (45, 41, 1);
insert into stock values (41, 31), (42, 31);
insert into rental values (52, '2030-01-01', 11, 41), (51, '2030-01-01', 12, 41);
insert into rental_fee values (55, 51, 3);
insert into payment values (61, '2030-02-02', 51, 5), (62, '2031-02-02', 52, 7);
"""
CONTENTS = [
    """select p.id, amount, email, film_id
    from payment p join rental r on r.id = rental_id join customer c on c.id = customer_id""",
    "select fee, email from rental_fee join rental r on r.id = rental_id join customer c on c.id = customer_id",
    "select motto, email from badge join profile on profile_id = customer_id join customer c on c.id = customer_id",
    "select store.id, login from store join staff s on s.id = manager_staff_id and s.id = boss",
    "select * from film left join film_note on film_id = film.id",
    "select * from stock",
]


def drafted_producers():
    return eval(f"[{draft_producers('shop')}\n]", {"Producer": Producer, "Table": Table, "RecordSet": RecordSet})


def contents(shop):
    return [sorted(shop.sql(query)) for query in CONTENTS]


def deliver(shop, messages):
    for each in messages:
        shop.feed(each.topic.removeprefix("shop."), {"key": each.key, "body": each.body})
    shop.drain_until(lambda: not {"new", "waiting"} & set(shop.statuses("incoming")))


def test_unedited_drafts_copy_a_database_whose_ids_differ(shop, tmp_path):
    shop.sql(TABLES)
    by_init = drafted_producers()
    files = {it.name: tmp_path / f"{it.name}.yaml" for it in by_init}
    for name, file in files.items():
        file.write_text(draft(name, link))
    assert {it.name: list(it.source.parts) for it in by_init if getattr(it.source, "parts", None)} == {
        "film": ["film_note"],
        "rental": ["rental_fee"],
    }
    assert "payment" not in files["rental"].read_text()
    assert "match: [id]" in files["store"].read_text()
    assert draft("payment_rest", link).endswith(files["payment"].read_text())

    producers = [Producer(name, rules=str(file)) for name, file in files.items()]
    defaults = [Producer(f"default-{it.name}", source=it.source) for it in by_init]
    shop.configure(*producers, *defaults, *(Consumer(name, topics=[name], rules=str(it)) for name, it in files.items()))
    shop.sql(ROWS)
    original, sent = contents(shop), take_sent(shop)
    shop.sql("delete from stock where film_id = 42; delete from film where id = 42")
    smaller, deletions = contents(shop), [it for it in take_sent(shop) if "default" not in it.topic]
    empty = f"set local ferryman.suppressed = '*'; truncate {', '.join(files)} cascade"
    shop.sql(empty)
    deliver(shop, [it for it in sent if "default" not in it.topic])
    assert contents(shop) == original
    assert shop.sql("select max(id) < 10 from rental") == [(True,)]
    for topic in ("shop.stock", "shop.film"):
        deliver(shop, [it for it in deletions if it.topic == topic])
    assert contents(shop) == smaller
    assert set(shop.statuses("incoming")) == {"processed"}

    # A default body is read where its ids are copied. One with an id that means nothing here is refused.
    shop.sql(empty)
    for name in ("film", "payment"):
        shop.feed(name, *({"key": it.key, "body": it.body} for it in sent if it.topic == f"shop.default-{name}"))
    shop.drain()
    assert contents(shop)[4] == original[4]
    assert shop.sql("select consumer from ferryman.incoming where status <> 'processed'") == [("payment",)] * 2


@pytest.mark.parametrize(
    ("tables", "match"),
    [
        (
            "create table node (id int primary key, up int not null references node, n int not null, unique (up, n))",
            "id",
        ),
        ("create table node (id int primary key, name text not null unique, parent_id int)", "id"),
        ("create table node (id int primary key, name text not null unique); create table path (node_ids int[])", "id"),
        ("create table node (id int primary key, api_key text not null unique)", "id"),
        ("create table node (id uuid primary key, name text not null unique)", "id"),
        (
            """create table node (id int primary key, name text not null unique, site int, unique (site, id));
            create table leaf (site int, up int, foreign key (site, up) references node (site, id))""",
            "id",
        ),
        (
            """create table node (id int primary key, name text not null unique); create table log (node_id int);
            create table log_1 (foreign key (node_id) references node) inherits (log)""",
            "name",
        ),
    ],
)
def test_a_natural_key_replaces_the_id_only_where_that_is_safe(db, tables, match):
    db.run(tables)
    assert f"\nmatch: [{match}]" in draft("node", db)
