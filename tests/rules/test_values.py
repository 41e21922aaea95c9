from datetime import date

import pytest

from ferryman import exact_json
from ferryman.errors import Reject
from tests.rules.shop import BODY, INVOICE, body_of, take

HERE = "tests.rules.test_values"


def one_column(db, rules_of, type, options):
    db.run(f"set timezone = 'Asia/Tokyo'; set datestyle = 'ISO, MDY'; create table t (k int primary key, v {type})")
    return rules_of(f"table: t\nmatch: k\nfields:\n  K: k\n  V: {{column: v, {options}}}")


@pytest.mark.parametrize(
    ("type", "options", "stored", "sent"),
    [
        ("numeric", "", "12345678901234567890.123456789", "12345678901234567890.123456789"),
        ("bigint", "", "9007199254740993", "9007199254740993"),
        ("numeric", "", "NaN", '"NaN"'),
        ("numeric", "format: 0.00", "1234.5", '"1234.50"'),
        ("numeric", 'format: "#,##0.00", decimal: ","', "-1234567.5", '"-1.234.567,50"'),
        ("numeric", 'format: .3f, thousands: " "', "1234.5", '"1 234.500"'),
        ("numeric", 'decimal: ","', "0.00000010", '"0,00000010"'),
        ("int", "format: 000000", "42", '"000042"'),
        ("date", 'format: "%d.%m.%Y"', "0099-02-01", '"01.02.0099"'),
        ("time", 'format: "%H%M"', "09:05", '"0905"'),
        ("timestamptz", 'format: "%d/%m/%Y %H:%M"', "2024-07-01 10:00Z", '"01/07/2024 10:00"'),
        ("timestamptz", 'format: "%H %Y%m%d", timezone: Europe/Berlin', "2024-07-01 10:00Z", '"12 20240701"'),
        ("timestamptz", "timezone: Europe/Berlin", "2024-01-01 10:00Z", '"2024-01-01T11:00:00+01:00"'),
        ("boolean", "values: {true: Yes, false: No}", "false", '"No"'),
        ("char(3)", "values: {NO: 47, SE: 46}", "NO", "47"),
        ("numeric(3, 1)", "values: {1: low, 2.50: high}", "2.5", '"high"'),
        ("text", f"function: {{out: {HERE}.shout, in: {HERE}.whisper}}", "abc", '"ABC"'),
        ("int[]", "", "{1,2}", "[1,2]"),
    ],
)
def test_a_value_converts_both_ways(db, rules_of, type, options, stored, sent):
    rules = one_column(db, rules_of, type, options)
    db.run("insert into t values (1, %s)", [stored])
    assert body_of(rules, "1") == f'{{"K":1,"V":{sent}}}'
    take(rules, f'{{"K":2,"V":{sent}}}')
    assert db.rows("select count(v), count(distinct v) from t") == [(2, 1)]


@pytest.mark.parametrize(
    ("type", "options", "given", "stored"),
    [
        ("timestamptz", "", "2024-01-01T10:00:00", "2024-01-01 10:00Z"),
        ("timestamp", "", "2024-01-01T10:00:00+02:00", "2024-01-01 08:00"),
        ("date", "", " 2024-01-02T00:00:00Z ", "2024-01-02"),
        ("date", "", "", None),
        ("int", "", " 2.0 ", "2"),
        ("text", "", 7, "7"),
        ("boolean", "", "TRUE", "true"),
        ("numeric(5, 2)", "round: true", "1.005", "1.01"),
    ],
)
def test_another_spelling_is_read_whatever_the_session_says(db, rules_of, type, options, given, stored):
    take(one_column(db, rules_of, type, options), {"K": 1, "V": given})
    assert db.value("select v is not distinct from %s from t", [stored])


@pytest.mark.parametrize(
    ("type", "options", "given", "cause"),
    [
        ("date", "", "01/02/2024", "give the field a format:"),
        ("date", "", "2024-02-30", "not a valid date"),
        ("date", "", "2024-02-01T23:00:00", "time of day"),
        ("date", 'format: "%d.%m.%Y"', "2024-01-31", 'not a date of the format "%d.%m.%Y"'),
        ("numeric", "", "1,5", "give the field decimal:"),
        ("numeric", 'decimal: ","', "1.234", 'not a number like "1234,5"'),
        ("numeric", 'thousands: ","', "1,5", "not a number like"),
        ("numeric(5, 2)", "", "1.005", "round: true"),
        ("int", "", "2.5", "not a whole number"),
        ("int", "", "1e9999", "more than 1000 digits"),
        ("text", "", "a\0b", "NUL"),
        ("text", "", {"a": 1}, "not an object"),
        ("text", "values: {draft: D}", "d", 'did you mean "D"'),
        ("text", "values: {a: X, b: X}", "X", "ambiguous"),
    ],
)
def test_a_doubtful_value_is_refused_with_its_path(db, rules_of, type, options, given, cause):
    with pytest.raises(Reject, match=rf"^\$\.V: .*{cause}"):
        take(one_column(db, rules_of, type, options), {"K": 1, "V": given})


