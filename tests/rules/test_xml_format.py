import re

import pytest

from ferryman.errors import FerrymanError, Reject
from ferryman.formats import xml_format
from ferryman.formats.contracts import Contract
from ferryman.rules.converter import Converter
from tests.rules.shop import BODY, INVOICE, body_of, take

XSI = 'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"'
NAMED = INVOICE + "namespace: urn:shop"
XML = (
    f'<Invoice xmlns="urn:shop" {XSI}><Number>A1</Number><Date>31.01.2024</Date><State>P</State>'
    "<Customer><TaxId>77</TaxId><Name>Zoë &amp; Co</Name></Customer><Lines>"
    "<Line><Sku>b</Sku><Quantity>2</Quantity><Price>1.10</Price></Line>"
    '<Line><Sku>a</Sku><Quantity>1</Quantity><Price xsi:nil="true"/></Line></Lines></Invoice>'
)
MIXED = """
    table: invoice
    match: number
    element: Invoice
    namespace: urn:shop
    namespaces: {b: "urn:basic"}
    fields:
      no: {column: number, attribute: true}
      b:state: {column: state, attribute: true}
      customer: {column: customer_id, table: customer, match: tax_id, missing: create, attribute: true}
      b:ID: issued_on
      Note: {column: note, namespace: ""}
      b:Line:
        rows: invoice_line
        wrap: false
        fields:
          b:ID: sku
          Price: {fields: {per: {column: quantity, attribute: true}, amount: {column: price, text: true}}}
"""


def declared(encoding):
    return f'<?xml version="1.0" encoding="{encoding}"?>\n{XML}'


def test_the_body_is_written_in_the_namespace(rules_of):
    take(rules_of(NAMED), BODY)
    assert body_of(rules_of(NAMED, format="xml"), "A1") == declared("UTF-8")


@pytest.mark.parametrize(
    "body",
    [
        declared("ISO-8859-1").encode("latin-1"),
        declared("windows-1252"),
        declared("UTF-16").encode("utf-16"),
        declared("UTF-8").encode("utf-8-sig"),
        "\ufeff\r\n" + declared("UTF-8").replace("><", ">\r\n  <"),
        re.sub(r"<(/?)(?=\w)", r"<\1s:", XML).replace("xmlns=", "xmlns:s=").replace("xsi", "i"),
        XML.replace("Zoë &amp; Co", "Zo<!-- c -->&#235; <![CDATA[&]]> Co").replace(">2<", ">\n 2\n<"),
        XML.replace("Number>", "NUMBER>").replace("<State>", "<Other>x</Other><State>"),
        XML.replace(' xsi:nil="true"', ""),
        '<!DOCTYPE Invoice [<!ENTITY n "A1">]>' + XML.replace("A1", "&n;"),
    ],
    ids=range(10),
)
def test_xml_as_others_write_it_reads_the_same(rules_of, body):
    take(rules_of(NAMED, format="xml"), body)
    assert body_of(rules_of(NAMED), "A1") == BODY


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (XML.replace("urn:shop", "urn:other"), 'rules want <Invoice> in the namespace "urn:shop"'),
        (XML.replace("<State>", '<State xmlns="">'), "found the element <State> in no namespace"),
        (XML.replace("Line>", "Row>"), r"\$\.Lines\[0\]: found <Row>"),
        (XML.replace("<State>", "<State>D</State><State>"), r"\$\.State: the element is given twice"),
        (XML.replace(">A1<", "><b>A1</b><"), "expected text"),
        (XML[:-3], "not well-formed"),
        (XML.encode("latin-1"), "not well-formed.*encoding"),
        ("<a>" * 5000, "depth"),
    ],
    ids=range(8),
)
def test_xml_that_would_be_misread_is_refused(rules_of, body, cause):
    with pytest.raises(Reject, match=cause):
        take(rules_of(NAMED, format="xml"), body)


def test_attributes_text_and_several_namespaces_keep_their_own_xsd(db, rules_of, write):
    take(rules_of(INVOICE), BODY)
    rules = rules_of(MIXED, format="xml")
    body = body_of(rules, "A1")
    assert ' no="A1" b:state="posted" customer="77"><b:ID>2024-01-31</b:ID><Note xsi:nil="true"/><b:Line>' in body
    assert '<ns2:Price per="2">1.10</ns2:Price>' in body
    main, _ = (write(*file) for file in xml_format.schema(Converter(rules).compiled().plan, "mixed").items())
    Contract(main).check(body)
    with pytest.raises(Reject, match="'many' is not a valid value"):
        Contract(main).check(body.replace('per="2"', 'per="many"'))
    take(rules, ("A1", None), body)
    assert body_of(rules, "A1") == body


def test_what_xml_cannot_hold_is_named(db, rules_of):
    db.run("insert into invoice (number) values (E'a\\001')")
    with pytest.raises(Reject, match=r"\$\.Number: XML cannot hold the character U\+0001"):
        body_of(rules_of(INVOICE, format="xml"), "a\1")
    with pytest.raises(FerrymanError, match='yaml:5: "@no" is not an XML name; drop the @'):
        body_of(rules_of(INVOICE.replace("Number:", '"@no":'), format="xml"), "a\1")


def test_a_default_body_spells_any_name_and_value():
    body = xml_format.dump({"a b": "<", "1": None, "lines": [{"on": True}]}, "заказ").decode()
    assert body.endswith(
        f'<заказ {XSI}><a_x0020_b>&lt;</a_x0020_b><_x0031_ xsi:nil="true"/>'
        "<lines><row><on>true</on></row></lines></заказ>"
    )
