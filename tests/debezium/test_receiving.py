"""`Consumer(envelope="debezium")` on records that the real Debezium wrote."""

import json

import pytest

from ferryman import Consumer, Debezium, Producer, Table, exact_json
from tests.debezium import recording, scenario

RECORDED = recording.recorded()
COPIED = ("kinds", "line", "preset", "rare")
# Debezium leaves these out, loses some of their value, or gives them another type.
LOSSY = {
    "span",
    "zoned_clock",
    "zoned",
    "both_of",
    "spans",
    "labels",
    "doubled",
    "cash",
    "place",
    "object",
    "flag",
    "one",
}


def feed(shop, connector, table, consumer="c"):
    shop.feed(consumer, *({"key": key, "body": body} for key, body in RECORDED[connector][table]))


def errors(shop):
    return [error for (error,) in shop.sql("select error from ferryman.incoming where error is not null order by id")]


def test_handler_gets_the_keys_and_rows_that_a_default_producer_sends(shop):
    got = {table: {} for table in COPIED}

    def handle(body, message):
        got[message.topic][message.key] = body and exact_json.parse(body)

    shop.sql(scenario.TABLES)
    shop.configure(
        *(Producer(it, topic=it, source=Table(it)) for it in COPIED),
        *(Consumer(it, topics=[it], handler=handle, envelope="debezium") for it in COPIED),
    )
    for statement in (scenario.EXISTING, *scenario.STATEMENTS):
        shop.sql(statement)
    for table in COPIED:
        feed(shop, "default", table, table)
    shop.drain()
    assert errors(shop) == []
    kinds = got["kinds"]
    assert (kinds["3"]["span"], kinds["3"]["zoned_clock"]) == ("P-1DT-0.000001S", "06:00:00+00")
    assert str(kinds["3"]["cash"]) == "-1234567.89"
    kinds["4"] |= {"price": "NaN", "free": "NaN"}
    for it in shop.broker.sent:
        ours, theirs = it.body and exact_json.parse(it.body), got[it.topic].pop(it.key.decode())
        assert (ours is None) == (theirs is None)
        for name in (ours or {}).keys() - LOSSY:
            assert theirs[name] == ours[name], (it.topic, it.key, name)
    assert not any(got.values())


@pytest.mark.parametrize("connector", ["default", "bare", "string", "double"])
def test_rules_keep_a_copy_of_the_table(shop, tmp_path, connector):
    columns = "id, price, free, raw, docb, day, clock3, stamp3, instant, prices, days, feelings"
    shop.sql(scenario.TABLES)
    shop.sql(f"""create table copy as select {columns} from kinds; alter table copy add primary key (id);
        create table lines as select day, code, rate from line; alter table lines add primary key (day, code)""")
    (tmp_path / "kinds.yaml").write_text(
        "table: copy\nmatch: id\nfields:\n" + "".join(f"  {it}: {it}\n" for it in columns.split(", "))
    )
    # Debezium's key has the code first.
    (tmp_path / "line.yaml").write_text("table: lines\nmatch: [day, code]\nfields: {day: day, code: code, rate: rate}")
    shop.configure(
        *(Consumer(it, topics=[it], rules=tmp_path / f"{it}.yaml", envelope="debezium") for it in ("kinds", "line"))
    )
    for statement in (scenario.EXISTING, *scenario.STATEMENTS):
        shop.sql(statement)
    for table in ("kinds", "line"):
        feed(shop, connector, table, table)
    shop.drain()
    assert errors(shop) == []
    # Debezium sends NaN as null, and a double cannot hold the digits of row 3.
    rows = f"where id not in ({'3, 4' if connector == 'double' else '4'}) order by id"
    as_json = "select to_jsonb(it) from (select {} from {} {}) it"
    assert shop.sql(as_json.format(columns, "copy", rows)) == shop.sql(as_json.format(columns, "kinds", rows))
    assert shop.sql("table lines order by 1") == shop.sql("select day, code, rate from line order by 1")


@pytest.mark.parametrize("connector", ["default", "bare"])
def test_large_value_that_an_update_left_alone_stays(shop, tmp_path, connector):
    shop.sql(scenario.TABLES)
    (tmp_path / "note.yaml").write_text("""table: note
match: id
fields: {id: id, title: title, content: {column: content, omit_null: true}, picture: picture, tags: tags, marks: marks,
  doc: doc}""")
    rows = []
    shop.configure(
        Consumer("c", topics=["note"], rules=tmp_path / "note.yaml", envelope="debezium"),
        Consumer("s", topics=["strict"], handler=lambda body, _: rows.append(body), envelope="debezium"),
    )
    feed(shop, connector, "note")
    feed(shop, connector, "strict", "s")
    shop.drain()
    sizes = "length(content), length(picture), length(tags[1]), cardinality(marks), length(doc ->> 'a')"
    assert shop.sql(f"select id, title, {sizes} from note") == [(1, "second", 2100, 2100, 2100, 530, 2100)]
    assert json.loads(rows[0]).keys() - json.loads(rows[1]).keys() == {"bigs", "uids", "pairs", "docs", "raws"}
    assert rows[2:] == [None, None]
    # Only the default connector of the recording sends truncate events.
    assert [it.partition(",")[0] for it in errors(shop)] == ["the source table public.note was truncated"] * (
        connector == "default"
    )


def test_handler_gets_records_without_a_schema_decoded_by_the_types_that_it_names(shop):
    seen = []
    envelope = Debezium(types={"day": "DATE", "rate": "decimal(5, 2)"})
    shop.configure(Consumer("c", topics=["t"], handler=lambda *given: seen.append(given), envelope=envelope))
    shop.feed("c", dict(zip(("key", "body"), RECORDED["bare"]["line"][0], strict=True)))
    shop.drain()
    ((body, message),) = seen
    assert '"day":"2020-02-29"' in body and '"rate":1.50' in body
    assert (message.key, message.key_fields) == ('["old","2020-02-29"]', {"code": "old", "day": "2020-02-29"})


def test_record_that_is_no_change_event_fails_alone_and_says_why(shop):
    key, good = RECORDED["default"]["line"][0]
    moved = RECORDED["bare"]["note"][1][1].replace('"op":"u"', '"op":"c"')
    cases = [
        (key, "not JSON", "not a Debezium change event"),
        (key, "[]", "not a Debezium change event"),
        (key, '{"id": 1}', "remove envelope="),
        (key, '{"op": "m"}', "op 'm' has no row"),
        (key, '{"op": "u", "after": null}', "op 'u' has no row"),
        (key, good.replace('"rate":"AJY="', '"rate":"1.5"'), 'the field "rate" cannot be decoded'),
        (key, '{"schema": 1, "payload": {"op": "c", "after": {}}}', "embedded schema is not"),
        (key, moved, "REPLICA IDENTITY FULL"),
        ("Struct{id=1}", good, "StringConverter"),
        (None, '{"op": "d"}', "message.key.columns"),
    ]
    shop.configure(Consumer("c", topics=["t"], handler=lambda body, message: None, envelope="debezium"))
    shop.feed("c", *({"key": key, "body": body} for key, body, _ in cases), {"key": key, "body": "\ufeff" + good})
    shop.drain()
    for error, (*_, cause) in zip(errors(shop), cases, strict=True):
        assert cause in error
    assert shop.statuses("incoming")[-1] == "processed"
