from decimal import Decimal

import psycopg2
import pytest

from ferryman import FerrymanError, Producer, Table, database, enqueue, enqueue_many


@pytest.fixture(autouse=True)
def producers(shop):
    shop.sql("create table product (id int primary key, draft bool); insert into product values (1, false), (2, true)")
    shop.configure(Producer("payments"), Producer("products", source=Table("product", where="not draft")), max_body=100)


def test_message_exists_only_if_its_transaction_commits(shop):
    connection = shop.connect()
    enqueue("payments", "a", body="1", using=connection)
    connection.rollback()
    number = enqueue("payments", "a", data={"total": Decimal("9.90"), "rate": float("nan")}, using=connection)
    connection.commit()
    shop.drain()
    assert [envelope.body for envelope in shop.broker.sent] == [b'{"total":9.90,"rate":"NaN"}']
    assert shop.sql("select id from ferryman.outgoing") == [(number,)]


def test_forgotten_using_does_not_commit_on_its_own(shop):
    with pytest.raises(FerrymanError, match="pass using="):
        enqueue("payments", body="1")


def test_row_is_enqueued_by_key_unless_the_filter_refuses_it(shop):
    with database.atomic():
        numbers = enqueue_many("products", [{"key": " 01"}, {"key": 2}, {"key": 3}])
    shop.drain()
    assert [number is None for number in numbers] == [False, True, False]
    assert sorted(shop.sent()) == [("1", {"id": 1, "draft": False}), ("3", None)]


@pytest.mark.parametrize(
    ("producer", "message", "complaint"),
    [
        ("paymnets", {"body": "1"}, 'no producer "paymnets".*did you mean "payments"'),
        ("payments", {"body": "x" * 101}, "101 bytes is over the limit of 100"),
        ("payments", {"body": "1", "data": 1}, "only one of"),
        ("payments", {"body": {"a": 1}}, "pass it as data="),
        ("payments", {"data": object()}, "cannot be written as JSON"),
        ("payments", {"key": "a"}, "no source to read"),
        ("payments", {"bdoy": "1"}, 'did you mean "body"'),
        ("payments", {"body": "1", "headers": {"a": 1}}, "header 'a'"),
        ("products", {"key": "one"}, '"one" is not one of its keys'),
    ],
)
def test_refusal_names_its_cause_registers_nothing_and_leaves_the_transaction_alive(shop, producer, message, complaint):
    with database.atomic():
        with pytest.raises(FerrymanError, match=complaint):
            enqueue_many(producer, [{"body": "good"}, message])
        enqueue("payments", body="1")
    assert shop.statuses() == ["ready"]


def test_nul_and_lone_surrogates_keep_their_bytes(shop):
    odd = "a\0\ud800"
    with database.atomic():
        enqueue_many(
            "payments", [{"key": "", "body": ""}, {"key": odd, "body": odd, "headers": [("h", odd), ("h", None)]}]
        )
    shop.drain()
    raw = b"a\0\xed\xa0\x80"
    sent = sorted((e.key, e.body, list(e.headers)) for e in shop.broker.sent)
    assert sent == [(b"", b"", []), (raw, raw, [("h", raw), ("h", None)])]


def test_sql_callers_give_a_body_data_or_a_key(shop):
    shop.sql("""select ferryman.enqueue('payments', 'k', '{"total": 9.90}'),
        ferryman.enqueue('payments', 'k', jsonb_build_object('n', 1)),
        ferryman.enqueue('payments', 'k', '\\x33'::bytea),
        ferryman.enqueue('payments', 'k', '4', headers => '{"tenant": "ä", "none": null}'),
        ferryman.enqueue('payments', 'k', deleted => true),
        ferryman.enqueue('products', '1')""")
    shop.drain()
    payments = [e for e in shop.broker.sent if e.key == b"k"]
    assert [e.body for e in payments] == [b'{"total": 9.90}', b'{"n": 1}', b"3", b"4", None]
    assert payments[3].headers == [("tenant", "ä".encode()), ("none", None)]
    assert shop.sent("shop.products") == [("1", {"id": 1, "draft": False})]
    with pytest.raises(psycopg2.Error, match='no producer "nobody"'):
        shop.sql("select ferryman.enqueue('nobody', 'k', '1')")
