"""`Mirror`, case by case. Each test has several cases, because a database costs more than they do."""

from decimal import Decimal

import ferryman
from ferryman import Consumer, Mirror
from ferryman.operations.check import check
from tests.rules.mirror.delivery import send, settle, unfinished


def mirror(shop, tables, ddl, handler=None, **options):
    shop.sql(ddl)
    topics = [f"shop.{table}" for table in tables.split()]
    shop.configure(Consumer("copy", topics=topics, handler=handler or Mirror(), **options))


def findings(shop):
    return [str(it) for it in check(shop.settings) if it.location == 'consumer "copy"']


def test_rows_wait_for_what_is_in_their_way_and_fail_naming_it(shop):
    mirror(shop, "team player", """
        create table team (id int primary key, code text not null unique check (code ~ '^[A-Z]$'));
        create table player (
            id int primary key, team_id int references team on delete cascade, rival int references player);
        create table local_note (player_id int references player on delete cascade)""")  # fmt: skip
    send(shop, ("player", 1, {"id": 1, "team_id": 1, "rival": 2}), ("player", 2, {"id": 2, "team_id": 2, "rival": 1}))
    assert unfinished(shop)[0] == ("1", "waiting", 'foreign key "player_team_id_fkey" needs the row team (id)=(1)')
    send(shop, ("team", 1, {"id": 1, "code": "A"}), ("team", 2, {"id": 2, "code": "B"}))
    assert shop.sql("select * from player order by 1") == [(1, 1, 2), (2, 2, 1)]

    # No placeholder passes the check, and deleting the rows for a moment would cascade.
    send(shop, ("team", 1, {"id": 1, "code": "B"}))
    send(shop, ("team", 2, {"id": 2, "code": "A"}))
    assert [status for _, status, _ in unfinished(shop)] == ["waiting"] * 2
    shop.sql("insert into local_note values (1); alter table team drop constraint team_code_check")
    settle(shop)
    assert shop.sql("select * from team order by 1") == [(1, "B"), (2, "A")]

    # The cascade must not take a player whom the source has moved first. A local table's cascade runs.
    send(shop, ("team", 1, None))
    assert shop.sql("select count(*) from player") == [(2,)]
    send(shop, ("player", 1, {"id": 1, "team_id": 2}))
    assert shop.sql("select id from team") == [(2,)]
    send(shop, ("player", 1, None))
    send(shop, ("player", 2, None))
    assert shop.sql("select (select count(*) from player), (select count(*) from local_note)") == [(0, 0)]

    # A later message of the key ends the wait, and keeps the fields that it leaves out.
    send(shop, ("player", 3, {"id": 3, "team_id": 2, "rival": 99}))
    send(shop, ("player", 3, {"id": 3, "rival": None}))
    assert (shop.sql("select * from player"), unfinished(shop)) == ([(3, 2, None)], [])

    send(shop, ("team", 2, None), ("team", 5, {"id": 5, "code": "A"}), ("team", 6, {"id": 6, "code": "C"}))
    shop.sql("update ferryman.parked set ready_at = now() - interval '2 days'")
    settle(shop)
    late = "waited 86400 s in vain: "
    assert unfinished(shop) == [
        ("2", "processing_failed", late + 'foreign key "player_team_id_fkey": '
            'the row player (id)=(3) still refers to team (id)=(2)'),
        ("5", "processing_failed", late + 'constraint "team_code_key": '
            'the row team (id)=(2) has yet to give up (code)=(A)'),
    ]  # fmt: skip


