"""What the checker lets pass and what it does not, where the line is fine."""

import json

import pytest

from tools.faults.checker.evidence import Arrival
from tools.faults.checker.verdict import judge

ITEM = {("items", 1): {1: 10, 2: None, 3: 30}}


def item(version, sequence, identity=None, stamp=None):
    body = None if version is None else json.dumps({"version": version, "stamp": stamp or version * 10})
    return Arrival("items", b"1", identity or f"id{version}", body, sequence)


def payment(version, identity=None):
    return Arrival("payments", b"1", identity or f"id{version}", json.dumps({"version": version, "stamp": 5}))


def invoice(sequence, *versions):
    lines = [{"line": n, "version": version, "stamp": 7} for n, version in enumerate(versions)]
    return Arrival("invoices", b"1", f"id{sequence}", json.dumps({"lines": lines}), sequence)


def counts(ledger, sent, applied, counters=None, **options):
    copies = [arrival for arrival in applied[-1:] if arrival.stream != "payments"]
    verdict = judge(ledger, sent, applied, copies, counters or {}, **options)
    return {name: n for name, n in verdict.counts.items() if n}


@pytest.mark.parametrize(
    ("sent", "applied", "expected"),
    [
        ([item(3, 1)], [item(3, 1)], {}),
        ([item(1, 1), item(None, 2), item(3, 3)], [item(1, 1), item(None, 2), item(3, 3)], {}),
        ([item(3, 2), item(1, 1), item(3, 3)], [item(3, 2)], {}),
        ([item(3, 2), item(1, 1)], [item(3, 2)], {"stale": 1}),
        ([item(3, 1), item(1, 2), item(3, 3)], [item(3, 1)], {"out_of_order": 1}),
        ([item(3, 1), item(None, 2), item(3, 3)], [item(3, 1)], {"out_of_order": 1}),
        ([item(1, 1), item(3, 2)], [item(3, 2), item(1, 1)], {"out_of_order": 1, "stale": 1}),
        ([item(1, 1, "same"), item(3, 2, "same")], [], {"invented": 1, "stale": 1}),
        ([item(1, 1, stamp=99), item(3, 2)], [item(3, 2)], {"invented": 1}),
        ([item(3, 1)], [item(3, 1), item(3, 1)], {"applied_twice": 1}),
        ([], [], {"stale": 1}),
    ],
)
def test_states(sent, applied, expected):
    assert counts(ITEM, sent, applied) == expected


def test_state_that_only_the_sinks_queue_got_is_held_to_the_ledger_where_queues_may_differ():
    sent = [item(3, 2)]
    assert counts(ITEM, sent, [item(1, 1), *sent]) == {"invented": 1}
    assert counts(ITEM, sent, [item(1, 1), *sent], queues_may_differ=True) == {}
    assert counts(ITEM, sent, [item(1, 1, stamp=99), *sent], queues_may_differ=True) == {"invented": 1}
    assert counts(ITEM, sent, [item(1, 1, "id3"), *sent], queues_may_differ=True)["invented"] == 1
    assert counts({("payments", 1): {1: 5}}, [], [payment(1)], {1: (1, 5)}, queues_may_differ=True)["lost"] == 1


def test_document_goes_back_if_any_line_does():
    ledger = {("invoices", 3): {1: 7, 2: 7}, ("invoices", 4): {1: 7, 2: 7}}
    states = [invoice(1, 2, 1), invoice(2, 1, 2), invoice(3, 2, 2)]
    assert counts(ledger, states, states) == {"out_of_order": 1}


@pytest.mark.parametrize(
    ("sent", "applied", "counter", "expected"),
    [
        ([payment(1), payment(2), payment(1)], [payment(1), payment(2)], (2, 10), {}),
        ([payment(1), payment(2)], [payment(2)], (1, 5), {"lost": 1}),
        ([payment(1), payment(2)], [payment(2), payment(1)], (2, 10), {"out_of_order": 1}),
        ([payment(1), payment(2), payment(2, "new")], [payment(1), payment(2)], (2, 10), {"invented": 1}),
        ([payment(1), payment(2)], [payment(1), payment(2)], (3, 15), {"applied_twice": 1}),
    ],
)
def test_payments(sent, applied, counter, expected):
    assert counts({("payments", 1): {1: 5, 2: 5}}, sent, applied, {1: counter}) == expected
