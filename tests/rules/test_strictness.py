"""Rules neither drop nor overwrite what a message says, and report the options that would have no effect."""

import json

import pytest
from click.testing import CliRunner

from ferryman import Consumer, Producer
from ferryman.cli.rules import rules as command
from ferryman.errors import Reject
from ferryman.rules.export import export
from tests.rules.shop import body_of, take
from tests.rules.test_findings import found

HEAD = "table: invoice\nmatch: number\nelement: I\nfields:\n  No: number\n"
OPTIONAL = """\
  Order: {omit_null: true, fields: {Kind: {constant: PO}, Ref: {fields: {Id: note}}}}
  When: {fields: {Day: {column: issued_on, omit_null: true}}}
  Lines:
    rows: invoice_line
    omit_null: true
    fields:
      Sku: sku
      Price: {fields: {per: {column: quantity, attribute: true}, amount: {column: price, text: true, omit_null: true}}}
"""


def inner(body):
    return body[body.index("<No>") : -len("</I>")]


def test_omit_null_leaves_out_groups_parts_and_texts_and_their_absence_clears_them(db, rules_of):
    rules = rules_of(HEAD + OPTIONAL, format="xml")
    full = (
        "<No>1</No><Order><Kind>PO</Kind><Ref><Id>7</Id></Ref></Order><When><Day>2024-01-31</Day></When>"
        '<Lines><Line><Sku>a</Sku><Price per="2">1.10</Price></Line><Line><Sku>b</Sku></Line></Lines>'
    )
    take(rules, f"<I>{full}</I>")
    assert inner(body_of(rules, "1")) == full
    take(rules, "<I><No>1</No></I>")
    assert db.rows("select note, issued_on, (select count(*) from invoice_line) from invoice") == [(None, None, 0)]
    assert inner(body_of(rules, "1")) == "<No>1</No><When></When>"
    assert body_of(rules_of(HEAD + OPTIONAL), "1") == '{"No":"1","When":{}}'


def test_under_strict_a_constant_must_not_be_contradicted(db, rules_of):
    text = HEAD + "  State: {column: state, constant: posted, values: {posted: [P, X], draft: D}}\n  V: {constant: 2}\n"
    lax = rules_of(text)
    take(lax, {"No": "1", "State": "D", "V": 3})
    assert db.value("select state from invoice") == "posted"
    assert "add strict: true" in found(Consumer("c", topics=["t"], rules=lax.path))
    strict = rules_of(text + "strict: true")
    take(strict, {"No": "2", "State": "X", "V": "2.0"}, {"No": "3"})
    for field, value in (("State", "D"), ("V", 3)):
        with pytest.raises(Reject, match=rf"\$\.{field}: .* contradicts the constant"):
            take(strict, {"No": "1", field: value})


def test_the_fields_of_one_column_must_agree(db, rules_of):
    rules = rules_of("""
        table: invoice
        match: number
        strict: true
        fields:
          No: {column: number, omit_null: true}
          Other: {omit_null: true, only: in, fields: {Id: number}}
          Day: issued_on
          Year: {column: issued_on, format: "%Y"}
          CustomerId: customer_id
          Customer: {column: customer_id, table: customer, match: tax_id, missing: create}""")
    take(
        rules,
        {"No": "1", "Day": "2024-05-06", "Year": "2024"},
        {"Other": {"Id": "2"}, "Customer": "a", "CustomerId": 1},
    )
    assert db.rows("select number, issued_on::text from invoice order by 1") == [("1", "2024-05-06"), ("2", None)]
    for body, cause in (
        ({"No": "1", "Other": {"Id": "2"}}, 'the column "number" disagree: "1" in No .* and "2" in Id'),
        ({"No": "1", "Day": "2024-05-06", "Year": "2023"}, "disagree"),
        ({"No": "1", "Day": "2024-05-06", "Year": None}, "disagree"),
        ({"Day": None}, "found by No or Id, but none has a value"),
        ({"No": "1", "Customer": "a", "CustomerId": 2}, "customer_id = 2 in the message, but Customer gives"),
    ):
        with pytest.raises(Reject, match=cause):
            take(rules, body)


@pytest.mark.parametrize("format", ["json", "xml"])
def test_a_name_that_nearly_matches_is_read_or_fails(db, rules_of, format):
    def body(**fields):
        return fields if format == "json" else f"<I>{''.join(f'<{k}>{v}</{k}>' for k, v in fields.items())}</I>"

    text = HEAD + "  FirstNote: note\n  Line1: state\n  FirstNode: {ignore: true}\n"
    take(rules_of(text, format=format), body(No="1", first_note="a"), body(No="2", FirstNote="b", first_note="x"))
    strict = rules_of(text + "strict: true", format=format)
    take(strict, body(No="3", Line2="x", FirstNode="x"))
    assert db.rows("select note from invoice order by number") == [("a",), ("b",), (None,)]
    for name in ("FirstNot", "note"):
        with pytest.raises(Reject, match=f'"FirstNote" is absent, and the rules have no field "{name}"'):
            take(strict, body(No="4", **{name: "x"}))


def test_a_view_gives_an_object(db, rules_of):
    db.run("insert into invoice (number) values ('1'), ('2'); create view summary as select * from invoice")
    assert export(rules_of(HEAD.replace("invoice", "summary")), "1") == b'{"No":"1"}'
    with pytest.raises(Reject, match=r"2 rows have .* write rows: and by:"):
        export(rules_of("table: summary\nmatch: state\nfields: {S: state}"), "draft")
    states = rules_of("rows: summary\nby: state\nfields: {No: number}")
    assert sorted(row["No"] for row in json.loads(export(states, "draft"))) == ["1", "2"]


def test_an_option_without_effect_is_reported(rules_of):
    rules = rules_of(
        HEAD.replace("No: number", "No: {column: number, omit_null: true}")
        + """\
  A: {constant: 1, format: "0.00"}
  B: {omit_null: true, fields: {C: {constant: 1}}}
  D: {column: customer_id, table: customer, match: tax_id, timeout: 5}
  E: {rows: invoice_line, wrap: false, element: L, fields: {Sku: sku}}
order_by: number
empty: ignore"""
    )
    idle = [line.split()[2] for line in found(Producer("p", rules=rules.path)).splitlines() if "no effect" in line]
    assert sorted(idle) == ["element", "empty", "format", "omit_null", "omit_null", "order_by", "timeout"]


def test_rules_try_names_a_functions_error_without_a_traceback(rules_of, rules_database, monkeypatch, tmp_path):
    rules = rules_of(HEAD + "  Note: {column: note, function: builtins.int}")
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(command, ["try", str(rules.path), "--apply", '{"No": "1", "Note": "x"}'])
    assert (result.exit_code, result.output) == (1, "Error: ValueError: invalid literal for int() with base 10: 'x'\n")
