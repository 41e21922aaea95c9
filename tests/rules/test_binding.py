import subprocess
import sys

import jsonschema_rs
import pytest

from ferryman.errors import FerrymanError
from ferryman.formats.yaml_file import Mistakes, YamlFile
from ferryman.rules.converter import Converter
from ferryman.rules.rule_file import editor_schema
from tests.rules.shop import BODY, INVOICE, body_of, take

CUSTOMER = "table: customer\nmatch: [tax_id]\nelement: Customer\nfields:\n  TaxId: tax_id\n  Name: city\n"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("table: invoice", "table: invoce", ':1: table "invoce" does not exist; did you mean "invoice"'),
        ("match: [number]", "mach: [number]", ':2: unknown option "mach"; did you mean "match"'),
        ("match: [number]", "", ':1: "match" is missing'),
        ("[number]", "[id]", ':2: no field carries the match column "id"'),
        ("Number: number", "Number: numbr", ':5: .*no column "numbr"; did you mean "number"'),
        ("Number: number", "Number:", ":5: Number: should be a column's name"),
        ("Number: number", "Number: {column: number, missing: wait}", ":5: missing does not apply to a plain field"),
        (
            "Number: number",
            "Number: {column: number, function: json.lods}",
            ':5: cannot import "json.lods": .*did you mean "loads"',
        ),
        ("%d.%m.%Y", "dd.MM.yyyy", ":6: the format .* is wrong"),
        ("column: issued_on", "column: note", ":6: format does not apply to a column of type text"),
        ("column: state", "column: active", ':7: values: "draft" is neither true nor false'),
        ("missing: create", "missing: craete", ':12: missing: should be .*did you mean "create"'),
        ("Price: price", "Price: {column: price, default: lots}", ':17: default: "lots" is not a number'),
        ("element: Invoice", "groups: {a: [Lines.Skew]}", ':3: the rules have no field "Skew"'),
        ("element: Invoice", "include: rules.yaml", ":3: rules.yaml includes itself"),
        ("element: Invoice", "include: rule.yaml", ':3: .*cannot be read.*did you mean "rules.yaml"'),
    ],
)
def test_a_mistake_has_its_file_line_and_fix(rules_of, old, new, message):
    with pytest.raises(Mistakes, match=f"rules.yaml{message}") as caught:
        Converter(rules_of(INVOICE.replace(old, new))).compiled()
    assert len(caught.value.findings) == 1


def test_every_mistake_is_listed_in_the_file_that_holds_it(rules_of, write):
    write("customer.yaml", CUSTOMER.replace("city", "town"))
    text = "table: invoice\nmatch: number\nfields:\n  No: nr\n  C: {include: customer.yaml, column: customer_id}"
    with pytest.raises(Mistakes) as caught:
        Converter(rules_of(text)).compiled()
    assert [f.location.rpartition("/")[2] for f in caught.value.findings] == ["rules.yaml:4", "customer.yaml:6"]


def test_an_included_file_serves_as_a_reference_and_can_be_overridden(rules_of, write):
    write("customer.yaml", CUSTOMER)
    text = INVOICE.replace("table: customer\n    match: [tax_id]", "include: customer.yaml")
    rules = rules_of(text.replace("TaxId: tax_id, ", ""))
    take(rules, BODY)
    assert body_of(rules, "A1") == BODY


def test_includes_cannot_multiply_without_limit(rules_of, write):
    for level in range(20):
        inner = f"{{include: {level + 1}.yaml}}"
        write(f"{level}.yaml", f"fields: {{a: {inner}, b: {inner}}}" if level < 19 else "column: id")
    with pytest.raises(Mistakes, match="more than 5000 fields"):
        Converter(rules_of("include: 0.yaml"))


def test_a_file_from_windows_with_names_in_capitals_reads_as_a_clean_one(rules_of):
    text = INVOICE.replace("Number: number", "No :   NUMBER  ").replace("table: invoice", "table: Invoice")
    rules = rules_of(text.replace("\n", "\r\n").encode("utf-8-sig"))
    take(rules, body := BODY.replace("Number", "No"))
    assert body_of(rules, "A1") == body


def test_a_further_format_is_one_module(db, rules_of, write, monkeypatch):
    with pytest.raises(FerrymanError, match='no format "xlm"; did you mean "xml"'):
        Converter(rules_of(INVOICE, format="xlm"))
    module = write(
        "query.py",
        """
        from urllib.parse import parse_qsl, urlencode
        CONTENT_TYPE = "application/x-www-form-urlencoded"
        writer = lambda plan: lambda document: urlencode(document).encode()
        reader = lambda plan: lambda body: dict(parse_qsl(body))""",
    )
    monkeypatch.syspath_prepend(module.parent.parent)
    rules = rules_of(CUSTOMER, format=f"{module.parent.name}.query")
    take(rules, "TaxId=7&Name=Oslo")
    assert body_of(rules, "7") == "TaxId=7&Name=Oslo"


def test_the_schema_for_editors_takes_good_rules_and_refuses_bad():
    validator = jsonschema_rs.Draft202012Validator(editor_schema())
    assert validator.is_valid(YamlFile("f", INVOICE).data)
    assert not validator.is_valid(YamlFile("f", INVOICE.replace("missing:", "mising:")).data)


def test_declaring_rules_opens_and_imports_nothing():
    code = "import sys, ferryman as f; f.Rules('none.yaml', format='xml'); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"lxml", "jsonschema_rs", "ruamel.yaml"} & set(modules)
