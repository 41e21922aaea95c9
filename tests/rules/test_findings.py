import re

import pytest

from ferryman import Consumer, Producer, Rules, Settings, Table
from ferryman.rules.findings import findings
from tests.rules.shop import INVOICE


def found(*endpoints):
    kinds = {f"{kind}s": [each for each in endpoints if each.kind == kind] for kind in ("producer", "consumer")}
    return "\n".join(f"{each.severity} {each}" for each in findings(Settings("shop", brokers={}, **kinds)))


def test_sound_rules_have_no_finding(db, write):
    path = write("r.yaml", INVOICE)
    assert (
        found(Producer("p", rules=path, format="xml"), Consumer("c", topics=["t"], handlers={"t": Rules(path)})) == ""
    )


@pytest.mark.parametrize(
    ("old", "new", "options", "expected"),
    [
        ("price}", "prize}", {}, r'error .*r.yaml:17: .*did you mean "price"\?'),
        ("element: Invoice", "where: drafted", {}, 'error .*r.yaml:3: where: column "drafted" does not exist.*'),
        ("[number]", "[state]", {}, r"error .*r.yaml:2: \(state\) is not unique.*"),
        ("Number:", "My number:", {"format": "xml"}, 'error .*r.yaml:5: "My number" is not an XML name.*'),
        ("format:", "attribute: true, format:", {"format": "xml"}, "warning .*r.yaml:6: an attribute cannot be null.*"),
        ("", "", {"source": Table("customer")}, 'error .*r.yaml:1: these rules are for "invoice".*'),
        ("", "", {"key": "id"}, r'warning producer "p": its key is \(id\).*'),
        ("", "", {"format": "yml"}, 'error producer "p": there is no format "yml".*'),
        ("", "", {"contract": "none.xsd"}, 'error producer "p": none.xsd cannot be read.*'),
    ],
)
def test_a_producers_fault_is_found_once(db, write, old, new, options, expected):
    assert re.fullmatch(expected, found(Producer("p", rules=write("r.yaml", INVOICE.replace(old, new)), **options)))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("[tax_id]", "[name]", r"error .*r.yaml:11: .*create unique index on customer \(name\)"),
        ("Sku: sku, ", "", 'warning .*r.yaml:14: a new row of "invoice_line" needs sku.*'),
        (
            "  Lines:",
            "  Fees: {rows: invoice_line, fields: {S: sku}}\n  Lines:",
            'warning .*"Lines" replaces the rows.*',
        ),
        ("posted: P", "posted: D", 'warning .*r.yaml:7: "D" stands for 2 values.*'),
    ],
)
def test_a_consumers_fault_is_found(db, write, old, new, expected):
    assert re.fullmatch(expected, found(Consumer("c", topics=["t"], rules=write("r.yaml", INVOICE.replace(old, new)))))