def test_long_text_is_not_cut_short(db, rules_of):
    with pytest.raises(Reject, match="too long"):
        take(one_column(db, rules_of, "varchar(2)", ""), {"K": 1, "V": "abc"})


def test_a_path_leads_through_parts(db, rules_of):
    rules = rules_of(INVOICE)
    with pytest.raises(Reject, match=r'\$\.Lines\[1\]\.Quantity: "many" is not a number'):
        take(rules, BODY.replace('"Quantity":1', '"Quantity":"many"'))
    with pytest.raises(Reject, match=r"\$\.Customer\.TaxId: the row is found by this field, but it is absent"):
        take(rules, {"Number": "A1", "Customer": {}})
    db.run("insert into invoice (number, state) values ('A1', 'void')")
    with pytest.raises(Reject, match=r'\$\.State: "void" is not among the values of .*rules.yaml:7'):
        body_of(rules, "A1")


def test_constants_defaults_groups_and_directions(db, rules_of):
    rules = rules_of("""
        table: invoice
        match: number
        fields:
          Version: {constant: 2}
          Head: {fields: {No: number, Note: {column: note, default: none}}}
          Id: {column: id, only: out}
          Date: {column: issued_on, omit_null: true}
          State: {column: state, constant: imported, only: in}""")
    take(rules, {"Head": {"No": "A1"}, "Id": 99, "Date": "2024-01-01", "State": "x"})
    assert db.rows("select id, note, state from invoice") == [(1, "none", "imported")]
    db.run("update invoice set note = null")
    take(rules, {"Head": {"No": "A1"}})
    assert db.rows("select note, issued_on from invoice") == [(None, None)]
    assert body_of(rules, "A1") == '{"Version":2,"Head":{"No":"A1","Note":"none"},"Id":1}'


def test_a_function_with_no_column_has_the_row(db, rules_of):
    rules = rules_of(f"""
        table: invoice
        match: number
        fields:
          No: number
          Stamp: {{function: {{out: {HERE}.stamp, in: {HERE}.unstamp}}}}""")
    take(rules, {"No": "A1", "Stamp": "posted@2024"})
    assert db.rows("select state, issued_on from invoice") == [("posted", date(2024, 1, 1))]
    assert exact_json.parse(body_of(rules, "A1"))["Stamp"] == "posted@2024"


@pytest.mark.parametrize(
    "body",
    [
        b"\xef\xbb\xbf" + BODY.encode(),
        "\ufeff \r\n" + BODY.replace(",", " ,\r\n\t") + "\r\n",
        BODY.replace("Number", "NUMBER").replace("Price", " price"),
        BODY.replace('{"Number"', '{"Extra":[1],"Number"'),
    ],
)
def test_a_body_as_others_save_it_reads_as_a_clean_one(rules_of, body):
    rules = rules_of(INVOICE)
    take(rules, body)
    assert body_of(rules, "A1") == BODY


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("", "it is empty"),
        (BODY[:-1], "not JSON"),
        (BODY.encode("latin-1"), "not UTF-8"),
        ("[" * 100_000, "nested too deeply"),
        ("null", "expected an object, not null"),
        ('{"Number":"A1","Lines":{}}', r"\$\.Lines: expected an array"),
        ('{"Number":"A1","number":"A2"}', "given twice"),
        ('{"Number":"A1","Stat":"P"}', 'no field "Stat"; did you mean "State"'),
    ],
    ids=range(8),
)
def test_a_bad_body_names_its_cause(rules_of, body, cause):
    with pytest.raises(Reject, match=cause):
        take(rules_of(INVOICE + "unknown: reject"), body)


shout, whisper = str.upper, str.lower


def stamp(row):
    return f"{row['state']}@{row['issued_on'][:4]}"


def unstamp(text):
    state, year = text.split("@")
    return {"state": state, "issued_on": date(int(year), 1, 1)}