def test_what_the_copy_lacks_is_a_finding_and_nothing_is_dropped(shop):
    handlers = {"shop.loose": Mirror("item", unknown_fields="ignore")}
    mirror(shop, "item loose later", "create table item (id int primary key, price numeric(6, 2))", handlers=handlers)
    send(shop, ("item", 1, {"id": 1, "order": 7}), ("loose", 2, {"id": 2, "order": 8}), ("later", 1, {"id": 1}))
    assert shop.sql("select id from item") == [(2,)]
    found = "\n".join(findings(shop))
    assert 'table "later" does not exist' in found
    statement = 'ALTER TABLE item ADD COLUMN "order" bigint'
    assert statement in found
    shop.sql(f"{statement}; create table later (id int primary key)")
    settle(shop)
    assert (shop.sql('select "order" from item where id = 1'), unfinished(shop), findings(shop)) == ([(7,)], [], [])

    bad = ["{", "7", '{"price": 1}', '{"id": 5, "price": 1.234}', '{"id": "x"}', '{"id": 5, "price": "\\u0000"}']
    send(
        shop,
        *(("item", None, body) for body in bad),
        ("item", 9, '\ufeff{"ID": 9, "price": 1.50}'),
        ("item", "x", None),
    )
    assert [status for _, status, _ in unfinished(shop)] == ["processing_failed"] * 7
    assert shop.sql("select id, price from item where id > 2") == [(9, Decimal("1.50"))]
    send(shop, ("item", 1, {"id": 2}))
    assert "Mirror(key=)" in unfinished(shop)[-1][2]


def test_options_rename_exclude_and_flag(shop):
    options = {
        "rename": {"no": "id", "lines": "line", "lines.qty": "quantity"},
        "exclude": ["secret", "lines.secret"],
        "deleted": "gone_at",
    }
    mirror(shop, "orders", """
        create schema "Other";
        create table "Other".bill (id serial primary key, "100%" text, secret text, gone_at timestamptz);
        create table "Other".line (local serial primary key, bill_id int, quantity int)""",
        Mirror("Other.bill", **options))  # fmt: skip
    body = {"no": 7, "100%": "a", "secret": "s", "lines": [{"qty": 1, "secret": "s"}, {"qty": 2, "secret": "s"}]}
    send(shop, ("orders", 7, body))
    send(shop, ("orders", '{"no": 7}', None))
    assert shop.sql('select id, "100%", secret, gone_at is not null from "Other".bill') == [(7, "a", None, True)]
    assert shop.sql('select bill_id, quantity from "Other".line order by 2') == [(7, 1), (7, 2)]
    send(shop, ("orders", 7, body | {"lines": [{"qty": 3}]}))
    assert shop.sql('select gone_at, quantity from "Other".bill, "Other".line') == [(None, 3)]
    assert shop.sql('insert into "Other".bill default values returning id') == [(8,)]


def test_keys_and_record_sets_are_learned_for_the_tombstones(shop):
    mirror(shop, "price product person", """
        create extension citext; create table person (name citext primary key);
        create table price (id int primary key, list_id int, amount int);
        create table product (id int primary key, code int unique)""")  # fmt: skip
    send(shop, ("price", 5, None), ("price", 1, [{"id": 1, "list_id": 1, "amount": 1}]))
    send(shop, ("price", 2, [{"id": 3, "list_id": 2, "amount": 1}, {"id": 2, "list_id": 2, "amount": 2}]))
    send(shop, ("price", 1, [{"id": 1, "list_id": 1, "amount": 1}, {"id": 2, "list_id": 1, "amount": 9}]))
    assert "price_pkey" in unfinished(shop)[0][2]
    send(shop, ("price", 2, None))
    assert shop.sql("select * from price order by 1") == [(1, 1, 1), (2, 1, 9)]

    from_ferryman = {"topic": "shop.product", "source": "shop"}
    for number, (key, body) in enumerate([("2", '{"id":1,"code":2}'), ("1", '{"id":2,"code":1}'), ("1", None)]):
        shop.feed("copy", from_ferryman | {"key": key, "body": body, "message_id": f"{number}-{0:016}"})
        shop.drain()
    assert shop.sql("select * from product") == [(1, 2)]

    for name, body in [("Bob", {"name": "Bob"}), ("bob", {"name": "bob"}), ("Bob", None)]:
        send(shop, ("person", name, body))
    assert (shop.sql("select name from person"), unfinished(shop)) == ([("bob",)], [])


