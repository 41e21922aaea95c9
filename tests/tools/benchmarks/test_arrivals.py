import pytest

from tools.benchmarks import rows
from tools.benchmarks.arrivals import Ledger
from tools.benchmarks.bench import session
from tools.benchmarks.case import Invalid


def enter(ledger, *messages):
    """Each is a row's number and version."""
    ledger.enter([b"%d" % n for n, _ in messages], [b'{"id":%d,"version":%d}' % message for message in messages])


@pytest.fixture
def ledger():
    ledger = Ledger()
    assert ledger.expect(3) == range(1, 4)
    return ledger


def test_repeat_does_not_stand_in_for_a_lost_message(ledger):
    enter(ledger, (1, 0), (3, 0), (3, 0))
    assert (ledger.messages, ledger.missing) == (3, 1)
    with pytest.raises(Invalid, match="the first is 2"):
        ledger.require_all()
    enter(ledger, (2, 0))
    ledger.require_all()


def test_topic_is_current_only_while_each_key_ends_on_its_last_state(ledger):
    enter(ledger, (1, 0), (2, 0), (3, 0))
    ledger.expect_version(2)
    enter(ledger, (1, 2), (2, 1), (3, 2))
    assert ledger.missing == 1
    enter(ledger, (2, 2))
    assert ledger.missing == 0
    enter(ledger, (3, 1))
    with pytest.raises(Invalid, match="the first is 3"):
        ledger.require_all()


@pytest.mark.parametrize(
    ("key", "body"),
    [
        (b"2", rows.body(1)),
        (b"4", rows.body(4)),
        (b"0", rows.body(0)),
        (None, rows.body(1)),
        (b"1", None),
        (b"1", b"{"),
    ],
)
def test_message_that_was_not_written_spoils_the_round(ledger, key, body):
    with pytest.raises(Invalid):
        ledger.enter([key], [body])


def test_every_contender_carries_the_same_250_bytes(database_url):
    with session(database_url) as cursor:
        cursor.execute(rows.ORDERS)
        rows.write(cursor, rows.INSERT, range(123_456, 123_461), step=2)
        cursor.execute(f"select n, {rows.BODY}, to_json(o)::text from orders o, lateral (select id as n) n", {})
        found = cursor.fetchall()
    assert len(found) == 5
    for n, ready, captured in found:
        assert ready.encode() == rows.body(n)
        assert 235 <= len(ready) <= 265
        assert abs(len(captured) - len(ready)) <= 2