def test_every_type_arrives_whole_in_json_and_in_xml(shop):
    shop.sql("""create extension hstore; create type mood as enum ('ok', 'sad');
        create domain small as int check (value < 9);
        create type pair as (a int, b text); create schema source;
        create table thing (id uuid, at timestamptz, n numeric, f float8, b bytea, i interval, m money, e mood, d small,
            p pair, a int[][], t text, c char(3), r int4range, h hstore, j json, jb jsonb not null default '1',
            ja jsonb[], primary key (id, at));
        create table source.thing (like thing including all); create table in_xml (like thing including all);
        create table source.part (id int primary key, thing_id uuid, at timestamptz);
        create table part (
            like source.part including all, foreign key (thing_id, at) references in_xml)""")  # fmt: skip
    as_xml = ferryman.Table("source.thing", parts={"source.part": ["thing_id", "at"]})
    shop.configure(
        ferryman.Producer("thing", source=ferryman.Table("source.thing")),
        ferryman.Producer("in_xml", source=as_xml, format="xml"),
        Consumer("copy", topics=["shop.thing"], handler=Mirror()),
        Consumer("xml", topics=["shop.in_xml"], handler=Mirror(exclude=["j", "jb", "ja"]), format="xml"),
    )
    shop.sql("""insert into source.thing values (gen_random_uuid(), '2024-01-01 10:00:00.5+03', 12345678901234567890.10,
        'NaN', '\\x00ff', '1 mon -2 days', 1.5, 'sad', 3, (1, 'x"y'), '{{1,2},{3,null}}', E' <é>\\n', 'a', '[1,3)',
        'k=>v', '{"b": 1.0,  "a": []}', 'null', array['[1]', '"s"']::jsonb[]);
        insert into source.thing (id, at, t, a) values (gen_random_uuid(), 'infinity', '', '{}');
        insert into source.part select 1, id, at from source.thing limit 1""")  # fmt: skip
    plain = "row(id, at, n, f, b, i, m, e, d, p, a, t, c, r, h)::text"
    for expected in (2, 0):
        for it in shop.published():
            shop.feed("copy" if it.topic == "shop.thing" else "xml", {"key": it.key, "body": it.body})
        shop.clear()
        assert unfinished(shop) == []
        rows = shop.sql("select thing::text from source.thing order by 1")
        assert (shop.sql("select thing::text from thing order by 1"), len(rows)) == (rows, expected)
        assert shop.sql(f"select {plain} from in_xml order by 1") == shop.sql(f"select {plain} from thing order by 1")
        assert shop.sql("select * from part") == shop.sql("select * from source.part")
        shop.sql("delete from source.part; delete from source.thing")


def test_check_names_each_mistake_and_no_message_is_lost_to_one(shop):
    shop.sql("create table item (id int primary key, code text); create table bare (id int)")
    mistakes = {
        "Mirror is given as a class": Mirror,
        "has no unique index on (code)": Mirror(key="code"),
        'did you mean "code"': Mirror(deleted="cod"),
        "cannot mark a deletion": Mirror(deleted="code"),
        "has no primary key": Mirror("bare"),
        'rename= names "kode"': Mirror("item", rename={"name": "kode"}),
    }
    for number, (cause, handler) in enumerate(mistakes.items()):
        shop.configure(Consumer("copy", topics=["shop.item"], handler=handler))
        assert cause in "".join(findings(shop))
        if handler is not Mirror:
            send(shop, ("item", number, {"id": number, "name": "a"} if handler.rename else {"id": number}))
            assert set(shop.statuses("incoming")) == {"waiting"}
            shop.sql("delete from ferryman.parked")
    shop.configure(Consumer("copy", topics=["shop.item", "other.item"], handler=Mirror()))
    assert "both go to the table" in "".join(findings(shop))
    shop.configure(Consumer("copy", topics=["shop.item"], handler=Mirror))
    send(shop, ("item", 1, {"id": 1}))
    assert shop.statuses("incoming") == ["new"]
